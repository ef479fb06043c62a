//! Shares one pipe among many streams, so that none starves another or the heartbeat.
//!
//! Lines keep their order within a stream, and streams take turns. Once the peer has named a
//! window, a long line travels as `chunk`s, and chunks and events spend their stream's credit,
//! which the peer gives back with `credit` lines. An event's stream is its session.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{Cursor, Read, Take};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::frame::Frame;
use crate::limits::MAX_LINE_BYTES;
use crate::{Code, Error, json};

/// How many bytes of one stream may be under way. It is more than ssh's own window, so that catching up
/// is as fast as ssh.
pub const WINDOW: usize = 4 << 20;

/// A stream keeps to this while others are sending, since they have to queue behind it. No window is narrower.
const SHARED_WINDOW: usize = 1 << 20;

/// Credit is given back in amounts of at least this.
const CREDIT_BYTES: usize = SHARED_WINDOW / 4;

/// A stream's turn, and the longest line that travels whole.
pub const CHUNK_BYTES: usize = 32 << 10;

/// How much of all long lines together may be under way, which bounds the peer's memory.
const LONG_LINE_BUDGET: usize = 2 * MAX_LINE_BYTES;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Control {
    /// Part of a long line. The parts, joined, are the line.
    Chunk {
        stream: String,
        data: String,
        last: bool,
    },
    /// So many bytes of the stream have been dealt with.
    Credit {
        stream: String,
        bytes: usize,
    },
    Heartbeat,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Line<N> {
    Control(Control),
    Note(N),
}

#[derive(Debug)]
enum Item {
    Whole { lines: Vec<u8>, spends_credit: bool },
    Long(LongLine),
}

/// A line that is read as it is sent.
struct LongLine {
    length: usize,
    unread: Take<Box<dyn Read + Send + Sync>>,
    /// The start of a character that the last chunk had no room for.
    carried: Vec<u8>,
}

impl std::fmt::Debug for LongLine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} of {} bytes to go", self.unread.limit(), self.length)
    }
}

impl LongLine {
    fn has_begun(&self) -> bool {
        self.unread.limit() < self.length as u64
    }

    /// The next chunk, and whether it is the last. A line that can't be read ends early, and the peer refuses it.
    fn next_chunk(&mut self) -> (String, bool) {
        let mut bytes = std::mem::take(&mut self.carried);
        bytes.reserve(CHUNK_BYTES);
        let read = (&mut self.unread).take(CHUNK_BYTES as u64).read_to_end(&mut bytes).unwrap_or(0);
        let is_last = read < CHUNK_BYTES || self.unread.limit() == 0;
        let text = String::from_utf8(bytes).unwrap_or_else(|broken| {
            let mut bytes = broken.into_bytes();
            let unfinished = bytes.utf8_chunks().last().filter(|_| !is_last).map_or(0, |end| end.invalid().len());
            self.carried = bytes.split_off(bytes.len() - unfinished);
            String::from_utf8_lossy(&bytes).into_owned()
        });
        (text, is_last)
    }
}

#[derive(Debug, Default)]
struct Stream {
    queue: VecDeque<Item>,
    unacknowledged: usize,
}

#[derive(Debug, Default)]
pub struct Mux {
    window: Option<usize>,
    urgent: Vec<u8>,
    streams: HashMap<String, Stream>,
    /// The streams with something queued, next turn first.
    turns: VecDeque<String>,
    /// The stream that had the last turn, and how much it has sent since another had one.
    solo: (String, usize),
    queued_bytes: usize,
    long_bytes_begun: usize,
    partial: HashMap<String, String>,
    partial_bytes: usize,
    owed: BTreeMap<String, usize>,
    owed_now: Vec<String>,
}

impl Mux {
    /// The peer understands chunks and gives credit.
    pub fn open_window(&mut self, window: usize) {
        self.window = Some(window.max(SHARED_WINDOW));
    }

    /// Sends a short line ahead of every stream.
    pub fn send_now(&mut self, line: &[u8]) {
        self.urgent.extend_from_slice(line);
    }

    /// Queues one command, reply or note.
    pub fn send(&mut self, stream: &str, line: Vec<u8>) {
        self.enqueue(stream, line, false);
    }

    /// Queues whole journal lines.
    pub fn send_events(&mut self, session_id: &str, mut lines: &[u8]) {
        while !lines.is_empty() {
            let end = memchr::memrchr(b'\n', &lines[..lines.len().min(CHUNK_BYTES)])
                .or_else(|| memchr::memchr(b'\n', lines))
                .map_or(lines.len(), |newline| newline + 1);
            self.enqueue(session_id, lines[..end].to_vec(), true);
            lines = &lines[end..];
        }
    }

    /// Queues one long line, which comes without its newline.
    pub fn send_long(&mut self, stream: &str, mut line: Take<impl Read + Send + Sync + 'static>) {
        if self.window.is_none() {
            let mut whole = Vec::new();
            let _ = line.read_to_end(&mut whole);
            whole.push(b'\n');
            return self.enqueue(stream, whole, false);
        }
        let (length, source) = (line.limit(), Box::new(line.into_inner()) as Box<dyn Read + Send + Sync>);
        self.queued_bytes += length as usize;
        self.push(
            stream,
            Item::Long(LongLine { length: length as usize, unread: source.take(length), carried: Vec::new() }),
        );
    }

    fn enqueue(&mut self, name: &str, lines: Vec<u8>, is_event: bool) {
        if self.window.is_some() && lines.len() > CHUNK_BYTES {
            let length = lines.len() as u64 - 1;
            return self.send_long(name, Cursor::new(lines).take(length));
        }
        self.queued_bytes += lines.len();
        self.push(name, Item::Whole { lines, spends_credit: is_event && self.window.is_some() });
    }

    fn push(&mut self, name: &str, item: Item) {
        let stream = self.streams.entry(name.to_owned()).or_default();
        if stream.queue.is_empty() {
            self.turns.push_back(name.to_owned());
        }
        stream.queue.push_back(item);
    }

    /// Whether the stream has sent all that it was given.
    pub fn is_drained(&self, stream: &str) -> bool {
        self.streams.get(stream).is_none_or(|stream| stream.queue.is_empty())
    }

    pub fn queued_bytes(&self) -> usize {
        self.queued_bytes + self.urgent.len()
    }

    /// Appends what may be sent now, and stops at about two chunks.
    pub fn transmit(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.urgent);
        let mut blocked = 0;
        while blocked < self.turns.len() && out.len() < 2 * CHUNK_BYTES {
            let Some(name) = self.turns.pop_front() else { break };
            let before = out.len();
            blocked = if self.take_turn(&name, out) { 0 } else { blocked + 1 };
            if self.solo.0 == name {
                self.solo.1 = self.solo.1.saturating_add(out.len() - before);
            } else if blocked == 0 {
                self.solo = (name.clone(), out.len() - before);
            }
            if self.is_drained(&name) {
                self.forget_if_settled(&name);
            } else {
                self.turns.push_back(name);
            }
        }
    }

    fn take_turn(&mut self, name: &str, out: &mut Vec<u8>) -> bool {
        let Some(stream) = self.streams.get_mut(name) else { return false };
        let sent_alone = if self.solo.0 == name { self.solo.1 } else { 0 };
        let allowed = self.window.map(|window| window.min(SHARED_WINDOW.max(sent_alone / 2)));
        let has_credit = allowed.is_none_or(|allowed| stream.unacknowledged < allowed);
        match stream.queue.front_mut() {
            Some(Item::Whole { lines, spends_credit }) if has_credit || !*spends_credit => {
                stream.unacknowledged += if *spends_credit { lines.len() } else { 0 };
                self.queued_bytes -= lines.len();
                out.append(lines);
            }
            Some(Item::Long(line)) if has_credit => {
                if !line.has_begun() {
                    if self.long_bytes_begun > 0 && self.long_bytes_begun + line.length > LONG_LINE_BUDGET {
                        return false;
                    }
                    self.long_bytes_begun += line.length;
                }
                let (data, last) = line.next_chunk();
                stream.unacknowledged += data.len();
                out.append(&mut json::line(&Control::Chunk { stream: name.to_owned(), data, last }));
                if !last {
                    return true;
                }
                self.long_bytes_begun -= line.length;
                self.queued_bytes -= line.length;
            }
            _ => return false,
        }
        stream.queue.pop_front();
        true
    }

    fn forget_if_settled(&mut self, name: &str) {
        if self.streams.get(name).is_some_and(|stream| stream.queue.is_empty() && stream.unacknowledged == 0) {
            self.streams.remove(name);
        }
    }

    /// Reads one line. Returns nothing for a line that only concerns the mux.
    pub fn receive<N: DeserializeOwned>(&mut self, line: &[u8]) -> Option<Frame<N>> {
        Some(match Frame::<Line<N>>::parse(line) {
            Frame::Note(Line::Control(control)) => return self.control(control),
            Frame::Note(Line::Note(note)) => Frame::Note(note),
            Frame::Event(event) => {
                self.owe(&event.session_id, event.line.len(), false);
                Frame::Event(event)
            }
            Frame::Request(request) => Frame::Request(request),
            Frame::Reply(reply) => Frame::Reply(reply),
            Frame::Unreadable(reply) => Frame::Unreadable(reply),
        })
    }

    fn control<N: DeserializeOwned>(&mut self, control: Control) -> Option<Frame<N>> {
        match control {
            Control::Heartbeat => None,
            Control::Credit { stream: name, bytes } => {
                let stream = self.streams.get_mut(&name)?;
                stream.unacknowledged = stream.unacknowledged.saturating_sub(bytes);
                self.forget_if_settled(&name);
                None
            }
            Control::Chunk { stream, data, last } => {
                self.owe(&stream, data.len(), last);
                self.partial_bytes += data.len();
                let partial = self.partial.entry(stream.clone()).or_default();
                partial.push_str(&data);
                let too_long = partial.len() > MAX_LINE_BYTES || self.partial_bytes > LONG_LINE_BUDGET;
                if !last && !too_long {
                    return None;
                }
                let line = self.partial.remove(&stream)?;
                self.partial_bytes -= line.len();
                Some(if too_long {
                    Frame::refuse(None, &Error::new(Code::TooLarge, "its chunks are past the line limit"))
                } else {
                    Frame::parse(line.as_bytes())
                })
            }
        }
    }

    fn owe(&mut self, stream: &str, bytes: usize, settle: bool) {
        if self.window.is_none() {
            return;
        }
        let before = self.owed.get(stream).copied().unwrap_or_default();
        match self.owed.get_mut(stream) {
            Some(owed) => *owed += bytes,
            None => drop(self.owed.insert(stream.to_owned(), bytes)),
        }
        if settle || (before < CREDIT_BYTES && before + bytes >= CREDIT_BYTES) {
            self.owed_now.push(stream.to_owned());
        }
    }

    /// Gives credit for what has been received. Not calling this holds the peer back.
    pub fn grant(&mut self) {
        for stream in std::mem::take(&mut self.owed_now) {
            if let Some(bytes) = self.owed.remove(&stream) {
                self.send_now(&json::line(&Control::Credit { stream, bytes }));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::frame::{NoNote, RawEvent};

    fn pair() -> (Mux, Mux) {
        let (mut near, mut far) = (Mux::default(), Mux::default());
        near.open_window(WINDOW);
        far.open_window(WINDOW);
        (near, far)
    }

    fn event(session: &str, seq: u64, size: usize) -> Vec<u8> {
        json::line(&json!({"type": "x", "session_id": session, "seq": seq, "text": "é\"".repeat(size / 4)}))
    }

    /// Moves all that `from` may send, and returns the events in the order they became whole.
    fn carry(from: &mut Mux, to: &mut Mux) -> Vec<RawEvent> {
        let mut events = Vec::new();
        loop {
            let mut wire = Vec::new();
            from.transmit(&mut wire);
            if wire.is_empty() {
                return events;
            }
            for line in wire.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
                assert!(line.len() < 3 * CHUNK_BYTES);
                match to.receive::<NoNote>(line) {
                    Some(Frame::Event(event)) => events.push(event),
                    other => assert_eq!(other, None),
                }
            }
        }
    }

    #[test]
    fn a_stream_without_credit_waits_while_the_others_go_on() {
        let (mut near, mut far) = pair();
        let long = event("loud", 1, 3 * SHARED_WINDOW / 2);
        near.send_events("loud", &long);
        near.send_events("quiet", &event("quiet", 1, 8));
        let sessions = |events: Vec<RawEvent>| events.into_iter().map(|event| event.session_id).collect::<Vec<_>>();
        assert_eq!(sessions(carry(&mut near, &mut far)), ["quiet"]);
        assert!(!near.is_drained("loud"));

        far.grant();
        carry(&mut far, &mut near);
        assert_eq!(carry(&mut near, &mut far)[0].line, long);
    }

    #[test]
    fn a_stream_widens_to_the_window_while_it_is_alone() {
        let (mut near, mut far) = pair();
        let mebibyte = event("loud", 1, 800).repeat(1000);
        let mut round = |quiet_sends: bool| {
            (0..5).for_each(|_| near.send_events("loud", &mebibyte));
            if quiet_sends {
                near.send_events("quiet", &event("quiet", 1, 8));
            }
            let bytes: usize = carry(&mut near, &mut far).iter().map(|event| event.line.len()).sum();
            far.grant();
            carry(&mut far, &mut near);
            (bytes + SHARED_WINDOW / 2) / SHARED_WINDOW
        };
        assert_eq!([false, false, false, false, false, true].map(&mut round), [1, 1, 2, 4, 4, 1]);
    }

    #[test]
    fn a_peer_that_named_no_window_gets_whole_lines() {
        let (mut mux, long, mut wire) = (Mux::default(), event("a", 1, 2 * WINDOW), Vec::new());
        mux.send_events("a", &long);
        mux.transmit(&mut wire);
        assert_eq!(wire, long);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_line_arrives_once_and_in_its_streams_order(
            sends in prop::collection::vec((0_usize..3, prop_oneof![0_usize..200, 32_600_usize..32_900, 0..SHARED_WINDOW]), 1..20),
        ) {
            let (mut near, mut far) = pair();
            let (mut sent, mut received) = ([const { Vec::new() }; 3], [const { Vec::new() }; 3]);
            for (seq, (stream, size)) in (1..).zip(sends) {
                sent[stream].extend(event(&stream.to_string(), seq, size));
            }
            for (stream, lines) in sent.iter().enumerate() {
                near.send_events(&stream.to_string(), lines);
            }
            for _ in 0..40 {
                for event in carry(&mut near, &mut far) {
                    received[event.session_id.parse::<usize>().unwrap()].extend(event.line);
                }
                far.grant();
                carry(&mut far, &mut near);
            }
            prop_assert!(sent == received && near.queued_bytes() == 0);
        }
    }
}
