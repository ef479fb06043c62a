//! The full-text index of the mirror.

use drover_protocol::ids::SessionId;
use drover_protocol::{Millis, Result};
use rusqlite::{Connection, OptionalExtension, params};

use super::{Store, pages};

/// The index holds trigrams, so it can't find a shorter term.
const INDEXED_LETTERS: usize = 3;

pub struct Passage {
    pub session_id: String,
    pub seq: u64,
    pub turn: Option<u64>,
    pub at: Millis,
    pub text: String,
}

impl Store {
    /// Indexes the session's stored events, up to the event `until`. `passages_in` gets some of their lines at a time.
    pub async fn index(
        &self,
        session_id: &SessionId,
        until: u64,
        passages_in: impl Fn(&[u8]) -> Vec<Passage> + Clone + Send + 'static,
    ) -> Result<()> {
        let id = session_id.clone();
        let mut has_more = self.mirror.when_free(move |db| db.read(|db| indexed_seq(db, &id))).await? < until;
        while has_more {
            let (session_id, passages_in) = (session_id.clone(), passages_in.clone());
            // The cursor is read anew for each page, since another search or a cut may have moved it meanwhile.
            let step = self.mirror.on_thread(move |db| {
                let after = db.read(|db| indexed_seq(db, &session_id))?;
                let (lines, last) = db.read(|db| pages::whole_lines(db, &session_id, after, until))?;
                if last > after {
                    db.transact(|db| add_passages(db, &session_id, &passages_in(&lines), last))?;
                }
                Ok((after < last && last < until, lines.len()))
            });
            let (goes_on, bytes) = step.await?;
            self.mirror.note_logged(bytes);
            has_more = goes_on;
        }
        Ok(())
    }

    #[cfg(test)]
    pub fn add_passages(&self, session_id: &SessionId, passages: &[Passage], until: u64) -> Result<()> {
        self.mirror.transact(|db| add_passages(db, session_id, passages, until))
    }

    /// Shows `take` the passages that may hold all of the terms, the newest first, until it returns false.
    pub fn find_passages(
        &self,
        terms: &[String],
        session: Option<&str>,
        mut take: impl FnMut(Passage) -> bool,
    ) -> Result<()> {
        let indexed = terms.iter().filter(|term| term.chars().count() >= INDEXED_LETTERS);
        // In quotes, nothing that the user has typed is an operator.
        let pattern = indexed.map(|term| format!("\"{}\"", term.replace('"', "\"\""))).collect::<Vec<_>>().join(" ");
        let fits = if pattern.is_empty() { "?1 = ''" } else { "id IN (SELECT rowid FROM passage_index(?1))" };
        let query = format!(
            "SELECT id FROM passages WHERE {fits} AND session_id = coalesce(?2, session_id) ORDER BY at DESC, seq DESC"
        );
        self.mirror.read(|db| {
            let mut query = db.prepare(&query)?;
            for id in query.query_map(params![pattern, session], |row| row.get(0))? {
                if !take(passage(db, id?)?) {
                    break;
                }
            }
            Ok(())
        })
    }
}

fn indexed_seq(db: &Connection, session_id: &str) -> rusqlite::Result<u64> {
    let mut query = db.prepare_cached("SELECT seq FROM indexed WHERE session_id = ?")?;
    Ok(query.query_row([session_id], |row| row.get(0)).optional()?.unwrap_or(0))
}

/// `passages` are all that the session has between the indexed event and `until`.
fn add_passages(db: &Connection, session_id: &str, passages: &[Passage], until: u64) -> rusqlite::Result<()> {
    // A box may send any number, and SQLite's are signed.
    let fit = |number: u64| i64::try_from(number).unwrap_or(i64::MAX);
    let mut insert = db.prepare_cached("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)")?;
    for Passage { session_id, seq, turn, at, text } in passages {
        insert.execute(params![session_id, fit(*seq), turn.map(fit), fit(*at), text])?;
    }
    db.execute("INSERT OR REPLACE INTO indexed VALUES (?, ?)", params![session_id, until]).map(drop)
}

fn passage(db: &Connection, id: i64) -> rusqlite::Result<Passage> {
    db.prepare_cached("SELECT session_id, seq, turn, at, text FROM passages WHERE id = ?")?.query_row([id], |row| {
        Ok(Passage { session_id: row.get(0)?, seq: row.get(1)?, turn: row.get(2)?, at: row.get(3)?, text: row.get(4)? })
    })
}

/// Takes the events after `after` out of the index.
pub(super) fn cut(db: &Connection, session_id: &str, after: u64) -> rusqlite::Result<()> {
    db.execute("DELETE FROM passages WHERE session_id = ? AND seq > ?", params![session_id, after])?;
    db.execute("UPDATE indexed SET seq = min(seq, ?2) WHERE session_id = ?1", params![session_id, after])?;
    db.execute("DELETE FROM indexed WHERE session_id = ? AND seq = 0", [session_id]).map(drop)
}
