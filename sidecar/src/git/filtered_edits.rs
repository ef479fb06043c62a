//! Filtered files on a move between machines of which only one has the filter.

use std::collections::BTreeSet;
use std::path::Path;

use drover_protocol::Result;
use drover_protocol::domain::lane::name_some;
use serde::{Deserialize, Serialize};

use super::filters::Filtered;
use super::{Git, lossy, nul_ended, path};

/// The tracked files with a filter whose bytes a checkout would not bring back.
#[derive(Default, Serialize, Deserialize)]
pub struct FilteredEdits {
    files: BTreeSet<Vec<u8>>,
    made_without_filter: Vec<String>,
}

impl FilteredEdits {
    pub fn warning(&self) -> Option<String> {
        (!self.made_without_filter.is_empty()).then(|| {
            format!(
                "these files were edited, renamed or copied on a machine without their filter, so they may hold stored \
                 content, such as a pointer or ciphertext: {}\n  hint: look at them before you land",
                name_some(&self.made_without_filter, 10)
            )
        })
    }
}

impl Git {
    /// Only the source of a move can tell which filtered files are edited. `on_disk` is the tree of its files,
    /// and `arrived` that of an earlier move to here.
    pub fn filtered_edits(&self, on_disk: &str, arrived: Option<&str>, scratch: &Path) -> Result<FilteredEdits> {
        let missing = self.missing_filters();
        let made_here = arrived.map(|arrived| self.differences(arrived, on_disk)).transpose()?;
        let mut edits = FilteredEdits::default();
        for (file, filter) in self.modified_with_filters()? {
            let is_made_here = made_here.as_ref().is_none_or(|changed| changed.contains_key(&file));
            if missing.contains(&filter) && is_made_here && self.dir.join(path(&file)).exists() {
                edits.made_without_filter.push(lossy(&file));
            }
            edits.files.insert(file);
        }
        let copies = self.copies_of_stored(&missing, scratch, || Ok(on_disk.to_owned()))?;
        edits.made_without_filter.extend(copies.iter().map(|(file, _)| lossy(file)));
        let defined = self.filters();
        if defined.is_empty() {
            return Ok(edits);
        }
        // git calls a file unchanged whose filter drops a part of it, such as a notebook's output.
        for (file, _) in self.with_filters(&self.call(&["ls-files", "-z"]).bytes()?, |name| defined.contains(name))? {
            if !edits.files.contains(&file) && self.differs_from_checkout(&file) {
                edits.files.insert(file);
            }
        }
        Ok(edits)
    }

    fn differs_from_checkout(&self, file: &[u8]) -> bool {
        let Ok(on_disk) = std::fs::read(self.dir.join(path(file))) else { return false };
        let staged = [b":0:", file].concat();
        !self.call(&["cat-file", "--filters"]).arg(path(&staged)).bytes().is_ok_and(|bytes| bytes == on_disk)
    }

    /// Files arrive as the source's disk had them. If only one of the machines has a filter, git here takes its files
    /// for changed. So this checks out again those that nobody has edited.
    pub fn filter_arrived_files(&self, edits: &FilteredEdits) -> Result<()> {
        let mut unedited = self.modified_with_filters()?;
        unedited.retain(|(file, _)| !edits.files.contains(file));
        if unedited.is_empty() {
            return Ok(());
        }
        let files = nul_ended(unedited.iter().map(|(file, _)| file.as_slice()));
        self.call(&["checkout-index", "--force", "--index", "-z", "--stdin"]).input(&files).bytes().map(drop)
    }

    fn modified_with_filters(&self) -> Result<Vec<Filtered>> {
        self.with_filters(&self.call(&["ls-files", "-zm"]).bytes()?, |_| true)
    }
}
