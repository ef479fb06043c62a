//! The backups of sessions, and the fences around the copies that rescues have left behind.
//!
//! `backups/ID/` has a file for each chunk, named by its hash, and `backup.json`, which lists them. That is replaced last,
//! so a host that dies keeps the backup before.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use drover_protocol::format::json;
use drover_protocol::host::OldCopy;
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::sidecar::Checkout;
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use drover_system::{clock, files, hash};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::placement::remove;

pub const FOLDER: &str = "backups";
const LIST_FILE: &str = "backup.json";
const FENCES_FILE: &str = "fences.json";
const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Backup {
    /// How many backups have led to this one.
    pub number: u64,
    pub turn: u64,
    pub seq: u64,
    /// The hashes of its chunks, in order: those of git's objects, and then the rest.
    pub added: Vec<String>,
    pub current: Vec<String>,
    /// Empty for a folder outside git.
    pub objects: Vec<String>,
    /// The commit that has to come from the lane's home.
    pub base: Option<String>,
    /// Set if the repository was on the session's own machine, where it can't be asked later.
    pub checkout: Option<Checkout>,
}

impl Backup {
    pub fn chunks(&self) -> impl Iterator<Item = &String> {
        self.added.iter().chain(&self.current)
    }
}

/// What is shown of a session's backup.
#[derive(Debug, Clone, Default)]
pub struct BackupState {
    /// The turn and the event that it goes up to.
    pub reaches: Option<(u64, u64)>,
    /// Why the last try failed.
    pub error: Option<Error>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fence {
    /// No copy from before this may run.
    pub epoch: u64,
    /// The machine that the session was rescued from, until that has said what it keeps.
    pub awaits: Option<MachineName>,
    pub old_copy: Option<OldCopy>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|cause| Error::io(format!("read {}", path.display()), cause))?,
    };
    if json::parse::<Versioned<serde::de::IgnoredAny>>(&bytes)?.version > VERSION {
        return Err(
            Error::new(Code::NewerFormat, format!("a later drover wrote {}", path.display())).hint("upgrade drover")
        );
    }
    json::parse::<Versioned<T>>(&bytes).map(|it| Some(it.content))
}

fn write(path: &Path, content: &impl Serialize) -> io::Result<()> {
    path.parent().map_or(Ok(()), files::private_dir)?;
    files::replace(path, &json::line(&Versioned { version: VERSION, content })).and_then(|()| files::sync_parent(path))
}

fn failed(cause: io::Error) -> Error {
    Error::io("store the backup", cause)
}

pub struct Backups {
    dir: PathBuf,
    states: RefCell<HashMap<SessionId, BackupState>>,
    fences: RefCell<BTreeMap<SessionId, Fence>>,
}

impl Backups {
    pub(super) fn open(home: &Path) -> Result<Self> {
        let dir = home.join(FOLDER);
        let backups =
            Self { fences: read(&dir.join(FENCES_FILE))?.unwrap_or_default(), states: RefCell::default(), dir };
        for id in files::names_in(&backups.dir).into_iter().filter(|name| clock::is_id(name)).map(SessionId::new) {
            let (backup, error) = backups.get(&id).map_or_else(|error| (None, Some(error)), |backup| (backup, None));
            backups.states.borrow_mut().insert(id, BackupState { reaches: backup.map(|it| (it.turn, it.seq)), error });
        }
        Ok(backups)
    }

    fn folder(&self, session_id: &SessionId) -> PathBuf {
        self.dir.join(session_id.as_str())
    }

    pub fn state(&self, session_id: &SessionId) -> BackupState {
        self.states.borrow().get(session_id).cloned().unwrap_or_default()
    }

    pub fn get(&self, session_id: &SessionId) -> Result<Option<Backup>> {
        read(&self.folder(session_id).join(LIST_FILE))
    }

    /// The hash comes from a machine, and becomes a file's name only once it has proved right.
    pub fn put_chunk(&self, session_id: &SessionId, hash: &str, chunk: &[u8]) -> Result<()> {
        if hash::of_bytes(chunk) != hash {
            return Err(
                Error::new(Code::Io, "a part of the backup has arrived damaged").hint("check that machine's disk")
            );
        }
        let path = self.folder(session_id).join(hash);
        if fs::read(&path).is_ok_and(|there| there == chunk) {
            return Ok(());
        }
        files::private_dir(&self.folder(session_id))
            .and_then(|()| files::open_private(&path)?.write_all(chunk))
            .map_err(failed)
    }

    pub fn chunk(&self, session_id: &SessionId, hash: &str) -> Result<Vec<u8>> {
        let path = self.folder(session_id).join(hash);
        fs::read(&path).ok().filter(|chunk| hash::of_bytes(chunk) == hash).ok_or_else(|| {
            Error::new(Code::Io, format!("the backup is damaged at {}", path.display()))
                .hint("check this machine's disk")
        })
    }

    /// Its chunks have been put. Those that only the last backup had are deleted.
    pub async fn commit(&self, session_id: &SessionId, backup: Backup) -> Result<()> {
        let (folder, reaches) = (self.folder(session_id), Some((backup.turn, backup.seq)));
        let last = self.get(session_id)?.unwrap_or_default();
        let store = move || {
            let synced: HashSet<&String> = last.chunks().collect();
            backup
                .chunks()
                .filter(|hash| !synced.contains(hash))
                .try_for_each(|hash| fs::File::open(folder.join(hash))?.sync_data())?;
            write(&folder.join(LIST_FILE), &backup)?;
            let kept: HashSet<&str> = backup.chunks().map(String::as_str).chain([LIST_FILE]).collect();
            let mut unused = files::names_in(&folder).into_iter().filter(|name| !kept.contains(name.as_str()));
            unused.try_for_each(|name| remove(&folder.join(name)))
        };
        tokio::task::spawn_blocking(store).await.map_err(io::Error::other).flatten().map_err(failed)?;
        self.states.borrow_mut().insert(session_id.clone(), BackupState { reaches, error: None });
        Ok(())
    }

    pub fn note_failure(&self, session_id: &SessionId, error: Error) {
        self.states.borrow_mut().entry(session_id.clone()).or_default().error = Some(error);
    }

    pub fn forget_failure(&self, session_id: &SessionId) {
        self.states.borrow_mut().entry(session_id.clone()).and_modify(|state| state.error = None);
    }

    /// Its fence stays, so that an old copy can't come back in its place.
    pub fn forget(&self, session_id: &SessionId) {
        if self.states.borrow_mut().remove(session_id).is_some() {
            remove(&self.folder(session_id)).or_log("delete a backup");
        }
    }

    pub fn fence(&self, session_id: &SessionId) -> Option<Fence> {
        self.fences.borrow().get(session_id).cloned()
    }

    pub fn fences(&self) -> BTreeMap<SessionId, Fence> {
        self.fences.borrow().clone()
    }

    pub fn set_fence(&self, session_id: &SessionId, fence: Fence) -> Result<()> {
        self.fences.borrow_mut().insert(session_id.clone(), fence);
        write(&self.dir.join(FENCES_FILE), &self.fences).map_err(|cause| Error::io("store a fence", cause))
    }
}
