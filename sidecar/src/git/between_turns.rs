//! Spares a large repository the checkpoint before a turn. Its folders are watched from the checkpoint after the last
//! turn on, and that one serves again, with the few files that have changed. This holds whatever the agent does, and
//! however soon.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use drover_protocol::{Error, Result};
use drover_system::folder_watch::FolderWatch;

use super::checkpoints::Checkpoint;
use super::scan::Scan;
use super::snapshot::CoveredFolder;
use super::tree::{Name, parent};
use super::user_edits::UserEdits;
use super::{fields, path};

/// That of about 2,000 files. With fewer, a checkpoint is too quick to be worth the user's watches.
const LARGE_INDEX_BYTES: u64 = 150_000;

/// Beside the worktree, these decide which files a checkpoint takes.
const GIT_FILES: [&str; 3] = ["index", "info/exclude", "config"];

/// A change to one of these, in any folder, decides that too.
const DECIDING_NAMES: [&[u8]; 2] = [b".gitignore", b".git"];

/// A file's inode, and the time of its last change.
type Stamp = Option<(u64, i64, i64)>;

struct Watched {
    watch: FolderWatch,
    top: PathBuf,
    folders: HashMap<i32, Name>,
    /// A sandbox may show git other files than the keeper would read.
    is_confined: bool,
}

impl Watched {
    /// The files that have changed since the last call. None if the watch has to be made anew.
    fn take_changes(&mut self) -> Option<Vec<Name>> {
        let name_of = |(folder, name): (i32, Vec<u8>)| {
            let folder = self.folders.get(&folder).filter(|_| !DECIDING_NAMES.contains(&&name[..]))?;
            Some([&folder[..], &name].concat())
        };
        self.watch.take_changes()?.into_iter().map(name_of).collect()
    }
}

#[derive(Default)]
pub struct BetweenTurns {
    git_files: Vec<PathBuf>,
    stamps: Vec<Stamp>,
    watched: Option<Watched>,
    /// The folders are too many, or on a disk that can't be watched.
    is_given_up: bool,
    latest: Option<Checkpoint>,
    /// The turn that has begun on the latest checkpoint, until that has the turn's name too.
    pub(super) unnamed: Option<(u64, Checkpoint, UserEdits)>,
    /// Why it could not be named.
    pub(super) failure: Option<Error>,
}

impl BetweenTurns {
    /// Returns whether the turn can begin on the latest checkpoint. It runs no git.
    pub fn begin_turn(&mut self, turn: u64) -> bool {
        self.failure = None;
        self.unnamed =
            self.latest.take().and_then(|latest| self.edits_since(&latest).map(|edits| (turn, latest, edits)));
        self.unnamed.is_some()
    }

    fn edits_since(&mut self, latest: &Checkpoint) -> Option<UserEdits> {
        let mut watched = self.watched.take()?;
        let names = watched.take_changes()?;
        let can_copy = self.stamps == self.stamp()
            && (names.is_empty() || !watched.is_confined)
            && !names.iter().any(|name| latest.notes.omissions.covers(name));
        let top = &self.watched.insert(watched).top;
        can_copy.then(|| UserEdits::copy(top, names))?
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
        self.watched.take_if(|it| !has_same_rules || it.take_changes().is_none());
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
        self.watched.take_if(|it| {
            let folders: HashSet<&[u8]> = it.folders.values().map(Vec::as_slice).collect();
            !scan.files.keys().all(|name| folders.contains(parent(name)))
        });
        self.watched.is_some() && scan.unread.is_empty() && scan.repositories.is_empty() && scan.unreadable.is_empty()
    }

    pub(super) fn keep(&mut self, latest: Checkpoint) {
        self.latest = Some(latest);
    }
}

/// Each folder is watched before it is listed, so a folder that appears meanwhile is a change.
fn watch_folders(covered: &CoveredFolder, ignored: &HashSet<&[u8]>) -> io::Result<Watched> {
    let mut watched = Watched {
        watch: FolderWatch::new()?,
        top: covered.top.dir.clone(),
        folders: HashMap::new(),
        is_confined: covered.git.is_confined(),
    };
    let mut unlisted = vec![covered.prefix.clone()];
    while let Some(folder) = unlisted.pop() {
        let dir = covered.top.dir.join(path(&folder));
        let number = watched.watch.add(&dir)?;
        for entry in dir.read_dir()? {
            let entry = entry?;
            if entry.file_type()?.is_dir() && entry.file_name() != ".git" {
                let name = [&folder, entry.file_name().as_bytes(), b"/"].concat();
                unlisted.extend((!ignored.contains(name.as_slice())).then_some(name));
            }
        }
        watched.folders.insert(number, folder);
    }
    Ok(watched)
}
