//! `session/update`: what the agent says and does.

use std::borrow::Cow;

use drover_capabilities::Access;
use drover_protocol::domain::agent::Flag;
use drover_protocol::session::event::{Body, SlashCommand, System};
use serde_json::{Value, json};

use super::naming::Kind;
use super::{Acp, Phase, irregular_calls, other_fields};
use crate::rpc::{take, take_text, text};
use crate::streaming::ChunkKind;
use crate::{AgentQuery, Output, tools};

impl Acp {
    pub(super) fn update(&mut self, mut message: Value, out: &mut Vec<Output>) {
        let is_ours = self.phase == Phase::Starting || message["params"]["sessionId"] == self.session.id;
        let update = message.get_mut("params").and_then(|params| params.get_mut("update"));
        if self.settings.errand == Some(AgentQuery::History) {
            if let Some(update) = update {
                self.replayed(update);
            }
            return;
        }
        let update = update.filter(|_| is_ours);
        if let Some(update) = update.as_deref() {
            self.signs.look_for_mark(&self.settings.manifest, update);
        }
        let has_news = update.as_deref().is_some_and(|update| self.has_new_other_fields(update));
        if update.and_then(|update| self.translate(update, out)).is_none() || has_news {
            out.push(Output::Event(Body::unknown(message)));
        }
    }

    /// An agent may put the same fields on each chunk, and then the first one keeps them.
    fn has_new_other_fields(&mut self, update: &Value) -> bool {
        let translated: &[&str] = match text(&update["sessionUpdate"]) {
            _ if self.phase == Phase::Starting => return false,
            // A call keeps its own, and a prompt is in the journal.
            "tool_call" | "tool_call_update" | "user_message_chunk" => return false,
            "usage_update" => &["used", "size", "cost"],
            "session_info_update" => &["title", "updatedAt"],
            _ => &["content", "messageId", "entries", "availableCommands", "currentModeId", "updatedAt"],
        };
        let others = other_fields::besides(update, &[translated, &["sessionUpdate"]].concat());
        !others.is_empty() && std::mem::replace(&mut self.latest_other_fields, others) != self.latest_other_fields
    }

    /// `None` if something in the update has no translation. It is then left whole.
    pub(super) fn translate(&mut self, update: &mut Value, out: &mut Vec<Output>) -> Option<()> {
        match (text(&update["sessionUpdate"]), self.phase) {
            ("agent_message_chunk", Phase::InTurn { .. }) => self.chunk(ChunkKind::Text, update, out),
            ("agent_thought_chunk", Phase::InTurn { .. }) => self.chunk(ChunkKind::Thinking, update, out),
            ("tool_call" | "tool_call_update", Phase::InTurn { .. }) => self.tool_call(update, out),
            ("plan", Phase::InTurn { .. }) => self.plan(update, out),
            // Replayed history, which the journal already has.
            (
                "agent_message_chunk" | "agent_thought_chunk" | "tool_call" | "tool_call_update" | "plan",
                Phase::Starting,
            )
            | ("user_message_chunk", _) => Some(()),
            ("usage_update", _) => self.usage.read(update, out),
            ("available_commands_update", _) => self.commands(update, out),
            // The echo of our own settings.
            ("current_mode_update" | "config_option_update", Phase::Starting) => Some(()),
            ("current_mode_update", _) => {
                out.push(mode_changed(update["currentModeId"].as_str()?));
                Some(())
            }
            ("session_info_update", _) if update["title"].is_null() => Some(()),
            ("session_info_update", _) => {
                out.push(Output::Event(Body::System(System::Title { text: update["title"].as_str()?.to_owned() })));
                Some(())
            }
            _ => None,
        }
    }

    fn chunk(&mut self, chunk_kind: ChunkKind, update: &mut Value, out: &mut Vec<Output>) -> Option<()> {
        if update["content"]["type"] != "text" {
            let block = tools::block(update.get("content")?);
            self.streaming.finish(out);
            out.push(Output::Event(Body::assistant(block)));
            return Some(());
        }
        let chunk = take_text(update.get_mut("content")?, "text")?;
        self.usage.count_call(&update["_meta"]["usage"]);
        self.text_chunk(chunk_kind, chunk, take(update, "messageId"), out);
        Some(())
    }

    fn tool_call(&mut self, update: &Value, out: &mut Vec<Output>) -> Option<()> {
        let id = update["toolCallId"].as_str()?;
        self.untaken = None;
        let is_new = update["sessionUpdate"] == "tool_call";
        self.signs.has_answered &= !is_new;
        self.signs.was_denied &= !is_new;
        let mut update = Cow::Borrowed(update);
        if self.settings.manifest.acp.input_as_json_text {
            irregular_calls::read_json_text(update.to_mut());
        }
        if self.settings.manifest.acp.calls_in_words {
            irregular_calls::read_words(update.to_mut());
            if is_new {
                self.withdraw_lapsed_asks(out);
            }
        }
        let update = &*update;
        let mut events = Vec::new();
        let unasked = self.calls.update(id, update, &mut events);
        // Progress of a running call doesn't break up the text around it.
        if !events.is_empty() {
            self.streaming.finish(out);
            out.append(&mut events);
        }
        match text(&update["status"]) {
            "in_progress" => self.release_asks(id, out),
            "completed" | "failed" => self.withdraw_asks(id, out),
            _ => {}
        }
        if let Some(kind) = unasked {
            self.ran_unasked(kind, out);
        }
        let is_known_status =
            matches!(text(&update["status"]), "" | "pending" | "in_progress" | "completed" | "failed");
        (is_known_status && update["kind"].as_str().is_none_or(|kind| Kind::parse(kind).is_some())).then_some(())
    }

    /// We can hold back only what an agent asks about. One that we haven't verified may not ask.
    fn ran_unasked(&mut self, kind: Kind, out: &mut Vec<Output>) {
        let had_to_ask = match self.access {
            Access::Ask | Access::Plan => matches!(kind, Kind::Edit | Kind::Execute),
            Access::Edit => kind == Kind::Execute,
            Access::Full => false,
        };
        let agent = &self.settings.manifest;
        let is_known_to_ask = agent.verified_against.is_some() && agent.capabilities.has(Flag::CanAsk);
        if had_to_ask && !is_known_to_ask && !std::mem::replace(&mut self.permissions.has_warned, true) {
            let name = &agent.name;
            let mode = self.access.name();
            let notice = match agent.verified_against {
                Some(_) => {
                    format!("{name} acted without asking. In its mode \"{mode}\": {}", self.settings.mode.description)
                }
                None => format!("{name} acted without asking, so the mode \"{mode}\" may not hold: set {name} to ask"),
            };
            out.push(Output::Event(Body::notice(notice)));
        }
    }

    fn commands(&mut self, update: &Value, out: &mut Vec<Output>) -> Option<()> {
        let command = |command: &Value| {
            Some(SlashCommand {
                name: command["name"].as_str()?.into(),
                description: text(&command["description"]).into(),
            })
        };
        let commands: Vec<_> = update["availableCommands"].as_array()?.iter().map(command).collect::<Option<_>>()?;
        self.commands = commands.iter().map(|command| command.name.clone()).collect();
        out.push(Output::Event(Body::System(System::Commands { commands })));
        Some(())
    }

    fn plan(&mut self, update: &Value, out: &mut Vec<Output>) -> Option<()> {
        let entries = &update["entries"];
        let steps = entries.as_array()?.iter().map(|entry| (text(&entry["content"]), text(&entry["status"])));
        self.streaming.finish(out);
        let id = self.calls.unique_id(&format!("plan-{}", self.settings.earlier_turns));
        tools::write_todos(&id, steps, json!({"entries": entries}), out);
        Some(())
    }
}

pub(super) fn mode_changed(mode: &str) -> Output {
    Output::Event(Body::notice(format!("the agent went into its mode \"{mode}\"")))
}
