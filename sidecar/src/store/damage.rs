//! Finds the damaged part of a journal, and makes the lines that take its place.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;

use drover_protocol::Millis;
use drover_protocol::format::json;
use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::session::event::{Body, Event};
use drover_protocol::wire::frame::{Frame, NoNote, RawEvent};

use super::journal::Journal;

/// An event that is further ahead than this has a damaged number.
const LONGEST_GAP: u64 = 100_000;

/// Only so many places are tried for a newline that has become another byte.
const SPLITS_TRIED: usize = 64;

const UNKNOWN_LENGTH: u64 = u64::MAX;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Damage {
    session_id: String,
    /// The bytes that have to be replaced.
    pub span: Range<u64>,
    /// The `seq` of the first missing event.
    pub first_seq: u64,
    /// The time of the event before it.
    earliest: Millis,
    after: After,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum After {
    Event {
        seq: u64,
        at: Millis,
    },
    /// The journal's end. It is known to have had this length.
    End {
        length: u64,
    },
}

impl Damage {
    /// The damage of a journal whose file is gone.
    pub fn whole(session_id: &str, known_length: Option<u64>) -> Self {
        let after = After::End { length: known_length.unwrap_or(UNKNOWN_LENGTH) };
        Self { session_id: session_id.to_owned(), span: 0..0, first_seq: 1, earliest: 0, after }
    }
}

/// None unless a keeper of this session could have written the line, which comes with its newline.
fn event_in(line: &[u8], session_id: &str) -> Option<RawEvent> {
    match Frame::<NoNote>::parse(line.strip_suffix(b"\n")?) {
        // A line that had to be repaired to be read differs.
        Frame::Event(event) if event.session_id == session_id && event.line == line => Some(event),
        _ => None,
    }
}

impl<F: Read + Seek> Journal<F> {
    /// The next whole line's length, and its event if it is one.
    fn next_checked(&mut self, session_id: &str) -> io::Result<Option<(u64, Option<RawEvent>)>> {
        let mut line = Vec::new();
        let mut length = 0;
        loop {
            line.clear();
            match (&mut self.0).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)? {
                read if line.ends_with(b"\n") => {
                    let event = event_in(&line, session_id).filter(|_| length == 0);
                    return Ok(Some((length + read as u64, event)));
                }
                read if read > MAX_LINE_BYTES => length += read as u64,
                _ => return Ok(None),
            }
        }
    }

    /// Reads the journal up to its first damage. An incomplete last line is no damage, unless the journal was whole at `known_length`.
    pub(crate) fn first_damage(&mut self, session_id: &str, known_length: u64) -> io::Result<Option<Damage>> {
        self.0.rewind()?;
        let mut start = 0;
        let mut first_seq = 1;
        let mut earliest = 0;
        let mut line = self.next_checked(session_id)?;
        while let Some((length, Some(event))) =
            line.as_ref().filter(|it| it.1.as_ref().is_some_and(|it| it.seq == first_seq))
        {
            start += length;
            first_seq += 1;
            earliest = event.at;
            line = self.next_checked(session_id)?;
        }
        let damage = |end, after| {
            Some(Damage { session_id: session_id.to_owned(), span: start..end, first_seq, earliest, after })
        };
        let resumed_at =
            |(offset, event): (u64, RawEvent)| damage(offset, After::Event { seq: event.seq, at: event.at });
        // The damage ends at an event whose `seq` the next line confirms. The first line always needs that confirmation,
        // since its `seq` may be what is damaged.
        let mut end = start;
        let mut candidate = None::<(u64, RawEvent)>;
        while let Some((length, event)) = line {
            let event = event.filter(|event| (first_seq..first_seq + LONGEST_GAP).contains(&event.seq));
            let is_borne_out = |(offset, earlier): &mut (u64, RawEvent)| match &event {
                Some(next) => next.seq == earlier.seq + 1,
                None => *offset > start,
            };
            if let Some(found) = candidate.take_if(is_borne_out) {
                return Ok(resumed_at(found));
            }
            candidate = event.map(|event| (end, event));
            end += length;
            line = self.next_checked(session_id)?;
        }
        Ok(match candidate.filter(|(offset, _)| *offset > start) {
            Some(found) => resumed_at(found),
            None if start < known_length => damage(self.0.seek(SeekFrom::End(0))?, After::End { length: known_length }),
            None if start < end => damage(end, After::End { length: end }),
            None => None,
        })
    }
}

/// The lines that take the place of a [`Damage`], as they are gathered.
pub struct Patch<'a> {
    damage: &'a Damage,
    pub lines: Vec<u8>,
    /// The `seq` of the next event that the patch lacks.
    pub next_seq: u64,
    at: Millis,
}

impl<'a> Patch<'a> {
    pub fn new(damage: &'a Damage) -> Self {
        Self { damage, lines: Vec::new(), next_seq: damage.first_seq, at: damage.earliest }
    }

    pub fn is_whole(&self) -> bool {
        match self.damage.after {
            After::Event { seq, .. } => self.next_seq == seq,
            After::End { length } => self.end() >= length,
        }
    }

    fn end(&self) -> u64 {
        self.damage.span.start + self.lines.len() as u64
    }

    /// Adds the lines that fit the place, and returns whether any did.
    pub fn take(&mut self, lines: &[u8]) -> bool {
        let before = self.next_seq;
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            // A copy from before a power cut may hold other events under the same numbers.
            let fits = |event: &RawEvent| match self.damage.after {
                _ if event.seq != self.next_seq || event.at < self.at => false,
                After::Event { seq, at } => event.seq < seq && event.at <= at,
                After::End { length } => self.end() + line.len() as u64 <= length,
            };
            let Some(event) = event_in(line, &self.damage.session_id).filter(fits) else { break };
            self.lines.extend(line);
            self.next_seq = event.seq + 1;
            self.at = event.at;
        }
        self.next_seq > before
    }

    /// Mends the `damaged` bytes themselves, where all that they lack is one newline.
    pub fn take_with_newline(&mut self, damaged: &[u8]) {
        let between =
            memchr::memmem::find_iter(damaged, br#"{"type":""#).filter(|&at| at > 1 && damaged[at - 2] == b'}');
        for after in [damaged.len()].into_iter().chain(between).filter(|&after| after > 0).take(SPLITS_TRIED) {
            let mut patch = Self::new(self.damage);
            patch.take(&[&damaged[..after - 1], b"\n", &damaged[after..]].concat());
            if patch.lines.len() == damaged.len() {
                return *self = patch;
            }
        }
    }

    /// The time for an event that is made anew.
    pub fn time(&self) -> Millis {
        match self.damage.after {
            After::Event { at, .. } if self.at == 0 => at,
            After::End { .. } if self.at == 0 => {
                ulid::Ulid::from_string(&self.damage.session_id).map_or(0, |id| id.timestamp_ms())
            }
            _ => self.at,
        }
    }

    /// Puts a notice in the place of each event that is still missing, and returns whether any was. Where they fit,
    /// they are padded to the damage's length, so that no offset changes. An end that was cut off gets one.
    pub fn fill_with_notices(&mut self, kept_in: &str) -> bool {
        let Damage { session_id, span, after, .. } = self.damage;
        let missing = match *after {
            After::Event { seq, .. } => self.next_seq..seq,
            // The journal's length is unknown, so the host's copy counts as complete.
            After::End { length: UNKNOWN_LENGTH } if self.next_seq > 2 => return false,
            After::End { length } if self.end() < length => self.next_seq..self.next_seq + 1,
            After::End { .. } => return false,
        };
        let notices = |text: &str| {
            let notice = |seq| {
                let body = Body::notice(text);
                let session_id = session_id.clone();
                json::line(&Event { body, session_id, seq, at: self.time(), turn: None })
            };
            missing.clone().flat_map(notice).collect::<Vec<u8>>()
        };
        let room = span.end.saturating_sub(self.end()) as usize;
        let what = match *after {
            After::End { length } if span.end < length => {
                "the journal was damaged on disk, and lost its events from here"
            }
            _ => "an event was damaged on disk here",
        };
        let full =
            notices(&if span.is_empty() { what.to_owned() } else { format!("{what}; what is left is in {kept_in}") });
        let short = [notices(what), notices("damaged")];
        let fitting = short.into_iter().find(|short| full.len() > room && short.len() <= room);
        let mut lines = fitting.unwrap_or(full);
        if !lines.is_empty() && (lines.len()..MAX_LINE_BYTES).contains(&room) {
            lines.pop();
            lines.resize(room - 1, b' ');
            lines.push(b'\n');
        }
        self.lines.extend(lines);
        !missing.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ID: &str = "01ARZ3NDEKTSV4RRFFQ69G5FAV";

    /// After the time in [`ID`], which a notice for the first line gets, and with as many digits.
    const BEGAN: Millis = 1_700_000_000_000;

    fn line(seq: u64, size: usize) -> Vec<u8> {
        let body = Body::notice("x".repeat(size));
        json::line(&Event { body, session_id: ID.to_owned(), seq, at: BEGAN + seq, turn: Some(1) })
    }

    fn mended(mut file: Vec<u8>, known_length: u64, mirror: &[Vec<u8>]) -> Vec<u8> {
        let first_damage = |file: &[u8]| Journal::new(io::Cursor::new(file)).first_damage(ID, known_length).unwrap();
        if let Some(damage) = first_damage(&file) {
            let mut patch = Patch::new(&damage);
            let span = damage.span.start as usize..damage.span.end as usize;
            patch.take_with_newline(&file[span.clone()]);
            patch.take(&mirror.get(patch.next_seq as usize - 1..).unwrap_or_default().concat());
            patch.fill_with_notices("a file");
            file.splice(span, patch.lines);
        }
        assert_eq!(first_damage(&file), None);
        file
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn one_bad_byte_costs_nothing_with_a_mirror_and_one_line_without(
            sizes in prop::collection::vec(0_usize..100, 1..12),
            place: prop::sample::Index,
            byte in prop_oneof![any::<u8>(), Just(b'\n'), b'0'..=b'9'],
        ) {
            let lines: Vec<Vec<u8>> = (1..).zip(&sizes).map(|(seq, &size)| line(seq, size)).collect();
            let sound = lines.concat();
            let mut file = lines.concat();
            file[place.index(sound.len())] = byte;
            let is_noticed = Journal::new(io::Cursor::new(&file)).first_damage(ID, sound.len() as u64).unwrap().is_some();

            let with_mirror = mended(file.clone(), sound.len() as u64, &lines);
            let expected = if is_noticed { &sound } else { &file };
            prop_assert!(with_mirror == *expected);
            let without = mended(file, sound.len() as u64, &[]);
            let after: Vec<&[u8]> = without.split_inclusive(|&byte| byte == b'\n').collect();
            prop_assert_eq!((without.len(), after.len()), (sound.len(), lines.len()));
            prop_assert!(after.iter().zip(&lines).filter(|(now, was)| **now != was.as_slice()).count() <= 1);
        }
    }

    #[test]
    fn a_line_that_is_being_written_is_no_damage() {
        let file = [line(1, 5), line(2, 5)[..30].to_vec()].concat();
        assert_eq!(Journal::new(io::Cursor::new(file)).first_damage(ID, 0).unwrap(), None);
    }

    #[test]
    fn another_events_line_under_the_same_number_is_not_taken() {
        let file = [line(1, 5), b"baa\n".to_vec(), line(3, 5)].concat();
        let damage = Journal::new(io::Cursor::new(file)).first_damage(ID, 0).unwrap().unwrap();
        let stale = String::from_utf8(line(2, 5)).unwrap().replace(&(BEGAN + 2).to_string(), "999");
        assert!(!Patch::new(&damage).take(stale.as_bytes()) && Patch::new(&damage).take(&line(2, 5)));
    }
}
