//! The changes to a mirror that are not stored yet. One write is under way at a time, and the rest waits behind it.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::Cursor;
use drover_protocol::wire::frame::RawEvent;
use drover_protocol::{Error, Millis};

use super::MachineEvent;
use crate::store::{ResolvedAsk, Storage, Stored, Write, WriteOutcome, copy_events};

/// Events are stored in batches of about this size, which is what reading one of them costs.
const BATCH_BYTES: usize = 128 << 10;

/// Streamed text is shown at once, and stored within this time. If the host dies first, the journal gives it again.
const WRITE_DELAY_MS: Millis = 100;

/// With this much waiting for the disk, the machine gets no more credit.
const MOST_WAITING_BYTES: usize = 4 << 20;

/// So many of the latest short batches stay in memory, so that a quiet session's client never waits for a flood's writes.
const RECENT_BATCHES: usize = 16;
const RECENT_BATCH_BYTES: usize = 8 << 10;

/// What is known of the events after some `seq`.
pub enum Next {
    /// Some lines, with the `seq` of the last.
    Lines(Vec<u8>, u64),
    /// The next event is shown once it is stored, which will be soon.
    BeingStored,
    /// Only the store may have it.
    InStore,
}

#[derive(Debug, Default)]
pub struct Unwritten {
    /// Why the last write failed.
    pub trouble: Option<Error>,
    /// When the streamed text has to be stored.
    pub due: Option<Millis>,
    /// The sessions whose summary has to be stored.
    pub summaries: BTreeSet<SessionId>,
    recent: VecDeque<Write>,
    under_way: Option<(Arc<Vec<Write>>, WriteOutcome)>,
    waiting: Vec<Write>,
    waiting_bytes: usize,
    /// Whether anything but streamed text waits.
    is_urgent: bool,
}

impl Unwritten {
    pub fn push(&mut self, session_id: SessionId, change: Stored) {
        self.is_urgent = true;
        self.waiting_bytes += change.size();
        self.waiting.push(Write { session_id, change });
    }

    pub fn push_event(&mut self, session_id: SessionId, event: RawEvent) {
        self.is_urgent |= !event.is_stream;
        self.waiting_bytes += event.line.len();
        let last = Cursor { seq: event.seq, at: Some(event.at) };
        match self.waiting.iter_mut().rfind(|write| write.session_id == session_id) {
            Some(Write { change: Stored::Events { last: end, lines, .. }, .. }) if lines.len() < BATCH_BYTES => {
                lines.extend(event.line);
                *end = last;
            }
            _ => self
                .waiting
                .push(Write { session_id, change: Stored::Events { first_seq: event.seq, last, lines: event.line } }),
        }
    }

    pub fn remove(&mut self, session_id: &SessionId) {
        self.waiting.retain(|write| write.session_id != *session_id);
        self.summaries.remove(session_id);
        self.push(session_id.clone(), Stored::Removed);
    }

    /// For a session whose stored events may change without this mirror.
    pub fn forget(&mut self, session_id: &SessionId) {
        self.summaries.remove(session_id);
        self.recent.retain(|write| write.session_id != *session_id);
    }

    fn writes(&self) -> impl Iterator<Item = &Write> + Clone {
        self.under_way.iter().flat_map(|(writes, _)| writes.iter()).chain(&self.waiting)
    }

    /// The first ask that is over and that `is_wanted`, given its session and its id.
    pub fn resolved_ask(&self, is_wanted: impl Fn(&SessionId, &str) -> bool) -> Option<ResolvedAsk> {
        self.writes().find_map(|Write { session_id, change }| match change {
            Stored::AskResolved { ask_id, command_id } if is_wanted(session_id, ask_id) => {
                Some(ResolvedAsk { session_id: session_id.to_string(), command_id: command_id.clone() })
            }
            _ => None,
        })
    }

    pub fn has_room(&self) -> bool {
        self.trouble.is_none() && self.waiting_bytes < MOST_WAITING_BYTES
    }

    /// With `for_client`, only streamed text is given, so that no client sees an event which a crash of the host would take.
    /// On a full disk all is given, since it stays here for long.
    pub fn next(&self, session_id: &SessionId, after: u64, until: u64, for_client: bool) -> Next {
        let own = self.writes().filter(|write| write.session_id == *session_id).map(|write| &write.change);
        // They follow on from the stored ones, unless those are to be cut.
        if own.clone().any(|change| matches!(change, Stored::Cut { .. } | Stored::Removed)) {
            return if self.trouble.is_some() { Next::InStore } else { Next::BeingStored };
        }
        let (mut page, mut last, mut is_here) = (Vec::new(), after, false);
        for change in own {
            match change {
                Stored::Events { first_seq, last: end, lines } if end.seq > last => {
                    if *first_seq > last + 1 || page.len() >= BATCH_BYTES {
                        break;
                    }
                    is_here = true;
                    last = copy_events(*first_seq, lines, last, until, &mut page);
                }
                Stored::Part { of: Cursor { seq, at: Some(_) }, .. } => is_here |= Some(*seq) == after.checked_add(1),
                _ => {}
            }
        }
        if for_client && self.trouble.is_none() {
            let is_text = |line: &&[u8]| line.starts_with(br#"{"type":"stream_event""#);
            let ends = memchr::memchr_iter(b'\n', &page).map(|newline| newline + 1);
            let lines = ends.scan(0, |start, end| Some(&page[std::mem::replace(start, end)..end]));
            let (count, length) =
                lines.take_while(is_text).fold((0, 0), |(count, length), line| (count + 1, length + line.len()));
            page.truncate(length);
            last = after + count;
        }
        match page.is_empty() {
            false => Next::Lines(page, last),
            true if is_here && self.trouble.is_none() => Next::BeingStored,
            true => self.recent_lines(session_id, after, until).filter(|_| for_client).unwrap_or(Next::InStore),
        }
    }

    fn recent_lines(&self, session_id: &SessionId, after: u64, until: u64) -> Option<Next> {
        self.recent.iter().filter(|write| write.session_id == *session_id).find_map(|write| match &write.change {
            Stored::Events { first_seq, last, lines }
                if (first_seq - 1..last.seq).contains(&after) && after < until =>
            {
                let mut page = Vec::new();
                let last = copy_events(*first_seq, lines, after, until, &mut page);
                Some(Next::Lines(page, last))
            }
            _ => None,
        })
    }

    fn keep_if_short(&mut self, write: &Write) {
        match &write.change {
            Stored::Events { lines, .. } if lines.len() <= RECENT_BATCH_BYTES => {
                self.recent.truncate(RECENT_BATCHES - 1);
                self.recent.push_front(write.clone());
            }
            Stored::Cut { .. } | Stored::Removed => self.recent.clear(),
            _ => {}
        }
    }

    fn may_wait(&self, now: Millis) -> bool {
        // A longer wait means that the clock was set back.
        let has_time = self.due.is_none_or(|due| now < due && due <= now + WRITE_DELAY_MS);
        let is_only_text = !self.is_urgent && self.summaries.is_empty();
        is_only_text && has_time && self.trouble.is_none() && (1..BATCH_BYTES).contains(&self.waiting_bytes)
    }

    /// Writes what has come in. What can't be written is kept for the next try.
    pub fn commit<'a>(
        &mut self,
        now: Millis,
        machine: &MachineName,
        summary_of: impl Fn(&SessionId) -> Option<&'a Summary>,
        storage: &mut impl Storage,
        events: &mut Vec<MachineEvent>,
    ) {
        self.finish_write(events);
        if self.under_way.is_some() {
            return;
        }
        if self.may_wait(now) {
            self.due.get_or_insert(now + WRITE_DELAY_MS);
            return;
        }
        (self.due, self.waiting_bytes, self.is_urgent) = (None, 0, false);
        let mut writes = std::mem::take(&mut self.waiting);
        for session_id in std::mem::take(&mut self.summaries) {
            writes
                .extend(summary_of(&session_id).map(|summary| Write { session_id, change: Stored::summary(summary) }));
        }
        if writes.is_empty() {
            self.trouble = None;
            return;
        }
        let writes = Arc::new(writes);
        // A failure that comes later wakes the machine's task, which would try again without a pause.
        let outcome = match self.trouble {
            Some(_) => Arc::new(storage.write(machine, &writes).into()),
            None => storage.begin_write(machine, &writes),
        };
        self.under_way = Some((writes, outcome));
        self.finish_write(events);
    }

    /// Lets no text wait any longer, for a host that is ending. Returns the write that is under way.
    pub fn hurry(&mut self) -> Option<&WriteOutcome> {
        self.is_urgent = true;
        self.under_way.as_ref().map(|(_, outcome)| outcome)
    }

    fn finish_write(&mut self, events: &mut Vec<MachineEvent>) {
        let Some((writes, outcome)) = self.under_way.take_if(|(_, outcome)| outcome.get().is_some()) else { return };
        self.trouble = outcome.get().cloned().and_then(Result::err);
        if self.trouble.is_none() {
            writes.iter().for_each(|write| self.keep_if_short(write));
            return events.extend(writes.iter().filter_map(|Write { session_id, change }| match change {
                Stored::Events { .. } | Stored::Part { .. } => {
                    Some(MachineEvent::Stored(session_id.clone(), change.size()))
                }
                Stored::Cut { after } => Some(MachineEvent::Cut(session_id.clone(), *after)),
                Stored::Removed => Some(MachineEvent::Grew(session_id.clone())),
                Stored::Summary(_) | Stored::AskResolved { .. } => None,
            }));
        }
        let later = std::mem::take(&mut self.waiting);
        for Write { session_id, change } in Arc::unwrap_or_clone(writes) {
            match change {
                Stored::Summary(_) => _ = self.summaries.insert(session_id),
                change => self.push(session_id, change),
            }
        }
        self.waiting.extend(later);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ask_is_over_while_its_write_is_under_way_or_waits_behind_another() {
        let resolved = |ask_id: &str| Stored::AskResolved { ask_id: ask_id.to_owned(), command_id: None };
        let first = vec![Write { session_id: SessionId::new("s"), change: resolved("first") }];
        let mut unwritten =
            Unwritten { under_way: Some((Arc::new(first), WriteOutcome::default())), ..Unwritten::default() };
        unwritten.push(SessionId::new("t"), resolved("second"));
        let session_of = |wanted| unwritten.resolved_ask(|_, ask| ask == wanted).map(|ask| ask.session_id);
        assert_eq!(["first", "second", "open"].map(session_of), [Some("s".into()), Some("t".into()), None]);
    }
}
