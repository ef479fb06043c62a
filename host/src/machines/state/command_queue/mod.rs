//! The commands on their way to one machine. A keeper takes each id once, so a command that has no reply yet is
//! simply sent again on the next link.

mod changing;

use drover_protocol::format::json;
use drover_protocol::ids::{AskId, CommandId, SessionId};
use drover_protocol::sidecar::{self, Recorded};
use drover_protocol::wire::command::{Command, Reply};
use drover_protocol::wire::mux::Mux;
use drover_protocol::{Code, Env, Error, Millis, Result};
use serde::Deserialize;
use serde_json::Value;

use super::MachineEvent;
use super::link_state::LinkState;
use super::mirror::{Mirror, Mirrored};
use crate::store::{OutboxEntry, Storage};

/// A prompt or an answer goes in the outbox if it takes longer than this to arrive.
const OUTBOX_AFTER_MS: Millis = 2_000;
/// How long any other command waits for a link, or for the events that show its effect.
const COMMAND_TIMEOUT_MS: Millis = 10_000;
/// How soon a prompt or an answer is offered again to a machine that could not take it.
const RETRY_MS: Millis = 1_000;

/// What a command's sender is told.
#[derive(Debug, Clone, PartialEq)]
pub enum Delivery {
    /// `Done` follows later.
    InOutbox,
    Done(Result<Value>),
}

#[derive(Debug, Clone, PartialEq)]
enum Stage {
    Waiting {
        not_before: Millis,
    },
    Sent,
    /// It is done once the mirror shows its effect.
    Answered(Value),
    Refused(Error),
}

#[derive(Debug)]
pub struct PendingCommand {
    pub id: CommandId,
    /// The session whose commands it stays in order with, and whose events show its effect.
    pub session_id: Option<SessionId>,
    name: &'static str,
    line: Vec<u8>,
    /// Set for the commands that may wait in the outbox.
    pub outbox_entry: Option<OutboxEntry>,
    pub is_in_outbox: bool,
    /// It has been sent on some link, or an earlier host may have sent it.
    may_have_arrived: bool,
    stage: Stage,
    /// When it goes in the outbox, or is given up.
    due: Millis,
}

impl PendingCommand {
    pub fn new<C: Command>(id: &CommandId, session_id: Option<&SessionId>, command: &C) -> Self {
        Self {
            id: id.clone(),
            session_id: session_id.cloned(),
            name: C::NAME,
            line: command.line(id),
            outbox_entry: None,
            is_in_outbox: false,
            may_have_arrived: false,
            stage: Stage::Waiting { not_before: 0 },
            due: 0,
        }
    }

    pub fn prompt(id: &CommandId, mut prompt: sidecar::Prompt) -> Self {
        let session_id = SessionId::new(&prompt.session_id);
        let pending = Self::new(id, Some(&session_id), &prompt);
        // An environment may hold an agent's login, so it is never stored.
        prompt.caller_env = None;
        pending.with_outbox_entry(session_id, &prompt, None)
    }

    #[must_use]
    pub fn with_caller_env(mut self, env: Option<&Env>) -> Self {
        if let Some(env) = env.filter(|_| self.is_prompt())
            && let Ok(prompt) = json::parse::<sidecar::Prompt>(&self.line)
        {
            self.line = sidecar::Prompt { caller_env: Some(env.clone()), ..prompt }.line(&self.id);
        }
        self
    }

    pub fn answer(id: &CommandId, answer: &sidecar::Answer) -> Self {
        let session_id = SessionId::new(&answer.session_id);
        Self::new(id, Some(&session_id), answer).with_outbox_entry(session_id, answer, Some(AskId::new(&answer.ask_id)))
    }

    pub fn queue_change(id: &CommandId, change: &sidecar::ChangeQueue) -> Self {
        let session_id = SessionId::new(&change.session_id);
        Self::new(id, Some(&session_id), change).with_outbox_entry(session_id, change, None)
    }

    /// None if it is another command.
    pub fn as_command<C: Command>(&self) -> Option<C> {
        (self.name == C::NAME).then(|| json::parse(&self.line).ok())?
    }

    fn with_outbox_entry(mut self, session_id: SessionId, command: &impl Command, ask_id: Option<AskId>) -> Self {
        let line = String::from_utf8_lossy(&command.line(&self.id)).into_owned();
        self.outbox_entry = Some(OutboxEntry { id: self.id.clone(), session_id, order: 0, ask_id, line });
        self
    }

    pub fn from_outbox(entry: OutboxEntry) -> Self {
        let name = match json::parse::<sidecar::ChangeQueue>(entry.line.as_bytes()) {
            Ok(_) => sidecar::ChangeQueue::NAME,
            Err(_) if entry.ask_id.is_some() => sidecar::Answer::NAME,
            Err(_) => sidecar::Prompt::NAME,
        };
        Self {
            id: entry.id.clone(),
            session_id: Some(entry.session_id.clone()),
            name,
            line: entry.line.clone().into_bytes(),
            outbox_entry: Some(entry),
            is_in_outbox: true,
            may_have_arrived: true,
            stage: Stage::Waiting { not_before: 0 },
            due: 0,
        }
    }

    pub fn only_clears_up(&self) -> bool {
        self.name == sidecar::DropCargo::NAME
    }

    pub fn is_prompt(&self) -> bool {
        self.name == sidecar::Prompt::NAME
    }

    fn has_arrived(&self) -> bool {
        matches!(self.stage, Stage::Answered(_) | Stage::Refused(_))
    }

    /// A session's commands wait for its earlier prompts. Only a prompt waits for one that a full disk has turned
    /// away, since another command, such as `remove`, may free the disk.
    fn must_wait_for(&self, earlier: &Self) -> bool {
        let was_turned_away = matches!(earlier.stage, Stage::Waiting { not_before } if not_before > 0);
        earlier.session_id == self.session_id
            && earlier.is_prompt()
            && !earlier.has_arrived()
            && (self.is_prompt() || !was_turned_away)
    }

    fn update_session(&self, mirror: &mut Mirror, change: impl FnOnce(&mut Mirrored)) {
        if let Some(session_id) = &self.session_id {
            mirror.update(session_id, change);
        }
    }

    /// What its sender has to be told now, if anything. This is where it goes in the outbox.
    fn next_delivery(
        &mut self,
        now: Millis,
        unreachable: Option<&Error>,
        mirror: &Mirror,
        storage: &mut impl Storage,
    ) -> Option<Delivery> {
        let is_due = self.due <= now;
        let mirrored_seq = self.session_id.as_ref().and_then(|id| mirror.last_seq(id));
        let is_shown = |value: &Value| match Recorded::deserialize(value) {
            Ok(Recorded { seq }) if self.session_id.is_some() => {
                mirrored_seq.map_or(self.outbox_entry.is_some(), |last| last >= seq)
            }
            _ => true,
        };
        // A reply may overtake the announcement of the session that it made, which its sender would then not find.
        let is_unannounced = mirrored_seq.is_none() && self.name != sidecar::Arrive::NAME;
        match (&self.stage, &self.outbox_entry) {
            (Stage::Refused(error), _) => Some(Delivery::Done(Err(error.clone()))),
            (Stage::Answered(value), None) if is_due && is_unannounced && !is_shown(value) => {
                // A link that has gone silent still counts as up.
                let silence = (self.name != sidecar::Stop::NAME).then(|| {
                    Error::new(Code::Unreachable, "the machine has answered, and then has not announced the session")
                        .hint("drover ls shows it when the machine is back")
                });
                Some(Delivery::Done(unreachable.cloned().or(silence).map_or_else(|| Ok(value.clone()), Err)))
            }
            (Stage::Answered(value), entry) if is_shown(value) || (is_due && entry.is_none()) => {
                Some(Delivery::Done(Ok(value.clone())))
            }
            (_, Some(entry)) if is_due && !self.is_in_outbox => match (storage.put_in_outbox(entry), &self.stage) {
                (Ok(()), _) => {
                    self.is_in_outbox = true;
                    Some(Delivery::InOutbox)
                }
                (Err(error), Stage::Waiting { .. }) => Some(Delivery::Done(Err(error))),
                // It has been sent, so its sender waits for the machine's reply instead.
                (Err(_), _) => None,
            },
            (_, None) if is_due => unreachable.map(|error| Delivery::Done(Err(error.clone()))),
            _ => None,
        }
    }

    fn finish(self, outcome: Result<Value>, mirror: &mut Mirror, storage: &mut impl Storage) {
        match outcome {
            Ok(_) if self.name == sidecar::Remove::NAME => {
                if let Some(session_id) = &self.session_id {
                    mirror.remove(session_id);
                }
            }
            Ok(value) if self.name == sidecar::Stop::NAME => {
                let is_unrecorded = Recorded::deserialize(value).is_ok_and(|recorded| recorded.seq == 0);
                self.update_session(mirror, |session| session.is_stopped_unrecorded = is_unrecorded);
            }
            // Its sender may have left long ago, so the error is shown on the session.
            Err(error) if self.is_in_outbox && error.code != Code::AlreadyAnswered => {
                let what = if self.name == sidecar::ChangeQueue::NAME { "change of the queue" } else { self.name };
                let message = format!("the machine refused a {what} from the outbox: {error}");
                let until = if error.code == Code::UnknownPrompt { "; your next prompt clears this" } else { "" };
                let hint = format!("it is kept in {}{until}", storage.set_aside(&self.id));
                let trouble = Error::new(error.code, message).hint(hint);
                self.update_session(mirror, |session| session.trouble = Some(trouble));
            }
            _ if self.is_in_outbox => storage.discard(&self.id),
            Ok(_) if self.is_prompt() => {
                self.update_session(mirror, |session| {
                    drop(session.trouble.take_if(|it| it.code == Code::UnknownPrompt))
                });
            }
            _ => {}
        }
    }
}

#[derive(Debug, Default)]
pub struct CommandQueue {
    pending: Vec<PendingCommand>,
    last_order: Millis,
}

impl CommandQueue {
    pub fn pending(&self) -> &[PendingCommand] {
        &self.pending
    }

    pub fn post(&mut self, now: Millis, mut command: PendingCommand, link: &LinkState, events: &mut Vec<MachineEvent>) {
        if let Some(known) = self.pending.iter().find(|known| known.id == command.id) {
            if known.is_in_outbox {
                events.push(MachineEvent::Delivery(command.id, Delivery::InOutbox));
            }
            return;
        }
        let may_arrive_soon = link.is_up() || link.promising_try_since(now).is_some();
        command.due = match &mut command.outbox_entry {
            None if link.is_resting() => now,
            None => now + COMMAND_TIMEOUT_MS,
            Some(entry) => {
                if !command.is_in_outbox {
                    entry.order = now.max(self.last_order + 1);
                }
                self.last_order = self.last_order.max(entry.order);
                now + if may_arrive_soon { OUTBOX_AFTER_MS } else { 0 }
            }
        };
        self.pending.push(command);
    }

    pub fn take_outbox_of(&mut self, session_id: &SessionId) -> Vec<PendingCommand> {
        let is_its = |it: &mut PendingCommand| it.outbox_entry.is_some() && it.session_id.as_ref() == Some(session_id);
        let taken = self.pending.extract_if(.., is_its);
        taken.map(|command| PendingCommand { stage: Stage::Waiting { not_before: 0 }, ..command }).collect()
    }

    pub fn replied(&mut self, now: Millis, reply: Reply) {
        let is_replied_to = |command: &&mut PendingCommand| {
            reply.id.as_deref() == Some(command.id.as_str()) && command.stage == Stage::Sent
        };
        let Some(command) = self.pending.iter_mut().find(is_replied_to) else { return };
        let may_wait = command.outbox_entry.is_some();
        let is_temporary = |error: &Error| matches!(error.code, Code::DiskFull | Code::KeeperDied);
        (command.stage, command.due) = match reply.into_result() {
            Err(error) if may_wait && is_temporary(&error) => (Stage::Waiting { not_before: now + RETRY_MS }, now),
            // The session's files are gone, and the machine has ended its processes all the same.
            Err(error) if command.name == sidecar::Stop::NAME && error.code == Code::UnknownSession => {
                (Stage::Answered(json::to_value(&Recorded { seq: 0 })), now)
            }
            Err(error) => (Stage::Refused(error), now),
            Ok(value) if may_wait => (Stage::Answered(value), command.due),
            Ok(value) => (Stage::Answered(value), now + COMMAND_TIMEOUT_MS),
        };
    }

    /// The link ended, or a try at one failed.
    pub fn lost(&mut self, now: Millis, was_up: bool) {
        for command in &mut self.pending {
            if command.stage == Stage::Sent {
                command.stage = Stage::Waiting { not_before: 0 };
            }
            command.due = if was_up && command.outbox_entry.is_none() { now + COMMAND_TIMEOUT_MS } else { now };
        }
    }

    pub fn send(&mut self, now: Millis, mux: &mut Mux) {
        for index in 0..self.pending.len() {
            let (earlier, rest) = self.pending.split_at_mut(index);
            let command = &mut rest[0];
            if matches!(command.stage, Stage::Waiting { not_before } if not_before <= now)
                && !earlier.iter().any(|earlier| command.must_wait_for(earlier))
            {
                mux.send(command.session_id.as_deref().unwrap_or_default(), command.line.clone());
                command.stage = Stage::Sent;
                command.may_have_arrived = true;
            }
        }
    }

    /// Ends the commands that are done or have timed out, and puts those that are late in the outbox.
    pub fn advance(
        &mut self,
        now: Millis,
        unreachable: Option<&Error>,
        mirror: &mut Mirror,
        storage: &mut impl Storage,
        events: &mut Vec<MachineEvent>,
    ) {
        for mut command in std::mem::take(&mut self.pending) {
            let Some(delivery) = command.next_delivery(now, unreachable, mirror, storage) else {
                self.pending.push(command);
                continue;
            };
            // A session's view counts its pending commands.
            command.update_session(mirror, |_| {});
            events.push(MachineEvent::Delivery(command.id.clone(), delivery.clone()));
            match delivery {
                Delivery::InOutbox => self.pending.push(command),
                Delivery::Done(outcome) => command.finish(outcome, mirror, storage),
            }
        }
    }

    pub fn deadline(&self, now: Millis, is_up: bool) -> Option<Millis> {
        let times = self.pending.iter().flat_map(|command| match command.stage {
            Stage::Waiting { not_before } if is_up => [command.due, not_before],
            _ => [command.due, 0],
        });
        times.filter(|&time| time > now).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    #[test]
    fn a_start_is_not_done_if_the_machine_goes_away_or_silent_between_its_reply_and_its_session() {
        for away in [Some(Error::new(Code::Unreachable, "cut")), None] {
            let home = tempfile::tempdir().unwrap();
            let store = Store::open(home.path()).unwrap();
            let mut queue = CommandQueue::default();
            let mut events = Vec::new();
            let start: sidecar::Start = json::parse(br#"{"session_id":"s","name":"s","agent":"fake"}"#).unwrap();
            let start = PendingCommand::new(&CommandId::new("1"), Some(&SessionId::new("s")), &start);
            queue.post(1, start, &LinkState::default(), &mut events);
            queue.send(1, &mut Mux::default());
            queue.replied(2, Reply::new("1", Ok(Recorded { seq: 1 })));
            let mut storage = crate::store::MachineStorage { store: &store, wake: &Default::default() };
            queue.advance(2 + COMMAND_TIMEOUT_MS, away.as_ref(), &mut Mirror::default(), &mut storage, &mut events);
            let [MachineEvent::Delivery(_, Delivery::Done(Err(error)))] = &events[..] else { panic!("{events:?}") };
            assert_eq!(error.code, Code::Unreachable);
        }
    }
}
