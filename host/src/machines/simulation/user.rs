//! The user of one session, who goes by what the host shows, and runs one command at a time.

use drover_protocol::domain::ask::Decision;
use drover_protocol::domain::state::State;
use drover_protocol::host::{Link, SessionView};
use drover_protocol::ids::CommandId;
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::sidecar::{Answer, Interrupt, Prompt, Resume};
use drover_protocol::wire::mux::CHUNK_BYTES;
use drover_protocol::{Code, Error};
use fastrand::Rng;

use crate::machines::state::{Delivery, PendingCommand};

#[derive(Debug)]
pub enum CommandKind {
    Prompt(String),
    Answer { ask_id: String },
    Interrupt,
    Resume,
}

#[derive(Debug)]
pub struct UserCommand {
    pub id: String,
    pub kind: CommandKind,
    /// What the host said first, which is when the command returns.
    pub outcome: Option<Delivery>,
}

#[derive(Default)]
pub struct User {
    pub commands: Vec<UserCommand>,
    pub prompts_left: u32,
    /// The running call is with the host that runs now.
    pub is_posted: bool,
}

pub fn denial(session_id: &str, ask_id: &str, command_id: &str) -> Answer {
    let decision = Decision::Deny { reason: Some(command_id.to_owned()) };
    Answer { session_id: session_id.to_owned(), ask_id: ask_id.to_owned(), decision }
}

fn is_held(view: &SessionView) -> bool {
    view.state == State::Paused && view.link == Link::Up
}

impl User {
    pub fn is_waiting(&self) -> bool {
        self.commands.last().is_some_and(|call| call.outcome.is_none())
    }

    pub fn can_act(&self, view: &SessionView) -> bool {
        if self.is_waiting() {
            return !self.is_posted;
        }
        // Whoever was just refused lets the trouble pass.
        let was_refused =
            matches!(self.commands.last(), Some(UserCommand { outcome: Some(Delivery::Done(Err(_))), .. }));
        let is_well = view.link == Link::Up && view.trouble.is_none();
        (is_well || !was_refused) && (self.prompts_left > 0 || !view.asks.is_empty() || is_held(view))
    }

    /// A call whose host has died is made again, under the same id.
    pub fn act(&mut self, view: &SessionView, rng: &mut Rng) -> PendingCommand {
        if !self.is_waiting() {
            let id = format!("c{}.{}", view.id.trim_start_matches('0'), self.commands.len());
            let kind = self.next_kind(&id, view, rng);
            self.commands.push(UserCommand { id, kind, outcome: None });
        }
        self.is_posted = true;
        let UserCommand { id, kind, .. } = self.commands.last().unwrap();
        let id = &CommandId::new(id);
        let session_id = view.id.clone();
        match kind {
            CommandKind::Prompt(text) => {
                let words = PromptInput { text: text.clone(), ..PromptInput::default() };
                PendingCommand::prompt(id, Prompt { session_id, words, now: false, caller_env: None })
            }
            CommandKind::Answer { ask_id } => PendingCommand::answer(id, &denial(&session_id, ask_id, id)),
            CommandKind::Interrupt => PendingCommand::new(id, Some(&view.session_id()), &Interrupt { session_id }),
            CommandKind::Resume => {
                PendingCommand::new(id, Some(&view.session_id()), &Resume { session_id, caller_env: None })
            }
        }
    }

    fn next_kind(&mut self, id: &str, view: &SessionView, rng: &mut Rng) -> CommandKind {
        if view.state != State::Idle && rng.u8(..16) == 0 {
            return CommandKind::Interrupt;
        }
        match view.asks.first() {
            Some(ask) if self.prompts_left == 0 || rng.bool() => CommandKind::Answer { ask_id: ask.ask_id.clone() },
            _ if self.prompts_left == 0 => CommandKind::Resume,
            _ => {
                self.prompts_left -= 1;
                // A long one travels in chunks, and so do its events.
                let padding = if rng.u8(..) == 0 { CHUNK_BYTES } else { 0 };
                CommandKind::Prompt(format!("{id}é{}", ".".repeat(padding)))
            }
        }
    }

    pub fn hear(&mut self, id: &str, delivery: &Delivery) {
        let Some(call) = self.commands.last_mut().filter(|call| call.id == id && call.outcome.is_none()) else {
            return;
        };
        if let Delivery::Done(Err(Error { code, .. })) = delivery {
            let is_fair = match call.kind {
                CommandKind::Prompt(_) => *code == Code::DiskFull,
                CommandKind::Answer { .. } => matches!(code, Code::DiskFull | Code::AlreadyAnswered),
                CommandKind::Interrupt | CommandKind::Resume => matches!(code, Code::DiskFull | Code::Unreachable),
            };
            assert!(is_fair, "{call:?} got {delivery:?}");
        }
        call.outcome = Some(delivery.clone());
    }
}
