//! A line that is read as it is sent, a chunk at a time.

use std::io::{Read, Take};

/// How much a stream sends in one turn. A longer line is cut into chunks.
pub const CHUNK_BYTES: usize = 32 << 10;

pub struct LongLine {
    pub length: usize,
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
    pub fn new(line: Take<impl Read + Send + Sync + 'static>) -> Self {
        let length = line.limit();
        let source = Box::new(line.into_inner()) as Box<dyn Read + Send + Sync>;
        Self { length: length as usize, unread: source.take(length), carried: Vec::new() }
    }

    pub fn has_begun(&self) -> bool {
        self.unread.limit() < self.length as u64
    }

    /// The next chunk, and whether it is the last. A line that can't be read ends early, and the peer refuses it.
    pub fn next_chunk(&mut self) -> (String, bool) {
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
