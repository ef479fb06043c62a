//! Where streamed text stands in the journal. The events that repeat a long text whole are copied
//! from there, so a keeper's memory doesn't grow with what its agent says.

use std::ops::Range;

use drover_protocol::format::limits::MAX_LINE_BYTES;

/// What a line needs besides its text.
const ENVELOPE_BYTES: u64 = 64 << 10;

/// The insides of JSON strings, in bytes from where this keeper began to write.
#[derive(Debug, Clone, Default)]
pub struct TextSpans {
    pub spans: Vec<Range<u64>>,
    /// The rest would have been past the line limit.
    pub is_cut: bool,
    bytes: u64,
}

impl TextSpans {
    /// `line` is that of a delta with this `text`, and is written at `offset`.
    pub fn add(&mut self, offset: u64, line: &[u8], field: &str, text: &str) {
        let Some(start) = inside_of(field, line) else { return };
        let start = offset + start as u64;
        let length = escaped_length(text);
        self.is_cut |= self.bytes + length + ENVELOPE_BYTES > MAX_LINE_BYTES as u64;
        if !self.is_cut {
            self.spans.push(start..start + length);
            self.bytes += length;
        }
    }
}

/// Where the text of the first string field with that name begins.
pub fn inside_of(field: &str, line: &[u8]) -> Option<usize> {
    let opening = format!("\"{field}\":\"");
    memchr::memmem::find(line, opening.as_bytes()).map(|found| found + opening.len())
}

fn escaped_length(text: &str) -> u64 {
    (drover_protocol::format::json::line(&text).len() - "\"\"\n".len()) as u64
}
