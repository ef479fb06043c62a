//! The compact form of journal lines. An answer stands in a journal three times: as deltas, in `assistant` and in
//! `result`. Here it stands once, in the session's streamed text, and the lines refer to that.
//!
//! A packed row is deflated. It holds a JSON line that lists its pieces, and then the bytes of its literal ones.

use std::io::{self, Read, Write};
use std::ops::Range;

use drover_protocol::format::json;
use flate2::Compression;
use flate2::bufread::ZlibDecoder;
use flate2::write::ZlibEncoder;
use memchr::memmem;
use serde::{Deserialize, Serialize};

const DELTA_START: &str = r#"{"type":"stream_event","event":{"type":"content_block_delta""#;
const BLOCK_START: &[u8] = br#"{"type":"stream_event","event":{"type":"content_block_start""#;
const BEFORE_TIME: &str = r#","at":"#;

/// A repeat is found by this many of its first bytes.
const SOUGHT_BYTES: u64 = 64;
const COMPARED_BYTES: u64 = 64 << 10;

pub trait StreamedText {
    /// Appends that range of the text.
    fn read(&mut self, range: Range<u64>, into: &mut Vec<u8>) -> io::Result<()>;
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Piece {
    Literal(usize),
    Repeat(Range<u64>),
    Deltas(Deltas),
}

/// Lines that differ only in their text, their `seq`, their time, and the `seq` that ends their `uuid`.
#[derive(Serialize, Deserialize)]
struct Deltas {
    /// What stands before the text, before the `seq`, and after the time.
    around: [String; 3],
    first_seq: u64,
    text_start: u64,
    lengths: Vec<u64>,
    /// From one line's time to the next. The first counts from 0.
    pauses: Vec<u64>,
}

struct Delta<'a> {
    around: [&'a str; 3],
    text: &'a str,
    seq: u64,
    at: u64,
}

impl<'a> Delta<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let line = str::from_utf8(line.starts_with(DELTA_START.as_bytes()).then_some(line)?).ok()?;
        let end_of = |words: &str, from: usize| Some(from + line[from..].find(words)? + words.len());
        let (before, rest) = line.split_at(end_of(r#"":""#, end_of(r#""delta":{"type":""#, 0)?)?);
        let (text, rest) = rest.split_at(rest.rfind(r#""}}"#)?);
        let (middle, rest) = rest.split_at(rest.find(r#""seq":"#)? + r#""seq":"#.len());
        let (seq, rest) = number_in_front(rest)?;
        let (at, rest) = number_in_front(rest.strip_prefix(BEFORE_TIME)?)?;
        Some(Self { around: [before, middle, rest.strip_suffix(&line_end(seq))?], text, seq, at })
    }
}

fn number_in_front(text: &str) -> Option<(u64, &str)> {
    let (digits, rest) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit())?);
    Some((digits.parse().ok().filter(|_| !digits.starts_with('0'))?, rest))
}

fn line_end(seq: u64) -> String {
    format!("{seq:012x}\"}}\n")
}

/// Places in a session's streamed text.
#[derive(Debug, Clone, Copy, Default)]
pub struct Position {
    pub text_end: u64,
    /// Of the latest block, which is what later events repeat.
    pub block_start: u64,
    /// Where the latest repeat has ended. The next part of a long line goes on from there.
    pub repeated_to: u64,
}

pub struct Packer<T> {
    stored: T,
    pub position: Position,
    /// The end of the streamed text, which is not stored yet.
    pub new_text: Vec<u8>,
}

impl<T: StreamedText> StreamedText for Packer<T> {
    fn read(&mut self, range: Range<u64>, into: &mut Vec<u8>) -> io::Result<()> {
        let new_start = self.position.text_end - self.new_text.len() as u64;
        self.stored.read(range.start.min(new_start)..range.end.min(new_start), into)?;
        let new = range.start.saturating_sub(new_start) as usize..range.end.saturating_sub(new_start) as usize;
        into.extend_from_slice(self.new_text.get(new).ok_or_else(damaged)?);
        Ok(())
    }
}

impl<T: StreamedText> Packer<T> {
    pub fn new(stored: T, position: Position) -> Self {
        Self { stored, position, new_text: Vec::new() }
    }

    /// `lines` are whole lines, or a part of one. With `goes_on`, they are not its first part.
    pub fn pack(&mut self, lines: &[u8], goes_on: bool) -> io::Result<Vec<u8>> {
        let (mut pieces, mut literals) = (Vec::new(), Vec::new());
        let mut last_at = 0;
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            if let Some(delta) = Delta::parse(line) {
                self.add_delta(&delta, std::mem::replace(&mut last_at, delta.at), &mut pieces);
                continue;
            }
            if line.starts_with(BLOCK_START) {
                self.position.block_start = self.position.text_end;
            }
            let (at, repeated) = self.find_repeat(line, goes_on)?;
            let after = at + (repeated.end - repeated.start) as usize;
            add_literal(&line[..at], &mut pieces, &mut literals);
            pieces.extend((!repeated.is_empty()).then_some(Piece::Repeat(repeated)));
            add_literal(&line[after..], &mut pieces, &mut literals);
        }
        let packed = deflate(&[json::line(&pieces), literals].concat())?;
        // The mirror may be the last copy, so nothing replaces it unchecked.
        if unpack(&packed, self)? == lines { Ok(packed) } else { Err(damaged()) }
    }

    fn add_delta(&mut self, delta: &Delta, last_at: u64, pieces: &mut Vec<Piece>) {
        let length = delta.text.len() as u64;
        match pieces.last_mut() {
            Some(Piece::Deltas(run))
                if run.around == delta.around
                    && delta.seq.checked_sub(run.first_seq) == Some(run.lengths.len() as u64)
                    && delta.at >= last_at =>
            {
                run.lengths.push(length);
                run.pauses.push(delta.at - last_at);
            }
            _ => pieces.push(Piece::Deltas(Deltas {
                around: delta.around.map(str::to_owned),
                first_seq: delta.seq,
                text_start: self.position.text_end,
                lengths: vec![length],
                pauses: vec![delta.at],
            })),
        }
        self.new_text.extend_from_slice(delta.text.as_bytes());
        self.position.text_end += length;
    }

    /// Where in the line the latest block is repeated, and which range of the streamed text that is.
    fn find_repeat(&mut self, line: &[u8], goes_on: bool) -> io::Result<(usize, Range<u64>)> {
        let Position { text_end, block_start, repeated_to } = self.position;
        let may_repeat = line.starts_with(br#"{"type":"assistant""#) || line.starts_with(br#"{"type":"result""#);
        let mut text = Vec::new();
        let (at, start) = if goes_on {
            (0, repeated_to)
        } else if may_repeat && text_end - block_start >= SOUGHT_BYTES {
            self.read(block_start..block_start + SOUGHT_BYTES, &mut text)?;
            (memmem::find(line, &text).unwrap_or(line.len()), block_start)
        } else {
            return Ok((0, 0..0));
        };
        let (mut rest, mut end) = (&line[at..], start);
        while end < text_end && !rest.is_empty() {
            text.clear();
            self.read(end..text_end.min(end + COMPARED_BYTES), &mut text)?;
            let same = match rest.starts_with(&text) {
                true => text.len(),
                false => text.iter().zip(rest).take_while(|(one, other)| one == other).count(),
            };
            (rest, end) = (&rest[same..], end + same as u64);
            if same < text.len() {
                break;
            }
        }
        self.position.repeated_to = end;
        Ok((at, start..end))
    }
}

fn add_literal(bytes: &[u8], pieces: &mut Vec<Piece>, literals: &mut Vec<u8>) {
    literals.extend_from_slice(bytes);
    match pieces.last_mut() {
        Some(Piece::Literal(length)) => *length += bytes.len(),
        _ => pieces.push(Piece::Literal(bytes.len())),
    }
}

pub fn unpack(packed: &[u8], streamed: &mut impl StreamedText) -> io::Result<Vec<u8>> {
    let inflated = inflate(packed)?;
    let (list, mut literals) = inflated.split_at(memchr::memchr(b'\n', &inflated).ok_or_else(damaged)? + 1);
    let mut lines = Vec::new();
    for piece in json::parse::<Vec<Piece>>(list).map_err(|_| damaged())? {
        match piece {
            Piece::Literal(length) => lines.extend_from_slice(literals.split_off(..length).ok_or_else(damaged)?),
            Piece::Repeat(range) => streamed.read(range, &mut lines)?,
            Piece::Deltas(Deltas { around: [before, middle, after], first_seq, mut text_start, lengths, pauses }) => {
                let mut at = 0;
                for ((length, pause), seq) in lengths.into_iter().zip(pauses).zip(first_seq..=u64::MAX) {
                    lines.extend_from_slice(before.as_bytes());
                    streamed.read(text_start..text_start + length, &mut lines)?;
                    (text_start, at) = (text_start + length, at + pause);
                    write!(lines, "{middle}{seq}{BEFORE_TIME}{at}{after}{}", line_end(seq))?;
                }
            }
        }
    }
    Ok(lines)
}

/// With zlib's checksum, so that damage is never taken for text.
pub fn deflate(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}

pub fn inflate(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut inflated = Vec::new();
    ZlibDecoder::new(bytes).read_to_end(&mut inflated).map(|_| inflated)
}

pub fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a packed row doesn't fit the session's text")
}
