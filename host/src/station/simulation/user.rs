//! The user of one session, who goes by what the host shows, and runs one command at a time.

use drover_protocol::ask::Decision;
use drover_protocol::event::State;
use drover_protocol::host::{Link, SessionView};
use drover_protocol::mux::CHUNK_BYTES;
use drover_protocol::sidecar::{Answer, Interrupt, Prompt, Resume, Words};
use drover_protocol::{Code, Error};
use fastrand::Rng;

use crate::station::{Delivery, Parcel};

#[derive(Debug)]
pub enum Wish {
    Prompt(String),
    Answer { ask_id: String },
    Interrupt,
    Resume,
}

#[derive(Debug)]
pub struct Call {
    pub id: String,
    pub wish: Wish,
    /// What the host said first, which is when the command returns.
    pub outcome: Option<Delivery>,
}

#[derive(Default)]
pub struct User {
    pub calls: Vec<Call>,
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
        self.calls.last().is_some_and(|call| call.outcome.is_none())
    }

    pub fn can_act(&self, view: &SessionView) -> bool {
        if self.is_waiting() {
            return !self.is_posted;
        }
        // Whoever was just refused lets the trouble pass.
        let was_refused = matches!(self.calls.last(), Some(Call { outcome: Some(Delivery::Done(Err(_))), .. }));
        let is_well = view.link == Link::Up && view.trouble.is_none();
        (is_well || !was_refused) && (self.prompts_left > 0 || !view.asks.is_empty() || is_held(view))
    }

    /// A call whose host has died is made again, under the same id.
    pub fn act(&mut self, view: &SessionView, rng: &mut Rng) -> Parcel {
        if !self.is_waiting() {
            let id = format!("c{}.{}", view.id.trim_start_matches('0'), self.calls.len());
            let wish = self.next_wish(&id, view, rng);
            self.calls.push(Call { id, wish, outcome: None });
        }
        self.is_posted = true;
        let (Call { id, wish, .. }, session_id) = (self.calls.last().unwrap(), view.id.clone());
        match wish {
            Wish::Prompt(text) => {
                let words = Words { text: text.clone(), ..Words::default() };
                Parcel::prompt(id, Prompt { session_id, words, now: false, caller_env: None })
            }
            Wish::Answer { ask_id } => Parcel::answer(id, &denial(&session_id, ask_id, id)),
            Wish::Interrupt => Parcel::command(id, &view.id, &Interrupt { session_id }),
            Wish::Resume => Parcel::command(id, &view.id, &Resume { session_id, caller_env: None }),
        }
    }

    fn next_wish(&mut self, id: &str, view: &SessionView, rng: &mut Rng) -> Wish {
        if view.state != State::Idle && rng.u8(..16) == 0 {
            return Wish::Interrupt;
        }
        match view.asks.first() {
            Some(ask) if self.prompts_left == 0 || rng.bool() => Wish::Answer { ask_id: ask.ask_id.clone() },
            _ if self.prompts_left == 0 => Wish::Resume,
            _ => {
                self.prompts_left -= 1;
                // A long one travels in chunks, and so do its events.
                let padding = if rng.u8(..) == 0 { CHUNK_BYTES } else { 0 };
                Wish::Prompt(format!("{id}é{}", ".".repeat(padding)))
            }
        }
    }

    pub fn hear(&mut self, id: &str, delivery: &Delivery) {
        let Some(call) = self.calls.last_mut().filter(|call| call.id == id && call.outcome.is_none()) else { return };
        if let Delivery::Done(Err(Error { code, .. })) = delivery {
            let is_fair = match call.wish {
                Wish::Prompt(_) => *code == Code::DiskFull,
                Wish::Answer { .. } => matches!(code, Code::DiskFull | Code::AlreadyAnswered),
                Wish::Interrupt | Wish::Resume => matches!(code, Code::DiskFull | Code::Unreachable),
            };
            assert!(is_fair, "{call:?} got {delivery:?}");
        }
        call.outcome = Some(delivery.clone());
    }
}
