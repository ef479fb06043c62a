//! The mirrored journals, in `mirror.db`. The machines give them again, so no fault of it stops the host.

use std::path::Path;
use std::sync::Arc;

use drover_protocol::Result;
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::Cursor;
use drover_protocol::wire::frame::{Frame, NoNote};
use drover_system::log::OrLog;
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, params, params_from_iter};
use tokio::sync::Notify;

use super::database::{self, Database};
use super::packing::StoredText;
use super::{ResolvedAsk, Store, Stored, Write, WriteOutcome, from_json, search};

const MIGRATIONS: [&str; 3] = [include_str!("mirror.sql"), include_str!("search.sql"), include_str!("packing.sql")];

const REMEDY: &str = "delete the file, which your machines fill again";

/// A write of more than this goes to the mirror's thread.
const SHORT_WRITE_BYTES: usize = 32 << 10;

/// About what the smallest write adds to SQLite's log.
const COMMIT_BYTES: usize = 24 << 10;

const SESSIONS: &str = "SELECT id, summary, last_seq, last_at FROM sessions LEFT JOIN events ON session_id = id
    AND ends_line AND last_seq = (SELECT max(last_seq) FROM events WHERE session_id = id AND ends_line)";

/// A mirror that can't be used is set aside and not deleted, since it may hold the last copy of a log whose machine is gone.
pub(super) fn open(home: &Path) -> Result<Database> {
    let path = home.join("mirror.db");
    let open = || {
        let db = Database::open(&path, REMEDY)?;
        if db.version()? > MIGRATIONS.len() {
            return Ok(None);
        }
        db.migrate(&MIGRATIONS, |_| Ok(()))?;
        // This reads all that a starting host does.
        db.connection.prepare(SESSIONS)?.query_map([], |_| Ok(()))?.collect::<rusqlite::Result<()>>()?;
        Ok(Some(db))
    };
    let failed = |cause| database::failure(&path, "open", &cause, REMEDY);
    match open() {
        Ok(Some(db)) => return Ok(db),
        Err(cause) if !database::is_damage(&cause) => return Err(failed(cause)),
        _ => database::set_aside(&path, &home.join("damaged-mirror.db"))?,
    }
    tracing::warn!("the mirror could not be read, and is filled again from the machines");
    open().and_then(|db| db.ok_or(rusqlite::Error::InvalidQuery)).map_err(failed)
}

/// Takes the mirror out of a `host.db` that still holds it. Repeating it does no harm.
pub(super) fn copy_from(old: &Database, mirror: &Database) -> rusqlite::Result<()> {
    mirror.connection.pragma_update(None, "synchronous", "FULL")?;
    let transaction = mirror.connection.unchecked_transaction()?;
    transaction.execute_batch("DELETE FROM streamed; DELETE FROM packing;")?;
    for table in ["sessions", "events", "resolved_asks"] {
        transaction.execute(&format!("DELETE FROM {table}"), [])?;
        let mut query = old.connection.prepare(&format!("SELECT * FROM {table}"))?;
        let columns = query.column_count();
        let (names, values) = (query.column_names().collect::<Vec<_>>().join(","), vec!["?"; columns].join(","));
        let mut insert = transaction.prepare(&format!("INSERT INTO {table} ({names}) VALUES ({values})"))?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let values = (0..columns).map(|column| row.get(column)).collect::<rusqlite::Result<Vec<Value>>>()?;
            insert.execute(params_from_iter(values))?;
        }
    }
    transaction.commit()?;
    mirror.connection.pragma_update(None, "synchronous", "NORMAL")
}

impl Store {
    /// Makes all of these changes, or none.
    pub fn write_mirror(&self, machine: &MachineName, writes: &[Write]) -> Result<()> {
        let outcome = write_all(&self.mirror.now(), machine, writes);
        self.mirror.note_logged(COMMIT_BYTES + size_of(writes));
        outcome
    }

    /// Like [`Self::write_mirror`], but never takes long. `wake` is notified of an outcome that comes later.
    pub fn begin_mirror_write(
        &self,
        machine: &MachineName,
        writes: &Arc<Vec<Write>>,
        wake: &Arc<Notify>,
    ) -> WriteOutcome {
        if self.mirror.is_idle() && size_of(writes) <= SHORT_WRITE_BYTES {
            return Arc::new(self.write_mirror(machine, writes).into());
        }
        let outcome = WriteOutcome::default();
        let (machine, own_writes, told, wake) =
            (machine.clone(), Arc::clone(writes), Arc::clone(&outcome), Arc::clone(wake));
        let tell = move |result| {
            told.get_or_init(|| result);
            wake.notify_one();
        };
        self.mirror.start(move |db| write_all(db, &machine, &own_writes), tell);
        self.mirror.note_logged(COMMIT_BYTES + size_of(writes));
        outcome
    }

    /// Each session with its last stored event. One that can't be read is dropped, and its machine sends it again.
    pub fn sessions_on(&self, machine: &MachineName) -> Result<Vec<(Summary, Cursor)>> {
        let mut sessions = Vec::new();
        let mut unreadable: Vec<String> = Vec::new();
        self.mirror.read(|db| {
            let mut query = db.prepare_cached(&format!("{SESSIONS} WHERE machine = ?"))?;
            let mut rows = query.query([machine.as_str()])?;
            while let Some(row) = rows.next()? {
                match session_in(row) {
                    Ok(session) => sessions.push(session),
                    Err(_) => unreadable.extend(row.get(0).ok()),
                }
            }
            Ok(())
        })?;
        if !unreadable.is_empty() {
            tracing::warn!(
                "the mirror of {} sessions on {machine} can't be read, and is fetched again",
                unreadable.len()
            );
            self.mirror
                .transact(|db| unreadable.iter().try_for_each(|id| remove(db, id)))
                .or_log("drop unreadable sessions from the mirror");
        }
        Ok(sessions)
    }

    pub fn is_resolved(&self, session_id: &SessionId, ask_id: &str) -> Result<bool> {
        let query = "SELECT 1 FROM resolved_asks WHERE ask_id = ? AND session_id = ?";
        self.mirror.read(|db| db.prepare_cached(query)?.exists([ask_id, session_id.as_str()]))
    }

    /// An ask that is over, by its id or the start of it.
    pub fn resolved_ask(&self, prefix: &str) -> Result<Option<ResolvedAsk>> {
        self.mirror.read(|db| {
            let query = "SELECT session_id, command_id FROM resolved_asks WHERE ask_id >= ?1 AND ask_id < ?1 || '~'";
            db.query_row(query, [prefix], |row| Ok(ResolvedAsk { session_id: row.get(0)?, command_id: row.get(1)? }))
                .optional()
        })
    }
}

fn session_in(row: &rusqlite::Row) -> rusqlite::Result<(Summary, Cursor)> {
    let cursor = Cursor { seq: row.get::<_, Option<u64>>(2)?.unwrap_or(0), at: row.get(3)? };
    Ok((from_json(&row.get::<_, String>(1)?)?, cursor))
}

fn size_of(writes: &[Write]) -> usize {
    writes.iter().map(|write| write.change.size()).sum()
}

fn write_all(db: &Database, machine: &str, writes: &[Write]) -> Result<()> {
    db.transact(|db| writes.iter().try_for_each(|write| apply(db, machine, write)))
}

fn apply(db: &Connection, machine: &str, Write { session_id, change }: &Write) -> rusqlite::Result<()> {
    let session_id = session_id.as_str();
    match change {
        Stored::Summary(summary) => {
            let mut upsert = db.prepare_cached("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)")?;
            upsert.execute([session_id, machine, summary]).map(drop)
        }
        Stored::Events { first_seq, last, lines } => insert_events(db, session_id, *first_seq, *last, 0, lines),
        Stored::Part { of, number, bytes } => insert_events(db, session_id, of.seq, *of, *number, bytes),
        Stored::Cut { after } => cut(db, session_id, *after),
        Stored::AskResolved { ask_id, command_id } => {
            let mut upsert = db.prepare_cached("INSERT OR REPLACE INTO resolved_asks VALUES (?, ?, ?)")?;
            upsert.execute(params![session_id, ask_id, command_id]).map(drop)
        }
        Stored::Removed => remove(db, session_id),
    }
}

fn insert_events(
    db: &Connection,
    session_id: &str,
    first_seq: u64,
    last: Cursor,
    part: u32,
    lines: &[u8],
) -> rusqlite::Result<()> {
    if part <= 1 {
        // A link may have ended in the middle of a long line.
        let unfinished = "DELETE FROM events WHERE session_id = ? AND last_seq = ? AND part > 0";
        db.prepare_cached(unfinished)?.execute(params![session_id, first_seq])?;
    }
    // A time that SQLite can't hold is nonsense, and must not keep the events out.
    let at = last.at.and_then(|at| i64::try_from(at).ok());
    let mut insert = db.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, 0)")?;
    insert.execute(params![session_id, first_seq, last.seq, at, lines, part, lines.ends_with(b"\n")]).map(drop)
}

fn cut(db: &Connection, session_id: &str, after: u64) -> rusqlite::Result<()> {
    let across =
        "SELECT first_seq, lines, is_packed FROM events WHERE session_id = ?1 AND first_seq <= ?2 AND last_seq > ?2";
    let lines_in =
        |row: &rusqlite::Row| Ok((row.get(0)?, StoredText::new(db, session_id).lines_in(row.get(1)?, row.get(2)?)?));
    let across: Option<(u64, Vec<u8>)> = db.query_row(across, params![session_id, after], lines_in).optional()?;
    db.execute("DELETE FROM events WHERE session_id = ? AND last_seq > ?", params![session_id, after])?;
    search::cut(db, session_id, after)?;
    let Some((first_seq, lines)) = across else { return Ok(()) };
    let kept: Vec<&[u8]> =
        lines.split_inclusive(|&byte| byte == b'\n').take((after - first_seq + 1) as usize).collect();
    let at = match kept.last().map(|line| Frame::<NoNote>::parse(line.trim_ascii_end())) {
        Some(Frame::Event(event)) => Some(event.at),
        _ => None,
    };
    insert_events(db, session_id, first_seq, Cursor { seq: after, at }, 0, &kept.concat())
}

pub fn remove(db: &Connection, session_id: &str) -> rusqlite::Result<()> {
    for table in ["events", "streamed", "packing", "resolved_asks"] {
        db.execute(&format!("DELETE FROM {table} WHERE session_id = ?"), [session_id])?;
    }
    search::cut(db, session_id, 0)?;
    db.execute("DELETE FROM sessions WHERE id = ?", [session_id])?;
    database::release_free_pages(db)
}

#[cfg(test)]
mod tests {
    use drover_protocol::format::json;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn lines(seqs: impl Iterator<Item = u64>) -> Vec<u8> {
        seqs.flat_map(|seq| json::line(&json!({"type": "x", "session_id": "s", "seq": seq, "at": seq * 10}))).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_range_reads_back_however_it_was_batched_and_cut(
            batches in prop::collection::vec(1_u64..6, 1..6), cut in 1_u64..25, after in 0_u64..20, until in 0_u64..30,
        ) {
            let home = tempfile::tempdir().unwrap();
            let mut changes = vec![Stored::summary(&Default::default())];
            let mut end = 0;
            for size in batches {
                let last = Cursor { seq: end + size, at: Some((end + size) * 10) };
                changes.push(Stored::Events { first_seq: end + 1, last, lines: lines(end + 1..=last.seq) });
                end = last.seq;
            }
            changes.push(Stored::Cut { after: cut });
            let writes: Vec<Write> = changes.into_iter().map(|change| Write { session_id: SessionId::new("s"), change }).collect();
            Store::open(home.path()).unwrap().write_mirror(&MachineName::new("box"), &writes).unwrap();

            let store = Store::open(home.path()).unwrap();
            let end = end.min(cut);
            prop_assert_eq!(store.sessions_on(&MachineName::new("box")).unwrap()[0].1, Cursor { seq: end, at: Some(end * 10) });
            let last = end.min(until).max(after);
            prop_assert_eq!(store.events(&SessionId::new("s"), after, until).unwrap(), (lines(after + 1..=last), last));
        }
    }
}
