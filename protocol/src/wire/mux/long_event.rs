//! A very long event that is handed on in parts. Of the whole, only a copy with shortened strings is kept.

use crate::wire::frame::{Frame, NoNote, RawEvent};
use crate::{Code, Error, Result};

/// Each part but the last is at least this long.
pub const PART_BYTES: usize = 1 << 20;

/// A summary needs no more of any string.
const KEPT_STRING_BYTES: usize = 4 << 10;

/// An ask is no such event, since a summary holds all of it.
pub fn may_come_in_parts(start: &str) -> bool {
    let kind = start.strip_prefix(r#"{"type":""#).unwrap_or_default();
    ["assistant\"", "result\"", "user\"", "stream_event\""].iter().any(|known| kind.starts_with(known))
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EventPart {
    pub session_id: String,
    /// From 1.
    pub number: u32,
    /// The last part has the line's newline.
    pub bytes: Vec<u8>,
    /// On the last part: the event, with its long strings cut short.
    pub shortened: Option<RawEvent>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Outside,
    InString,
    AfterBackslash,
    InHex {
        digits_left: u8,
    },
}

#[derive(Debug, Default)]
pub struct LongEvent {
    pub length: usize,
    parts: u32,
    shortened: Vec<u8>,
    place: Place,
    string_start: usize,
    is_skipping: bool,
    /// What has been skipped is no JSON.
    is_broken: bool,
}

impl LongEvent {
    pub fn held_bytes(&self) -> usize {
        self.shortened.len()
    }

    pub fn next_part(&mut self, session_id: &str, text: String, is_last: bool) -> Result<EventPart> {
        let mut bytes = text.into_bytes();
        self.length += bytes.len();
        self.parts += 1;
        self.shorten(&bytes);
        let mut shortened = None;
        if is_last {
            bytes.push(b'\n');
            shortened = Some(match Frame::<NoNote>::parse(&self.shortened) {
                Frame::Event(event) if !self.is_broken && event.session_id == session_id => event,
                _ => return Err(Error::new(Code::BadRequest, "it is no event of its stream")),
            });
        }
        Ok(EventPart { session_id: session_id.to_owned(), number: self.parts, bytes, shortened })
    }

    fn shorten(&mut self, mut rest: &[u8]) {
        self.is_broken |= rest.iter().fold(u8::MAX, |least, byte| least.min(*byte)) < b' ';
        loop {
            if self.is_skipping && self.place == Place::InString {
                rest = &rest[memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len())..];
            }
            let Some((&byte, after)) = rest.split_first() else { return };
            rest = after;
            self.place = self.place_after(byte);
            if !self.is_skipping {
                self.shortened.push(byte);
            }
        }
    }

    fn place_after(&mut self, byte: u8) -> Place {
        match (self.place, byte) {
            (Place::Outside, b'"') => {
                self.string_start = self.shortened.len();
                Place::InString
            }
            (Place::Outside, _) => Place::Outside,
            (Place::InString, b'"') => {
                self.is_skipping = false;
                Place::Outside
            }
            (Place::InString, _) => {
                let begins_character = !(0x80..0xc0).contains(&byte);
                self.is_skipping |= begins_character && self.shortened.len() - self.string_start > KEPT_STRING_BYTES;
                if byte == b'\\' { Place::AfterBackslash } else { Place::InString }
            }
            (Place::AfterBackslash, b'u') => Place::InHex { digits_left: 4 },
            (Place::AfterBackslash, _) => {
                self.is_broken |= !br#""\/bfnrt"#.contains(&byte);
                Place::InString
            }
            (Place::InHex { digits_left }, _) => {
                self.is_broken |= !byte.is_ascii_hexdigit();
                if digits_left > 1 { Place::InHex { digits_left: digits_left - 1 } } else { Place::InString }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn in_parts(line: &str, cut: usize) -> Result<(Vec<u8>, RawEvent)> {
        let (start, end) = line.split_at(line.floor_char_boundary(cut));
        let mut event = LongEvent::default();
        let (first, last) = (event.next_part("s", start.into(), false)?, event.next_part("s", end.into(), true)?);
        Ok(([first.bytes, last.bytes].concat(), last.shortened.unwrap()))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_parts_are_the_line_and_each_string_keeps_its_start(
            word in "[a\"\\\\\n\u{1}羊🐑]{1,7}", times in 1_usize..4000, cut in 0_usize..9000,
        ) {
            let text = word.repeat(times);
            let line = json!({"type": "result", "result": text, "next": word, "session_id": "s", "seq": 7}).to_string();
            let (whole, shortened) = in_parts(&line, cut).unwrap();
            prop_assert_eq!(whole, format!("{line}\n").into_bytes());
            let fields: Value = serde_json::from_slice(&shortened.line).unwrap();
            prop_assert!(text.starts_with(fields["result"].as_str().unwrap()) && fields["next"] == word);
            prop_assert!(shortened.seq == 7 && shortened.line.len() < KEPT_STRING_BYTES + 200);
        }
    }

    #[test]
    fn damage_in_what_is_skipped_is_refused() {
        let line = |inside: &str, session: &str| {
            format!(r#"{{"type":"result","result":"{}{inside}a","session_id":"{session}","seq":1}}"#, "a".repeat(9000))
        };
        assert!(in_parts(&line("\\u0001", "s"), 5000).is_ok());
        for (inside, session) in [("\n", "s"), ("\\q", "s"), ("\\u00zz", "s"), ("\"", "s"), ("", "other")] {
            assert!(in_parts(&line(inside, session), 5000).is_err(), "{inside:?} of {session}");
        }
    }
}
