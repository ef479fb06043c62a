//! Reads the mirror's events, a page at a time.

use drover_protocol::Result;
use drover_protocol::ids::SessionId;
use rusqlite::{Connection, OptionalExtension, params};

use super::packing::StoredText;
use super::{Store, copy_events};

/// About how much one read of events gives.
const PAGE_BYTES: usize = 64 << 10;

pub enum Page {
    /// Whole lines or none, with the `seq` of the last.
    Lines(Vec<u8>, u64),
    /// The next event is a very long one, which is stored in so many parts.
    Long { seq: u64, parts: u32 },
}

impl Store {
    /// The next lines after the event `after`, up to the event `until`, with the `seq` of the last.
    pub fn events(&self, session_id: &SessionId, after: u64, until: u64) -> Result<(Vec<u8>, u64)> {
        self.mirror.read(|db| whole_lines(db, session_id, after, until))
    }

    pub async fn page(&self, session_id: &SessionId, after: u64, until: u64) -> Result<Page> {
        let session_id = session_id.clone();
        self.mirror.when_free(move |db| db.read(|db| page(db, &session_id, after, until))).await
    }

    /// Parts are numbered from 1.
    pub async fn part(&self, session_id: &SessionId, seq: u64, number: u32) -> Result<Vec<u8>> {
        let session_id = session_id.clone();
        self.mirror.on_thread(move |db| db.read(|db| part(db, &session_id, seq, number))).await
    }

    /// Like [`Self::events`], for a page that has been read.
    pub async fn lines_of(&self, session_id: &SessionId, page: Page) -> Result<(Vec<u8>, u64)> {
        let (mut line, (seq, parts)) = match page {
            Page::Lines(lines, last) => return Ok((lines, last)),
            Page::Long { seq, parts } => (Vec::new(), (seq, parts)),
        };
        for number in 1..=parts {
            line.extend(self.part(session_id, seq, number).await?);
        }
        Ok((line, seq))
    }
}

pub(super) fn whole_lines(
    db: &Connection,
    session_id: &str,
    after: u64,
    until: u64,
) -> rusqlite::Result<(Vec<u8>, u64)> {
    match page(db, session_id, after, until)? {
        Page::Lines(lines, last) => Ok((lines, last)),
        Page::Long { seq, parts } => {
            let mut line = Vec::new();
            (1..=parts).try_for_each(|number| part(db, session_id, seq, number).map(|bytes| line.extend(bytes)))?;
            Ok((line, seq))
        }
    }
}

fn page(db: &Connection, session_id: &str, mut after: u64, until: u64) -> rusqlite::Result<Page> {
    let mut query = db.prepare_cached(
        "SELECT first_seq, part, lines, is_packed FROM events WHERE session_id = ? AND last_seq > ? ORDER BY last_seq, part",
    )?;
    let mut rows = query.query(params![session_id, after.min(i64::MAX as u64)])?;
    let (mut page, mut text) = (Vec::new(), StoredText::new(db, session_id));
    while page.len() < PAGE_BYTES
        && after < until
        && let Some(row) = rows.next()?
    {
        let seq = row.get(0)?;
        if row.get::<_, u32>(1)? > 0 {
            let last_part = "SELECT part FROM events WHERE session_id = ? AND last_seq = ? AND ends_line";
            let parts = db.query_row(last_part, params![session_id, seq], |row| row.get(0)).optional()?;
            match parts.filter(|_| page.is_empty() && seq <= until) {
                Some(parts) => return Ok(Page::Long { seq, parts }),
                None => break,
            }
        }
        after = copy_events(seq, &text.lines_in(row.get(2)?, row.get(3)?)?, after, until, &mut page);
    }
    Ok(Page::Lines(page, after))
}

fn part(db: &Connection, session_id: &str, seq: u64, number: u32) -> rusqlite::Result<Vec<u8>> {
    let query = "SELECT lines, is_packed FROM events WHERE session_id = ? AND last_seq = ? AND part = ?";
    db.query_row(query, params![session_id, seq, number], |row| {
        StoredText::new(db, session_id).lines_in(row.get(0)?, row.get(1)?)
    })
}
