//! A session's events as the messages that an SDK expects. Where the two differ, docs/protocol.md says how.

use drover_protocol::Error;
use drover_protocol::domain::ask::AskRequest;
use drover_protocol::domain::content::Usage;
use drover_protocol::domain::turn::{Outcome, TurnResult};
use drover_protocol::format::json;
use drover_protocol::format::json::text;
use drover_protocol::host::SessionView;
use drover_protocol::session::sdk_fields::{UNKNOWN_MODEL, event_uuid};
use drover_system::clock;
use serde_json::{Map, Value, json};

use super::asks;
use super::options::Options;
use super::wire;

pub struct Messages {
    /// What the program calls the session.
    session_id: String,
    pub model: Option<String>,
    /// As Claude Code does, a result adds these up over the process.
    cost_usd: f64,
    by_model: Map<String, Value>,
    /// Of the open turn.
    denials: Vec<Value>,
    /// The id of the message that the model is giving.
    message_id: Option<String>,
}

impl Messages {
    pub fn new(session_id: String, model: Option<String>) -> Self {
        Self { session_id, model, cost_usd: 0.0, by_model: Map::new(), denials: Vec::new(), message_id: None }
    }

    fn model(&self) -> &str {
        self.model.as_deref().unwrap_or(UNKNOWN_MODEL)
    }

    /// For a message that is in no journal.
    fn stamped(&self, mut message: Value) -> Value {
        message["session_id"] = self.session_id.clone().into();
        if message["uuid"].is_null() {
            message["uuid"] = event_uuid(&clock::new_id(), 0).into();
        }
        message
    }

    pub fn init(&self, session: &SessionView, options: &Options, mode: &str, commands: &[String]) -> Value {
        let own = &options.settings.own_servers;
        let tools = own.iter().flat_map(|(server, found)| {
            found.tools["tools"]
                .as_array()
                .into_iter()
                .flatten()
                .map(move |tool| format!("mcp__{server}__{}", text(&tool["name"])))
        });
        self.stamped(json!({
            "type": "system", "subtype": "init", "cwd": session.dir, "model": self.model(), "permissionMode": mode,
            "tools": tools.collect::<Vec<_>>(), "mcp_servers": server_states(options), "slash_commands": commands,
            "apiKeySource": "none", "claude_code_version": wire::VERSION, "output_style": "default", "skills": [], "plugins": [],
            "drover": {"session": session.name, "agent": session.agent, "machine": session.machine},
        }))
    }

    pub fn notice(&self, content: &str) -> Value {
        self.stamped(json!({"type": "system", "subtype": "informational", "level": "warning", "content": content}))
    }

    /// An SDK keeps its input open while this says `running`.
    pub fn state(&self, state: &str) -> Value {
        self.stamped(
            json!({"type": "system", "subtype": "session_state_changed", "state": state, "sdk_host_only": true}),
        )
    }

    /// For a `user`, an `assistant` or a `stream_event` line.
    pub fn said(&mut self, mut line: Value) -> Value {
        if line["type"] == "user" {
            self.message_id = None;
        }
        let new_id = format!("msg_{}", text(&line["uuid"]));
        let message = match text(&line["type"]) {
            "assistant" => line.get_mut("message"),
            _ => line.pointer_mut("/event/message"),
        };
        if let Some(Value::Object(message)) = message {
            let missing = json!({
                "id": self.message_id.get_or_insert(new_id).clone(), "type": "message", "model": self.model(),
                "stop_reason": null, "stop_sequence": null, "usage": {"input_tokens": 0, "output_tokens": 0},
            });
            for (name, value) in missing.as_object().into_iter().flatten() {
                message.entry(name).or_insert_with(|| value.clone());
            }
        }
        line["parent_tool_use_id"] = line["parent_tool_use_id"].take();
        self.stamped(line)
    }

    pub fn note_denial(&mut self, ask: &AskRequest) {
        let id = ask.tool_use_id.as_deref().unwrap_or_default();
        self.denials.push(json!({"tool_name": ask.tool_name, "tool_use_id": id, "tool_input": asks::tool_input(ask)}));
    }

    /// `line` is the result's own.
    pub fn result(&mut self, result: &TurnResult, line: &Value, prompt_uuid: Option<&str>) -> Value {
        self.message_id = None;
        let usage = result.usage.clone().unwrap_or_default();
        self.add_up(&usage, result.total_cost_usd.unwrap_or_default());
        let count = |name: &str| line[name].as_u64().unwrap_or_default();
        let mut message = json!({
            "type": "result", "subtype": "success", "is_error": result.subtype != Outcome::Success, "result": result.result,
            "duration_ms": result.duration_ms, "duration_api_ms": count("duration_api_ms"), "num_turns": count("num_turns"),
            "stop_reason": null, "total_cost_usd": self.cost_usd, "usage": json::to_value(&usage), "modelUsage": self.by_model,
            "permission_denials": std::mem::take(&mut self.denials), "uuid": line["uuid"],
        });
        match (result.subtype, result.error()) {
            (_, Some(error)) => {
                message["subtype"] = error_subtype(&error).into();
                message["errors"] = json!([wire::with_hint(&error)]);
                message["error_code"] = json!(error.code);
            }
            (Outcome::Interrupted, None) => {
                message["subtype"] = "error_during_execution".into();
                message["errors"] = json!(["the turn was interrupted"]);
                message["terminal_reason"] = "aborted_streaming".into();
            }
            (_, None) => {
                message["stop_reason"] = "end_turn".into();
                message["terminal_reason"] = "completed".into();
            }
        }
        if let Some(uuid) = prompt_uuid {
            message["user_message_uuid"] = uuid.into();
            message["user_message_uuids"] = json!([uuid]);
        }
        self.stamped(message)
    }

    /// For a prompt that has reached no agent.
    pub fn failure(&mut self, error: Error, prompt_uuid: Option<&str>) -> Value {
        self.result(&TurnResult::failed(error), &Value::Null, prompt_uuid)
    }

    fn add_up(&mut self, usage: &Usage, cost_usd: f64) {
        self.cost_usd += cost_usd;
        if *usage == Usage::default() {
            return;
        }
        let model = self.model().to_owned();
        let sums = self
            .by_model
            .entry(model)
            .or_insert_with(|| json!({"webSearchRequests": 0, "contextWindow": 0, "maxOutputTokens": 0}));
        for (name, more) in [
            ("inputTokens", usage.input_tokens),
            ("outputTokens", usage.output_tokens),
            ("cacheReadInputTokens", usage.cache_read_input_tokens),
            ("cacheCreationInputTokens", usage.cache_creation_input_tokens),
        ] {
            sums[name] = sums[name].as_u64().unwrap_or_default().saturating_add(more).into();
        }
        sums["costUSD"] = (sums["costUSD"].as_f64().unwrap_or_default() + cost_usd).into();
    }
}

/// Only the agent knows whether a server on its own machine has started.
pub fn server_states(options: &Options) -> Vec<Value> {
    let own = options.settings.own_servers.keys().map(|name| json!({"name": name, "status": "connected"}));
    own.chain(options.settings.mcp_servers.keys().map(|name| json!({"name": name, "status": "pending"}))).collect()
}

/// The limits that an agent has taken as flags show only in its words.
fn error_subtype(error: &Error) -> &'static str {
    if error.message.starts_with("Reached maximum number of turns") {
        "error_max_turns"
    } else if error.message.starts_with("Reached maximum budget") {
        "error_max_budget_usd"
    } else {
        "error_during_execution"
    }
}
