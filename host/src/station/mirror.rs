//! The host's copy of one machine's journals.

use std::collections::{BTreeMap, BTreeSet};

use drover_protocol::event::{Body, System};
use drover_protocol::frame::RawEvent;
use drover_protocol::sidecar::{CheckJournal, Cursor};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Millis};

use super::News;
use super::storage::{Storage, Stored, Write};

/// Reading any one event costs at most this much besides.
const BATCH_BYTES: usize = 128 << 10;

/// Streamed text is shown at once, and stored within this time. If the host dies first, the journal gives it again.
const LINGER_MS: Millis = 100;

#[derive(Debug, Clone, Default)]
pub struct Mirrored {
    /// Ahead of the events while they page in.
    pub summary: Summary,
    pub received: Cursor,
    /// As the machine reports it.
    pub trouble: Option<Error>,
    /// The machine no longer has the session.
    pub is_missing: bool,
    /// The machine has ended its processes, and could not write that down, as on a full disk.
    pub is_stopped_unrecorded: bool,
    pub gap: Gap,
    /// It has just moved here. Its journal comes from the start, and the events up to this one are held.
    arriving_after: Option<u64>,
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
    pub sessions: BTreeMap<String, Mirrored>,
    /// Why the last write failed.
    pub trouble: Option<Error>,
    unwritten: Vec<Write>,
    unwritten_summaries: BTreeSet<String>,
    /// The bytes of streamed text among the unwritten, and whether there is any other event.
    streamed_bytes: usize,
    has_other_events: bool,
    /// When the streamed text has to be stored.
    pub write_due: Option<Millis>,
    grown: BTreeSet<String>,
    /// Sessions that look different since the last commit.
    changed: BTreeSet<String>,
}

impl Mirror {
    pub fn restore(&mut self, mut summary: Summary, received: Cursor) {
        // Streamed text doesn't rewrite the summary.
        if received.seq > summary.last_seq {
            summary.skip(received.seq, received.at.unwrap_or(summary.updated_at));
        }
        self.sessions.insert(summary.id.clone(), Mirrored { summary, received, ..Mirrored::default() });
    }

    pub fn last_seq(&self, session_id: &str) -> Option<u64> {
        self.sessions.get(session_id).map(|session| session.summary.last_seq)
    }

    /// Changes what is shown of a session, but not what is stored.
    pub fn update(&mut self, session_id: &str, change: impl FnOnce(&mut Mirrored)) {
        if let Some(session) = self.sessions.get_mut(session_id) {
            change(session);
            self.changed.insert(session_id.to_owned());
        }
    }

    pub fn touch_all(&mut self) {
        self.changed.extend(self.sessions.keys().cloned());
    }

    pub fn announce(&mut self, summary: Summary, after: u64) {
        let session_id = summary.id.clone();
        let session = self.sessions.entry(session_id.clone()).or_default();
        session.is_stopped_unrecorded &= summary.last_seq == session.summary.last_seq;
        (session.summary, session.is_missing) = (summary, false);
        if session.gap == Gap::Reported {
            session.gap = Gap::Checked;
        }
        session.repeats_until = session.arriving_after.take().unwrap_or(0);
        if after.max(session.repeats_until) < session.received.seq {
            session.received = Cursor { seq: after, at: None };
            self.unwritten.push(Write { session_id: session_id.clone(), change: Stored::Cut { after } });
        }
        self.unwritten_summaries.insert(session_id.clone());
        self.changed.insert(session_id);
    }

    /// Returns the command that has the machine mend its journal, if the event shows a new gap.
    pub fn append(&mut self, raw: RawEvent) -> Option<CheckJournal> {
        let session = self.sessions.get_mut(&raw.session_id).filter(|it| raw.seq > it.repeats_until)?;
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
                self.update(&raw.session_id, |session| session.trouble = Some(damage));
            }
        }
        None
    }

    fn append_next(&mut self, raw: RawEvent) {
        let Some(session) = self.sessions.get_mut(&raw.session_id) else { return };
        let (last, is_new) = (Cursor { seq: raw.seq, at: Some(raw.at) }, raw.seq > session.summary.last_seq);
        session.received = last;
        self.streamed_bytes += if raw.is_stream { raw.line.len() } else { 0 };
        self.has_other_events |= !raw.is_stream;
        if raw.is_stream && !self.grown.contains(&raw.session_id) {
            self.grown.insert(raw.session_id.clone());
        }
        let event = if raw.is_stream { None } else { raw.parse().ok() };
        match &event {
            Some(event) if is_new => {
                session.summary.apply(event);
                session.is_stopped_unrecorded = false;
                self.unwritten_summaries.insert(raw.session_id.clone());
                self.changed.insert(raw.session_id.clone());
            }
            None if is_new => session.summary.skip(raw.seq, raw.at),
            _ => {}
        }
        if let Some(Body::System(System::AskResolved { ask_id, command_id, .. })) = event.map(|event| event.body) {
            let change = Stored::AskResolved { ask_id, command_id };
            self.unwritten.push(Write { session_id: raw.session_id.clone(), change });
        }
        match self.unwritten.last_mut() {
            Some(Write { session_id, change: Stored::Events { last: end, lines, .. } })
                if *session_id == raw.session_id && lines.len() < BATCH_BYTES =>
            {
                lines.extend(raw.line);
                *end = last;
            }
            _ => {
                let change = Stored::Events { first_seq: raw.seq, last, lines: raw.line };
                self.unwritten.push(Write { session_id: raw.session_id, change });
            }
        }
    }

    /// Lets another machine's mirror have a session, with all that is stored of it.
    pub fn give_up(&mut self, session_id: &str) -> Option<Mirrored> {
        self.unwritten_summaries.remove(session_id);
        self.changed.remove(session_id);
        self.sessions.remove(session_id)
    }

    pub fn take_in(&mut self, session: Mirrored) {
        let session = Mirrored { arriving_after: Some(session.received.seq), trouble: None, ..session };
        self.sessions.insert(session.summary.id.clone(), session);
    }

    pub fn remove(&mut self, session_id: &str) {
        if self.sessions.remove(session_id).is_some() {
            self.unwritten.retain(|write| write.session_id != session_id);
            self.unwritten_summaries.remove(session_id);
            self.unwritten.push(Write { session_id: session_id.to_owned(), change: Stored::Removed });
            self.changed.insert(session_id.to_owned());
        }
    }

    /// The lines of a session's events that are not stored yet, each run with the `seq` of its first.
    pub fn lingering<'a>(&'a self, session_id: &'a str) -> impl Iterator<Item = (u64, &'a [u8])> {
        let own = move || self.unwritten.iter().filter(move |write| write.session_id == session_id);
        // On a full disk they stay here for long. They follow on from the stored ones, unless those are to be cut.
        let is_cut = own().any(|write| matches!(write.change, Stored::Cut { .. } | Stored::Removed));
        let is_shown = self.write_due.is_some() || self.trouble.is_some() && !is_cut;
        own().filter_map(move |write| match &write.change {
            Stored::Events { first_seq, lines, .. } if is_shown => Some((*first_seq, lines.as_slice())),
            _ => None,
        })
    }

    fn may_linger(&self, now: Millis) -> bool {
        let is_events = |write: &Write| matches!(write.change, Stored::Events { .. });
        let is_only_text =
            !self.has_other_events && self.unwritten_summaries.is_empty() && self.unwritten.iter().all(is_events);
        // A wait that has grown means that the clock was set back.
        let has_time = self.write_due.is_none_or(|due| now < due && due <= now + LINGER_MS);
        is_only_text && has_time && self.trouble.is_none() && (1..BATCH_BYTES).contains(&self.streamed_bytes)
    }

    /// Writes what has come in. What can't be written is kept for the next try.
    pub fn commit(&mut self, now: Millis, machine: &str, storage: &mut impl Storage, news: &mut Vec<News>) {
        let grown = std::mem::take(&mut self.grown);
        if self.may_linger(now) {
            self.write_due.get_or_insert(now + LINGER_MS);
            return news.extend(grown.into_iter().map(News::Grew));
        }
        (self.write_due, self.streamed_bytes, self.has_other_events) = (None, 0, false);
        let without_summaries = self.unwritten.len();
        for id in &self.unwritten_summaries {
            let summary = self.sessions.get(id).map(|session| Stored::Summary(Box::new(session.summary.clone())));
            self.unwritten.extend(summary.map(|change| Write { session_id: id.clone(), change }));
        }
        let trouble = if self.unwritten.is_empty() { None } else { storage.write(machine, &self.unwritten).err() };
        self.unwritten.truncate(without_summaries);
        if trouble.is_none() {
            self.unwritten_summaries.clear();
            news.extend(self.unwritten.drain(..).filter_map(|Write { session_id, change }| match change {
                Stored::Events { .. } => Some(News::Grew(session_id)),
                Stored::Cut { after } => Some(News::Cut(session_id, after)),
                _ => None,
            }));
        }
        if trouble.is_some() {
            news.extend(grown.into_iter().map(News::Grew));
        }
        if self.trouble != trouble {
            self.trouble = trouble;
            self.touch_all();
        }
    }

    pub fn take_changed(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.changed)
    }
}
