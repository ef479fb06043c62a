//! The host's own records of who started what, and of what the user has approved.

use std::collections::HashMap;

use drover_protocol::ask::{Ask, Decision};
use drover_protocol::lane::RESTORABLE_MS;
use drover_protocol::{Millis, Result};
use drover_system::clock;
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use super::{Entry, Store, from_json, to_json};
use crate::authority::Record;

/// Set by the migration from a version that kept no records.
const NEEDS_RECORDS: &str = "needs_records";

/// An ask that the host makes itself. Its words and its answer are never taken from a machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnAsk {
    /// Derived from all that the request holds, so no other request can use the answer.
    pub request_id: String,
    pub session_id: String,
    /// Whether the session's keeper shows it, which takes an open call. Otherwise only the host does.
    pub is_journalled: bool,
    pub ask: Ask,
    pub asked_at: Millis,
    pub decision: Option<Decision>,
}

impl Store {
    /// By session id.
    pub fn records(&self) -> Result<HashMap<String, Record>> {
        self.db.read(|db| {
            let mut query = db.prepare("SELECT id, body FROM session_records WHERE body ->> 'removed_at' IS NULL")?;
            query.query_map([], |row| Ok((row.get(0)?, from_json(&row.get::<_, String>(1)?)?)))?.collect()
        })
    }

    pub fn save_record(&mut self, session_id: &str, record: &Record) -> Result<()> {
        let values = [session_id, &to_json(record)];
        self.db.durably(|db| db.execute("INSERT OR REPLACE INTO session_records VALUES (?, ?)", values).map(drop))
    }

    pub fn forget_record(&mut self, session_id: &str) -> Result<()> {
        self.db.transact(|db| db.execute("DELETE FROM session_records WHERE id = ?", [session_id]).map(drop))
    }

    /// Also drops those whose lanes have expired.
    pub fn save_removed_record(&mut self, session_id: &str, record: &Record) -> Result<()> {
        let now = clock::now();
        let save = "INSERT OR REPLACE INTO session_records VALUES (?, json_set(?, '$.removed_at', ?))";
        self.db.transact(|db| {
            db.execute(
                "DELETE FROM session_records WHERE body ->> 'removed_at' < ?",
                [now.saturating_sub(RESTORABLE_MS).cast_signed()],
            )?;
            db.execute(save, (session_id, to_json(record), now.cast_signed())).map(drop)
        })
    }

    pub fn removed_record(&self, session_id: &str) -> Result<Option<Record>> {
        Ok(self.select_json("SELECT body FROM session_records WHERE id = ?", [session_id])?.pop())
    }

    pub fn needs_records(&self) -> Result<bool> {
        self.preference(NEEDS_RECORDS)
    }

    pub fn save_first_records(&mut self, records: &HashMap<String, Record>) -> Result<()> {
        self.db.durably(|db| {
            for (id, record) in records {
                db.execute("INSERT OR IGNORE INTO session_records VALUES (?, ?)", [id, &to_json(record)])?;
            }
            db.execute("DELETE FROM preferences WHERE name = ?", [NEEDS_RECORDS]).map(drop)
        })
    }

    /// The session that started this job or run. None if the user did.
    pub fn starter_of(&self, id: &str) -> Result<Option<String>> {
        let query = "SELECT session_id FROM started_by WHERE id = ?";
        self.db.read(|db| db.prepare_cached(query)?.query_row([id], |row| row.get(0)).optional())
    }

    pub fn save_starter(&mut self, id: &str, session_id: &str) -> Result<()> {
        self.db.durably(|db| db.execute("INSERT OR REPLACE INTO started_by VALUES (?, ?)", [id, session_id]).map(drop))
    }

    pub fn forget_starter(&mut self, id: &str) -> Result<()> {
        self.db.transact(|db| db.execute("DELETE FROM started_by WHERE id = ?", [id]).map(drop))
    }

    pub fn own_asks(&self) -> Result<Vec<OwnAsk>> {
        self.select_json("SELECT body FROM own_asks", [])
    }

    /// With the audit row of its answer, if it has one.
    pub fn save_own_ask(&mut self, own: &OwnAsk, entry: Option<Entry>) -> Result<()> {
        let values = [&own.ask.ask_id, &to_json(own)];
        let save = |db: &Connection| db.execute("INSERT OR REPLACE INTO own_asks VALUES (?, ?)", values).map(drop);
        match entry {
            Some(entry) => self.audited(entry, save),
            None => self.db.durably(save),
        }
    }

    pub fn forget_own_ask(&mut self, ask_id: &str) -> Result<()> {
        self.db.durably(|db| db.execute("DELETE FROM own_asks WHERE ask_id = ?", [ask_id]).map(drop))
    }
}
