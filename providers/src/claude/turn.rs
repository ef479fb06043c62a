//! Folds the `result`s of one turn into its one outcome.

use std::collections::BTreeSet;

use drover_capabilities::Manifest;
use drover_protocol::domain::content::{Block, Usage};
use drover_protocol::domain::conversation::Bookmark;
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::session::event::Body;
use drover_protocol::{Code, Error};
use serde_json::Value;

use super::wire::{AssistantLine, ModelUsage, Outcome};
use crate::rpc::{list, text};
use crate::{Output, failure};

#[derive(Debug, Default)]
pub struct Turn {
    /// Prompts that Claude has not yet taken from its queue.
    waiting: BTreeSet<String>,
    is_interrupted: bool,
    api_error: Option<ApiError>,
    /// Why a hook has blocked the latest prompt.
    blocked: Option<String>,
    latest: Option<TurnResult>,
    usage: Option<Usage>,
    cost_usd: Option<f64>,
    /// Claude keeps the files as they were at each prompt.
    first_prompt: Option<String>,
    used_a_tool: bool,
    last_message: Option<String>,
}

/// A failed model call. Claude reports it as the assistant's message, and again in the `result`.
#[derive(Debug)]
pub struct ApiError {
    kind: String,
    text: String,
}

impl Turn {
    pub fn sent(&mut self, uuid: String) {
        self.first_prompt.get_or_insert_with(|| uuid.clone());
        self.waiting.insert(uuid);
    }

    /// Tracks the last message in Claude's own record of the conversation, which leaves out synthetic messages.
    pub fn follow(&mut self, message: &Value) {
        let is_recorded = matches!(text(&message["type"]), "user" | "assistant")
            && message["parent_tool_use_id"].is_null()
            && message["message"]["model"] != "<synthetic>";
        if is_recorded && let Some(uuid) = message["uuid"].as_str() {
            self.last_message = Some(uuid.to_owned());
            self.used_a_tool |= list(&message["message"]["content"]).iter().any(|block| block["type"] == "tool_use");
        }
    }

    pub fn taken(&mut self, uuid: &str) {
        self.waiting.remove(uuid);
    }

    pub fn awaits_a_prompt(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted
    }

    pub fn api_error(&mut self, error: ApiError, out: &mut Vec<Output>) {
        // The prompt is on record, though nothing answers it.
        self.last_message = self.last_message.take().or_else(|| self.first_prompt.clone());
        if let Some(earlier) = self.api_error.replace(error) {
            out.push(notice(earlier.text));
        }
    }

    pub fn blocked(&mut self, reason: &str) {
        self.blocked = Some(reason.to_owned());
    }

    pub fn result(&mut self, outcome: Outcome, manifest: &Manifest, out: &mut Vec<Output>) {
        match (&outcome.user_message_uuids, &outcome.origin) {
            (Some(uuids), _) => self.waiting.retain(|uuid| !uuids.contains(uuid)),
            // An older version doesn't say which prompts a result is for.
            (None, None) => self.waiting.clear(),
            (None, Some(_)) => {}
        }
        self.count(&outcome);
        let api_error = self.api_error.take();
        // Where the model was called, the blocked prompt was one that steered the turn.
        let blocked = self.blocked.take().filter(|_| outcome.terminal_reason.is_none());
        let result = if outcome.terminal_reason.as_deref().is_some_and(|reason| reason.starts_with("aborted")) {
            TurnResult::interrupted()
        } else if outcome.is_error {
            TurnResult::failed(classify(&outcome, api_error.as_ref().map(|error| error.kind.as_str()), manifest))
        } else if let Some(reason) = blocked {
            hook_stopped(&format!("a hook has blocked the prompt: {reason}"))
        } else if outcome.terminal_reason.as_deref() == Some("hook_stopped") {
            hook_stopped("a hook has stopped the turn before its end")
        } else {
            TurnResult::success(outcome.result.unwrap_or_default())
        };
        // Errors that the turn got past.
        if let Some(error) = api_error
            && !result.result.contains(&error.text)
        {
            out.push(notice(error.text));
        }
        if let Some(earlier) = self.latest.replace(result)
            && earlier.is_error
        {
            out.push(notice(earlier.result));
        }
    }

    fn count(&mut self, outcome: &Outcome) {
        let Some(models) = &outcome.model_usage_since_last_result else {
            if let Some(usage) = &outcome.usage {
                self.add(&ModelUsage {
                    input_tokens: usage.input_tokens,
                    output_tokens: usage.output_tokens,
                    cache_read_input_tokens: usage.cache_read_input_tokens,
                    cache_creation_input_tokens: usage.cache_creation_input_tokens,
                    ..ModelUsage::default()
                });
            }
            return;
        };
        for model in models.values() {
            self.add(model);
            *self.cost_usd.get_or_insert_default() += model.cost_usd;
        }
    }

    fn add(&mut self, more: &ModelUsage) {
        let usage = self.usage.get_or_insert_default();
        for (sum, more) in [
            (&mut usage.input_tokens, more.input_tokens),
            (&mut usage.output_tokens, more.output_tokens),
            (&mut usage.cache_read_input_tokens, more.cache_read_input_tokens),
            (&mut usage.cache_creation_input_tokens, more.cache_creation_input_tokens),
        ] {
            *sum = sum.saturating_add(more);
        }
        for (name, more) in
            [("thinking_tokens", more.thinking_tokens), ("web_search_requests", more.web_search_requests)]
        {
            if more > 0 {
                let sum = usage.extra.entry(name).or_insert(0.into());
                *sum = sum.as_u64().unwrap_or(0).saturating_add(more).into();
            }
        }
    }

    pub fn finish(self, native_id: &str) -> TurnResult {
        let files_before = self.first_prompt.filter(|_| self.used_a_tool);
        let bookmark = self.last_message.map(|end| Bookmark { native_id: native_id.into(), end, files_before }.into());
        let result = match self.latest {
            Some(failed) if failed.is_error => failed,
            _ if self.is_interrupted => TurnResult::interrupted(),
            Some(result) => result,
            None => match self.api_error {
                Some(error) => TurnResult::failed(Error::new(Code::ModelError, error.text)),
                None => TurnResult::success(""),
            },
        };
        TurnResult { usage: self.usage, total_cost_usd: self.cost_usd, bookmark, ..result }
    }
}

impl AssistantLine {
    /// A subagent's failure stays in its own transcript.
    pub fn api_error(&self) -> Option<ApiError> {
        let kind = self.error.clone().filter(|_| self.parent_tool_use_id.is_none())?;
        let [Block::Text { text, .. }] = self.message.content.as_slice() else { return None };
        Some(ApiError { kind, text: text.clone() })
    }
}

impl Outcome {
    pub fn error_text(&self) -> String {
        match &self.result {
            _ if !self.errors.is_empty() => self.errors.join("\n"),
            Some(text) if !text.is_empty() => text.clone(),
            _ => self.terminal_reason.as_ref().unwrap_or(&self.subtype).replace('_', " "),
        }
    }
}

/// An API failure has `subtype: success`, so the subtype is no guide.
fn classify(outcome: &Outcome, api_error: Option<&str>, manifest: &Manifest) -> Error {
    let error = |code| Error::new(code, outcome.error_text());
    match (api_error, outcome.api_error_status, outcome.terminal_reason.as_deref()) {
        (Some("authentication_failed" | "oauth_org_not_allowed" | "cloud_credential_error"), ..)
        | (_, Some(401), _) => Error { message: outcome.error_text(), ..failure::signed_out(manifest, "") },
        (Some("rate_limit"), ..) | (_, Some(429), _) => {
            error(Code::RateLimited).hint("send the prompt again once the limit has reset")
        }
        (Some("billing_error"), ..) => error(Code::ModelError).hint(failure::ADD_CREDIT),
        (Some("model_not_found"), ..) => error(Code::ModelError).hint("choose another model with --model"),
        (.., Some("prompt_too_long" | "blocking_limit")) => error(Code::ModelError).hint(failure::FREE_CONTEXT),
        (Some(_), ..) | (.., Some("api_error" | "model_error" | "image_error")) => {
            error(Code::ModelError).hint("send the prompt again")
        }
        _ => error(Code::AgentError),
    }
}

/// Claude reports this as a success.
fn hook_stopped(message: &str) -> TurnResult {
    TurnResult::failed(Error::new(Code::AgentError, message).hint("the hooks are in Claude Code's settings.json files"))
}

fn notice(text: String) -> Output {
    Output::Event(Body::notice(text))
}
