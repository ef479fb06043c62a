//! Files that hold what a commit stores for a filtered file, such as ciphertext. A machine without the filter makes them by
//! a rename or a copy, and an undo brings them back from its checkpoints. A commit would filter them twice.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use drover_protocol::Result;

use super::checkpoints::LANE_BASE;
use super::tree::Name;
use super::{Git, fields, lines, lossy, nul_ended, path, quoted};

impl Git {
    /// Converts those that have a filter, as a checkout would. Returns a warning for each of the others.
    pub fn check_out_stored_forms(&self, scratch: &Path) -> Result<Vec<String>> {
        let stored = self.filtered_blobs(scratch)?;
        if stored.is_empty() {
            return Ok(Vec::new());
        }
        let changed = self.call(&["diff-index", "-z", "--name-only", LANE_BASE, "--"]).bytes()?;
        let new = self.call(&["ls-files", "-zo", "--exclude-standard"]).bytes()?;
        let with_mode = |name| {
            let file = self.dir.join(path(name)).symlink_metadata().ok().filter(|file| file.is_file())?;
            Some((name, if file.permissions().mode() & 0o100 == 0 { "100644" } else { "100755" }))
        };
        let files: Vec<(&[u8], &str)> = fields(&changed).chain(fields(&new)).filter_map(with_mode).collect();
        let names = lines(files.iter().map(|(name, _)| quoted(name)));
        let ids = self.call(&["hash-object", "--no-filters", "--stdin-paths"]).input(&names).text()?;
        let mut entries = Vec::new();
        let mut warnings = Vec::new();
        for ((name, mode), id) in files.into_iter().zip(ids.lines()) {
            let Some(source) = stored.get(id).filter(|source| self.changes_on_checkout(source, id)) else { continue };
            if self.with_filters(&nul_ended([name]), |_| true)?.is_empty() {
                warnings.push(format!(
                    "{} has no filter, and holds what a commit stores for {}, such as ciphertext\n  \
                     hint: git cat-file --filters --path=THAT-FILE {id:.12} prints its content",
                    lossy(name),
                    lossy(source)
                ));
            } else {
                entries.extend([format!("{mode} {id}\t").as_bytes(), name, b"\0"].concat());
            }
        }
        if !entries.is_empty() {
            let git = self.with_index(&scratch.join("stored-index"));
            git.call(&["update-index", "-z", "--index-info"]).input(&entries).bytes()?;
            git.run(&["checkout-index", "--force", "--all"])?;
        }
        Ok(warnings)
    }

    /// The ids of the lane's and its base's files whose filter this machine has, each with a name that it has there.
    fn filtered_blobs(&self, scratch: &Path) -> Result<HashMap<String, Name>> {
        let defined = self.filters();
        let mut blobs = HashMap::new();
        if defined.is_empty() || self.resolve(LANE_BASE).is_none() {
            return Ok(blobs);
        }
        for commit in [LANE_BASE, "HEAD"] {
            let mut entries = self.entries_of(commit)?;
            let filters = self.filters_in(commit, &nul_ended(entries.keys().map(Vec::as_slice)), scratch)?;
            entries.retain(|name, _| filters.get(name).is_some_and(|filter| defined.contains(filter)));
            blobs.extend(entries.into_iter().map(|(name, entry)| (entry.id, name)));
        }
        Ok(blobs)
    }

    /// Not so for a filter that only drops something, such as a notebook's output. A name that has lost its filter
    /// can't tell, and counts.
    fn changes_on_checkout(&self, name: &[u8], id: &str) -> bool {
        if self.with_filters(&nul_ended([name]), |_| true).is_ok_and(|filtered| filtered.is_empty()) {
            return true;
        }
        let checked_out = self.call(&["cat-file", "--filters", "--path"]).arg(path(name)).arg(id).bytes();
        checked_out.is_ok_and(|bytes| self.call(&["cat-file", "blob", id]).bytes().is_ok_and(|blob| blob != bytes))
    }
}
