//! Reads a journal: one event a line, in order of `seq`. A last line without its newline is not
//! written yet, or never will be, and so is no part of it.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::session::event::Event;
use drover_protocol::sidecar::Cursor;
use drover_protocol::wire::frame::{Frame, NoNote, RawEvent};
use drover_protocol::wire::mux::CHUNK_BYTES;

use crate::session::JournalState;

/// A place between two lines.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    pub offset: u64,
    /// The `seq` of the line before it.
    pub seq: u64,
}

/// How a host's copy differs from the journal.
pub struct CatchUp {
    pub from: Position,
    pub last_seq: u64,
    /// The host lacks events, or holds some that the journal has lost.
    pub has_news: bool,
}

/// What a relay sends next.
pub enum Unsent<F> {
    /// About a chunk of whole lines, or none. With `are_all`, they reach the journal's end.
    Lines { lines: Vec<u8>, are_all: bool },
    /// One line that is longer than a chunk. It is read as it is sent, and comes without its newline.
    Long(io::Take<F>),
}

pub struct Journal<F>(pub(super) BufReader<F>);

impl<F: Read + Seek> Journal<F> {
    pub fn new(file: F) -> Self {
        Self(BufReader::with_capacity(CHUNK_BYTES, file))
    }

    /// Whole lines from `offset`: about a chunk of them, or one long one.
    pub fn lines_at(&mut self, offset: u64) -> io::Result<Vec<u8>> {
        self.0.seek(SeekFrom::Start(offset))?;
        let buffered = self.0.fill_buf()?;
        match memchr::memrchr(b'\n', buffered) {
            Some(newline) => Ok(buffered[..=newline].to_vec()),
            None => Ok(self.next_line()?.unwrap_or_default()),
        }
    }

    pub fn unsent_at(mut self, offset: u64) -> io::Result<Unsent<F>> {
        self.0.seek(SeekFrom::Start(offset))?;
        let buffered = self.0.fill_buf()?;
        let end = memchr::memrchr(b'\n', buffered).map(|newline| newline + 1);
        let are_all = buffered.len() < CHUNK_BYTES;
        if end.is_some() || are_all {
            return Ok(Unsent::Lines { lines: buffered[..end.unwrap_or(0)].to_vec(), are_all });
        }
        let length = (&mut self.0).take(MAX_LINE_BYTES as u64 + 1).skip_until(b'\n')? as u64 - 1;
        let mut file = self.0.into_inner();
        let mut last = [0];
        file.seek(SeekFrom::Start(offset + length))?;
        file.read_exact(&mut last)?;
        if last != *b"\n" {
            return Ok(Unsent::Lines { lines: Vec::new(), are_all: true });
        }
        file.seek(SeekFrom::Start(offset))?;
        Ok(Unsent::Long(file.take(length)))
    }

    fn next_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        (&mut self.0).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
        Ok(line.ends_with(b"\n").then_some(line))
    }

    /// The next event, with the length of its line.
    fn next_event(&mut self) -> io::Result<Option<(RawEvent, u64)>> {
        Ok(self.next_line()?.and_then(|line| match Frame::<NoNote>::parse(&line[..line.len() - 1]) {
            Frame::Event(event) => Some((event, line.len() as u64)),
            _ => None,
        }))
    }

    /// The events from the start, without those that only stream text, or are damaged.
    pub fn events(mut self) -> impl Iterator<Item = io::Result<Event>> {
        let parse = |line: Vec<u8>| match Frame::<NoNote>::parse(&line[..line.len() - 1]) {
            Frame::Event(raw) if !raw.is_stream => raw.parse().ok(),
            _ => None,
        };
        std::iter::from_fn(move || self.next_line().transpose()).filter_map(move |read| read.map(parse).transpose())
    }

    /// Whether a line ends at `offset`, and no other event than the one after `seq` starts there.
    pub(super) fn has_boundary(&mut self, offset: u64, seq: u64) -> io::Result<bool> {
        let Some(last_byte) = offset.checked_sub(1) else { return Ok(true) };
        self.0.seek(SeekFrom::Start(last_byte))?;
        Ok(self.next_line()?.is_some_and(|line| line == b"\n")
            && self.next_event()?.is_none_or(|(next, _)| next.seq == seq + 1))
    }

    /// Whether the line at `offset` is whole, and no event.
    pub(crate) fn is_damaged_at(&mut self, offset: u64) -> io::Result<bool> {
        self.0.seek(SeekFrom::Start(offset))?;
        let is_event = |line: &[u8]| matches!(Frame::<NoNote>::parse(&line[..line.len() - 1]), Frame::Event(_));
        Ok(self.next_line()?.is_some_and(|line| !is_event(&line)))
    }

    /// The place after the last event that a host with this cursor is sure to hold, by bisection.
    pub fn find(&mut self, cursor: Cursor) -> io::Result<Position> {
        let is_held = |event: &RawEvent| event.seq <= cursor.seq && cursor.at.is_none_or(|at| event.at <= at);
        // Every line before `found` is held, and none that starts at `beyond` or later.
        let mut found = Position::default();
        let mut beyond = self.0.seek(SeekFrom::End(0))?;
        while found.offset < beyond {
            let middle = found.offset + (beyond - found.offset) / 2;
            self.0.seek(SeekFrom::Start(middle.saturating_sub(1)))?;
            let start = if middle == 0 { 0 } else { middle - 1 + self.0.skip_until(b'\n')? as u64 };
            match self.next_event()? {
                Some((event, length)) if is_held(&event) => found = Position { offset: start + length, seq: event.seq },
                _ => beyond = middle,
            }
        }
        Ok(found)
    }

    pub fn end(&mut self) -> io::Result<Position> {
        self.find(Cursor { seq: u64::MAX, at: None })
    }

    pub fn catch_up(&mut self, cursor: Cursor) -> io::Result<CatchUp> {
        let mut from = self.find(cursor)?;
        let last_seq = self.end()?.seq;
        if from.seq < cursor.seq {
            from = self.after_very_event(cursor)?.unwrap_or(from);
        }
        Ok(CatchUp { from, last_seq, has_news: from.seq != cursor.seq || last_seq != cursor.seq })
    }

    /// Finds the cursor's event by its `seq` alone, since a damaged time in another event would mislead the bisection.
    fn after_very_event(&mut self, cursor: Cursor) -> io::Result<Option<Position>> {
        let before = self.find(Cursor { seq: cursor.seq - 1, at: None })?;
        self.0.seek(SeekFrom::Start(before.offset))?;
        let found = self.next_event()?.filter(|(event, _)| event.seq == cursor.seq && Some(event.at) == cursor.at);
        Ok(found.map(|(_, length)| Position { offset: before.offset + length, seq: cursor.seq }))
    }

    /// Folds the events from `offset` on into `state`. Returns where the sound part ends.
    pub fn replay(&mut self, mut offset: u64, state: &mut JournalState) -> io::Result<u64> {
        self.0.seek(SeekFrom::Start(offset))?;
        while let Some((raw, length)) = self.next_event()? {
            if raw.seq != state.summary.last_seq + 1 {
                break;
            }
            match (!raw.is_stream).then(|| raw.parse()) {
                Some(Ok(event)) => state.apply(&event),
                _ => state.summary.skip(raw.seq, raw.at),
            }
            offset += length;
        }
        Ok(offset)
    }
}

#[cfg(test)]
mod tests {
    use drover_protocol::format::json;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn line(seq: u64, size: usize) -> Vec<u8> {
        json::line(&json!({"type": "x", "text": "x".repeat(size), "session_id": "s", "seq": seq, "at": seq * 10}))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_cursor_is_found_whatever_is_torn(
            sizes in prop::collection::vec(prop_oneof![9 => 0_usize..100, 1 => 30_000_usize..70_000], 0..20),
            seq in 0_u64..25,
            at in prop::option::of(0_u64..250),
            torn in prop_oneof![0_usize..50, 32_700_usize..40_000],
        ) {
            let lines: Vec<Vec<u8>> = (1..).zip(&sizes).map(|(seq, &size)| line(seq, size)).collect();
            let sound = lines.concat();
            let mut journal = Journal::new(io::Cursor::new([&sound[..], &line(99, 40_000)[..torn]].concat()));

            let held = seq.min(at.map_or(u64::MAX, |at| at / 10)).min(lines.len() as u64);
            let mut position = journal.find(Cursor { seq, at }).unwrap();
            prop_assert_eq!(position.seq, held);
            let mut rest = Vec::new();
            while let more = journal.lines_at(position.offset).unwrap() && !more.is_empty() {
                position.offset += more.len() as u64;
                rest.extend(more);
            }
            prop_assert!(rest == lines[held as usize..].concat());

            let mut sent = Vec::new();
            loop {
                match Journal::new(journal.0.get_ref().clone()).unsent_at(sent.len() as u64).unwrap() {
                    Unsent::Long(line) => drop(line.chain(&b"\n"[..]).read_to_end(&mut sent).unwrap()),
                    Unsent::Lines { lines, are_all } => {
                        sent.extend(lines);
                        if are_all {
                            break;
                        }
                    }
                }
            }
            prop_assert!(sent == sound);
            prop_assert_eq!(journal.replay(0, &mut JournalState::default()).unwrap(), sound.len() as u64);
        }
    }
}
