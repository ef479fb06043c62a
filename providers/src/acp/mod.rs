//! Any agent that speaks version 1 of the Agent Client Protocol. What sets one agent apart from
//! another is in its manifest.
//!
//! We read the few fields that we need, and not the protocol's schema types: those add over half
//! a megabyte to the sidecar, and silently drop the values that they don't know.

mod calls;
mod chunks;
mod guarded_edits;
mod handshake;
mod irregular_calls;
#[cfg(test)]
mod irregular_tests;
mod modes;
mod naming;
mod other_fields;
mod permissions;
mod queries;
mod resuming;
pub(crate) mod rules;
mod setup;
mod silent_failures;
#[cfg(test)]
mod tests;
mod turn;
mod updates;

use drover_capabilities::Access;
use drover_protocol::Extra;
use drover_protocol::domain::ask::Decision;
use drover_protocol::domain::conversation::Conversation;
use drover_protocol::session::event::Body;
use serde_json::Value;

use self::guarded_edits::GuardedEdits;
use self::silent_failures::TurnSigns;
use crate::history::PastTurn;
use crate::rpc::{self, Incoming, Rpc, text};
use crate::streaming::Streaming;
use crate::{Output, Prompt, Provider, Settings, Spawn, failure};

/// Our requests that await a reply.
enum AcpRequest {
    Initialize,
    Authenticate,
    OpenSession,
    /// With the sessions of the pages before.
    ListSessions(Vec<Conversation>),
    /// Looks for the session whose resume has failed for this cause.
    FindSession(String),
    Set(setup::Setting),
    Prompt,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// No prompt has been sent. Whatever is said now is history, replayed.
    Starting,
    InTurn {
        interrupted: bool,
    },
    BetweenTurns,
}

pub(crate) struct Acp {
    settings: Settings,
    /// The mode's access. It becomes `Ask` when the user approves a plan, or the agent refuses the mode.
    access: Access,
    /// The agent's own config files, in the order in which it merges them.
    config_files: Vec<Value>,
    guarded_edits: GuardedEdits,
    rpc: Rpc<AcpRequest>,
    phase: Phase,
    features: handshake::AgentFeatures,
    session: setup::Session,
    streaming: Streaming,
    /// The message that the last chunk belonged to, where the agent says.
    message_id: Value,
    /// What the last chunk reported, where the agent gives its errors as text.
    error_in_text: Option<String>,
    signs: TurnSigns,
    /// Those of the latest update that had any.
    latest_other_fields: Extra,
    calls: calls::Calls,
    permissions: permissions::Permissions,
    usage: turn::UsageTracker,
    /// The names of the slash commands that the agent offers.
    commands: Vec<String>,
    /// A prompt that starts with a slash, until the agent shows that it has taken it.
    untaken: Option<Prompt>,
    /// The turns replayed so far, for `AgentQuery::History`.
    past: Vec<PastTurn>,
}

impl Acp {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            access: settings.mode.access,
            config_files: Vec::new(),
            guarded_edits: GuardedEdits::default(),
            rpc: Rpc::default(),
            phase: Phase::Starting,
            features: handshake::AgentFeatures::default(),
            session: setup::Session::default(),
            streaming: Streaming::default(),
            message_id: Value::Null,
            error_in_text: None,
            signs: TurnSigns::default(),
            latest_other_fields: Extra::new(),
            calls: calls::Calls::new(
                settings.manifest.acp.tool_name_in_id.clone(),
                settings.mcp_servers.keys().cloned().collect(),
            ),
            permissions: permissions::Permissions::default(),
            usage: turn::UsageTracker::new(settings.resume.is_some()),
            commands: Vec::new(),
            untaken: None,
            past: Vec::new(),
            settings,
        }
    }
}

impl Provider for Acp {
    fn read_config(&mut self, read: &dyn Fn(&str) -> Option<String>) {
        self.config_files = rules::read_files(&self.settings, read);
        self.guarded_edits = GuardedEdits::read(&self.settings, &self.config_files, read);
    }

    fn spawn(&self) -> Spawn {
        Spawn { env: rules::variable(&self.settings, &self.config_files).into_iter().collect(), ..Spawn::default() }
    }

    fn start(&mut self, out: &mut Vec<Output>) {
        self.initialize(out);
    }

    fn receive_quickly(&mut self, line: &[u8], out: &mut Vec<Output>) -> bool {
        self.plain_chunk(line, out).is_some()
    }

    fn receive(&mut self, message: Value, out: &mut Vec<Output>) {
        match self.rpc.classify(message) {
            Incoming::Notification(message) if message["method"] == "session/update" => self.update(message, out),
            Incoming::Notification(message) | Incoming::Stray(message) => {
                out.push(Output::Event(Body::unknown(message)))
            }
            Incoming::Request(request) => match text(&request["method"]) {
                "session/request_permission" => self.request_permission(request, out),
                // Some agents copy an allowed edit to the editor, though we offer no files. They make it anyway.
                "fs/write_text_file" if self.calls.is_editing(text(&request["params"]["path"])) => {
                    rpc::refuse(&request, rpc::METHOD_NOT_FOUND, out);
                }
                _ => rpc::refuse_unknown(request, false, out),
            },
            Incoming::Reply(call, reply) => match call {
                AcpRequest::Initialize => self.initialized(reply, out),
                AcpRequest::Authenticate => self.authenticated(reply, out),
                AcpRequest::OpenSession => self.session_opened(reply, out),
                AcpRequest::ListSessions(found) => self.sessions_listed(found, reply, out),
                AcpRequest::FindSession(cause) => self.session_sought(cause, reply, out),
                AcpRequest::Set(setting) => self.was_set(setting, reply, out),
                AcpRequest::Prompt => self.end_turn(reply, out),
            },
        }
    }

    fn stray_line(&mut self, line: String, out: &mut Vec<Output>) {
        let agent = &self.settings.manifest;
        out.push(if agent.sign_in.prompts.iter().any(|prompt| line.contains(prompt)) {
            Output::Failed(failure::signed_out(agent, ""))
        } else {
            Output::Event(Body::notice(line))
        });
    }

    fn choose(&mut self, model: Option<String>, effort: Option<String>, out: &mut Vec<Output>) {
        self.settings.model = model.or(self.settings.model.take());
        self.settings.effort = effort.or(self.settings.effort.take());
        self.phase = Phase::Starting;
        self.set_from(Some(setup::Setting::Model), out);
    }

    fn steer(&mut self, prompt: Prompt, out: &mut Vec<Output>) -> bool {
        // Within a turn, nothing would show that the agent has dropped an unknown command.
        let joins = self.settings.manifest.acp.prompt_steers
            && self.phase == Phase::InTurn { interrupted: false }
            && turn::word_after_slash(&prompt).is_none();
        if joins {
            self.send_prompt(prompt, out);
        }
        joins
    }

    fn prompt(&mut self, prompt: Prompt, out: &mut Vec<Output>) {
        self.start_turn(prompt, out);
    }

    fn answer(&mut self, key: u64, decision: &Decision, out: &mut Vec<Output>) {
        self.answer_permission(key, decision, out);
    }

    fn interrupt(&mut self, out: &mut Vec<Output>) {
        self.interrupt_turn(out);
    }

    fn close(&mut self, out: &mut Vec<Output>) {
        self.streaming.finish(out);
        self.calls.end_turn(out);
    }
}
