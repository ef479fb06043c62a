//! Takes commands to a machine. A keeper takes each id once, so whatever has no reply yet is simply
//! sent again on the next link.

use drover_protocol::command::{Command, Reply};
use drover_protocol::mux::Mux;
use drover_protocol::sidecar::{self, Recorded};
use drover_protocol::{Code, Error, Millis, Result, json};
use serde::Deserialize;
use serde_json::Value;

use super::News;
use super::link_state::LinkState;
use super::mirror::Mirror;
use super::storage::{Letter, Storage};

/// A letter goes in the outbox if it takes longer than this to arrive.
const SHELVE_AFTER_MS: Millis = 2_000;

/// How long any other command waits for a link, or for the events that show its effect.
const PATIENCE_MS: Millis = 10_000;

/// How soon a letter is offered again to a machine that could not take it.
const RETRY_MS: Millis = 1_000;

/// How a command's journey stands.
#[derive(Debug, Clone, PartialEq)]
pub enum Delivery {
    /// It waits in the outbox. More news follows.
    Shelved,
    Done(Result<Value>),
}

#[derive(Debug, Clone, PartialEq)]
enum Stage {
    Waiting {
        not_before: Millis,
    },
    Sent,
    /// Done, once the mirror shows it.
    Answered(Value),
    Refused(Error),
}

#[derive(Debug)]
pub struct Parcel {
    pub id: String,
    /// Empty for a command that concerns no session.
    pub session_id: String,
    command: &'static str,
    line: Vec<u8>,
    /// What goes in the outbox, for the commands that may wait there.
    pub letter: Option<Letter>,
    pub is_shelved: bool,
    stage: Stage,
    /// When it is shelved, or given up on.
    due: Millis,
}

impl Parcel {
    pub fn command<C: Command>(id: &str, session_id: &str, command: &C) -> Self {
        let (id, session_id, line) = (id.to_owned(), session_id.to_owned(), command.line(id));
        let stage = Stage::Waiting { not_before: 0 };
        Self { id, session_id, command: C::NAME, line, letter: None, is_shelved: false, stage, due: 0 }
    }

    pub fn prompt(id: &str, mut prompt: sidecar::Prompt) -> Self {
        let parcel = Self::command(id, &prompt.session_id, &prompt);
        // An environment may hold an agent's login, so it is never stored.
        prompt.caller_env = None;
        parcel.with_letter(&prompt, None)
    }

    pub fn answer(id: &str, answer: &sidecar::Answer) -> Self {
        Self::command(id, &answer.session_id, answer).with_letter(answer, Some(answer.ask_id.clone()))
    }

    fn with_letter(mut self, command: &impl Command, ask_id: Option<String>) -> Self {
        let line = String::from_utf8_lossy(&command.line(&self.id)).into_owned();
        self.letter = Some(Letter { id: self.id.clone(), session_id: self.session_id.clone(), order: 0, ask_id, line });
        self
    }

    pub fn from_outbox(letter: Letter) -> Self {
        Self {
            id: letter.id.clone(),
            session_id: letter.session_id.clone(),
            command: if letter.ask_id.is_some() { sidecar::Answer::NAME } else { sidecar::Prompt::NAME },
            line: letter.line.clone().into_bytes(),
            letter: Some(letter),
            is_shelved: true,
            stage: Stage::Waiting { not_before: 0 },
            due: 0,
        }
    }

    pub fn is_prompt(&self) -> bool {
        self.command == sidecar::Prompt::NAME
    }

    fn has_arrived(&self) -> bool {
        matches!(self.stage, Stage::Answered(_) | Stage::Refused(_))
    }

    /// Prompts keep their order. Other commands keep theirs too, except that they pass a prompt
    /// that a full disk has turned away: they may be the cure.
    fn must_wait_for(&self, earlier: &Self) -> bool {
        let was_turned_away = matches!(earlier.stage, Stage::Waiting { not_before } if not_before > 0);
        earlier.session_id == self.session_id
            && earlier.is_prompt()
            && !earlier.has_arrived()
            && (self.is_prompt() || !was_turned_away)
    }
}

#[derive(Debug, Default)]
pub struct Courier {
    parcels: Vec<Parcel>,
    last_order: Millis,
}

impl Courier {
    pub fn parcels(&self) -> &[Parcel] {
        &self.parcels
    }

    pub fn post(&mut self, now: Millis, mut parcel: Parcel, link: &LinkState, news: &mut Vec<News>) {
        if let Some(known) = self.parcels.iter().find(|known| known.id == parcel.id) {
            return news.extend(known.is_shelved.then_some(News::Delivery(parcel.id, Delivery::Shelved)));
        }
        let has_hope = link.is_up() || link.hopeful_since(now).is_some();
        parcel.due = match &mut parcel.letter {
            None => now + PATIENCE_MS,
            Some(letter) => {
                if !parcel.is_shelved {
                    letter.order = now.max(self.last_order + 1);
                }
                self.last_order = self.last_order.max(letter.order);
                now + if has_hope { SHELVE_AFTER_MS } else { 0 }
            }
        };
        self.parcels.push(parcel);
    }

    pub fn replied(&mut self, now: Millis, reply: Reply) {
        let is_it = |parcel: &&mut Parcel| Some(&parcel.id) == reply.id.as_ref() && parcel.stage == Stage::Sent;
        let Some(parcel) = self.parcels.iter_mut().find(is_it) else { return };
        let passes = |error: &Error| matches!(error.code, Code::DiskFull | Code::KeeperDied);
        (parcel.stage, parcel.due) = match reply.into_result() {
            Err(error) if parcel.letter.is_some() && passes(&error) => {
                (Stage::Waiting { not_before: now + RETRY_MS }, now)
            }
            // The machine has ended what was left of it.
            Err(error) if parcel.command == sidecar::Stop::NAME && error.code == Code::UnknownSession => {
                (Stage::Answered(json::to_value(&Recorded { seq: 0 })), now)
            }
            Err(error) => (Stage::Refused(error), now),
            Ok(value) if parcel.letter.is_some() => (Stage::Answered(value), parcel.due),
            Ok(value) => (Stage::Answered(value), now + PATIENCE_MS),
        };
    }

    /// The link ended, or a try at one failed.
    pub fn lost(&mut self, now: Millis, was_up: bool) {
        for parcel in &mut self.parcels {
            if parcel.stage == Stage::Sent {
                parcel.stage = Stage::Waiting { not_before: 0 };
            }
            parcel.due = match parcel.letter {
                None if was_up => now + PATIENCE_MS,
                _ => now,
            };
        }
    }

    pub fn send(&mut self, now: Millis, mux: &mut Mux) {
        for index in 0..self.parcels.len() {
            let (earlier, rest) = self.parcels.split_at_mut(index);
            let parcel = &mut rest[0];
            if matches!(parcel.stage, Stage::Waiting { not_before } if not_before <= now)
                && !earlier.iter().any(|earlier| parcel.must_wait_for(earlier))
            {
                mux.send(&parcel.session_id, parcel.line.clone());
                parcel.stage = Stage::Sent;
            }
        }
    }

    /// Ends the journeys that are over, and shelves the letters that are late.
    pub fn settle(
        &mut self,
        now: Millis,
        unreachable: Option<&Error>,
        mirror: &mut Mirror,
        storage: &mut impl Storage,
        news: &mut Vec<News>,
    ) {
        for mut parcel in std::mem::take(&mut self.parcels) {
            let Some(delivery) = parcel.progress(now, unreachable, mirror, storage) else {
                self.parcels.push(parcel);
                continue;
            };
            mirror.update(&parcel.session_id, |_| {});
            news.push(News::Delivery(parcel.id.clone(), delivery.clone()));
            match delivery {
                Delivery::Shelved => self.parcels.push(parcel),
                Delivery::Done(outcome) => parcel.finish(outcome, mirror, storage),
            }
        }
    }

    pub fn deadline(&self, now: Millis, is_up: bool) -> Option<Millis> {
        let times = self.parcels.iter().flat_map(|parcel| {
            let retry_at = if let Stage::Waiting { not_before } = parcel.stage { not_before } else { 0 };
            [parcel.due, if is_up { retry_at } else { 0 }]
        });
        times.filter(|&time| time > now).min()
    }
}

impl Parcel {
    fn progress(
        &mut self,
        now: Millis,
        unreachable: Option<&Error>,
        mirror: &Mirror,
        storage: &mut impl Storage,
    ) -> Option<Delivery> {
        let is_due = self.due <= now;
        let is_shown = |value: &Value| match Recorded::deserialize(value) {
            Ok(Recorded { seq }) => mirror.last_seq(&self.session_id).map_or(self.letter.is_some(), |last| last >= seq),
            Err(_) => true,
        };
        // A reply may overtake the announcement of the session that it made. Its sender would then look for that in vain.
        let is_unannounced = mirror.last_seq(&self.session_id).is_none() && self.command != sidecar::Arrive::NAME;
        match (&self.stage, &self.letter) {
            (Stage::Refused(error), _) => Some(Delivery::Done(Err(error.clone()))),
            (Stage::Answered(value), None) if is_due && is_unannounced && !is_shown(value) => {
                Some(Delivery::Done(unreachable.map_or_else(|| Ok(value.clone()), |error| Err(error.clone()))))
            }
            (Stage::Answered(value), letter) if is_shown(value) || (is_due && letter.is_none()) => {
                Some(Delivery::Done(Ok(value.clone())))
            }
            (_, Some(letter)) if is_due && !self.is_shelved => match (storage.shelve(letter), &self.stage) {
                (Ok(()), _) => {
                    self.is_shelved = true;
                    Some(Delivery::Shelved)
                }
                (Err(error), Stage::Waiting { .. }) => Some(Delivery::Done(Err(error))),
                // It is on its way, so its sender waits for the machine's word instead.
                (Err(_), _) => None,
            },
            (_, None) if is_due => unreachable.map(|error| Delivery::Done(Err(error.clone()))),
            _ => None,
        }
    }

    fn finish(self, outcome: Result<Value>, mirror: &mut Mirror, storage: &mut impl Storage) {
        match outcome {
            Ok(_) if self.command == sidecar::Remove::NAME => mirror.remove(&self.session_id),
            Ok(value) if self.command == sidecar::Stop::NAME => {
                let is_unrecorded = Recorded::deserialize(value).is_ok_and(|recorded| recorded.seq == 0);
                mirror.update(&self.session_id, |session| session.is_stopped_unrecorded = is_unrecorded);
            }
            // Its sender may have left long ago, so the session has to tell of it.
            Err(error) if self.is_shelved && error.code != Code::AlreadyAnswered => {
                let message = format!("the machine refused a {} from the outbox: {error}", self.command);
                let trouble =
                    Error::new(error.code, message).hint(format!("it is kept in {}", storage.set_aside(&self.id)));
                mirror.update(&self.session_id, |session| session.trouble = Some(trouble));
            }
            _ if self.is_shelved => storage.discard(&self.id),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    #[test]
    fn a_start_is_not_done_if_the_machine_goes_away_between_its_reply_and_its_session() {
        let home = tempfile::tempdir().unwrap();
        let (mut store, mut courier, mut news) = (Store::open(home.path()).unwrap(), Courier::default(), Vec::new());
        let start: sidecar::Start = json::parse(br#"{"session_id":"s","name":"s","agent":"fake"}"#).unwrap();
        courier.post(1, Parcel::command("1", "s", &start), &LinkState::default(), &mut news);
        courier.send(1, &mut Mux::default());
        courier.replied(2, Reply::new("1", Ok(Recorded { seq: 1 })));
        courier.lost(3, false);
        let away = Error::new(Code::Unreachable, "cut");
        courier.settle(3, Some(&away), &mut Mirror::default(), &mut store, &mut news);
        assert_eq!(news, [News::Delivery("1".to_owned(), Delivery::Done(Err(away)))]);
    }
}
