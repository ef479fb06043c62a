//! A tree of the files as they are on disk, made without touching the user's index.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use drover_protocol::{Error, Result};
use drover_system::files::{self, Scratch};

use super::Git;

impl Git {
    /// Covers this folder, with its untracked files but not the ignored ones. `cache` keeps an index
    /// from one call to the next, so that only files that have changed since are read.
    pub fn snapshot(&self, cache: &Path) -> Result<String> {
        let failed = |cause| Error::io("take a snapshot of the files", cause);
        let located = self.call(&["rev-parse", "--git-path", "index", "--quiet", "--verify", "HEAD"]).output(&[1])?;
        let located = super::lossy(&located.stdout);
        let (users_index, head) = located.trim_end().rsplit_once('\n').unwrap_or((located.trim_end(), "unborn"));
        // Another commit may track other ignored files, which only the user's index knows of.
        let kept = cache.join(format!("index-{head}"));
        let scratch = Scratch::new(cache).map_err(failed)?;
        let index = scratch.path().join("index");
        let users_index = self.dir.join(users_index);
        self.require_held(&users_index)?;
        let copied = copy_index(&kept, &index).or_else(|_| copy_index(&users_index, &index));
        copied
            .or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
            .map_err(failed)?;

        let git = self.with_index(&index);
        let quietly = |args: &[&str]| {
            git.call(&[&["-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null"], args].concat())
        };
        // Status 1 is for what can't be added, such as a nested repository with no commit.
        quietly(&["add", "--all", "--ignore-errors", "--", "."]).output(&[1])?;
        let tree = quietly(&["write-tree"]).text().or_else(|_| {
            // The user's merge has conflicts outside this folder.
            quietly(&["add", "--update", "--", ":/"]).bytes()?;
            quietly(&["write-tree"]).text()
        })?;
        for stale in files::names_in(cache).iter().filter(|name| name.starts_with("index-")) {
            let _ = fs::remove_file(cache.join(stale));
        }
        // A program that git ran in a sandbox may have left a link there.
        if !index.is_symlink() {
            let _ = fs::rename(&index, kept);
        }
        Ok(tree)
    }
}

/// git reads a file again if it is as new as the index, so the copy must keep that time.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    // A pipe in its place would never end.
    if !from.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut source = File::open(from)?;
    let mut copy = files::open_private(to)?;
    io::copy(&mut source, &mut copy)?;
    copy.set_modified(source.metadata()?.modified()?)
}
