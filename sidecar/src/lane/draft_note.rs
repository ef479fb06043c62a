//! `ROOT/drafts/1-ID` names a worktree that has no session yet. Its sidecar keeps the file locked, so the next one
//! can tell that it has died.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use drover_protocol::domain::lane::Lane;
use drover_protocol::format::json;
use drover_protocol::{Error, Result};
use drover_system::files;

use super::{LaneStore, worktree};

const FOLDER: &str = "drafts";

/// The number is the format's version.
const PREFIX: &str = "1-";

pub(super) struct DraftNote {
    path: PathBuf,
    file: File,
}

pub(super) fn all_in(root: &Path) -> Vec<PathBuf> {
    let folder = root.join(FOLDER);
    files::names_in(&folder).iter().filter(|name| name.starts_with(PREFIX)).map(|name| folder.join(name)).collect()
}

impl DraftNote {
    /// Waits for whoever holds it.
    fn take(path: PathBuf) -> io::Result<Self> {
        loop {
            let file = files::lock(&path)?;
            if file.metadata()?.nlink() > 0 {
                return Ok(Self { path, file });
            }
        }
    }

    pub fn write(&mut self, lane: &Lane) -> Result<()> {
        self.file.set_len(0).and_then(|()| self.file.write_all(&json::line(lane))).map_err(failed)
    }
}

impl Drop for DraftNote {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn failed(cause: io::Error) -> Error {
    Error::io("keep track of the new lane", cause)
}

impl LaneStore<'_> {
    pub(super) fn take_draft_note(&self, id: &str) -> Result<DraftNote> {
        DraftNote::take(self.folder(FOLDER)?.join(format!("{PREFIX}{id}"))).map_err(failed)
    }

    pub(super) fn clear_abandoned_draft(&self, path: &Path) -> Result<()> {
        let note = DraftNote::take(path.to_owned()).map_err(failed)?;
        let lane: Lane = json::parse(io::read_to_string(&note.file).map_err(failed)?.as_bytes())?;
        // Its sidecar may have died just after the session appeared.
        if self.is_own_root(&lane) && self.sessions_in(&lane).is_empty() {
            let _lock = self.lock("repo", &lane.project_id)?;
            worktree::remove_with_its_branch(&self.git(&lane.repo).without_hooks(), Path::new(&lane.root));
        }
        Ok(())
    }
}
