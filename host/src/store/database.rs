//! One SQLite file, and its migrations.

use std::path::{Path, PathBuf};

use drover_protocol::{Code, Error, Result};
use drover_system::files;
use drover_system::log::OrLog;
use rusqlite::{Connection, ErrorCode};

const INCREMENTAL_VACUUM: u8 = 2;

pub struct Database {
    pub(super) connection: Connection,
    pub path: PathBuf,
    /// What the user can do about a fault of this file.
    remedy: &'static str,
}

impl Database {
    pub fn open(path: &Path, remedy: &'static str) -> rusqlite::Result<Self> {
        // SQLite gives its side files the mode of this one.
        files::open_private(path).or_log("create a database as a private file");
        let connection = Connection::open(path)?;
        // The host is the only user. Told so, SQLite needs no shared memory, which NFS lacks.
        // A power cut may take the last commits, unless they are made durably.
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        // Setting this is a write, so it is done only once: a database has to open on a full disk.
        if connection.pragma_query_value(None, "auto_vacuum", |row| row.get::<_, u8>(0))? != INCREMENTAL_VACUUM {
            connection.pragma_update(None, "auto_vacuum", INCREMENTAL_VACUUM)?;
        }
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608;",
        )?;
        Ok(Self { connection, path: path.to_owned(), remedy })
    }

    /// The number of migrations that it has been through.
    pub fn version(&self) -> rusqlite::Result<usize> {
        self.connection.pragma_query_value(None, "user_version", |row| row.get(0))
    }

    /// Applies the migrations that it lacks, and then `finish`, in one transaction.
    pub fn migrate(
        &self,
        migrations: &[&str],
        finish: impl FnOnce(&Connection) -> rusqlite::Result<()>,
    ) -> rusqlite::Result<()> {
        let version = self.version()?;
        if version >= migrations.len() {
            return Ok(());
        }
        let transaction = self.connection.unchecked_transaction()?;
        migrations[version..].iter().try_for_each(|migration| transaction.execute_batch(migration))?;
        transaction.pragma_update(None, "user_version", migrations.len())?;
        finish(&transaction)?;
        transaction.commit()?;
        release_free_pages(&self.connection)
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&self.connection).map_err(|cause| failure(&self.path, "read", &cause, self.remedy))
    }

    pub fn transact(&self, changes: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        let done = self.connection.unchecked_transaction().and_then(|transaction| {
            changes(&transaction)?;
            transaction.commit()
        });
        done.map_err(|cause| failure(&self.path, "write", &cause, self.remedy))
    }

    /// A transaction that outlasts a power cut, for data that no machine could send again.
    pub fn durably(&self, changes: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        self.read(|db| db.pragma_update(None, "synchronous", "FULL"))?;
        let done = self.transact(changes);
        self.read(|db| db.pragma_update(None, "synchronous", "NORMAL")).and(done)
    }
}

pub fn release_free_pages(db: &Connection) -> rusqlite::Result<()> {
    // Each step gives a page back to the disk.
    db.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.collect()
}

pub fn checkpoint(db: &Connection) -> rusqlite::Result<()> {
    db.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))
}

/// Also gives the space of the log back to the disk.
pub fn shrink(db: &Connection) -> rusqlite::Result<()> {
    db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
}

pub fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt))
}

/// Renames a database that is closed, with its log.
pub fn set_aside(path: &Path, aside: &Path) -> Result<()> {
    // There may be no log.
    let _ = std::fs::rename(path.with_extension("db-wal"), aside.with_extension("db-wal"));
    std::fs::rename(path, aside).map_err(|cause| Error::io(format!("set the damaged {} aside", path.display()), cause))
}

pub fn failure(path: &Path, verb: &str, cause: &rusqlite::Error, remedy: &str) -> Error {
    let message = format!("the host can't {verb} {}: {cause}", path.display());
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => {
            Error::new(Code::DiskFull, message).hint("free some space there, and it goes on by itself")
        }
        _ => Error::new(Code::Io, message).hint(format!("check that disk; or run drover shutdown, and {remedy}")),
    }
}
