//! What Codex tells us unasked.

use drover_protocol::domain::content::Block;
use drover_protocol::session::event::{Body, System};
use serde::Deserialize;
use serde_json::{Value, json};

use super::usage::Reading;
use super::{Codex, items};
use crate::rpc::{list, take_text, text};
use crate::streaming::ChunkKind;
use crate::{Output, tools};

/// These repeat what other messages say, or concern only Codex's own windows.
const BOOKKEEPING: [&str; 13] = [
    "account/updated",
    "app/list/updated",
    "item/fileChange/outputDelta",
    "item/fileChange/patchUpdated",
    "item/reasoning/summaryPartAdded",
    "remoteControl/status/changed",
    "skills/changed",
    "thread/goal/cleared",
    "thread/readState/changed",
    "thread/settings/updated",
    "thread/started",
    "thread/status/changed",
    "turn/diff/updated",
];

impl Codex {
    pub(super) fn notification(&mut self, mut message: Value, out: &mut Vec<Output>) {
        // A subagent is another thread in the same process.
        let is_ours = message["params"]["threadId"].as_str().is_none_or(|thread| thread == self.thread.id);
        let chunk_kind = match text(&message["method"]) {
            "item/agentMessage/delta" | "item/plan/delta" => Some(ChunkKind::Text),
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => Some(ChunkKind::Thinking),
            _ => None,
        };
        if let Some(chunk_kind) = chunk_kind
            && let Some(params) = message.get_mut("params")
            && let Some(delta) = take_text(params, "delta")
        {
            // A subagent's text is reported when it is complete.
            if is_ours {
                self.items.note_streamed(text(&params["itemId"]));
                self.streaming.chunk(chunk_kind, delta, out);
            }
            return;
        }
        if self.translate(text(&message["method"]), &message["params"], is_ours, out).is_none() {
            out.push(Output::Event(Body::unknown(message)));
        }
        self.settle_turn(out);
    }

    /// `None` if something in the message has no translation.
    fn translate(&mut self, method: &str, params: &Value, is_ours: bool, out: &mut Vec<Output>) -> Option<()> {
        match method {
            "item/started" | "item/completed" => {
                let first = out.len();
                let known = self.item(params, method == "item/completed", is_ours, out);
                if let Some(parent) = self.parents.get(text(&params["threadId"])) {
                    link(&mut out[first..], parent);
                }
                known?;
            }
            "item/commandExecution/outputDelta" => self.items.add_output(&items::id(params), params["delta"].as_str()?),
            "item/reasoning/summaryPartAdded" if is_ours && params["summaryIndex"] != 0 => self.streaming.finish(out),
            "turn/started" | "turn/completed" if !is_ours => params["turn"]["error"].is_null().then_some(())?,
            "turn/started" if self.thread.is_open => self.turn_started(params["turn"]["id"].as_str()?, out),
            "turn/completed" => self.turn_completed(&params["turn"], out).then_some(())?,
            "thread/name/updated" if is_ours => {
                out.push(Output::Event(Body::System(System::Title {
                    text: params["threadName"].as_str()?.to_owned(),
                })));
            }
            "turn/plan/updated" if is_ours => self.plan(params, out)?,
            "thread/tokenUsage/updated" => {
                let reading = Reading::deserialize(&params["tokenUsage"]).ok()?;
                let of_this_turn = self
                    .turn
                    .as_ref()
                    .is_some_and(|turn| !is_ours || turn.id.as_deref().is_some_and(|id| params["turnId"] == id));
                self.usage.read(text(&params["threadId"]), &reading, of_this_turn);
                if is_ours {
                    self.usage.report_context(&reading, out);
                }
            }
            "account/rateLimits/updated" => self.usage.report_limits(params.get("rateLimits")?, out),
            "serverRequest/resolved" => self.asks.withdraw(&params["requestId"], out),
            // An error that ends the turn comes again in `turn/completed`.
            "error" if params["willRetry"] == false && self.turn.is_some() => {}
            "error" => {
                let error = &params["error"];
                out.push(Output::Event(Body::notice(detailed(&error["message"], &error["additionalDetails"])?)));
            }
            "warning" | "guardianWarning" => self.warn(params["message"].as_str()?.to_owned(), out),
            "configWarning" | "deprecationNotice" => self.warn(detailed(&params["summary"], &params["details"])?, out),
            "mcpServer/startupStatus/updated" => match text(&params["status"]) {
                "starting" | "ready" | "cancelled" => {}
                _ => self.warn(params["error"].as_str()?.to_owned(), out),
            },
            _ => BOOKKEEPING.contains(&method).then_some(())?,
        }
        Some(())
    }

    pub(super) fn item(
        &mut self,
        params: &Value,
        is_complete: bool,
        is_ours: bool,
        out: &mut Vec<Output>,
    ) -> Option<()> {
        let item = &params["item"];
        let (chunk_kind, parts): (_, Vec<_>) = match item["type"].as_str()? {
            // The keeper has journalled the prompt.
            "userMessage" => return Some(()),
            // The subagent's own last message says more.
            "subAgentActivity" if item["kind"] == "completed" => return Some(()),
            "contextCompaction" => {
                if is_complete {
                    out.push(Output::Event(Body::notice("the conversation was compacted")));
                }
                return Some(());
            }
            "agentMessage" | "plan" => (ChunkKind::Text, vec![item["text"].as_str()?]),
            "reasoning" => {
                (ChunkKind::Thinking, list(&item["summary"]).iter().chain(list(&item["content"])).map(text).collect())
            }
            _ => return self.tool_item(params, is_complete, is_ours, out),
        };
        let whole = parts.join("\n\n");
        if let Some(turn) = self.turn.as_mut().filter(|_| is_ours && is_complete && item["type"] == "plan") {
            turn.plan = Some(whole.clone());
        }
        if is_ours {
            if is_complete && !self.items.was_streamed(text(&item["id"])) {
                self.streaming.chunk(chunk_kind, whole, out);
            }
            self.streaming.finish(out);
        } else if is_complete && !whole.is_empty() {
            let block = if chunk_kind == ChunkKind::Text { Block::text(whole) } else { Block::thinking(whole) };
            out.push(Output::Event(Body::assistant(block)));
        }
        if is_complete && item["questions"].is_array() {
            self.ask_without_blocking(list(&item["questions"]), out);
        }
        (!is_complete || item["memoryCitation"].is_null()).then_some(())
    }

    fn tool_item(&mut self, params: &Value, is_complete: bool, is_ours: bool, out: &mut Vec<Output>) -> Option<()> {
        let id = items::id(params);
        let item = &params["item"];
        if is_ours && !is_complete {
            self.streaming.finish(out);
        }
        if item["tool"] == "spawnAgent" {
            self.parents
                .extend(list(&item["receiverThreadIds"]).iter().map(|thread| (text(thread).into(), id.clone())));
        }
        if item["kind"] == "started"
            && let Some(thread) = item["agentThreadId"].as_str()
        {
            self.parents.insert(thread.to_owned(), id.clone());
        }
        match (self.turn.is_some(), is_complete) {
            (true, false) => self.items.start(&id, item, out),
            (true, true) => self.items.complete(&id, item, out),
            (false, true) => self.items.complete_late(&id, item, out),
            (false, false) => None,
        }
    }

    fn plan(&mut self, params: &Value, out: &mut Vec<Output>) -> Option<()> {
        let steps = params["plan"].as_array()?.iter().map(|step| match text(&step["status"]) {
            "inProgress" => (text(&step["step"]), "in_progress"),
            status => (text(&step["step"]), status),
        });
        self.streaming.finish(out);
        self.items.plans += 1;
        let id = format!("{}/plan-{}", text(&params["turnId"]), self.items.plans);
        tools::write_todos(&id, steps, json!({"explanation": params["explanation"]}), out);
        Some(())
    }

    fn warn(&mut self, warning: String, out: &mut Vec<Output>) {
        if self.warned.insert(warning.clone()) {
            out.push(Output::Event(Body::notice(warning)));
        }
    }
}

fn detailed(summary: &Value, details: &Value) -> Option<String> {
    Some(format!("{}\n{}", summary.as_str()?, text(details)).trim_end().to_owned())
}

/// Marks messages as the work of the subagent that the tool call `parent` started.
fn link(outputs: &mut [Output], parent: &str) {
    for output in outputs {
        if let Output::Event(Body::Assistant { parent_tool_use_id, .. } | Body::User { parent_tool_use_id, .. }) =
            output
        {
            *parent_tool_use_id = Some(parent.to_owned());
        }
    }
}
