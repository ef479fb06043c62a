//! The lanes that `rm`, `archive` and `move` have taken away, for a week and within a cap on disk.
//!
//! ```text
//! ROOT/removed/ID-EPOCH/removed.json   the manifest
//!                       files/         the worktree as it was, with its ignored files
//!                       entry/         its folder in the repository: index, HEAD and refs
//!                       objects.pack   its own commits and staged files
//!                       session/       the session's folder, unless the session has moved or is archived
//! ```

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use drover_protocol::domain::lane::{Lane, RESTORABLE_MS, RemovedLane};
use drover_protocol::format::json;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::log::OrLog;
use drover_system::{clock, files};
use serde::{Deserialize, Serialize};

use super::LaneStore;

pub const FOLDER: &str = "removed";
pub const VERSION: u32 = 1;
const MANIFEST: &str = "removed.json";

const CAP_VARIABLE: &str = "DROVER_RESTORE_MIB";
const DEFAULT_CAP_MIB: u64 = 5 << 10;

/// So many of a lane's ignored files and folders are listed.
const LISTED_IGNORED: usize = 100;

/// An ignored file that is smaller, such as `.env`, is kept for as long as its lane.
const DROPPABLE_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub version: u32,
    pub session_id: String,
    pub name: String,
    pub agent: String,
    pub sandboxed: bool,
    pub lane: Lane,
    pub removed_at: Millis,
    pub moved_to: Option<String>,
    /// The last commit of its branch.
    pub tip: Option<String>,
    /// Where `entry/` came from.
    pub entry: Option<PathBuf>,
    /// None until the removal has ended.
    pub bytes: Option<u64>,
    /// The largest first.
    pub ignored: Vec<Ignored>,
    pub left_out: Vec<String>,
    /// The branch that a restore has picked, once one has begun.
    pub restored_branch: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ignored {
    path: String,
    bytes: u64,
}

pub struct Removed {
    pub dir: PathBuf,
    pub manifest: Manifest,
}

impl Removed {
    pub fn open(dir: &Path) -> Result<Self> {
        let bytes = fs::read(dir.join(MANIFEST)).map_err(|cause| Error::io("read the removed lane", cause))?;
        let manifest: Manifest = json::parse(&bytes)?;
        if manifest.version > VERSION {
            return Err(Error::new(Code::NewerFormat, "a later drover has removed that lane").hint("upgrade drover"));
        }
        Ok(Self { dir: dir.to_owned(), manifest })
    }

    pub fn save(&self) -> Result<()> {
        let saved = files::replace(&self.dir.join(MANIFEST), &json::line(&self.manifest));
        saved.map_err(|cause| Error::io("keep track of the removed lane", cause))
    }

    pub fn files(&self) -> PathBuf {
        self.dir.join("files")
    }

    pub fn entry(&self) -> PathBuf {
        self.dir.join("entry")
    }

    pub fn pack(&self) -> PathBuf {
        self.dir.join("objects.pack")
    }

    pub fn session(&self) -> PathBuf {
        self.dir.join("session")
    }

    pub fn measure(&mut self) -> Result<()> {
        self.manifest.bytes = Some(size_of(&self.dir));
        self.save()
    }

    /// Deletes the manifest first, so that a half-deleted lane is never offered for a restore.
    pub fn delete(&self) -> io::Result<()> {
        fs::remove_file(self.dir.join(MANIFEST))?;
        delete(&self.dir)
    }

    fn drop_largest_ignored(&mut self) {
        let Ignored { path, bytes } = self.manifest.ignored.remove(0);
        let top = self.files();
        let whole = self.files().join(&path);
        // A sandboxed git has named it, so it must not lead out of the lane.
        let is_inside = files::stays_below(&path)
            && whole.ancestors().skip(1).take_while(|folder| *folder != top).all(|folder| !folder.is_symlink());
        if is_inside && delete(&whole).is_ok() {
            self.manifest.bytes = self.manifest.bytes.map(|all| all.saturating_sub(bytes));
            self.manifest.left_out.push(path);
        }
        self.save().or_log("note a dropped file of a removed lane");
    }

    pub(super) fn view(&self) -> RemovedLane {
        let manifest = self.manifest.clone();
        RemovedLane {
            id: self.dir.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            session_id: manifest.session_id,
            name: manifest.name,
            agent: manifest.agent,
            machine: String::new(),
            branch: manifest.lane.branch,
            dir: self.files().to_string_lossy().into_owned(),
            removed_at: manifest.removed_at,
            expires_at: manifest.removed_at.saturating_add(RESTORABLE_MS),
            bytes: manifest.bytes.unwrap_or_default(),
            ignored: manifest.ignored.into_iter().map(|ignored| ignored.path).collect(),
            left_out: manifest.left_out,
            moved_to: manifest.moved_to,
        }
    }
}

impl LaneStore<'_> {
    /// The newest first.
    pub(super) fn all_removed(&self) -> Vec<Removed> {
        let folder = self.store.root.join(FOLDER);
        let mut all: Vec<Removed> =
            files::names_in(&folder).iter().filter_map(|name| Removed::open(&folder.join(name)).ok()).collect();
        all.sort_by_key(|removed| std::cmp::Reverse(removed.manifest.removed_at));
        all
    }

    pub fn removed_lanes(&self) -> Vec<RemovedLane> {
        self.trim_removed();
        self.all_removed().iter().map(Removed::view).collect()
    }

    pub(super) fn find_removed(&self, id: &str) -> Option<Removed> {
        self.all_removed().into_iter().find(|removed| removed.dir.file_name().is_some_and(|name| name == id))
    }

    pub fn discard_lane(&self, id: &str) -> Result<()> {
        let _lock = self.lock_removed();
        let deleted = self.find_removed(id).map_or(Ok(()), |removed| removed.delete());
        deleted.map_err(|cause| Error::io("delete the removed lane", cause))
    }

    /// On a full disk there may be no lock to be had, and then the work has to go on without.
    pub(super) fn lock_removed(&self) -> Option<fs::File> {
        self.lock(FOLDER, "").or_log("lock the removed lanes")
    }

    pub(super) fn removed_cap(&self) -> u64 {
        let set = self.env.get(CAP_VARIABLE).and_then(|mib| mib.trim().parse::<u64>().ok());
        set.unwrap_or(DEFAULT_CAP_MIB).saturating_mul(1 << 20)
    }

    /// Deletes what has expired. Then, while the rest takes too much: large ignored files, and last the oldest lanes.
    pub(super) fn trim_removed(&self) {
        let _lock = self.lock_removed();
        self.delete_remains();
        let mut all = self.all_removed();
        let has_expired =
            |removed: &mut Removed| removed.manifest.removed_at.saturating_add(RESTORABLE_MS) < clock::now();
        for expired in all.extract_if(.., has_expired) {
            expired.delete().or_log("delete an expired lane");
        }
        // The others are being removed or restored right now.
        all.retain(|removed| removed.manifest.bytes.is_some() && removed.manifest.restored_branch.is_none());
        let taken = |all: &[Removed]| all.iter().filter_map(|removed| removed.manifest.bytes).sum::<u64>();
        let free = files::free_bytes(&self.store.root).unwrap_or(u64::MAX);
        let room = self.removed_cap().min(free.saturating_add(taken(&all)) / 2);
        while taken(&all) > room {
            let largest = |removed: &Removed| removed.manifest.ignored.first().map_or(0, |ignored| ignored.bytes);
            if let Some(removed) =
                all.iter_mut().filter(|it| largest(it) >= DROPPABLE_BYTES).max_by_key(|it| largest(it))
            {
                removed.drop_largest_ignored();
                continue;
            }
            // A lane that could never fit must not push the others out first.
            let too_large = all.iter().position(|removed| removed.manifest.bytes > Some(room));
            all.remove(too_large.unwrap_or(all.len() - 1)).delete().or_log("delete a removed lane to make room");
        }
    }

    /// Finishes deletions that were cut short. A folder that is being filled has no manifest either, but is new.
    fn delete_remains(&self) {
        const NEW_MS: Millis = 60 * 60 * 1000;
        let folder = self.store.root.join(FOLDER);
        for dir in files::names_in(&folder).iter().map(|name| folder.join(name)) {
            let changed_at = dir.metadata().and_then(|found| found.modified()).map_or(Millis::MAX, clock::millis);
            if !dir.join(MANIFEST).exists() && changed_at.saturating_add(NEW_MS) < clock::now() {
                delete(&dir).or_log("delete the remains of a removed lane");
            }
        }
    }
}

/// Those of `paths` below `dir` that take the most disk.
pub fn largest<'a>(dir: &Path, paths: impl Iterator<Item = &'a str>) -> Vec<Ignored> {
    let mut all: Vec<_> =
        paths.map(|path| Ignored { path: path.to_owned(), bytes: size_of(&dir.join(path)) }).collect();
    all.sort_by_key(|ignored| std::cmp::Reverse(ignored.bytes));
    all.truncate(LISTED_IGNORED);
    all
}

/// Follows no link.
fn walk(top: &Path, mut visit: impl FnMut(&Path, &fs::Metadata)) {
    let mut open = vec![top.to_owned()];
    while let Some(path) = open.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        visit(&path, &found);
        if found.is_dir() {
            open.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
}

pub(super) fn size_of(top: &Path) -> u64 {
    let mut bytes = 0;
    walk(top, |_, found| bytes += found.blocks() * 512);
    bytes
}

/// Some tools, such as Go, leave folders that can't be written.
pub fn delete(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        walk(path, |folder, found| {
            if found.is_dir() {
                let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
            }
        });
        fs::remove_dir_all(path)
    })
}

/// The repository may be on another disk than the lanes.
pub fn move_if_there(from: &Path, to: &Path) -> io::Result<()> {
    if !from.exists() {
        return Ok(());
    }
    match fs::rename(from, to) {
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => copy_and_delete(from, to),
        moved => moved,
    }
}

/// `to` appears whole or not at all, so one that is there is from a try that was cut short.
fn copy_and_delete(from: &Path, to: &Path) -> io::Result<()> {
    if !to.exists() {
        let draft = to.with_added_extension("new");
        let _ = delete(&draft);
        let copied = Command::new("cp").arg("-pRP").args([from, &draft]).output()?;
        if !copied.status.success() {
            let _ = delete(&draft);
            return Err(io::Error::other(String::from_utf8_lossy(&copied.stderr).trim().to_owned()));
        }
        fs::rename(draft, to)?;
    }
    delete(from)
}
