//! Claude Code's stream-json. Its messages are already in our shape; the work is in turns and asks.

mod control;
mod handshake;
mod launch;
mod permissions;
mod record;
mod status;
mod transcript;
mod turn;
mod wire;

use drover_capabilities::Access;
use drover_protocol::domain::ask::Decision;
use drover_protocol::session::event::Body;
use serde::Deserialize;
use serde_json::{Value, json};

use self::control::{Control, Purpose};
use self::launch::Launch;
use self::permissions::{Permissions, Settled};
pub(crate) use self::record::past_turns;
use self::status::Status;
use self::transcript::Transcript;
use self::turn::Turn;
use self::wire::{Activity, Incoming, Lifecycle, Report, Request};
use crate::{Output, Prompt, Provider, Settings, Spawn};

pub(crate) struct Claude {
    launch: Launch,
    control: Control,
    permissions: Permissions,
    status: Status,
    transcript: Transcript,
    turn: Option<Turn>,
    /// Whether this version says when it is idle. Otherwise a `result` has to end the turn.
    reports_idle: bool,
}

impl Claude {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            permissions: Permissions::new(
                if launch::is_auto(&settings.mode) { Access::Ask } else { settings.mode.access },
                settings.dir.clone(),
            ),
            launch: Launch::new(settings),
            control: Control::default(),
            status: Status::default(),
            transcript: Transcript::default(),
            turn: None,
            reports_idle: false,
        }
    }

    /// Returns `None` for a message that has no translation.
    fn translate(&mut self, message: &Value, out: &mut Vec<Output>) -> Option<()> {
        if let Some(turn) = &mut self.turn {
            turn.follow(message);
        }
        match Incoming::deserialize(message).ok()? {
            Incoming::StreamEvent(streamed) => self.transcript.stream(streamed, out),
            Incoming::Assistant(said) => match (&mut self.turn, said.api_error()) {
                (Some(turn), Some(error)) => turn.api_error(error, out),
                _ => self.transcript.assistant(said, out),
            },
            Incoming::User(said) => self.transcript.user(said, out)?,
            Incoming::Result(outcome) if !self.launch.is_ready() => out.push(launch::refusal(&outcome)),
            Incoming::Result(outcome) => {
                self.transcript.complete(out);
                if let Some(context) = self.transcript.context(&outcome) {
                    out.push(Output::Event(context));
                }
                self.turn.as_mut()?.result(outcome, &self.launch.settings().manifest, out);
                if !self.reports_idle {
                    self.end_turn(out);
                }
            }
            Incoming::CommandLifecycle { command_uuid, state } => match &mut self.turn {
                Some(turn) if state != Lifecycle::Queued => turn.taken(&command_uuid),
                _ => {}
            },
            Incoming::ControlRequest { request_id, request } => self.request(request_id, &request, out)?,
            Incoming::ControlCancelRequest { request_id } => self.permissions.withdraw(&request_id, out),
            Incoming::ControlResponse { response } => self.response(response, out)?,
            Incoming::System(Report::SessionStateChanged { state }) => {
                self.reports_idle = true;
                match state {
                    Activity::Idle => self.end_turn(out),
                    Activity::Running | Activity::RequiresAction => self.begin_turn(out),
                }
            }
            Incoming::System(Report::Init(init)) => {
                if !self.reports_idle {
                    self.begin_turn(out);
                }
                self.launch.init(init, out);
            }
            Incoming::System(Report::Informational { content, prompt_submit_outcome: Some(blocked) }) => {
                self.turn.as_mut()?.blocked(blocked.reason.as_deref().unwrap_or(&content));
                out.push(Output::Event(Body::notice(content)));
            }
            Incoming::System(report) => self.status.report(report, out)?,
            Incoming::RateLimitEvent { rate_limit_info } => out.push(Output::Event(status::limits(rate_limit_info))),
            Incoming::ConversationReset {} => out.push(Output::Event(Body::notice("the conversation was cleared"))),
            Incoming::KeepAlive {} | Incoming::ToolProgress {} => {}
        }
        Some(())
    }

    fn request(&mut self, id: Value, request: &Value, out: &mut Vec<Output>) -> Option<()> {
        // Before the handshake is over there is no turn that an ask could belong to.
        let request = Request::deserialize(request).ok().filter(|_| self.launch.is_ready());
        let Some(request) = request else {
            out.push(control::refuse(&id, "drover doesn't handle this request"));
            return None;
        };
        self.begin_turn(out);
        match request {
            Request::CanUseTool(request) => self.permissions.request(id, request, out),
            Request::Elicitation(request) => self.permissions.elicit(id, request, out),
        }
        Some(())
    }

    fn begin_turn(&mut self, out: &mut Vec<Output>) {
        if self.turn.is_none() && self.launch.is_ready() {
            self.turn = Some(Turn::default());
            out.push(Output::TurnBegan);
        }
    }

    /// One turn of ours may hold several of Claude's: a steering prompt that came too late to be
    /// folded in, or the follow-up to a subagent that worked in the background.
    fn end_turn(&mut self, out: &mut Vec<Output>) {
        if let Some(turn) = self.turn.take_if(|turn| !turn.awaits_a_prompt()) {
            self.transcript.end_turn(out);
            self.permissions.abandon(out);
            out.push(Output::TurnEnded(turn.finish(self.launch.native_id())));
        }
    }
}

impl Provider for Claude {
    fn spawn(&self) -> Spawn {
        self.launch.spawn()
    }

    fn start(&mut self, out: &mut Vec<Output>) {
        let mut request = json!({"subtype": "initialize", "forwardSubagentText": true});
        if let Some(text) = &self.launch.settings().system_prompt.replacement {
            request["systemPrompt"] = json!([text]);
        }
        self.control.send(Purpose::Initialize, request, out);
    }

    fn receive(&mut self, message: Value, out: &mut Vec<Output>) {
        if self.translate(&message, out).is_none() {
            out.push(Output::Event(Body::unknown(message)));
        }
    }

    fn choose(&mut self, model: Option<String>, effort: Option<String>, out: &mut Vec<Output>) {
        self.launch.choose(model.clone(), effort);
        match model {
            Some(model) => self.set_model(&model, out),
            None => self.set_effort(out),
        }
    }

    fn prompt(&mut self, prompt: Prompt, out: &mut Vec<Output>) {
        let message = json!({"role": "user", "content": prompt.content});
        let line = json!({"type": "user", "uuid": prompt.uuid, "message": message, "parent_tool_use_id": null});
        self.turn.get_or_insert_default().sent(prompt.uuid);
        out.push(Output::Write(line));
    }

    fn steer(&mut self, prompt: Prompt, out: &mut Vec<Output>) -> bool {
        let is_running = self.turn.as_ref().is_some_and(|turn| !turn.is_interrupted());
        if is_running {
            self.prompt(prompt, out);
        }
        is_running
    }

    fn answer(&mut self, key: u64, decision: &Decision, out: &mut Vec<Output>) {
        if let Settled::LeftPlan(request) = self.permissions.answer(key, decision, out) {
            self.control.send(Purpose::Command, request, out);
            out.push(Output::LeftPlan);
        }
    }

    /// Claude withdraws its open asks itself.
    fn interrupt(&mut self, out: &mut Vec<Output>) {
        if let Some(turn) = &mut self.turn {
            turn.interrupt();
            self.control.send(Purpose::Command, json!({"subtype": "interrupt", "cancel_queued": true}), out);
        }
    }

    fn close(&mut self, out: &mut Vec<Output>) {
        self.transcript.complete(out);
        self.control.send(Purpose::Command, json!({"subtype": "end_session"}), out);
    }
}

#[test]
fn a_request_before_the_handshake_is_over_is_refused() {
    use crate::rig::{self, Rig};
    let mut rig = Rig::start(rig::settings(rig::builtin("claude"), "ask"));
    let request = json!({"subtype": "can_use_tool", "tool_name": "Bash", "input": {}});
    let request = json!({"type": "control_request", "request_id": "r", "request": request});
    assert_eq!(rig.hear(request.clone()), [Output::Event(Body::unknown(request))]);
    assert_eq!(rig.last_written()["response"]["subtype"], "error");
}
