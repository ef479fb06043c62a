//! Reads and writes JSON lines, and repairs the broken text that other programs print.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::format::limits::MAX_NESTING;
use crate::{Code, Error, Result};

/// An event wraps what an agent sent in a few levels of its own.
const ENVELOPE_NESTING: usize = 32;

/// Parses a line from an agent or a client. Invalid UTF-8 and lone surrogates become U+FFFD.
pub fn parse_outside<T: DeserializeOwned>(line: &[u8]) -> Result<T> {
    if let Ok(value) = serde_json::from_slice(line) {
        return Ok(value);
    }
    parse_deep(repair(line).as_bytes(), MAX_NESTING)
}

/// Parses a line that drover wrote.
pub fn parse<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<T> {
    serde_json::from_slice(line).or_else(|_| parse_deep(line, MAX_NESTING + ENVELOPE_NESTING))
}

/// `value` as one line, with its newline.
pub fn line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("protocol types have only string keys");
    line.push(b'\n');
    line
}

pub fn to_value(value: &impl Serialize) -> serde_json::Value {
    serde_json::to_value(value).expect("protocol types have only string keys")
}

pub fn to_raw_value(value: &impl Serialize) -> Box<serde_json::value::RawValue> {
    serde_json::value::to_raw_value(value).expect("protocol types have only string keys")
}

/// The string, or an empty one.
pub fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The name that an enum's variant has on the wire.
pub fn variant_name(variant: &impl Serialize) -> String {
    to_value(variant).as_str().unwrap_or_default().to_owned()
}

fn parse_deep<'a, T: Deserialize<'a>>(line: &'a [u8], max_nesting: usize) -> Result<T> {
    if nesting(line) > max_nesting {
        return Err(Error::new(Code::TooLarge, format!("the JSON is nested more than {MAX_NESTING} deep")));
    }
    let mut parser = serde_json::Deserializer::from_slice(line);
    parser.disable_recursion_limit();
    T::deserialize(&mut parser)
        .and_then(|value| parser.end().map(|()| value))
        .map_err(|cause| Error::new(Code::BadRequest, cause.to_string()))
}

/// The deepest level of brackets outside strings.
pub fn nesting(json: &[u8]) -> usize {
    let mut depth = 0_usize;
    let mut deepest = 0;
    let mut in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => {
                bytes.next();
            }
            b'[' | b'{' if !in_string => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

/// Drops a byte order mark, and replaces invalid UTF-8 and lone surrogate escapes.
pub fn repair(line: &[u8]) -> Cow<'_, str> {
    let mut text = String::from_utf8_lossy(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line));
    let mut at = 0;
    while let Some(found) = text.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        at += match escape_at(&text, at) {
            Some(0xD800..=0xDBFF) if matches!(escape_at(&text, at + 6), Some(0xDC00..=0xDFFF)) => 12,
            Some(0xD800..=0xDFFF) => {
                text.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    text
}

fn escape_at(text: &str, at: usize) -> Option<u16> {
    let digits = text.get(at..at + 6)?.strip_prefix("\\u")?;
    u16::from_str_radix(digits, 16).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    #[test]
    fn broken_text_becomes_replacement_characters() {
        let cases: [(&[u8], &str); 7] = [
            (br#""a\ud83db""#, "a\u{fffd}b"),
            (br#""\ude00\ud83d""#, "\u{fffd}\u{fffd}"),
            (br#""\ud83d\ud83d\ude00""#, "\u{fffd}😀"),
            (br#""\\ud83d \ud83d""#, "\\ud83d \u{fffd}"),
            (b"\"a\xffb\"", "a\u{fffd}b"),
            (b"\xef\xbb\xbf\"marked\"", "marked"),
            ("\"a\u{2028}b\u{2029}\"".as_bytes(), "a\u{2028}b\u{2029}"),
        ];
        for (line, expected) in cases {
            assert_eq!(parse_outside::<String>(line).unwrap(), expected);
        }
    }

    #[test]
    fn nesting_is_allowed_up_to_the_limit() {
        let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse_outside::<Value>(nested(128).as_bytes()).is_ok());
        assert_eq!(parse_outside::<Value>(nested(129).as_bytes()).unwrap_err().code, Code::TooLarge);
        assert_eq!(parse::<Value>(nested(1_000_000).as_bytes()).unwrap_err().code, Code::TooLarge);
        assert!(parse::<Value>(nested(135).as_bytes()).is_ok());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn escapes_decode_as_lossy_utf16(units in prop::collection::vec(prop_oneof![0xD700_u16..0xE100, any::<u16>()], 0..12)) {
            let escaped: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
            let parsed: String = parse_outside(format!("\"{escaped}\"").as_bytes()).unwrap();
            prop_assert_eq!(parsed, String::from_utf16_lossy(&units));
        }
    }
}
