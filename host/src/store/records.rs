//! The host's own records of who started what, and of what the user has approved.

use std::collections::HashMap;

use drover_capabilities::Access;
use drover_protocol::domain::ask::{Ask, Decision};
use drover_protocol::domain::lane::{Home, RESTORABLE_MS};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::sidecar::Checkout;
use drover_protocol::{Millis, Result};
use drover_system::clock;
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use super::{Entry, Store, from_json, to_json};

/// Set by the migration from a version that kept no records.
const NEEDS_RECORDS: &str = "needs_records";

/// A session's rights, as the host gave them. It is stored before the session starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub machine: MachineName,
    /// The destination of the latest move that this host began.
    pub moving_to: Option<MachineName>,
    /// The session that started it.
    pub parent: Option<SessionId>,
    pub agent: String,
    /// The loosest mode that it has been given.
    pub access: Access,
    pub sandboxed: bool,
    pub lane: Option<LaneRecord>,
    /// The hash of its scenario, if the user has supplied or approved that.
    pub scenario: Option<String>,
    /// Its parent's machine, if the user approved its start from there. The parent then needs no route to direct it.
    pub approved_from: Option<MachineName>,
    /// It was started before the host kept records, so its scenario is not known.
    #[serde(default)]
    pub is_migrated: bool,
    /// The user has asked for backups.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub backup: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LaneRecord {
    pub home: Home,
    pub base: String,
    pub project_id: String,
}

impl LaneRecord {
    pub fn new(home: &Home, checkout: &Checkout) -> Self {
        Self { home: home.clone(), base: checkout.base.clone(), project_id: checkout.project_id.clone() }
    }
}

/// An ask that the host makes itself. Its words and its answer are never taken from a machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnAsk {
    /// Derived from all that the request holds, so no other request can use the answer.
    pub request_id: String,
    pub session_id: SessionId,
    /// Whether the session's keeper shows it, which takes an open call. Otherwise only the host does.
    pub is_journalled: bool,
    pub ask: Ask,
    pub asked_at: Millis,
    pub decision: Option<Decision>,
}

impl Store {
    pub fn records(&self) -> Result<HashMap<SessionId, Record>> {
        self.db.read(|db| {
            let mut query = db.prepare("SELECT id, body FROM session_records WHERE body ->> 'removed_at' IS NULL")?;
            query
                .query_map([], |row| {
                    Ok((SessionId::new(row.get::<_, String>(0)?), from_json(&row.get::<_, String>(1)?)?))
                })?
                .collect()
        })
    }

    pub fn save_record(&self, session_id: &SessionId, record: &Record) -> Result<()> {
        let values = [session_id.as_str(), &to_json(record)];
        self.db.durably(|db| db.execute("INSERT OR REPLACE INTO session_records VALUES (?, ?)", values).map(drop))
    }

    pub fn forget_record(&self, session_id: &SessionId) -> Result<()> {
        self.db.transact(|db| db.execute("DELETE FROM session_records WHERE id = ?", [session_id.as_str()]).map(drop))
    }

    /// Also drops the records of removed lanes that can no longer be restored.
    pub fn save_removed_record(&self, session_id: &SessionId, record: &Record) -> Result<()> {
        let now = clock::now();
        let save = "INSERT OR REPLACE INTO session_records VALUES (?, json_set(?, '$.removed_at', ?))";
        self.db.transact(|db| {
            db.execute(
                "DELETE FROM session_records WHERE body ->> 'removed_at' < ?",
                [now.saturating_sub(RESTORABLE_MS).cast_signed()],
            )?;
            db.execute(save, (session_id.as_str(), to_json(record), now.cast_signed())).map(drop)
        })
    }

    pub fn removed_record(&self, session_id: &SessionId) -> Result<Option<Record>> {
        Ok(self.select_json("SELECT body FROM session_records WHERE id = ?", [session_id.as_str()])?.pop())
    }

    pub fn needs_records(&self) -> Result<bool> {
        self.preference(NEEDS_RECORDS)
    }

    pub fn save_first_records(&self, records: &HashMap<SessionId, Record>) -> Result<()> {
        self.db.durably(|db| {
            for (id, record) in records {
                db.execute("INSERT OR IGNORE INTO session_records VALUES (?, ?)", [id.as_str(), &to_json(record)])?;
            }
            db.execute("DELETE FROM preferences WHERE name = ?", [NEEDS_RECORDS]).map(drop)
        })
    }

    /// The session that started this job or run. None if the user did.
    pub fn starter_of(&self, id: &str) -> Result<Option<SessionId>> {
        let query = "SELECT session_id FROM started_by WHERE id = ?";
        self.db.read(|db| {
            db.prepare_cached(query)?.query_row([id], |row| row.get::<_, String>(0).map(SessionId::new)).optional()
        })
    }

    pub fn save_starter(&self, id: &str, session_id: &SessionId) -> Result<()> {
        self.db.durably(|db| {
            db.execute("INSERT OR REPLACE INTO started_by VALUES (?, ?)", [id, session_id.as_str()]).map(drop)
        })
    }

    pub fn forget_starter(&self, id: &str) -> Result<()> {
        self.db.transact(|db| db.execute("DELETE FROM started_by WHERE id = ?", [id]).map(drop))
    }

    pub fn own_asks(&self) -> Result<Vec<OwnAsk>> {
        self.select_json("SELECT body FROM own_asks", [])
    }

    /// `entry` is the audit row of its answer, which is stored in the same transaction.
    pub fn save_own_ask(&self, own: &OwnAsk, entry: Option<Entry>) -> Result<()> {
        let values = [&own.ask.ask_id, &to_json(own)];
        let save = |db: &Connection| db.execute("INSERT OR REPLACE INTO own_asks VALUES (?, ?)", values).map(drop);
        match entry {
            Some(entry) => self.audited(entry, save),
            None => self.db.durably(save),
        }
    }

    pub fn forget_own_ask(&self, ask_id: &str) -> Result<()> {
        self.db.durably(|db| db.execute("DELETE FROM own_asks WHERE ask_id = ?", [ask_id]).map(drop))
    }
}
