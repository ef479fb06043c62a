//! Sorts a line into command, reply, event or note. It parses only the fields that tell them apart.

use std::borrow::Cow;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::format::json;
use crate::session::event::Event;
use crate::wire::command::{Reply, Request};
use crate::{Code, Error, Millis, Result};

/// A line from the other side. `N` is what that side sends besides commands, replies and events.
#[derive(Debug, Clone, PartialEq)]
pub enum Frame<N> {
    Request(Request),
    Reply(Reply),
    Event(RawEvent),
    Note(N),
    /// The line can't be read. This is the `bad_request` reply to send back.
    Unreadable(Reply),
}

/// The notes of a side that sends none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum NoNote {}

/// An event that is relayed and stored as the bytes that its keeper wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RawEvent {
    pub session_id: String,
    pub seq: u64,
    pub at: Millis,
    /// Whether it is a `stream_event`, which changes no summary, and so need not be parsed.
    pub is_stream: bool,
    /// With its newline.
    pub line: Vec<u8>,
}

impl RawEvent {
    pub fn parse(&self) -> Result<Event> {
        json::parse(&self.line)
    }
}

#[derive(Deserialize)]
struct Head<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<Text<'a>>,
    id: Option<String>,
    command: Option<String>,
    session_id: Option<String>,
    seq: Option<u64>,
    at: Option<Millis>,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<N: DeserializeOwned> Frame<N> {
    /// `line` comes without its newline.
    pub fn parse(line: &[u8]) -> Self {
        match Self::read(line) {
            Ok(frame) => frame,
            Err(_) => {
                let repaired = json::repair(line);
                Self::read(repaired.as_bytes()).unwrap_or_else(|error| Self::refuse(id_of(&repaired), &error))
            }
        }
    }

    pub fn refuse(id: Option<String>, cause: &Error) -> Self {
        let error = Error::new(Code::BadRequest, format!("can't read that line: {cause}"))
            .hint(r#"send one JSON object a line, like {"id":"…","command":"…"}"#);
        Self::Unreadable(Reply::refusal(id, error))
    }

    fn read(line: &[u8]) -> Result<Self> {
        let bad = |message: &str| Error::new(Code::BadRequest, message);
        // serde would also read a struct from an array.
        if !line.trim_ascii_start().starts_with(b"{") {
            return Err(bad("it is not a JSON object"));
        }
        // The line may be relayed as it is, and the parser doesn't check skipped fields for bad UTF-8 or newlines.
        if str::from_utf8(line).is_err() || memchr::memchr(b'\n', line).is_some() {
            return Err(bad("it is not one line of text"));
        }
        let head: Head = json::parse(line)?;
        let whole = || [line, b"\n"].concat();
        if let Some(command) = head.command {
            let id = head.id.ok_or_else(|| bad("a command needs an \"id\""))?;
            return Ok(Self::Request(Request { id, command, line: whole() }));
        }
        let Text(kind) = head.kind.ok_or_else(|| bad("it has no \"command\""))?;
        match (head.seq, head.session_id) {
            (Some(seq), Some(session_id)) => {
                let at = head.at.unwrap_or_default();
                let is_stream = kind == "stream_event";
                Ok(Self::Event(RawEvent { session_id, seq, at, is_stream, line: whole() }))
            }
            _ if kind == "reply" => json::parse(line).map(Self::Reply),
            _ => json::parse(line).map(Self::Note),
        }
    }
}

fn id_of(line: &str) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Id {
        Text(String),
        Other(IgnoredAny),
    }
    #[derive(Deserialize)]
    struct Identified {
        id: Id,
    }
    match serde_json::from_str::<Identified>(line).ok()?.id {
        Id::Text(id) => Some(id),
        Id::Other(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unreadable_line_is_refused_under_its_id_if_it_has_one() {
        let cases: [(&[u8], Option<&str>); 6] = [
            (b"not json", None),
            (b"[null, \"a\", \"b\", null, null, null]", None),
            (br#"{"command":"x"}"#, None),
            (br#"{"id":7,"command":"x"}"#, None),
            (br#"{"id":"a"}"#, Some("a")),
            (br#"{"id":"a","command":7}"#, Some("a")),
        ];
        for (line, id) in cases {
            let Frame::<NoNote>::Unreadable(reply) = Frame::parse(line) else { panic!("read {line:?}") };
            assert_eq!((reply.id.as_deref(), reply.error.unwrap().code), (id, Code::BadRequest));
        }
    }

    #[test]
    fn what_is_relayed_is_one_line_of_text() {
        let event = |field: &[u8]| [br#"{"type":"x","session_id":"s","seq":1,"a":"#, field, b"}"].concat();
        let Frame::<NoNote>::Event(repaired) = Frame::parse(&event(b"\"\xff\"")) else { panic!("not read") };
        assert!(str::from_utf8(&repaired.line).unwrap().contains('\u{fffd}'));
        assert!(matches!(Frame::<NoNote>::parse(&event(b"\n{}\n")), Frame::Unreadable(_)));
    }

    #[test]
    fn a_command_with_a_byte_order_mark_is_read() {
        let Frame::<NoNote>::Request(request) = Frame::parse(b"\xef\xbb\xbf{\"id\":\"a\",\"command\":\"x\"}") else {
            panic!("not read")
        };
        assert_eq!(request.line, b"{\"id\":\"a\",\"command\":\"x\"}\n");
    }
}
