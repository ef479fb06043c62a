//! Which of a merge's conflicts are still open.

use std::path::Path;

use drover_protocol::Result;

use super::notes::Form;
use super::quarantine::Quarantine;
use super::stat_cache::StatCache;
use super::{Git, fields, lossy};

/// The files as a merge left them when it met a conflict.
const CONFLICT: &str = "refs/worktree/drover/conflict";

/// These take the top of a lane, and a folder for scratch files.
impl Git {
    pub fn unmerged_files(&self) -> Result<Vec<String>> {
        let listed = self.names(&["ls-files", "-z", "--unmerged"])?;
        let mut files: Vec<String> = listed.iter().filter_map(|it| Some(it.split_once('\t')?.1.to_owned())).collect();
        files.dedup();
        Ok(files)
    }

    pub fn record_conflict(&self, scratch: &Path) -> Result<()> {
        let quarantine = Quarantine::new(scratch)?;
        let now = self.covered()?.snapshot(Form::Committed, &StatCache::default(), &quarantine)?;
        quarantine.keep(self, &[])?;
        self.set_ref(CONFLICT, &now.tree)
    }

    /// A conflict is settled once its file has no markers, and has been changed or staged.
    pub fn unsettled_files(&self, scratch: &Path) -> Result<Vec<String>> {
        let mut unsettled = self.unmerged_files()?;
        if self.resolve("MERGE_HEAD").is_none() {
            return Ok(unsettled);
        }
        let quarantine = Quarantine::new(scratch)?;
        let now = self.covered()?.snapshot(Form::Committed, &StatCache::default(), &quarantine)?;
        let git = quarantine.reader(self);
        if let Some(left) = git.resolve(CONFLICT) {
            let touched = git.changed_files(&left, &now.tree)?;
            // Nobody has looked for markers in a file that is left out, so it has to be staged.
            unsettled.retain(|file| !touched.contains(file) || now.notes.omissions.covers(file.as_bytes()));
        }
        // Markers that either side has as its own text are none of this merge's.
        let known = [git.files_with_markers("HEAD")?, git.files_with_markers("MERGE_HEAD")?].concat();
        unsettled.extend(git.files_with_markers(&now.tree)?.into_iter().filter(|file| !known.contains(file)));
        unsettled.sort();
        unsettled.dedup();
        Ok(unsettled)
    }

    fn files_with_markers(&self, tree: &str) -> Result<Vec<String>> {
        let found = self.call(&["grep", "-z", "-I", "-l", "-E", "^(<{7}|>{7})( |$)", tree, "--"]).output(&[1])?.stdout;
        Ok(fields(&found).filter_map(|file| file.get(tree.len() + 1..)).map(lossy).collect())
    }
}
