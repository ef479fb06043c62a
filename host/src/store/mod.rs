//! The host's files: an SQLite database, and the outbox.

mod access;
mod audit;
mod consents;
mod mirror;
mod notices;
mod outbox;
mod settings;
mod workflows;

use std::path::{Path, PathBuf};

use drover_protocol::{Code, Error, Result};
use drover_system::{clock, files};
use rusqlite::{Connection, ErrorCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::audit::Entry;
pub use self::consents::Consent;
use self::consents::Consents;
pub use self::notices::Notice;
use self::outbox::Outbox;
pub use self::settings::KnownMachine;
use crate::station::{Letter, Storage, Write};

/// The database's version is the number of these that it has been through. Only ever add one.
const MIGRATIONS: [&str; 6] = [
    include_str!("schema.sql"),
    include_str!("profiles.sql"),
    include_str!("preferences.sql"),
    include_str!("workflows.sql"),
    include_str!("access.sql"),
    include_str!("notices.sql"),
];

pub struct Store {
    db: Connection,
    path: PathBuf,
    pub outbox: Outbox,
    pub consents: Consents,
}

impl Store {
    pub fn open(home: &Path) -> Result<Self> {
        let path = home.join("host.db");
        let mut opened = open_database(&path);
        let is_damage = |code| matches!(code, ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt);
        if opened.as_ref().err().and_then(rusqlite::Error::sqlite_error_code).is_some_and(is_damage) {
            set_aside(&path)?;
            opened = open_database(&path);
        }
        let (db, version) = opened.map_err(|cause| failure(&path, "open", &cause))?;
        if version > MIGRATIONS.len() {
            let message =
                format!("{} has version {version}, and this drover reads up to {}", path.display(), MIGRATIONS.len());
            return Err(Error::new(Code::NewerFormat, message).hint("upgrade drover"));
        }
        Ok(Self { db, path, outbox: Outbox::open(home.join("outbox"))?, consents: Consents(home.join("consents")) })
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&self.db).map_err(|cause| failure(&self.path, "read", &cause))
    }

    fn transact(&mut self, changes: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        let done = self.db.transaction().and_then(|transaction| {
            changes(&transaction)?;
            transaction.commit()
        });
        done.map_err(|cause| failure(&self.path, "write", &cause))
    }
}

impl Storage for Store {
    fn write(&mut self, machine: &str, writes: &[Write]) -> Result<()> {
        self.transact(|db| writes.iter().try_for_each(|write| mirror::apply(db, machine, write)))
    }

    fn shelve(&mut self, letter: &Letter) -> Result<()> {
        self.outbox.put(letter)
    }

    fn discard(&mut self, letter_id: &str) {
        self.outbox.discard(letter_id);
    }

    fn set_aside(&mut self, letter_id: &str) -> String {
        self.outbox.set_aside(letter_id).display().to_string()
    }
}

fn open_database(path: &Path) -> rusqlite::Result<(Connection, usize)> {
    // SQLite gives its side files the mode of this one.
    let _ = files::open_private(path);
    let mut db = Connection::open(path)?;
    // The host is the only user. With that said, SQLite needs no shared memory, which NFS lacks.
    // A power cut may take the last commits, which the journals give again.
    db.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608;",
    )?;
    let version: usize = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for (migration, reached) in MIGRATIONS.iter().zip(1_usize..).skip(version) {
        let transaction = db.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    db.query_row("SELECT count(*) FROM sessions, machines", [], |_| Ok(()))?;
    Ok((db, version))
}

/// The journals hold every session, so a host can start afresh.
fn set_aside(path: &Path) -> Result<()> {
    let aside = path.with_file_name(format!("damaged-{}.db", clock::now()));
    std::fs::rename(path, &aside).map_err(|cause| Error::io("set the damaged database aside", cause))?;
    let _ = std::fs::rename(path.with_extension("db-wal"), aside.with_extension("db-wal"));
    eprintln!("the database was damaged, and is now {}; add your machines again", aside.display());
    Ok(())
}

fn failure(path: &Path, verb: &str, cause: &rusqlite::Error) -> Error {
    let message = format!("the host can't {verb} {}: {cause}", path.display());
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => {
            Error::new(Code::DiskFull, message).hint("free some space there, and it goes on by itself")
        }
        _ => Error::new(Code::Io, message)
            .hint("check that disk; or run drover shutdown, move the file away, and add your machines again"),
    }
}

fn to_json(value: &impl Serialize) -> String {
    drover_protocol::json::to_value(value).to_string()
}

fn from_json<T: DeserializeOwned>(text: &str) -> rusqlite::Result<T> {
    drover_protocol::json::parse(text.as_bytes())
        .map_err(|cause| rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, cause.into()))
}
