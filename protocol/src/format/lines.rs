//! Cuts a byte stream into lines, in bounded memory.

use crate::format::limits::MAX_LINE_BYTES;
use crate::{Code, Error, Result};

/// Memory beyond this is given back once a long line has passed.
const KEPT_CAPACITY: usize = 256 << 10;

/// Only `\n` ends a line: U+2028 and U+2029 are text.
#[derive(Debug)]
pub struct LineSplitter {
    buffer: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    /// No newline lies between `start` and here.
    searched: usize,
    /// The line under way is too long, and has been reported.
    skipping: bool,
    limit: usize,
}

impl Default for LineSplitter {
    fn default() -> Self {
        Self::with_limit(MAX_LINE_BYTES)
    }
}

impl LineSplitter {
    pub fn with_limit(limit: usize) -> Self {
        Self { buffer: Vec::new(), start: 0, searched: 0, skipping: false, limit }
    }

    /// The buffer to append input to. Take all lines before asking for it again.
    pub fn input(&mut self) -> &mut Vec<u8> {
        if self.start > 0 {
            self.buffer.drain(..self.start);
            self.searched -= self.start;
            self.start = 0;
            self.buffer.shrink_to(KEPT_CAPACITY.max(self.buffer.len() * 2));
        }
        &mut self.buffer
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.input().extend_from_slice(bytes);
    }

    /// The input has ended: what is left counts as a line.
    pub fn finish(&mut self) {
        self.push(b"\n");
    }

    /// The next line that is not blank, without its line end. A line past the limit is reported
    /// once, as soon as that is known, and skipped.
    pub fn next_line(&mut self) -> Option<Result<&[u8]>> {
        loop {
            let start = self.start;
            let newline = memchr::memchr(b'\n', &self.buffer[self.searched..]).map(|found| self.searched + found);
            let end = newline.unwrap_or(self.buffer.len());
            let was_skipping = self.skipping;
            let too_long = end - start > self.limit;
            self.searched = end + usize::from(newline.is_some());
            self.skipping = newline.is_none() && (was_skipping || too_long);
            if newline.is_some() || self.skipping {
                self.start = self.searched;
            }
            if too_long && !was_skipping {
                let message = format!("a line is longer than {} MiB", MAX_LINE_BYTES >> 20);
                return Some(Err(Error::new(Code::TooLarge, message)));
            }
            newline?;
            if !was_skipping && !self.buffer[start..end].trim_ascii().is_empty() {
                let line = &self.buffer[start..end];
                return Some(Ok(line.strip_suffix(b"\r").unwrap_or(line)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn lines_do_not_depend_on_how_the_input_is_cut(text in "[ab\r\n\u{2028}]{0,80}", step in 1_usize..20) {
            let mut splitter = LineSplitter::with_limit(8);
            let mut found = Vec::new();
            for piece in text.as_bytes().chunks(step).chain([&b"\n"[..]]) {
                splitter.push(piece);
                while let Some(line) = splitter.next_line() {
                    found.push(line.ok().map(<[u8]>::to_vec));
                }
                prop_assert!(splitter.input().len() <= 8);
            }
            let expected: Vec<_> = text
                .split('\n')
                .filter(|line| line.len() > 8 || !line.trim_ascii().is_empty())
                .map(|line| (line.len() <= 8).then(|| line.strip_suffix('\r').unwrap_or(line).as_bytes().to_vec()))
                .collect();
            prop_assert_eq!(found, expected);
        }
    }
}
