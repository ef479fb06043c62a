//! The host's copy of one machine's journals.

use std::collections::{BTreeMap, BTreeSet};

use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::event::{Body, System};
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::{CheckJournal, Cursor};
use drover_protocol::wire::frame::RawEvent;
use drover_protocol::{Code, Error, Millis};

use super::MachineEvent;
use crate::store::{Storage, Stored, Write};

/// Events are stored in batches of about this size, which is what reading one of them costs.
const BATCH_BYTES: usize = 128 << 10;

/// Streamed text is shown at once, and stored within this time. If the host dies first, the journal gives it again.
const WRITE_DELAY_MS: Millis = 100;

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
    /// Why the last write failed.
    pub trouble: Option<Error>,
    unwritten: Vec<Write>,
    unwritten_summaries: BTreeSet<SessionId>,
    /// The bytes of streamed text among the unwritten, and whether there is any other event.
    streamed_bytes: usize,
    has_other_events: bool,
    /// When the streamed text has to be stored.
    pub write_due: Option<Millis>,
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
            self.unwritten.push(Write { session_id: session_id.clone(), change: Stored::Cut { after } });
        }
        self.unwritten_summaries.insert(session_id.clone());
        self.changed.insert(session_id);
    }

    /// Returns the command that has the machine mend its journal, if the event shows a new gap.
    pub fn append(&mut self, raw: RawEvent) -> Option<CheckJournal> {
        let session = self.sessions.get_mut(raw.session_id.as_str()).filter(|it| raw.seq > it.repeats_until)?;
        if raw.seq == session.received.seq + 1 {
            session.gap = Gap::None;
            self.append_next(raw);
            return None;
        }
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

    fn append_next(&mut self, raw: RawEvent) {
        let event = if raw.is_stream { None } else { raw.parse().ok() };
        let session_id = SessionId::new(raw.session_id);
        let Some(session) = self.sessions.get_mut(&session_id) else { return };
        let last = Cursor { seq: raw.seq, at: Some(raw.at) };
        let is_new = raw.seq > session.summary.last_seq;
        session.received = last;
        self.streamed_bytes += if raw.is_stream { raw.line.len() } else { 0 };
        self.has_other_events |= !raw.is_stream;
        if raw.is_stream && !self.grown.contains(&session_id) {
            self.grown.insert(session_id.clone());
        }
        match &event {
            Some(event) if is_new => {
                session.summary.apply(event);
                session.is_stopped_unrecorded = false;
                self.unwritten_summaries.insert(session_id.clone());
                self.changed.insert(session_id.clone());
            }
            None if is_new => session.summary.skip(raw.seq, raw.at),
            _ => {}
        }
        if let Some(Body::System(System::AskResolved { ask_id, command_id, .. })) = event.map(|event| event.body) {
            let change = Stored::AskResolved { ask_id, command_id };
            self.unwritten.push(Write { session_id: session_id.clone(), change });
        }
        match self.unwritten.last_mut() {
            Some(Write { session_id: batch_of, change: Stored::Events { last: end, lines, .. } })
                if *batch_of == session_id && lines.len() < BATCH_BYTES =>
            {
                lines.extend(raw.line);
                *end = last;
            }
            _ => {
                let change = Stored::Events { first_seq: raw.seq, last, lines: raw.line };
                self.unwritten.push(Write { session_id, change });
            }
        }
    }

    /// Takes a session out for another machine's mirror. What is stored of it stays.
    pub fn take_out(&mut self, session_id: &SessionId) -> Option<Mirrored> {
        self.unwritten_summaries.remove(session_id);
        self.changed.remove(session_id);
        self.sessions.remove(session_id)
    }

    pub fn take_in(&mut self, session: Mirrored) {
        let session = Mirrored { arriving_after: Some(session.received.seq), trouble: None, ..session };
        self.sessions.insert(SessionId::new(&session.summary.id), session);
    }

    pub fn remove(&mut self, session_id: &SessionId) {
        if self.sessions.remove(session_id).is_some() {
            self.unwritten.retain(|write| write.session_id != *session_id);
            self.unwritten_summaries.remove(session_id);
            self.unwritten.push(Write { session_id: session_id.clone(), change: Stored::Removed });
            self.changed.insert(session_id.clone());
        }
    }

    /// The lines of a session's events that are not stored yet, each run with the `seq` of its first.
    pub fn unwritten_events<'a>(&'a self, session_id: &'a SessionId) -> impl Iterator<Item = (u64, &'a [u8])> {
        let own = move || self.unwritten.iter().filter(move |write| write.session_id == *session_id);
        // On a full disk they stay here for long. They follow on from the stored ones, unless those are to be cut.
        let is_cut = own().any(|write| matches!(write.change, Stored::Cut { .. } | Stored::Removed));
        let is_shown = self.write_due.is_some() || self.trouble.is_some() && !is_cut;
        own().filter_map(move |write| match &write.change {
            Stored::Events { first_seq, lines, .. } if is_shown => Some((*first_seq, lines.as_slice())),
            _ => None,
        })
    }

    fn may_delay_write(&self, now: Millis) -> bool {
        let is_events = |write: &Write| matches!(write.change, Stored::Events { .. });
        let is_only_text =
            !self.has_other_events && self.unwritten_summaries.is_empty() && self.unwritten.iter().all(is_events);
        // A longer wait means that the clock was set back.
        let has_time = self.write_due.is_none_or(|due| now < due && due <= now + WRITE_DELAY_MS);
        is_only_text && has_time && self.trouble.is_none() && (1..BATCH_BYTES).contains(&self.streamed_bytes)
    }

    /// Writes what has come in. What can't be written is kept for the next try.
    pub fn commit(
        &mut self,
        now: Millis,
        machine: &MachineName,
        storage: &mut impl Storage,
        events: &mut Vec<MachineEvent>,
    ) {
        let grown = std::mem::take(&mut self.grown);
        if self.may_delay_write(now) {
            self.write_due.get_or_insert(now + WRITE_DELAY_MS);
            events.extend(grown.into_iter().map(MachineEvent::Grew));
            return;
        }
        self.write_due = None;
        self.streamed_bytes = 0;
        self.has_other_events = false;
        let without_summaries = self.unwritten.len();
        for id in &self.unwritten_summaries {
            let summary = self.sessions.get(id).map(|session| Stored::Summary(Box::new(session.summary.clone())));
            self.unwritten.extend(summary.map(|change| Write { session_id: id.clone(), change }));
        }
        let trouble = if self.unwritten.is_empty() { None } else { storage.write(machine, &self.unwritten).err() };
        self.unwritten.truncate(without_summaries);
        if trouble.is_none() {
            self.unwritten_summaries.clear();
            events.extend(self.unwritten.drain(..).filter_map(|Write { session_id, change }| match change {
                Stored::Events { .. } => Some(MachineEvent::Grew(session_id)),
                Stored::Cut { after } => Some(MachineEvent::Cut(session_id, after)),
                _ => None,
            }));
        }
        if trouble.is_some() {
            events.extend(grown.into_iter().map(MachineEvent::Grew));
        }
        if self.trouble != trouble {
            self.trouble = trouble;
            self.touch_all();
        }
    }

    pub fn take_changed(&mut self) -> BTreeSet<SessionId> {
        std::mem::take(&mut self.changed)
    }
}
