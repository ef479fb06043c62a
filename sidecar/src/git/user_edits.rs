//! The few files that have changed between two turns. They are copied before the agent gets its prompt, so the
//! checkpoint can be made from the copies while the agent works.

use std::collections::HashSet;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use drover_protocol::Result;
use drover_system::folder::Folder;

use super::quarantine::Quarantine;
use super::scan::regular_mode;
use super::stat_cache::StatCache;
use super::tree::{Entry, Name};
use super::{Git, fields, nul_ended};

/// The keeper's loop waits for the copy.
const MOST_FILES: usize = 32;
const MOST_BYTES: u64 = 1 << 20;

struct Content {
    bytes: Vec<u8>,
    permissions: u32,
}

/// A file that is gone has no content.
pub struct UserEdits(Vec<(Name, Option<Content>)>);

impl UserEdits {
    /// None if they are too much, or if one is more than a plain file with a single name.
    pub fn copy(top: &Path, names: Vec<Name>) -> Option<Self> {
        let folder = Folder::open(top).ok().filter(|_| names.len() <= MOST_FILES)?;
        let mut room = MOST_BYTES;
        let copy = |name: Name| {
            let file = match folder.read(std::str::from_utf8(&name).ok()?) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => return Some((name, None)),
                file => file.ok()?,
            };
            let found = file.metadata().ok().filter(|found| found.nlink() == 1 && found.len() <= room)?;
            let mut bytes = Vec::new();
            room = room.checked_sub(file.take(room + 1).read_to_end(&mut bytes).ok()? as u64)?;
            Some((name, Some(Content { bytes, permissions: found.mode() })))
        };
        names.into_iter().map(copy).collect::<Option<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns `tree` with these changes.
    pub fn apply(&self, top: &Git, tree: &str, cache: &StatCache, quarantine: &Quarantine) -> Result<String> {
        let mut entries = top.entries_of(tree)?;
        // git would take a name that begins with a colon for a pattern.
        let names: Vec<Name> = self.0.iter().map(|(name, _)| [b"./", &name[..]].concat()).collect();
        let asked = nul_ended(names.iter().map(Vec::as_slice));
        let ignored = top.call(&["check-ignore", "-z", "--stdin"]).input(&asked).output(&[1])?.stdout;
        let ignored: HashSet<&[u8]> = fields(&ignored).filter_map(|name| name.strip_prefix(b"./")).collect();
        let has_modes = top.has_modes()?;
        for (name, content) in &self.0 {
            let old = entries.remove(name);
            if let Some(content) = content.as_ref().filter(|_| old.is_some() || !ignored.contains(&name[..])) {
                let mode = regular_mode(content.permissions, old.as_ref(), has_modes);
                entries.insert(name.clone(), Entry { mode, id: quarantine.write_blob(top, &content.bytes)? });
            }
        }
        quarantine.writer(top).write_trees(&entries, &mut cache.folders_unchanged_in(&entries))
    }
}
