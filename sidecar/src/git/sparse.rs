//! Sparse checkouts, which keep only some of a commit's files on disk.

use std::collections::BTreeSet;
use std::fs;

use drover_protocol::sidecar::SparseCheckout;
use drover_protocol::{Error, Result};

use super::tree::Name;
use super::{Git, fields, nul_ended};

const PATTERNS: &str = "info/sparse-checkout";

impl Git {
    pub fn sparse_checkout(&self) -> Option<SparseCheckout> {
        if !self.is_set("core.sparseCheckout") {
            return None;
        }
        let patterns = fs::read_to_string(self.path_of(PATTERNS).ok()?).ok()?;
        Some(SparseCheckout { patterns, is_cone: self.is_set("core.sparseCheckoutCone") })
    }

    /// Holds from this worktree's next checkout on. The settings are the whole repository's, since older gits break a
    /// bare repository's worktrees when one gets its own. A worktree without patterns stays full.
    pub fn make_sparse(&self, sparse: &SparseCheckout) -> Result<()> {
        let path = self.path_of(PATTERNS)?;
        let written = fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(&path, &sparse.patterns));
        written.map_err(|cause| Error::io(format!("write {}", path.display()), cause))?;
        self.run(&["config", "core.sparseCheckout", "true"])?;
        self.run(&["config", "core.sparseCheckoutCone", &sparse.is_cone.to_string()])
    }

    /// Stages every file, also one outside a sparse checkout's patterns.
    pub fn stage_all(&self) -> Result<()> {
        let options: &[&str] = if self.is_set("core.sparseCheckout") { &["--sparse"] } else { &[] };
        // git goes on after a filter has failed. On a box that would store a file unfiltered, which the home would not.
        let filters = if self.kind().is_some() { self.filters_that_set("clean|process") } else { BTreeSet::new() };
        let required: Vec<String> = filters.iter().map(|name| format!("filter.{name}.required=true")).collect();
        let settings = required.iter().flat_map(|setting| ["-c", setting]);
        self.call(&settings.chain(["add", "--all"]).collect::<Vec<_>>()).args(options).bytes().map(drop)
    }

    /// The files that this fresh checkout of `HEAD` keeps off the disk, and that are the same in each of `trees`.
    pub fn files_off_disk(&self, trees: &[&str]) -> Result<Vec<Name>> {
        let listed = self.call(&["ls-files", "-z", "-t"]).bytes()?;
        let mut names: BTreeSet<&[u8]> = fields(&listed).filter_map(|record| record.strip_prefix(b"S ")).collect();
        for tree in trees {
            if !names.is_empty() {
                let changed = self.differences("HEAD", tree)?;
                names.retain(|name| !changed.contains_key(*name));
            }
        }
        Ok(names.into_iter().map(<[u8]>::to_vec).collect())
    }

    /// Tells git that these files are absent, and not deleted.
    pub fn keep_off_disk(&self, names: &[Name]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let names = nul_ended(names.iter().map(Vec::as_slice));
        self.call(&["update-index", "-z", "--skip-worktree", "--stdin"]).input(&names).bytes().map(drop)
    }
}
