//! What a session's latest checkpoint found, so that the next reads only the files that have changed.
//! It may be lost at any time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use drover_system::files;
use drover_system::log::OrLog;

use super::tree::{Entries, Entry, Folders, Name, folders_above, split_record};
use super::{Git, fields};

/// The number is the format's version.
const FILE_NAME: &str = "files-1";

#[derive(Debug, Default, PartialEq)]
pub struct StatCache {
    pub entries: Entries,
    /// For the entries that hold as long as their file has this stamp.
    pub stamps: BTreeMap<Name, u64>,
    pub folders: Folders,
    /// The files that a checkpoint held before git came to ignore them.
    pub ignored: BTreeSet<Name>,
}

impl StatCache {
    pub fn load(folder: &Path) -> Self {
        let bytes = std::fs::read(folder.join(FILE_NAME)).unwrap_or_default();
        let mut cache = Self::default();
        let mut entries = Vec::new();
        let mut stamps = Vec::new();
        let parsed = fields(&bytes).try_for_each(|record| {
            let (words, name) = split_record(record)?;
            let name = name.to_vec();
            match words[..] {
                ["ignored"] => _ = cache.ignored.insert(name),
                ["folder", id] => _ = cache.folders.insert(name, id.to_owned()),
                [mode, id, stamp] => {
                    stamps.extend(stamp.parse().ok().map(|stamp| (name.clone(), stamp)));
                    entries.push((name, Entry::parse(mode, id)?));
                }
                _ => return None,
            }
            Some(())
        });
        parsed.map_or_else(Self::default, |()| Self {
            entries: entries.into_iter().collect(),
            stamps: stamps.into_iter().collect(),
            ..cache
        })
    }

    /// The files and folders of the last commit, with no stamps. A first checkpoint shares most of its trees.
    pub fn of_head(git: &Git) -> Self {
        let listed = git.without_fetching().call(&["ls-tree", "-r", "-t", "-z", "--full-tree", "HEAD"]).bytes();
        let mut cache = Self::default();
        for (words, name) in fields(&listed.unwrap_or_default()).filter_map(split_record) {
            match words[..] {
                [_, "tree", id] => _ = cache.folders.insert([name, b"/"].concat(), id.to_owned()),
                [mode, _, id] => cache.entries.extend(Entry::parse(mode, id).map(|entry| (name.to_vec(), entry))),
                _ => {}
            }
        }
        cache
    }

    pub fn save(&self, folder: &Path) {
        let mut bytes = Vec::new();
        let mut put = |words: &str, name: &[u8]| {
            [words.as_bytes(), b"\t", name, b"\0"].iter().for_each(|part| bytes.extend_from_slice(part));
        };
        self.ignored.iter().for_each(|name| put("ignored", name));
        self.folders.iter().for_each(|(name, id)| put(&format!("folder {id}"), name));
        for (name, Entry { mode, id }) in &self.entries {
            put(&format!("{mode:o} {id} {}", self.stamps.get(name).map(u64::to_string).unwrap_or_default()), name);
        }
        files::replace(&folder.join(FILE_NAME), &bytes).or_log("save the checkpoints' cache");
    }

    pub fn top_tree(&self) -> Option<&String> {
        self.folders.get(&b""[..])
    }

    pub fn id_of(&self, name: &[u8], stamp: u64) -> Option<&String> {
        self.stamps.get(name).filter(|known| **known == stamp).and(self.entries.get(name)).map(|entry| &entry.id)
    }

    /// The trees that are the same for these entries.
    pub fn folders_unchanged_in(&self, entries: &Entries) -> Folders {
        let mut folders = self.folders.clone();
        if self.entries != *entries {
            let changed = entries.iter().filter(|(name, entry)| self.entries.get(*name) != Some(entry));
            let gone = self.entries.iter().filter(|(name, _)| !entries.contains_key(*name));
            changed.chain(gone).flat_map(|(name, _)| folders_above(name)).for_each(|above| _ = folders.remove(above));
        }
        folders
    }
}
