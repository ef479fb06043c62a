//! Spares a large repository the checkpoint before a turn. Its folders are watched from the checkpoint after the last
//! turn on, and if nothing has changed, that one serves again. This holds whatever the agent does, and however soon.

use std::collections::HashSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use drover_protocol::{Error, Result};
use drover_system::folder_watch::FolderWatch;

use super::scan::Scan;
use super::snapshot::CoveredFolder;
use super::tree::{Name, parent};
use super::{fields, path};

/// That of about 2,000 files. With fewer, a checkpoint is too quick to be worth the user's watches.
const LARGE_INDEX_BYTES: u64 = 150_000;

/// Beside the worktree, these decide which files a checkpoint takes.
const GIT_FILES: [&str; 3] = ["index", "info/exclude", "config"];

/// A checkpoint's tree, and its encoded notes.
pub(super) struct Taken {
    pub tree: String,
    pub notes: Vec<u8>,
}

/// A file's inode, and the time of its last change.
type Stamp = Option<(u64, i64, i64)>;

struct Watched {
    watch: FolderWatch,
    folders: HashSet<Name>,
}

#[derive(Default)]
pub struct BetweenTurns {
    git_files: Vec<PathBuf>,
    stamps: Vec<Stamp>,
    watched: Option<Watched>,
    /// The folders are too many, or on a disk that can't be watched.
    is_given_up: bool,
    latest: Option<Taken>,
    /// The turn that has begun on the latest checkpoint, until that has the turn's name too.
    pub(super) unnamed: Option<(u64, Taken)>,
    /// Why it could not be named.
    pub(super) failure: Option<Error>,
}

impl BetweenTurns {
    /// Returns whether the turn can begin on the latest checkpoint. It runs no git.
    pub fn begin_turn(&mut self, turn: u64) -> bool {
        let is_quiet = self.watched.as_ref().is_some_and(|it| it.watch.is_quiet()) && self.stamps == self.stamp();
        self.failure = None;
        self.unnamed = self.latest.take().filter(|_| is_quiet).map(|taken| (turn, taken));
        self.unnamed.is_some()
    }

    fn stamp(&self) -> Vec<Stamp> {
        let stamp = |file: &PathBuf| file.metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()));
        self.git_files.iter().map(stamp).collect()
    }

    /// Call it before the scan, so that no change falls between the two.
    pub(super) fn watch(&mut self, covered: &CoveredFolder) -> Result<()> {
        self.latest = None;
        if self.git_files.is_empty() {
            self.git_files = GIT_FILES.iter().map(|name| covered.top.path_of(name)).collect::<Result<_>>()?;
        }
        let stamps = self.stamp();
        let has_same_rules = self.stamps.get(1..) == stamps.get(1..);
        self.stamps = stamps;
        self.watched.take_if(|it| !has_same_rules || !it.watch.forget_changes(".gitignore"));
        let is_large = self.git_files[0].metadata().is_ok_and(|index| index.len() >= LARGE_INDEX_BYTES);
        if self.watched.is_none() && is_large && !self.is_given_up {
            let ignored =
                ["ls-files", "-z", "--full-name", "--others", "--ignored", "--exclude-standard", "--directory"];
            let listed = covered.git.call(&ignored).bytes()?;
            // git also lists a folder whose files happen to be all ignored, where the next file may not be.
            let folders: Vec<u8> =
                fields(&listed).filter(|name| name.ends_with(b"/")).flat_map(|name| [name, b"\0"].concat()).collect();
            let ignored = covered.top.call(&["check-ignore", "-z", "--stdin"]).input(&folders).output(&[1])?.stdout;
            match watch_folders(covered, &fields(&ignored).collect()) {
                Ok(watched) => self.watched = Some(watched),
                Err(cause) => {
                    tracing::info!("each turn waits for its checkpoint, since the folders can't be watched: {cause}");
                    self.is_given_up = cause.kind() != io::ErrorKind::NotFound;
                }
            }
        }
        Ok(())
    }

    /// Whether the watch sees all that the scan has found. It doesn't see a commit in a nested repository.
    pub(super) fn sees_all_of(&mut self, scan: &Scan) -> bool {
        self.watched.take_if(|it| !scan.files.keys().all(|name| it.folders.contains(parent(name))));
        self.watched.is_some() && scan.unread.is_empty() && scan.repositories.is_empty() && scan.unreadable.is_empty()
    }

    pub(super) fn keep(&mut self, taken: Taken) {
        self.latest = Some(taken);
    }
}

/// Each folder is watched before it is listed, so a folder that appears meanwhile is a change.
fn watch_folders(covered: &CoveredFolder, ignored: &HashSet<&[u8]>) -> io::Result<Watched> {
    let mut watched = Watched { watch: FolderWatch::new()?, folders: HashSet::new() };
    let mut unlisted = vec![covered.prefix.clone()];
    while let Some(folder) = unlisted.pop() {
        let dir = covered.top.dir.join(path(&folder));
        watched.watch.add(&dir)?;
        for entry in dir.read_dir()? {
            let entry = entry?;
            if entry.file_type()?.is_dir() && entry.file_name() != ".git" {
                let name = [&folder, entry.file_name().as_bytes(), b"/"].concat();
                unlisted.extend((!ignored.contains(name.as_slice())).then_some(name));
            }
        }
        watched.folders.insert(folder);
    }
    Ok(watched)
}
