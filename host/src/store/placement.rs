//! Where a home's host runs, and how a host's files take the place of those in a home.
//!
//! A move commits when its source replaces its own `placement.json`. By then the destination holds a whole copy in a
//! staging folder, which it uses only once it has heard of that commit.

use std::path::{Path, PathBuf};
use std::{fs, io};

use drover_protocol::format::json;
use drover_protocol::host::Route;
use drover_protocol::{Code, Error, Result};
use drover_system::files;
use serde::{Deserialize, Serialize};

pub const FILE: &str = "placement.json";
const VERSION: u32 = 1;
const STAGING_PREFIX: &str = "incoming-";

/// What makes up a host, besides its secrets.
pub const HOST_FILES: [&str; 7] =
    ["host.db", "mirror.db", "host.id", "audit.head", "outbox", "consents", super::backups::FOLDER];
pub const SECRETS: &str = "secrets";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "place", rename_all = "snake_case")]
pub enum Placement {
    /// On the user's own machine, as it is until it is moved.
    Here,
    /// This is a laptop's home, and its host is on a box.
    Remote(RemoteHost),
    /// This is the home of that host.
    OnBox { machine: String, move_id: String },
    /// The host has gone back to its laptop.
    Left { move_id: String },
    /// The staged files of this move are being put in place.
    Arriving { move_id: String, has_made_room: bool },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RemoteHost {
    pub machine: String,
    pub route: Route,
    pub host_id: String,
    /// Set on the laptop that has moved it there.
    pub move_id: Option<String>,
    pub offers_sidecar: bool,
}

#[derive(Serialize, Deserialize)]
struct Versioned<P> {
    version: u32,
    #[serde(flatten)]
    placement: P,
}

impl Placement {
    /// None for a home that no move has touched.
    pub fn read(home: &Path) -> Result<Option<Self>> {
        let path = home.join(FILE);
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|cause| Error::io(format!("read {}", path.display()), cause))?,
        };
        let unreadable = |cause: Error| {
            Error::new(Code::BadFile, format!("can't read {}: {cause}", path.display()))
                .hint("if the host is on a box, delete that file and run drover host use DEST before any other command")
        };
        let Versioned { version, placement } =
            json::parse::<Versioned<serde_json::Value>>(&bytes).map_err(unreadable)?;
        if version > VERSION {
            let message = format!("{} has version {version}, and this drover reads up to {VERSION}", path.display());
            return Err(Error::new(Code::NewerFormat, message).hint("upgrade drover"));
        }
        json::parse(&json::line(&placement)).map(Some).map_err(unreadable)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        json::line(&Versioned { version: VERSION, placement: self })
    }

    pub fn write(&self, home: &Path) -> Result<()> {
        files::replace(&home.join(FILE), &self.to_bytes()).map_err(|cause| Error::io("note where the host is", cause))
    }

    /// Reads it, after finishing an arrival. The caller holds the home's lock.
    pub fn settle(home: &Path) -> Result<Option<Self>> {
        let placement = Self::read(home)?;
        let Some(Self::Arriving { move_id, has_made_room }) = placement else { return Ok(placement) };
        let failed = |cause| Error::io("put the host's files in place", cause);
        let staged = staging_folder(home, &move_id)?;
        if !has_made_room {
            let logs = ["host.db-wal", "mirror.db-wal"];
            HOST_FILES.iter().chain(&logs).try_for_each(|name| remove(&home.join(name))).map_err(failed)?;
            Self::Arriving { move_id, has_made_room: true }.write(home)?;
        }
        put_in_place(&staged, home).map_err(failed)?;
        Self::read(home)
    }
}

/// An id may come from another machine, so it is checked.
pub fn staging_folder(home: &Path, move_id: &str) -> Result<PathBuf> {
    if move_id.is_empty() || !move_id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(Error::new(Code::BadRequest, "a move's id has only letters, digits and hyphens"));
    }
    Ok(home.join(format!("{STAGING_PREFIX}{move_id}")))
}

/// The ids of the moves that have a whole copy here.
pub fn staged_moves(home: &Path) -> Vec<String> {
    files::names_in(home).iter().filter_map(|name| name.strip_prefix(STAGING_PREFIX)).map(str::to_owned).collect()
}

/// Each step may be done again. The placement goes last, and ends the arrival.
fn put_in_place(staged: &Path, home: &Path) -> io::Result<()> {
    let secrets = files::names_in(&staged.join(SECRETS)).into_iter().map(|name| Path::new(SECRETS).join(name));
    for name in secrets.chain(HOST_FILES.map(PathBuf::from)).filter(|name| staged.join(name).exists()) {
        let place = home.join(&name);
        place.parent().map_or(Ok(()), files::private_dir)?;
        fs::rename(staged.join(&name), &place)?;
        files::sync_parent(&place)?;
    }
    fs::rename(staged.join(FILE), home.join(FILE))?;
    files::sync_parent(&home.join(FILE))?;
    remove(staged)
}

/// A file or a folder, which may be gone already.
pub fn remove(path: &Path) -> io::Result<()> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    removed.or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_version_1_is_read_whole() {
        let home = tempfile::tempdir().unwrap();
        for line in include_str!("../../../cli/tests/e2e/formats/placement-1.ndjson").lines() {
            fs::write(home.path().join(FILE), line).unwrap();
            let read = Placement::read(home.path()).unwrap().unwrap().to_bytes();
            assert_eq!(String::from_utf8_lossy(&read).trim_end(), line);
        }
        fs::write(home.path().join(FILE), r#"{"version":2,"place":"moon"}"#).unwrap();
        assert_eq!(Placement::read(home.path()).unwrap_err().code, Code::NewerFormat);
    }
}
