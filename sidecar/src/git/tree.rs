//! Trees as lists of files, read and written without an index.

use std::collections::{BTreeMap, HashMap};

use drover_protocol::{Code, Error, Result};

use super::{Git, fields, lossy};

pub const FILE: u32 = 0o100_644;
pub const PROGRAM: u32 = 0o100_755;
pub const LINK: u32 = 0o120_000;
pub const SUBMODULE: u32 = 0o160_000;
pub const FOLDER: u32 = 0o040_000;

/// A path from the top of the worktree. That of a folder ends with a slash, but the top's is empty.
pub type Name = Vec<u8>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub mode: u32,
    pub id: String,
}

pub type Entries = BTreeMap<Name, Entry>;

/// The id of each folder's tree.
pub type Folders = HashMap<Name, String>;

/// A path's entries in an old and a new tree, where they have one.
pub type Differences = BTreeMap<Name, (Option<Entry>, Option<Entry>)>;

impl Entry {
    pub fn parse(mode: &str, id: &str) -> Option<Self> {
        Some(Self { mode: u32::from_str_radix(mode, 8).ok().filter(|mode| *mode != 0)?, id: id.to_owned() })
    }

    pub fn is_regular(&self) -> bool {
        matches!(self.mode, FILE | PROGRAM)
    }

    /// As `mktree -z` and `update-index -z --index-info` read it.
    pub fn write(&self, name: &[u8], into: &mut Vec<u8>) {
        let kind = match self.mode {
            FOLDER => "tree",
            SUBMODULE => "commit",
            _ => "blob",
        };
        into.extend_from_slice(format!("{:o} {kind} {}\t", self.mode, self.id).as_bytes());
        into.extend_from_slice(name);
        into.push(0);
    }
}

/// The folder that a file or a folder is in.
pub fn parent(name: &[u8]) -> &[u8] {
    let name = name.strip_suffix(b"/").unwrap_or(name);
    &name[..memchr::memrchr(b'/', name).map_or(0, |slash| slash + 1)]
}

/// The folders above it, from the nearest to the top.
pub fn folders_above(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(parent(name)), |folder| (!folder.is_empty()).then(|| parent(folder)))
}

/// Splits a record of git's into the words before its tab, and the path after it.
pub fn split_record(record: &[u8]) -> Option<(Vec<&str>, &[u8])> {
    let tab = memchr::memchr(b'\t', record)?;
    Some((std::str::from_utf8(&record[..tab]).ok()?.split(' ').collect(), &record[tab + 1..]))
}

impl Git {
    pub(super) fn entries_of(&self, tree: &str) -> Result<Entries> {
        let listed = self.call(&["ls-tree", "-r", "-z", "--full-tree", tree]).bytes()?;
        let entry = |record| {
            let (words, name) = split_record(record)?;
            Some((name.to_vec(), Entry::parse(words.first()?, words.get(2)?)?))
        };
        Ok(fields(&listed).filter_map(entry).collect())
    }

    /// This must be the top of the worktree.
    pub(super) fn differences(&self, old: &str, new: &str) -> Result<Differences> {
        let raw = self.call(&["diff-tree", "-r", "-z", "--no-renames", old, new]).bytes()?;
        let mut fields = fields(&raw);
        let mut found = Differences::new();
        while let (Some(line), Some(name)) = (fields.next().map(lossy), fields.next()) {
            let words: Vec<&str> = line.trim_start_matches(':').split(' ').collect();
            if let [old_mode, new_mode, old_id, new_id, _] = words[..] {
                found.insert(name.to_vec(), (Entry::parse(old_mode, old_id), Entry::parse(new_mode, new_id)));
            }
        }
        Ok(found)
    }

    /// Returns the top's tree. It writes those that `folders` lacks, and adds them there.
    pub(super) fn write_trees(&self, entries: &Entries, folders: &mut Folders) -> Result<String> {
        let mut listings: HashMap<&[u8], Vec<u8>> = HashMap::from([(&b""[..], Vec::new())]);
        for (name, entry) in entries {
            let folder = parent(name);
            if !listings.contains_key(folder) {
                folders_above(name).for_each(|above| _ = listings.entry(above).or_default());
            }
            if !folders.contains_key(folder) {
                entry.write(&name[folder.len()..], listings.entry(folder).or_default());
            }
        }
        let mut levels: BTreeMap<usize, Vec<&[u8]>> = BTreeMap::new();
        for folder in listings.keys() {
            levels.entry(memchr::memchr_iter(b'/', folder).count()).or_default().push(folder);
        }
        for level in levels.into_values().rev() {
            let new: Vec<&[u8]> = level.iter().copied().filter(|folder| !folders.contains_key(*folder)).collect();
            if !new.is_empty() {
                let input = super::nul_ended(new.iter().map(|folder| &listings[folder][..]));
                let ids = self.call(&["mktree", "-z", "--missing", "--batch"]).input(&input).text()?;
                folders.extend(new.iter().map(|folder| folder.to_vec()).zip(ids.lines().map(str::to_owned)));
            }
            for folder in level.into_iter().filter(|folder| !folder.is_empty()) {
                let above = parent(folder);
                let entry = Entry { mode: FOLDER, id: tree_of(folders, folder)? };
                entry.write(&folder[above.len()..folder.len() - 1], listings.entry(above).or_default());
            }
        }
        tree_of(folders, b"")
    }
}

fn tree_of(folders: &Folders, folder: &[u8]) -> Result<String> {
    folders.get(folder).cloned().ok_or_else(|| Error::new(Code::GitFailed, "git mktree made too few trees"))
}
