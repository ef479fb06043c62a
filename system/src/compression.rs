//! One deflate stream for each link. It is flushed after every write, so no line waits for the next.
//!
//! Each write travels as one line, since a carrier such as `srun` holds bytes back until their line ends.

use std::io;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

/// A higher level saves little on events, and would slow a flood down.
const LEVEL: u32 = 6;

/// In a line, this byte and the next stand for a newline of the stream, or for this byte itself.
const ESCAPE: u8 = 0xdb;
const ESCAPED_NEWLINE: u8 = 0xdc;
const ESCAPED_ESCAPE: u8 = 0xdd;

pub struct Deflater {
    stream: Compress,
    /// What is to be compressed next.
    pub plain: Vec<u8>,
}

impl Deflater {
    pub fn new() -> Self {
        Self { stream: Compress::new(Compression::new(LEVEL), false), plain: Vec::new() }
    }

    pub fn flush_into(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        if self.plain.is_empty() {
            return Ok(());
        }
        let (mut rest, mut packed) = (self.plain.as_slice(), Vec::new());
        // A full buffer means that more may be waiting.
        while !rest.is_empty() || packed.len() == packed.capacity() {
            packed.reserve(rest.len() + 1024);
            let before = self.stream.total_in();
            self.stream.compress_vec(rest, &mut packed, FlushCompress::Partial)?;
            rest = &rest[(self.stream.total_in() - before) as usize..];
        }
        self.plain.clear();
        for byte in packed {
            match byte {
                b'\n' => out.extend([ESCAPE, ESCAPED_NEWLINE]),
                ESCAPE => out.extend([ESCAPE, ESCAPED_ESCAPE]),
                _ => out.push(byte),
            }
        }
        out.push(b'\n');
        Ok(())
    }
}

pub struct Inflater {
    stream: Decompress,
    /// What has been read, as it came.
    pub input: Vec<u8>,
    is_after_escape: bool,
    /// What has been taken out of its lines, and is still compressed.
    packed: Vec<u8>,
    /// Whether another call may give more, with no more input.
    pub has_more: bool,
}

impl Inflater {
    pub fn new(input: Vec<u8>) -> Self {
        let has_more = !input.is_empty();
        Self { stream: Decompress::new(false), input, is_after_escape: false, packed: Vec::new(), has_more }
    }

    fn unescape_input(&mut self) {
        for byte in self.input.drain(..) {
            match (std::mem::replace(&mut self.is_after_escape, byte == ESCAPE), byte) {
                (_, b'\n' | ESCAPE) => {}
                (true, ESCAPED_NEWLINE) => self.packed.push(b'\n'),
                (true, _) => self.packed.push(ESCAPE),
                (false, _) => self.packed.push(byte),
            }
        }
    }

    /// Appends at most `limit` bytes, so that a little input can't fill the memory.
    pub fn inflate_into(&mut self, out: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        self.unescape_input();
        // Most reads are short, and the room has to be cleared first.
        let room = if self.has_more { limit } else { limit.min(4096 + 32 * self.packed.len()) };
        let start = out.len();
        out.resize(start + room, 0);
        let (was_in, was_out) = (self.stream.total_in(), self.stream.total_out());
        let status = self.stream.decompress(&self.packed, &mut out[start..], FlushDecompress::None);
        let (taken, given) = ((self.stream.total_in() - was_in) as usize, (self.stream.total_out() - was_out) as usize);
        out.truncate(start + given);
        self.packed.drain(..taken);
        self.has_more = given == room || !self.packed.is_empty() && taken + given > 0;
        match status {
            Ok(Status::Ok | Status::BufError) => Ok(()),
            Ok(Status::StreamEnd) | Err(_) => {
                self.has_more = false;
                Err(io::Error::new(io::ErrorKind::InvalidData, "the link's compressed stream is damaged"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn all_that_was_flushed_comes_out_however_it_is_read(
            writes in prop::collection::vec((prop::collection::vec(any::<u8>(), 0..300), 1_usize..400), 1..5),
            step in 1_usize..5000,
        ) {
            let (mut deflater, mut inflater) = (Deflater::new(), Inflater::new(Vec::new()));
            for (bytes, times) in writes {
                let (mut wire, mut read) = (Vec::new(), Vec::new());
                deflater.plain = bytes.repeat(times);
                deflater.flush_into(&mut wire).unwrap();
                prop_assert_eq!(wire.iter().position(|&byte| byte == b'\n'), wire.len().checked_sub(1));
                for piece in wire.chunks(step) {
                    inflater.input.extend(piece);
                    loop {
                        let before = read.len();
                        inflater.inflate_into(&mut read, 1000).unwrap();
                        prop_assert!(read.len() - before <= 1000);
                        if !inflater.has_more {
                            break;
                        }
                    }
                }
                prop_assert!(read == bytes.repeat(times));
            }
        }
    }

    #[test]
    fn damage_is_an_error() {
        let mut inflater = Inflater::new(vec![0xff; 10]);
        assert!(inflater.inflate_into(&mut Vec::new(), 100).is_err() && !inflater.has_more);
    }
}
