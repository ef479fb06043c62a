//! The host's copy of one machine's journals.

use std::collections::{BTreeMap, BTreeSet};

use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::event::{Body, System};
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::{CheckJournal, Cursor};
use drover_protocol::wire::frame::RawEvent;
use drover_protocol::wire::mux::EventPart;
use drover_protocol::{Code, Error, Millis};

use super::MachineEvent;
use super::unwritten::Unwritten;
use crate::store::{Storage, Stored};

const ASK_RESOLVED: &[u8] = br#"{"type":"system","subtype":"ask_resolved""#;

#[derive(Debug, Clone, Default)]
pub struct Mirrored {
    /// It is ahead of the events while the mirror catches up.
    pub summary: Summary,
    pub received: Cursor,
    /// As the machine reports it.
    pub trouble: Option<Error>,
    /// The machine no longer has the session.
    pub is_missing: bool,
    /// The machine has ended its processes, and could not write that down, as on a full disk.
    pub is_stopped_unrecorded: bool,
    pub gap: Gap,
    /// Set when the session has just moved here. Its journal comes from the start, and the mirror has it up to this event.
    arriving_after: Option<u64>,
    /// The events up to this one are in the mirror already, and are skipped.
    repeats_until: u64,
    /// The `seq` and the number of the latest part of a very long event.
    last_part: Option<(u64, u32)>,
}

/// What has been done on this link about events that came out of order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Gap {
    #[default]
    None,
    /// The machine has been asked to mend its journal, and to announce it again.
    Reported,
    /// It has done that, and no event has come in order since.
    Checked,
}

#[derive(Debug, Default)]
pub struct Mirror {
    pub sessions: BTreeMap<SessionId, Mirrored>,
    pub unwritten: Unwritten,
    grown: BTreeSet<SessionId>,
    /// Sessions that look different since the last commit.
    changed: BTreeSet<SessionId>,
}

impl Mirror {
    pub fn restore(&mut self, mut summary: Summary, received: Cursor) {
        // Streamed text doesn't rewrite the summary.
        if received.seq > summary.last_seq {
            summary.skip(received.seq, received.at.unwrap_or(summary.updated_at));
        }
        self.sessions.insert(SessionId::new(&summary.id), Mirrored { summary, received, ..Mirrored::default() });
    }

    pub fn last_seq(&self, session_id: &SessionId) -> Option<u64> {
        self.sessions.get(session_id).map(|session| session.summary.last_seq)
    }

    /// Changes what is shown of a session, but not what is stored.
    pub fn update(&mut self, session_id: &SessionId, change: impl FnOnce(&mut Mirrored)) {
        if let Some(session) = self.sessions.get_mut(session_id) {
            change(session);
            self.changed.insert(session_id.clone());
        }
    }

    pub fn touch_all(&mut self) {
        self.changed.extend(self.sessions.keys().cloned());
    }

    pub fn announce(&mut self, summary: Summary, after: u64) {
        let session_id = SessionId::new(&summary.id);
        let session = self.sessions.entry(session_id.clone()).or_default();
        session.is_stopped_unrecorded &= summary.last_seq == session.summary.last_seq;
        if let Some(seq) = summary.rescued_after.filter(|_| summary.epoch > session.summary.epoch) {
            session.arriving_after = Some(seq.min(session.received.seq));
        }
        session.summary = summary;
        session.is_missing = false;
        if session.gap == Gap::Reported {
            session.gap = Gap::Checked;
        }
        session.repeats_until = session.arriving_after.take().unwrap_or(0);
        let after = after.max(session.repeats_until);
        if after < session.received.seq {
            session.received = Cursor { seq: after, at: None };
            self.unwritten.push(session_id.clone(), Stored::Cut { after });
        }
        self.unwritten.summaries.insert(session_id.clone());
        self.changed.insert(session_id);
    }

    /// Returns the command that has the machine mend its journal, if the event shows a new gap.
    pub fn append(&mut self, raw: RawEvent) -> Option<CheckJournal> {
        if self.is_next(&raw) {
            let session_id = self.apply(&raw);
            self.unwritten.push_event(session_id, raw);
            return None;
        }
        self.note_gap(raw)
    }

    /// Like [`Self::append`]. Only the last part says which event it is, so the others are stored as those of the next.
    pub fn append_part(
        &mut self,
        EventPart { session_id, number, bytes, shortened }: EventPart,
    ) -> Option<CheckJournal> {
        let session = self.sessions.get_mut(session_id.as_str())?;
        let of = Cursor { seq: session.received.seq + 1, at: shortened.as_ref().map(|event| event.at) };
        let follows = number == 1 || session.last_part == Some((of.seq, number - 1));
        session.last_part = follows.then_some((of.seq, number));
        match shortened {
            Some(raw) if !follows || !self.is_next(&raw) => return self.note_gap(raw),
            Some(raw) => drop(self.apply(&raw)),
            None if !follows => return None,
            None => {}
        }
        self.unwritten.push(SessionId::new(session_id), Stored::Part { of, number, bytes });
        None
    }

    fn is_next(&self, raw: &RawEvent) -> bool {
        let session = self.sessions.get(raw.session_id.as_str());
        session.is_some_and(|session| raw.seq > session.repeats_until && raw.seq == session.received.seq + 1)
    }

    fn note_gap(&mut self, raw: RawEvent) -> Option<CheckJournal> {
        let session = self.sessions.get_mut(raw.session_id.as_str()).filter(|it| raw.seq > it.repeats_until)?;
        match session.gap {
            Gap::None => {
                session.gap = Gap::Reported;
                return Some(CheckJournal { session_id: raw.session_id, after: session.received });
            }
            Gap::Reported => {}
            Gap::Checked => {
                let message = format!("the session's journal is damaged after event {}", session.received.seq);
                let damage = Error::new(Code::Io, message).hint("check that machine's disk");
                self.update(&SessionId::new(raw.session_id), |session| session.trouble = Some(damage));
            }
        }
        None
    }

    /// Takes in the next event of a session, but for its line.
    fn apply(&mut self, raw: &RawEvent) -> SessionId {
        let session_id = SessionId::new(&raw.session_id);
        let Some(session) = self.sessions.get_mut(&session_id) else { return session_id };
        let is_new = raw.seq > session.summary.last_seq;
        // While the mirror catches up, the summary has most events already.
        let is_needed = !raw.is_stream && (is_new || raw.line.starts_with(ASK_RESOLVED));
        let event = is_needed.then(|| raw.parse().ok()).flatten();
        session.gap = Gap::None;
        session.received = Cursor { seq: raw.seq, at: Some(raw.at) };
        if !self.grown.contains(&session_id) {
            self.grown.insert(session_id.clone());
        }
        match &event {
            Some(event) if is_new => {
                session.summary.apply(event);
                session.is_stopped_unrecorded = false;
                self.unwritten.summaries.insert(session_id.clone());
                self.changed.insert(session_id.clone());
            }
            None if is_new => session.summary.skip(raw.seq, raw.at),
            _ => {}
        }
        if let Some(Body::System(System::AskResolved { ask_id, command_id, .. })) = event.map(|event| event.body) {
            self.unwritten.push(session_id.clone(), Stored::AskResolved { ask_id, command_id });
        }
        session_id
    }

    /// Takes a session out for another machine's mirror. What is stored of it stays.
    pub fn take_out(&mut self, session_id: &SessionId) -> Option<Mirrored> {
        self.unwritten.forget(session_id);
        self.changed.remove(session_id);
        self.sessions.remove(session_id)
    }

    pub fn take_in(&mut self, session: Mirrored) {
        let session = Mirrored { arriving_after: Some(session.received.seq), trouble: None, ..session };
        self.sessions.insert(SessionId::new(&session.summary.id), session);
    }

    pub fn remove(&mut self, session_id: &SessionId) {
        if self.sessions.remove(session_id).is_some() {
            self.unwritten.remove(session_id);
            self.changed.insert(session_id.clone());
        }
    }

    /// Why the last write failed.
    pub fn trouble(&self) -> Option<&Error> {
        self.unwritten.trouble.as_ref()
    }

    pub fn commit(
        &mut self,
        now: Millis,
        machine: &MachineName,
        storage: &mut impl Storage,
        events: &mut Vec<MachineEvent>,
    ) {
        events.extend(std::mem::take(&mut self.grown).into_iter().map(MachineEvent::Grew));
        let before = self.trouble().cloned();
        let summary_of = |id: &SessionId| self.sessions.get(id).map(|session| &session.summary);
        self.unwritten.commit(now, machine, summary_of, storage, events);
        if self.trouble() != before.as_ref() {
            self.touch_all();
        }
    }

    pub fn take_changed(&mut self) -> BTreeSet<SessionId> {
        std::mem::take(&mut self.changed)
    }
}
