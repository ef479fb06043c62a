//! The host's files. `host.db` holds what only the host knows, and `mirror.db` what the machines can give again.

mod access;
mod agents;
mod audit;
mod backups;
mod consents;
mod database;
mod devices;
mod host_id;
mod laptops;
mod loss;
mod mirror;
mod mirror_thread;
mod notices;
mod outbox;
mod packed_lines;
mod packing;
mod pages;
pub mod placement;
mod records;
mod schedules;
mod search;
mod settings;
mod spend;
mod storage;
mod workflows;

use std::path::Path;
use std::sync::Arc;

use drover_protocol::ids::{CommandId, MachineName};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

pub use self::audit::Entry;
use self::backups::Backups;
pub use self::backups::{Backup, Fence};
pub use self::consents::Consent;
use self::consents::Consents;
use self::database::Database;
pub use self::host_id::HostId;
pub use self::laptops::KnownLaptop;
pub use self::loss::Loss;
use self::mirror_thread::MirrorDatabase;
pub use self::notices::Notice;
use self::outbox::Outbox;
pub use self::pages::Page;
pub use self::records::{LaneRecord, OwnAsk, Record};
pub use self::schedules::StoredSchedule;
pub use self::search::Passage;
pub use self::settings::KnownMachine;
pub use self::storage::{OutboxEntry, ResolvedAsk, Storage, Stored, Write, WriteOutcome, copy_events};

/// The version of `host.db` is the number of migrations that it has been through, so only ever append to this list.
const MIGRATIONS: [&str; 9] = [
    include_str!("schema.sql"),
    include_str!("profiles.sql"),
    include_str!("preferences.sql"),
    include_str!("workflows.sql"),
    include_str!("access.sql"),
    include_str!("notices.sql"),
    include_str!("records.sql"),
    include_str!("spend.sql"),
    include_str!("devices.sql"),
];

/// From this version on, the mirror is a file of its own.
const SEPARATE_MIRROR: usize = 7;

const REMEDY: &str = "move the file away (that loses your machines, targets and rules)";

pub struct Store {
    db: Database,
    mirror: MirrorDatabase,
    pub outbox: Outbox,
    pub consents: Consents,
    pub backups: Backups,
}

impl Store {
    pub fn open(home: &Path) -> Result<Self> {
        let path = home.join("host.db");
        let failed = |cause| database::failure(&path, "open", &cause, REMEDY);
        let mirror = mirror::open(home)?;
        let has_run_before = [host_id::FILE, audit::HEAD_FILE].iter().any(|name| home.join(name).exists());
        let db = match open_settings(&path, &mirror, has_run_before.then(|| Loss::new(home, None))) {
            Err(cause) if database::is_damage(&cause) => {
                let aside = home.join(format!("damaged-{}.db", clock::now()));
                tracing::error!("host.db is damaged, and is set aside as {}: {cause}", aside.display());
                database::set_aside(&path, &aside)?;
                open_settings(&path, &mirror, Some(Loss::new(home, Some(&aside))))
            }
            opened => opened,
        };
        let db = db.map_err(failed)?;
        let version = db.version().map_err(failed)?;
        if version > MIGRATIONS.len() {
            let message =
                format!("{} has version {version}, and this drover reads up to {}", path.display(), MIGRATIONS.len());
            return Err(Error::new(Code::NewerFormat, message).hint("upgrade drover"));
        }
        let outbox = Outbox::open(home.join("outbox"))?;
        let mirror = MirrorDatabase::new(mirror)?;
        let store =
            Self { db, mirror, outbox, consents: Consents(home.join("consents")), backups: Backups::open(home)? };
        store.note_missing_audit_rows(home)?;
        Ok(store)
    }
}

/// Opens `host.db`, and stores `loss` in it if the file turns out to be new.
fn open_settings(path: &Path, mirror: &Database, loss: Option<Loss>) -> rusqlite::Result<Database> {
    let db = Database::open(path, REMEDY)?;
    let version = db.version()?;
    if (1..SEPARATE_MIRROR).contains(&version) {
        mirror::copy_from(&db, mirror)?;
    }
    db.migrate(&MIGRATIONS, |db| loss.filter(|_| version == 0).map_or(Ok(()), |loss| loss.write(db)))?;
    let verdict: String = db.connection.pragma_query_value(None, "quick_check", |row| row.get(0))?;
    if verdict != "ok" {
        let damage = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
        return Err(rusqlite::Error::SqliteFailure(damage, Some(verdict)));
    }
    Ok(db)
}

/// The store, for one machine's state.
pub struct MachineStorage<'a> {
    pub store: &'a Store,
    /// Wakes that machine's task.
    pub wake: &'a Arc<Notify>,
}

impl Storage for MachineStorage<'_> {
    fn write(&mut self, machine: &MachineName, writes: &[Write]) -> Result<()> {
        self.store.write_mirror(machine, writes)
    }

    fn begin_write(&mut self, machine: &MachineName, writes: &Arc<Vec<Write>>) -> WriteOutcome {
        self.store.begin_mirror_write(machine, writes, self.wake)
    }

    fn put_in_outbox(&mut self, entry: &OutboxEntry) -> Result<()> {
        self.store.outbox.put(entry)
    }

    fn discard(&mut self, command_id: &CommandId) {
        self.store.outbox.discard(command_id);
    }

    fn set_aside(&mut self, command_id: &CommandId) -> String {
        self.store.outbox.set_aside(command_id).display().to_string()
    }
}

fn to_json(value: &impl Serialize) -> String {
    String::from_utf8_lossy(drover_protocol::format::json::line(value).trim_ascii_end()).into_owned()
}

fn from_json<T: DeserializeOwned>(text: &str) -> rusqlite::Result<T> {
    drover_protocol::format::json::parse(text.as_bytes())
        .map_err(|cause| rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, cause.into()))
}
