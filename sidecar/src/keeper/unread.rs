//! What an agent has yet to read. Past a limit it waits in a file, so that an agent which stops reading costs no memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use drover_system::files;
use drover_system::log::OrLog;

const HELD_BYTES: usize = 1 << 20;
const READ_BACK_BYTES: u64 = 64 << 10;

/// The bytes are in the order `first`, `in_file`, `last`.
pub struct Unread {
    path: PathBuf,
    first: VecDeque<u8>,
    /// It has no name, so it goes with the keeper.
    file: Option<File>,
    in_file: Range<u64>,
    /// What a full disk has refused.
    last: Vec<u8>,
}

impl Unread {
    pub fn new(session_dir: &Path) -> Self {
        Self { path: session_dir.join("unread"), first: VecDeque::new(), file: None, in_file: 0..0, last: Vec::new() }
    }

    pub fn len(&self) -> u64 {
        (self.first.len() + self.last.len()) as u64 + self.in_file.end - self.in_file.start
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_empty()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room = if self.len() == self.first.len() as u64 { HELD_BYTES.saturating_sub(self.first.len()) } else { 0 };
        let (held, rest) = bytes.split_at(room.min(bytes.len()));
        self.first.extend(held);
        if !rest.is_empty() && (!self.last.is_empty() || self.store(rest).or_log("store the agent's input").is_none()) {
            self.last.extend(rest);
        }
    }

    fn store(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => {
                let file = files::open_private(&self.path)?;
                std::fs::remove_file(&self.path)?;
                self.file.insert(file)
            }
        };
        file.write_all_at(bytes, self.in_file.end)?;
        self.in_file.end += bytes.len() as u64;
        Ok(())
    }

    /// Empty only if all has been read.
    pub fn next_bytes(&self) -> &[u8] {
        self.first.as_slices().0
    }

    pub fn consume(&mut self, count: usize) -> io::Result<()> {
        self.first.drain(..count);
        if !self.first.is_empty() {
            return Ok(());
        }
        match self.file.as_ref().filter(|_| !self.in_file.is_empty()) {
            Some(file) => {
                let mut bytes = vec![0; READ_BACK_BYTES.min(self.in_file.end - self.in_file.start) as usize];
                file.read_exact_at(&mut bytes, self.in_file.start)?;
                self.in_file.start += bytes.len() as u64;
                self.first = bytes.into();
            }
            None => {
                (self.file, self.in_file) = (None, 0..0);
                self.first = std::mem::take(&mut self.last).into();
            }
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        (self.first, self.file, self.in_file, self.last) = (VecDeque::new(), None, 0..0, Vec::new());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn bytes_keep_their_order_with_or_without_a_disk(
            steps in prop::collection::vec((0_usize..1_500_000, 0_usize..30), 1..6), has_disk: bool,
        ) {
            let dir = tempfile::tempdir().unwrap();
            let mut unread = Unread::new(&dir.path().join(if has_disk { "" } else { "missing" }));
            let (mut written, mut read) = (Vec::<u8>::new(), Vec::<u8>::new());
            for (number, (size, reads)) in steps.into_iter().chain([(0, 1000)]).enumerate() {
                written.extend(vec![number as u8; size]);
                unread.push(&vec![number as u8; size]);
                prop_assert!(!has_disk || unread.first.len() + unread.last.len() <= HELD_BYTES);
                for _ in 0..reads {
                    let count = unread.next_bytes().len().min(50_000);
                    read.extend(&unread.next_bytes()[..count]);
                    unread.consume(count).unwrap();
                }
                prop_assert_eq!(unread.len() as usize, written.len() - read.len());
            }
            prop_assert!(read == written && unread.is_empty() && files::names_in(dir.path()).is_empty());
        }
    }
}
