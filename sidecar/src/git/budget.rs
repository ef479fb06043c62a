//! How much a checkpoint may add to the repository, and what it leaves out to stay within that.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use drover_protocol::domain::lane::{MAX_CHECKPOINT_BYTES, MAX_CHECKPOINT_FILE_BYTES, MAX_CHECKPOINT_UNTRACKED_FILES};

use super::notes::{Omissions, Reason};
use super::tree::{folders_above, parent};

/// A file whose content git's index doesn't have.
pub struct Candidate<'a> {
    pub name: &'a [u8],
    pub bytes: u64,
    pub modified: i64,
    pub is_tracked: bool,
    /// Changes when the file does.
    pub fingerprint: u64,
}

#[derive(Clone, Copy, Default)]
struct Size {
    untracked: usize,
    bytes: u64,
}

impl Size {
    fn of(candidate: &Candidate) -> Self {
        Self { untracked: usize::from(!candidate.is_tracked), bytes: candidate.bytes }
    }

    fn add(&mut self, more: Self) {
        self.untracked += more.untracked;
        self.bytes += more.bytes;
    }

    fn is_too_much(self) -> bool {
        self.untracked > MAX_CHECKPOINT_UNTRACKED_FILES || self.bytes > MAX_CHECKPOINT_BYTES
    }
}

/// Adds the files that don't fit to `omissions`. Files that earlier checkpoints hold count too, or many checkpoints
/// together would store everything.
pub fn leave_out(mut candidates: Vec<Candidate>, tracked_folders: &HashSet<&[u8]>, omissions: &mut Omissions) {
    let is_large = |candidate: &Candidate| candidate.bytes > MAX_CHECKPOINT_FILE_BYTES;
    let heavy = heavy_folders(candidates.iter().filter(|candidate| !is_large(candidate)), tracked_folders);
    candidates.retain(|candidate| {
        let folder = folders_above(candidate.name).filter(|folder| heavy.contains(folder)).last();
        let omitted = folder.or(is_large(candidate).then_some(candidate.name));
        if let Some(name) = omitted {
            omissions.add(name, Reason::Unfit, candidate.fingerprint);
        }
        omitted.is_none()
    });

    // The newest files are the likeliest to be the agent's, and small ones to be source code.
    candidates.sort_by_key(|candidate| Reverse(candidate.modified));
    let mut untracked = 0;
    candidates.retain(|candidate| {
        untracked += usize::from(!candidate.is_tracked);
        let fits = candidate.is_tracked || untracked <= MAX_CHECKPOINT_UNTRACKED_FILES;
        if !fits {
            omissions.add(candidate.name, Reason::Surplus, candidate.fingerprint);
        }
        fits
    });
    candidates.sort_by_key(|candidate| candidate.bytes);
    let mut bytes = 0;
    for candidate in candidates {
        bytes += candidate.bytes;
        if bytes > MAX_CHECKPOINT_BYTES {
            omissions.add(candidate.name, Reason::Surplus, candidate.fingerprint);
        }
    }
}

/// The untracked folders that are too much by themselves, even without such folders inside them.
fn heavy_folders<'a: 'b, 'b>(
    candidates: impl Iterator<Item = &'b Candidate<'a>>,
    tracked_folders: &HashSet<&[u8]>,
) -> HashSet<&'a [u8]> {
    let mut sizes: BTreeMap<&[u8], Size> = BTreeMap::new();
    candidates.for_each(|candidate| sizes.entry(parent(candidate.name)).or_default().add(Size::of(candidate)));
    let mut heavy = HashSet::new();
    // A folder sorts before what is in it.
    while let Some((folder, size)) = sizes.pop_last() {
        if folder.is_empty() || tracked_folders.contains(folder) {
            continue;
        }
        if size.is_too_much() {
            heavy.insert(folder);
        } else {
            sizes.entry(parent(folder)).or_default().add(size);
        }
    }
    heavy
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// Each group is a pattern of names, their number and their size. Later files are newer.
    fn left_out(groups: &[(&str, usize, u64)]) -> Vec<String> {
        let named = |&(pattern, count, bytes): &(&str, usize, u64)| {
            (0..count).map(|number| (pattern.replace('#', &number.to_string()), bytes)).collect::<Vec<_>>()
        };
        let files: Vec<(String, u64)> = groups.iter().flat_map(named).collect();
        let candidates = files.iter().zip(0..).map(|((name, bytes), modified)| Candidate {
            name: name.as_bytes(),
            bytes: *bytes,
            modified,
            is_tracked: name.starts_with("src/tracked"),
            fingerprint: 0,
        });
        let mut omissions = Omissions::default();
        leave_out(candidates.collect(), &HashSet::from([&b"src/"[..]]), &mut omissions);
        omissions.names()
    }

    #[test]
    fn what_is_too_much_is_left_out_and_what_is_beside_it_stays() {
        assert_eq!(left_out(&[("fits", 1, 10 * MIB), ("src/tracked", 1, 10 * MIB + 1)]), ["src/tracked"]);
        assert_eq!(
            left_out(&[("app/deps/#/index", 5001, 1), ("app/deps/big", 1, 99 * MIB), ("app/main", 1, 1)]),
            ["app/deps/"]
        );
        assert_eq!(left_out(&[("media/#", 11, 10 * MIB), ("notes", 1, 1)]), ["media/"]);
        assert_eq!(left_out(&[("src/#", 5001, 1), ("new", 1, 1)]), ["src/0", "src/1"]);
        assert_eq!(left_out(&[("src/tracked#", 10, 10 * MIB - 1), ("a", 1, 10 * MIB), ("b", 1, 1)]), ["a"]);
        assert!(left_out(&[("src/tracked#", 9000, 1), ("new/#", 5000, 1)]).is_empty());
    }
}
