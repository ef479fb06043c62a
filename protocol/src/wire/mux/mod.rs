//! Shares one pipe among many streams, so that none starves another or the heartbeat.
//!
//! Lines keep their order within a stream, and streams take turns. Once the peer has named a
//! window, a long line travels as `chunk`s, and chunks and events spend their stream's credit,
//! which the peer gives back with `credit` lines. An event's stream is its session.

mod long_event;
mod long_line;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{Cursor, Read, Take};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::long_event::LongEvent;
pub use self::long_event::{EventPart, PART_BYTES};
pub use self::long_line::CHUNK_BYTES;
use self::long_line::LongLine;
use crate::format::json;
use crate::format::limits::MAX_LINE_BYTES;
use crate::wire::frame::Frame;
use crate::{Code, Error};

/// How many bytes of one stream may be under way. It is more than ssh's own window, so that catching up
/// is as fast as ssh.
pub const WINDOW: usize = 4 << 20;

/// A stream's window while other streams are sending too, since their lines queue behind its own. This is also the
/// smallest window that a peer may name.
const SHARED_WINDOW: usize = 1 << 20;

/// The same for whole events, which take the peer longer than a long line's chunks. It has to be more than 256 KiB, the
/// least for which the first release gives credit.
const SHARED_EVENT_WINDOW: usize = 320 << 10;

/// How much a compressed link may send beyond its windows while it catches up. Events shrink to a tenth or less, so
/// this about fills ssh's window.
const CATCH_UP_BYTES: usize = 32 << 20;

/// Credit is given back in amounts of at least this.
const CREDIT_BYTES: usize = SHARED_EVENT_WINDOW / 4;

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
#[serde(untagged, expecting = "that line has no \"command\", and no known \"type\"")]
enum Line<N> {
    Control(Control),
    Note(N),
}

#[derive(Debug)]
enum Item {
    Whole { lines: Vec<u8>, spends_credit: bool },
    Long(LongLine),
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
    last_sender: String,
    /// How much `last_sender` has sent since another stream had a turn.
    bytes_sent_alone: usize,
    queued_bytes: usize,
    long_bytes_begun: usize,
    catch_up_bytes: usize,
    partial: HashMap<String, String>,
    /// With what `long_events` holds.
    partial_bytes: usize,
    gives_parts: bool,
    long_events: HashMap<String, LongEvent>,
    parts: Vec<EventPart>,
    /// By stream: bytes received, for which the peer has had no credit yet.
    owed: BTreeMap<String, usize>,
    /// The streams that get their credit at the next `grant`.
    owed_now: Vec<String>,
}

impl Mux {
    /// The peer understands chunks and gives credit.
    pub fn open_window(&mut self, window: usize) {
        self.window = Some(window.max(SHARED_WINDOW));
    }

    pub fn begin_catch_up(&mut self) {
        self.catch_up_bytes = CATCH_UP_BYTES;
    }

    /// Lets out what is queued, and no more.
    pub fn end_catch_up(&mut self) {
        self.catch_up_bytes = self.catch_up_bytes.min(self.queued_bytes);
    }

    /// From now on a very long event is never whole in memory, and is no frame: it comes from [`Self::take_parts`].
    pub fn give_long_events_in_parts(&mut self) {
        self.gives_parts = true;
    }

    /// They have come before the latest frame.
    pub fn take_parts(&mut self) -> Vec<EventPart> {
        std::mem::take(&mut self.parts)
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
            // A line that can't be read ends early, and the peer refuses it.
            let _ = line.read_to_end(&mut whole);
            whole.push(b'\n');
            return self.enqueue(stream, whole, false);
        }
        let line = LongLine::new(line);
        self.queued_bytes += line.length;
        self.push(stream, Item::Long(line));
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
            self.catch_up_bytes = self.catch_up_bytes.saturating_sub(out.len() - before);
            if self.last_sender == name {
                self.bytes_sent_alone = self.bytes_sent_alone.saturating_add(out.len() - before);
            } else if blocked == 0 {
                self.last_sender.clone_from(&name);
                self.bytes_sent_alone = out.len() - before;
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
        let sent_alone = if self.last_sender == name { self.bytes_sent_alone } else { 0 };
        let is_long = matches!(stream.queue.front(), Some(Item::Long(_)));
        let shared = if is_long { SHARED_WINDOW } else { SHARED_EVENT_WINDOW };
        let allowed = self.window.map(|window| window.min(shared.max(sent_alone / 2)));
        let has_credit = self.catch_up_bytes > 0 || allowed.is_none_or(|allowed| stream.unacknowledged < allowed);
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
                self.join(stream, &data, last)
            }
        }
    }

    fn join<N: DeserializeOwned>(&mut self, stream: String, data: &str, last: bool) -> Option<Frame<N>> {
        self.partial_bytes += data.len();
        let partial = self.partial.entry(stream.clone()).or_default();
        partial.push_str(data);
        let given = self.long_events.get(&stream).map_or(0, |event| event.length);
        let too_long = given + partial.len() > MAX_LINE_BYTES || self.partial_bytes > LONG_LINE_BUDGET;
        let is_event = given > 0 || !last && self.gives_parts && long_event::may_come_in_parts(partial);
        let is_part = is_event && (last || partial.len() >= PART_BYTES);
        if !last && !too_long && !is_part {
            return None;
        }
        let text = self.partial.remove(&stream)?;
        let mut event = self.long_events.remove(&stream).unwrap_or_default();
        self.partial_bytes -= text.len() + event.held_bytes();
        if too_long {
            return Some(Frame::refuse(None, &Error::new(Code::TooLarge, "its chunks are past the line limit")));
        }
        if !is_part {
            return Some(Frame::parse(text.as_bytes()));
        }
        match event.next_part(&stream, text, last) {
            Ok(part) => self.parts.push(part),
            Err(error) => return Some(Frame::refuse(None, &error)),
        }
        if !last {
            self.partial_bytes += event.held_bytes();
            self.long_events.insert(stream, event);
        }
        None
    }

    fn owe(&mut self, stream: &str, bytes: usize, settle: bool) {
        if self.window.is_none() {
            return;
        }
        let before = self.owed.get(stream).copied().unwrap_or_default();
        match self.owed.get_mut(stream) {
            Some(owed) => *owed += bytes,
            None => {
                self.owed.insert(stream.to_owned(), bytes);
            }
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
