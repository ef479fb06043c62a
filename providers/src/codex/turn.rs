//! A turn: its start, steering, interrupt and end.

use std::collections::BTreeMap;

use drover_capabilities::{Access, Manifest};
use drover_protocol::domain::content::{Block, ImageSource};
use drover_protocol::domain::conversation::Bookmark;
use drover_protocol::domain::turn::{Outcome, TurnResult};
use drover_protocol::session::event::Body;
use drover_protocol::{Code, Error};
use serde_json::{Value, json};

use super::{Codex, CodexRequest};
use crate::rpc::{RpcError, list, text};
use crate::{Output, Prompt, failure};

#[derive(Debug, Default)]
pub struct Turn {
    /// Known from `turn/started`. Until then Codex can neither steer nor interrupt it.
    pub id: Option<String>,
    interrupted: bool,
    /// Steering that came too late for Codex's turn. It gets a turn of its own within ours.
    late_input: Vec<Value>,
    /// Codex's turn is over, and ours waits for the reply to a steer or for the approval of a plan.
    pub ended: Option<TurnResult>,
    /// The plan that Codex has proposed.
    pub plan: Option<String>,
    /// The titles of the questions that it has asked without waiting, by the key of their ask.
    pub questions: BTreeMap<u64, Vec<String>>,
}

pub fn text_input(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub fn input(prompt: Prompt) -> Vec<Value> {
    let part = |block| match block {
        Block::Text { text, .. } => Some(text_input(&text)),
        Block::Image { source: ImageSource::Url { url } } => Some(json!({"type": "image", "url": url})),
        Block::Image { source: ImageSource::Base64 { media_type, data } } => {
            Some(json!({"type": "image", "url": format!("data:{media_type};base64,{data}")}))
        }
        _ => None,
    };
    prompt.content.into_iter().filter_map(part).collect()
}

fn error(agent: &Manifest, error: &Value) -> Error {
    let info = &error["codexErrorInfo"];
    let status = match text(info) {
        "unauthorized" => Some(401),
        kind if kind.ends_with("LimitExceeded") => Some(429),
        _ => info.as_object().and_then(|kinds| kinds.values().find_map(|kind| kind["httpStatusCode"].as_u64())),
    };
    let mut failure = failure::model_failed(agent, status, error["message"].as_str().unwrap_or("the turn failed"));
    match text(info) {
        "contextWindowExceeded" => failure.hint = Some(failure::FREE_CONTEXT.to_owned()),
        "modelNotFound" => failure.hint = Some("choose another model with drover set SESSION --model MODEL".to_owned()),
        "sessionBudgetExceeded" => {
            failure.hint = Some("raise the budget in Codex's config, or start a new session".to_owned())
        }
        kind if kind.ends_with("SpendLimitExceeded") => failure.hint = Some(failure::ADD_CREDIT.to_owned()),
        _ => {}
    }
    if let Some(details) = error["additionalDetails"].as_str() {
        failure.message = format!("{}\n{details}", failure.message);
    }
    failure
}

impl Codex {
    pub(super) fn start_turn(&mut self, input: Vec<Value>, out: &mut Vec<Output>) {
        let Turn { interrupted, questions, .. } = self.turn.take().unwrap_or_default();
        self.turn = Some(Turn { interrupted, questions, ..Turn::default() });
        let mut params = json!({"threadId": self.thread.id, "effort": self.thread.effort});
        params["input"] = input.into();
        // Named in every mode, since a resumed thread may have been left in another.
        if let Some(model) = &self.thread.model {
            params["collaborationMode"] = json!({
                "mode": if self.settings.mode.access == Access::Plan { "plan" } else { "default" },
                "settings": {"model": model, "reasoning_effort": self.thread.effort},
            });
        }
        if std::mem::take(&mut self.thread.has_left_plan) {
            let (field, sandbox) = self.config.turn_field();
            params["approvalPolicy"] = json!("untrusted");
            params[field] = sandbox;
        }
        self.rpc.call(CodexRequest::StartTurn, "turn/start", params, out);
    }

    pub(super) fn turn_accepted(&mut self, reply: Result<Value, RpcError>, out: &mut Vec<Output>) {
        if let (Err(error), Some(turn)) = (reply, &mut self.turn) {
            turn.ended = Some(TurnResult::failed(Error::new(Code::AgentError, error.message)));
            self.settle_turn(out);
        }
    }

    pub(super) fn turn_started(&mut self, id: &str, out: &mut Vec<Output>) {
        let turn = self.turn.get_or_insert_with(|| {
            out.push(Output::TurnBegan);
            Turn::default()
        });
        turn.id = Some(id.to_owned());
        turn.ended = None;
        if turn.interrupted {
            self.interrupt_turn(out);
        }
    }

    pub(super) fn steer_turn(&mut self, input: Vec<Value>, out: &mut Vec<Output>) -> bool {
        let Some(Turn { id: Some(id), interrupted: false, ended: None, .. }) = &self.turn else { return false };
        let params = json!({"threadId": self.thread.id, "expectedTurnId": id, "input": input});
        self.rpc.call(CodexRequest::Steer(input), "turn/steer", params, out);
        true
    }

    pub(super) fn steered(&mut self, input: Vec<Value>, was_taken: bool, out: &mut Vec<Output>) {
        if !was_taken && let Some(turn) = &mut self.turn {
            turn.late_input.extend(input);
        }
        self.settle_turn(out);
    }

    pub(super) fn interrupt_turn(&mut self, out: &mut Vec<Output>) {
        let Some(turn) = &mut self.turn else { return };
        turn.interrupted = true;
        if let Some(id) = turn.id.as_ref().filter(|_| turn.ended.is_none()) {
            self.rpc.call(
                CodexRequest::Interrupt,
                "turn/interrupt",
                json!({"threadId": self.thread.id, "turnId": id}),
                out,
            );
        }
    }

    /// An interrupt leaves the turn's commands running. Those of earlier turns, such as a server, may stay.
    pub(super) fn end_commands(&mut self, items: &[String], listed: &Value, out: &mut Vec<Output>) {
        for command in
            list(&listed["data"]).iter().filter(|command| items.iter().any(|item| command["itemId"] == *item))
        {
            let params = json!({"threadId": self.thread.id, "processId": command["processId"]});
            self.rpc.call(CodexRequest::Interrupt, "thread/backgroundTerminals/terminate", params, out);
        }
    }

    /// Returns whether the status is one that we know.
    pub(super) fn turn_completed(&mut self, completed: &Value, out: &mut Vec<Output>) -> bool {
        let Some(turn) = &mut self.turn else { return false };
        // An interrupted message gets no `item/completed`.
        let final_text = self.streaming.end_turn(out);
        let status = text(&completed["status"]);
        let result = match status {
            "interrupted" => TurnResult::interrupted(),
            _ if status == "failed" || !completed["error"].is_null() => {
                TurnResult::failed(error(&self.settings.manifest, &completed["error"]))
            }
            _ => TurnResult::success(final_text),
        };
        let bookmark = |end: &str| Bookmark { native_id: self.thread.id.clone(), end: end.into(), files_before: None };
        turn.ended = Some(TurnResult { bookmark: completed["id"].as_str().map(|id| bookmark(id).into()), ..result });
        matches!(status, "completed" | "interrupted" | "failed")
    }

    /// Ends our turn if Codex's has ended and nothing that the user said is left over.
    pub(super) fn settle_turn(&mut self, out: &mut Vec<Output>) {
        if self.rpc.awaits(|call| matches!(call, CodexRequest::Steer(_))) || self.asks.awaits_plan_approval() {
            return;
        }
        if let Some(Turn { ended: Some(result), interrupted: false, late_input, plan, .. }) = &mut self.turn
            && result.subtype == Outcome::Success
            && late_input.is_empty()
            && let Some(plan) = plan.take().filter(|_| self.settings.mode.access == Access::Plan)
        {
            return self.propose(&plan, out);
        }
        let Some(Turn { ended: Some(mut result), late_input, interrupted, questions, .. }) =
            self.turn.take_if(|turn| turn.ended.is_some())
        else {
            return;
        };
        if !late_input.is_empty() {
            if !interrupted && !result.is_error {
                self.turn = Some(Turn { questions, ..Turn::default() });
                return self.start_turn(late_input, out);
            }
            out.push(Output::Event(Body::notice("the turn ended before the agent took your last message")));
        }
        self.asks.cancel_all(&mut self.items, out);
        if interrupted && !result.is_error {
            result = TurnResult { bookmark: result.bookmark, ..TurnResult::interrupted() };
        }
        let was_interrupted = result.subtype == Outcome::Interrupted;
        let running: Vec<_> = self.items.running_commands().map(str::to_owned).collect();
        if was_interrupted && !running.is_empty() {
            let params = json!({"threadId": self.thread.id});
            self.rpc.call(CodexRequest::ListCommands(running), "thread/backgroundTerminals/list", params, out);
        }
        self.items.end_turn(was_interrupted, out);
        out.push(Output::TurnEnded(TurnResult { usage: self.usage.end_turn(), ..result }));
    }
}
