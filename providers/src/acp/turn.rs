//! A turn: its prompt, its interrupt, and its end with what it cost.

use drover_protocol::domain::content::{Block, ImageSource, Usage};
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::session::event::{Body, System};
use drover_protocol::{Code, Error};
use serde::Deserialize;
use serde_json::{Value, json};

use super::handshake::{describe, wants_login};
use super::silent_failures::TurnSigns;
use super::{Acp, AcpRequest, Phase, other_fields};
use crate::rpc::{self, RpcError, text};
use crate::{Output, Prompt, failure};

/// Some agents have this command, and don't list it.
const COMPACT: &str = "compact";

#[derive(Debug)]
pub struct UsageTracker {
    /// The session's cost in dollars. A resumed one's is unknown until the agent reports it.
    cost: Option<f64>,
    cost_before_turn: Option<f64>,
    is_priced: bool,
    context: Option<System>,
    /// Of this turn's model calls, where the agent reports each by itself.
    of_calls: Option<Usage>,
    /// The last running total, where the agent reports those.
    total: Usage,
}

impl UsageTracker {
    pub fn new(is_resumed: bool) -> Self {
        Self {
            cost: (!is_resumed).then_some(0.0),
            cost_before_turn: None,
            is_priced: false,
            context: None,
            of_calls: None,
            total: Usage::default(),
        }
    }

    /// A `usage_update`: the context's fill, and the session's cost so far.
    pub fn read(&mut self, update: &Value, out: &mut Vec<Output>) -> Option<()> {
        let context = System::Context { used_tokens: update["used"].as_u64()?, max_tokens: update["size"].as_u64() };
        // A failed model call is reported as an empty context.
        if update["used"] != 0 && self.context.replace(context.clone()).as_ref() != Some(&context) {
            out.push(Output::Event(Body::System(context)));
        }
        let cost = &update["cost"];
        if !cost.is_null() {
            self.cost = Some(cost["amount"].as_f64().filter(|_| cost["currency"] == "USD")?);
            self.is_priced = true;
        }
        Some(())
    }

    pub fn count_call(&mut self, usage: &Value) {
        if let Ok(tokens) = Tokens::deserialize(usage) {
            self.of_calls.get_or_insert_default().add(&tokens.into());
        }
    }

    fn since_last(&mut self, total: Usage) -> Usage {
        let before = std::mem::replace(&mut self.total, total.clone());
        Usage {
            input_tokens: total.input_tokens.saturating_sub(before.input_tokens),
            output_tokens: total.output_tokens.saturating_sub(before.output_tokens),
            cache_read_input_tokens: total.cache_read_input_tokens.saturating_sub(before.cache_read_input_tokens),
            cache_creation_input_tokens: total
                .cache_creation_input_tokens
                .saturating_sub(before.cache_creation_input_tokens),
            ..Usage::default()
        }
    }

    fn turn_cost(&self) -> Option<f64> {
        let spent = (self.cost? - self.cost_before_turn?).max(0.0);
        self.is_priced.then_some((spent * 1e9).round() / 1e9)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
    total_tokens: Option<u64>,
    thought_tokens: Option<u64>,
    cached_read_tokens: Option<u64>,
    cached_write_tokens: Option<u64>,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let read = tokens.cached_read_tokens.unwrap_or(0);
        let written = tokens.cached_write_tokens.unwrap_or(0);
        let cached = read.saturating_add(written);
        // Some agents count cached tokens as input too. Then the total is less than the sum of the parts.
        let sum = tokens.input_tokens.saturating_add(tokens.output_tokens).saturating_add(cached);
        let counts_cache = tokens.total_tokens.is_some_and(|total| total < sum);
        Self {
            input_tokens: tokens.input_tokens.saturating_sub(if counts_cache { cached } else { 0 }),
            output_tokens: tokens.output_tokens.saturating_add(tokens.thought_tokens.unwrap_or(0)),
            cache_read_input_tokens: read,
            cache_creation_input_tokens: written,
            extra: tokens
                .thought_tokens
                .map(|count| ("reasoning_output_tokens".into(), count.into()))
                .into_iter()
                .collect(),
        }
    }
}

fn content(block: Block) -> Option<Value> {
    Some(match block {
        Block::Text { text, .. } => json!({"type": "text", "text": text}),
        Block::Image { source: ImageSource::Base64 { media_type, data } } => {
            json!({"type": "image", "mimeType": media_type, "data": data})
        }
        Block::Image { source: ImageSource::Url { url } } => {
            json!({"type": "resource_link", "name": "image", "uri": url})
        }
        _ => return None,
    })
}

pub(super) fn word_after_slash(prompt: &Prompt) -> Option<&str> {
    let Block::Text { text, .. } = prompt.content.first()? else { return None };
    text.trim_start().strip_prefix('/')?.split(char::is_whitespace).next()
}

impl Acp {
    /// Some agents take any prompt that starts with a slash for a command, and end the turn if they have no such.
    /// Returns whether the prompt was sent again, behind a line that keeps the agent from that.
    fn resend_if_dropped(&mut self, reply: &Result<Value, RpcError>, out: &mut Vec<Output>) -> bool {
        let has_ended_idly = |reply: &Value| {
            reply["stopReason"] == "end_turn" && reply["usage"]["outputTokens"].as_u64().unwrap_or(0) == 0
        };
        let is_unknown = |prompt: &Prompt| {
            word_after_slash(prompt)
                .is_some_and(|word| word != COMPACT && self.commands.iter().all(|name| name != word))
        };
        let untaken = self.untaken.take().filter(is_unknown);
        let is_live = self.phase == Phase::InTurn { interrupted: false };
        let Some(mut prompt) = untaken.filter(|_| is_live && reply.as_ref().is_ok_and(has_ended_idly)) else {
            return false;
        };
        prompt.content.insert(0, Block::text("The user writes:\n"));
        self.send_prompt(prompt, out);
        true
    }

    pub(super) fn start_turn(&mut self, prompt: Prompt, out: &mut Vec<Output>) {
        if !self.features.takes_images && prompt.content.iter().any(|block| matches!(block, Block::Image { .. })) {
            let agent = &self.settings.manifest.name;
            let message =
                format!("{agent} can't take images: this agent doesn't support that (capability accepts_images)");
            let error = Error::new(Code::Unsupported, message).hint("send the prompt without them");
            return out.push(Output::TurnEnded(TurnResult::failed(error)));
        }
        self.phase = Phase::InTurn { interrupted: false };
        self.usage.cost_before_turn = self.usage.cost;
        self.calls.start_turn();
        self.signs =
            TurnSigns::new(word_after_slash(&prompt).is_some_and(|word| self.commands.iter().any(|it| it == word)));
        self.untaken = word_after_slash(&prompt).map(|_| prompt.clone());
        self.send_prompt(prompt, out);
    }

    pub(super) fn send_prompt(&mut self, prompt: Prompt, out: &mut Vec<Output>) {
        let mut params = json!({"sessionId": self.session.id});
        params["prompt"] = prompt.content.into_iter().filter_map(content).collect();
        self.rpc.call(AcpRequest::Prompt, "session/prompt", params, out);
    }

    pub(super) fn interrupt_turn(&mut self, out: &mut Vec<Output>) {
        if let Phase::InTurn { interrupted } = &mut self.phase {
            *interrupted = true;
            rpc::notify("session/cancel", json!({"sessionId": self.session.id}), out);
            self.permissions.cancel_all(out);
        }
    }

    pub(super) fn end_turn(&mut self, reply: Result<Value, RpcError>, out: &mut Vec<Output>) {
        // Each prompt that joined the turn gets a reply, and the last one counts.
        if self.rpc.awaits(|call| matches!(call, AcpRequest::Prompt)) {
            if let Err(error) = reply {
                out.push(Output::Event(Body::notice(describe(&error))));
            }
            return;
        }
        if self.resend_if_dropped(&reply, out) {
            return;
        }
        let was_interrupted = self.phase == Phase::InTurn { interrupted: true };
        if was_interrupted && reply.is_err() && self.settings.manifest.acp.jams_after_interrupt {
            return out.push(Output::Spent);
        }
        self.phase = Phase::BetweenTurns;
        let final_text = self.streaming.end_turn(out);
        let quirks = &self.settings.manifest.acp;
        if (quirks.calls_in_words || quirks.input_as_json_text) && !was_interrupted && self.signs.has_answered {
            self.withdraw_lapsed_asks(out);
            self.calls.end_unreported(out);
        }
        self.permissions.cancel_all(out);
        self.calls.end_turn(out);
        let usage = reply.as_ref().ok().and_then(|reply| Tokens::deserialize(&reply["usage"]).ok()).map(Usage::from);
        let usage = usage
            .map(|usage| if self.settings.manifest.acp.usage_adds_up { self.usage.since_last(usage) } else { usage });
        let usage = usage.or(self.usage.of_calls.take());
        let error_in_text =
            self.error_in_text.take().map(|said| failure::model_failed(&self.settings.manifest, None, &said));
        let error_in_text =
            error_in_text.or_else(|| self.signs.failure(&self.settings.manifest, reply.as_ref().ok()?, &final_text));
        let result = match reply {
            // Cut short, agents also answer with `end_turn`, or with the error of an aborted request.
            _ if was_interrupted => TurnResult::interrupted(),
            Ok(reply) if reply["stopReason"] == "cancelled" && self.signs.was_denied => TurnResult::success(final_text),
            Ok(reply) => error_in_text.map_or_else(|| stopped(reply, final_text, out), TurnResult::failed),
            Err(error) => TurnResult::failed(self.error(&error)),
        };
        out.push(Output::TurnEnded(TurnResult { usage, total_cost_usd: self.usage.turn_cost(), ..result }));
    }

    fn error(&self, error: &RpcError) -> Error {
        let agent = &self.settings.manifest;
        let message = describe(error);
        match error.code {
            _ if wants_login(error) => failure::signed_out(agent, &message),
            -32602..=-32600 | -32002 => Error::new(Code::AgentError, message),
            // Some agents pass on the HTTP status as the code.
            code => failure::model_failed(agent, u64::try_from(code).ok(), &message),
        }
    }
}

fn stopped(reply: Value, final_text: String, out: &mut Vec<Output>) -> TurnResult {
    let cut_short = |why| TurnResult::failed(Error::new(Code::ModelError, why).hint("send another prompt to go on"));
    let known = match text(&reply["stopReason"]) {
        "end_turn" => Some(TurnResult::success(&final_text)),
        "cancelled" => Some(TurnResult::interrupted()),
        "max_tokens" => Some(cut_short("the model reached its token limit")),
        "max_turn_requests" => Some(cut_short("the agent reached its limit of model calls for one turn")),
        "refusal" => Some(cut_short("the model refused to go on")),
        _ => None,
    };
    if known.is_none() || !other_fields::besides(&reply, &["stopReason", "usage"]).is_empty() {
        out.push(Output::Event(Body::unknown(reply)));
    }
    known.unwrap_or_else(|| TurnResult::success(final_text))
}
