//! Files that hold what a commit stores for a filtered file, such as ciphertext. A machine without the filter makes them by
//! a rename or a copy, and an undo brings them back from its checkpoints. A commit would filter them twice.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use drover_protocol::domain::lane::name_some;
use drover_protocol::{Code, Error, Result};

use super::checkpoints::LANE_BASE;
use super::tree::Name;
use super::{Git, fields, lines, lossy, nul_ended, path, quoted};

const GIT_CRYPT_HEADER: &[u8] = b"\0GITCRYPT\0";

impl Git {
    /// An edit hides where ciphertext came from, but git-crypt's has a header. Without the filter, a file that needs it
    /// is ciphertext by right, and is judged elsewhere.
    pub fn refuse_ciphertext(&self) -> Result<()> {
        let missing = self.missing_filters();
        if !self.filters().iter().chain(&missing).any(|name| name.starts_with("git-crypt")) {
            return Ok(());
        }
        let mut files = self.changed_in_lane()?;
        files.retain(|(name, _)| self.starts_with(name, GIT_CRYPT_HEADER));
        let names = nul_ended(files.iter().map(|(name, _)| name.as_slice()));
        let by_right = self.with_filters(&names, |filter| missing.iter().any(|it| it == filter))?;
        files.retain(|(name, _)| by_right.iter().all(|(other, _)| other != name));
        if files.is_empty() {
            return Ok(());
        }
        let names: Vec<String> = files.iter().map(|(name, _)| lossy(name)).collect();
        let message = format!(
            "these files hold git-crypt's ciphertext, which no checkout would decrypt: {}",
            name_some(&names, 10)
        );
        let hint = format!(
            "they were changed on a machine without the key; in {}, on one that has it, put the plain text into them or remove them",
            self.dir.display()
        );
        Err(Error::new(Code::Conflict, message).hint(hint))
    }

    /// The plain files that differ from the lane's base, or may, each with its mode.
    fn changed_in_lane(&self) -> Result<Vec<(Name, &'static str)>> {
        let base = self.resolve(LANE_BASE).unwrap_or_else(|| "HEAD".to_owned());
        let changed = self.call(&["diff-index", "-z", "--name-only", &base, "--"]).bytes()?;
        let new = self.call(&["ls-files", "-zo", "--exclude-standard"]).bytes()?;
        let with_mode = |name: &[u8]| {
            let file = self.dir.join(path(name)).symlink_metadata().ok().filter(|file| file.is_file())?;
            Some((name.to_vec(), if file.permissions().mode() & 0o100 == 0 { "100644" } else { "100755" }))
        };
        Ok(fields(&changed).chain(fields(&new)).filter_map(with_mode).collect())
    }

    /// Converts those that have a filter, as a checkout would. Returns a warning for each of the others.
    pub fn check_out_stored_forms(&self, scratch: &Path) -> Result<Vec<String>> {
        let stored = self.filtered_blobs(scratch)?;
        if stored.is_empty() {
            return Ok(Vec::new());
        }
        let files = self.changed_in_lane()?;
        let names = lines(files.iter().map(|(name, _)| quoted(name)));
        let ids = self.call(&["hash-object", "--no-filters", "--stdin-paths"]).input(&names).text()?;
        let mut entries = Vec::new();
        let mut warnings = Vec::new();
        for ((name, mode), id) in files.iter().zip(ids.lines()) {
            let name = name.as_slice();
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
