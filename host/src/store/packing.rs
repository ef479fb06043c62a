//! Packs the mirror's rows a step at a time, and reads packed ones. `packed_lines` has their form.

use std::io;
use std::ops::Range;

use drover_protocol::Result;
use drover_protocol::ids::SessionId;
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, params};

use super::packed_lines::{self, Packer, Position, StreamedText};
use super::{Store, database};

/// A packed row holds about this many bytes of lines.
const ROW_BYTES: usize = 256 << 10;

/// A step ends after so many rows, or with so much new text, since other work waits for it.
const STEP_ROWS: usize = 8;
const STEP_TEXT_BYTES: usize = 64 << 10;

/// A session's streamed text, with the piece that was read last.
pub(super) struct StoredText<'a> {
    db: &'a Connection,
    session_id: &'a str,
    start: u64,
    piece: Vec<u8>,
}

impl<'a> StoredText<'a> {
    pub fn new(db: &'a Connection, session_id: &'a str) -> Self {
        Self { db, session_id, start: 0, piece: Vec::new() }
    }

    /// The lines of a row, whichever form it has.
    pub fn lines_in(&mut self, stored: Vec<u8>, is_packed: bool) -> rusqlite::Result<Vec<u8>> {
        if is_packed { packed_lines::unpack(&stored, self).map_err(unreadable) } else { Ok(stored) }
    }

    fn load(&mut self, offset: u64) -> io::Result<()> {
        let query = "SELECT start, bytes FROM streamed WHERE session_id = ? AND start <= ? ORDER BY start DESC LIMIT 1";
        let found = self.db.prepare_cached(query).and_then(|mut query| {
            query.query_row(params![self.session_id, offset], |row| Ok((row.get(0)?, row.get::<_, Vec<u8>>(1)?)))
        });
        let (start, bytes) = found.map_err(io::Error::other)?;
        (self.start, self.piece) = (start, packed_lines::inflate(&bytes)?);
        Ok(())
    }
}

impl StreamedText for StoredText<'_> {
    fn read(&mut self, mut range: Range<u64>, into: &mut Vec<u8>) -> io::Result<()> {
        while !range.is_empty() {
            if !(self.start..self.start + self.piece.len() as u64).contains(&range.start) {
                self.load(range.start)?;
            }
            let rest = self.piece.get((range.start - self.start) as usize..).filter(|rest| !rest.is_empty());
            let rest = rest.ok_or_else(packed_lines::damaged)?;
            let length = (range.end - range.start).min(rest.len() as u64);
            into.extend_from_slice(&rest[..length as usize]);
            range.start += length;
        }
        Ok(())
    }
}

fn unreadable(cause: io::Error) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, Type::Blob, cause.into())
}

impl Store {
    /// How many bytes of each session are not packed.
    pub async fn unpacked_bytes(&self) -> Result<Vec<(SessionId, usize)>> {
        let query = "SELECT session_id, sum(length(lines)) FROM events WHERE NOT is_packed GROUP BY session_id";
        let size_in = |row: &rusqlite::Row| Ok((SessionId::new(row.get::<_, String>(0)?), row.get(1)?));
        self.mirror.on_thread(move |db| db.read(|db| db.prepare(query)?.query_map([], size_in)?.collect())).await
    }

    /// Packs all whole events of the session, and gives the freed space back to the disk.
    pub async fn pack(&self, session_id: &SessionId) -> Result<()> {
        loop {
            let session_id = session_id.clone();
            let step = self.mirror.on_thread(move |db| {
                let mut has_more = false;
                db.transact(|db| pack_some(db, &session_id).map(|more| has_more = more))?;
                if has_more { Ok(true) } else { db.read(database::shrink).map(|()| false) }
            });
            if !step.await? {
                return Ok(());
            }
            self.mirror.note_logged(STEP_ROWS * ROW_BYTES / 8);
        }
    }
}

/// Rows that become one.
struct Group {
    first_seq: u64,
    last_seq: u64,
    part: u32,
    lines: Vec<u8>,
}

/// Returns whether there may be more.
fn pack_some(db: &Connection, session_id: &str) -> rusqlite::Result<bool> {
    let known = "SELECT text_end, block_start, repeated_to FROM packing WHERE session_id = ?";
    let position_in = |row: &rusqlite::Row| {
        Ok(Position { text_end: row.get(0)?, block_start: row.get(1)?, repeated_to: row.get(2)? })
    };
    let before = db.query_row(known, [session_id], position_in).optional()?.unwrap_or_default();
    let mut packer = Packer::new(StoredText::new(db, session_id), before);
    let mut rows = 0;
    while rows < STEP_ROWS
        && packer.new_text.len() < STEP_TEXT_BYTES
        && let Some(Group { first_seq, last_seq, part, lines }) = next_group(db, session_id)?
    {
        let packed = packer.pack(&lines, part > 1).map_err(unreadable)?;
        let merged = "DELETE FROM events WHERE session_id = ? AND last_seq >= ? AND last_seq < ?";
        db.prepare_cached(merged)?.execute(params![session_id, first_seq, last_seq])?;
        let last = "UPDATE events SET first_seq = ?, lines = ?, is_packed = 1 WHERE session_id = ? AND last_seq = ? AND part = ?";
        db.prepare_cached(last)?.execute(params![first_seq, packed, session_id, last_seq, part])?;
        rows += if part > 0 { STEP_ROWS / 2 } else { 1 };
    }
    if rows == 0 {
        return Ok(false);
    }
    for (piece, start) in packer.new_text.chunks(2 * ROW_BYTES).zip((before.text_end..).step_by(2 * ROW_BYTES)) {
        let piece = packed_lines::deflate(piece).map_err(unreadable)?;
        db.execute("INSERT INTO streamed VALUES (?, ?, ?)", params![session_id, start, piece])?;
    }
    let Position { text_end, block_start, repeated_to } = packer.position;
    let position = params![session_id, text_end, block_start, repeated_to];
    db.execute("INSERT OR REPLACE INTO packing VALUES (?, ?, ?, ?)", position)?;
    database::release_free_pages(db).map(|()| true)
}

/// The first rows that are not packed. A part of a long line stays by itself.
fn next_group(db: &Connection, session_id: &str) -> rusqlite::Result<Option<Group>> {
    let mut query = db.prepare_cached(
        "SELECT first_seq, last_seq, part, lines FROM events INDEXED BY events_to_pack WHERE session_id = ?1 AND NOT is_packed
         AND last_seq <= (SELECT max(last_seq) FROM events WHERE session_id = ?1 AND ends_line) ORDER BY last_seq, part",
    )?;
    let mut rows = query.query_map([session_id], |row| {
        Ok(Group { first_seq: row.get(0)?, last_seq: row.get(1)?, part: row.get(2)?, lines: row.get(3)? })
    })?;
    let Some(mut group) = rows.next().transpose()? else { return Ok(None) };
    while group.part == 0
        && group.lines.len() < ROW_BYTES
        && let Some(next) =
            rows.next().transpose()?.filter(|next| next.part == 0 && next.first_seq == group.last_seq + 1)
    {
        group.lines.extend(next.lines);
        group.last_seq = next.last_seq;
    }
    Ok(Some(group))
}

#[cfg(test)]
mod tests {
    use drover_protocol::domain::content::{Block, Delta, StreamEvent};
    use drover_protocol::domain::turn::TurnResult;
    use drover_protocol::ids::MachineName;
    use drover_protocol::session::event::{Body, Event};
    use drover_protocol::session::sdk_fields::SdkFields;
    use drover_protocol::sidecar::Cursor;
    use proptest::prelude::*;

    use super::*;
    use crate::store::{Stored, Write};

    /// The lines of a turn that streams these chunks.
    fn add_turn(chunks: &[String], lines: &mut Vec<Vec<u8>>) {
        let start = StreamEvent::ContentBlockStart { index: 0, content_block: Block::text("") };
        let delta =
            |text: &String| StreamEvent::ContentBlockDelta { index: 0, delta: Delta::Text { text: text.clone() } };
        let result = TurnResult { result: chunks.concat(), ..TurnResult::interrupted() };
        let whole = [Body::assistant(Block::text(chunks.concat())), Body::Result(result)];
        for body in [start].into_iter().chain(chunks.iter().map(delta)).map(Body::stream).chain(whole) {
            let seq = lines.len() as u64 + 1;
            let mut event = Event { body, session_id: "s".into(), seq, at: 1_000 + seq * 20 + seq % 7, turn: Some(1) };
            lines.push(SdkFields::default().line(&mut event));
        }
    }

    /// A line that is longer than `part_bytes` is stored in parts.
    fn store_lines(store: &Store, lines: &[Vec<u8>], after: usize, part_bytes: usize) {
        let mut changes = vec![Stored::summary(&Default::default())];
        for (line, seq) in lines.iter().zip(1..).skip(after) {
            let last = Cursor { seq, at: Some(seq) };
            if line.len() <= part_bytes {
                changes.push(Stored::Events { first_seq: seq, last, lines: line.clone() });
                continue;
            }
            let part = |(bytes, number): (&[u8], u32)| Stored::Part { of: last, number, bytes: bytes.to_vec() };
            changes.extend(line.chunks(part_bytes).zip(1..).map(part));
        }
        write(store, changes);
    }

    fn write(store: &Store, changes: Vec<Stored>) {
        let writes: Vec<_> =
            changes.into_iter().map(|change| Write { session_id: SessionId::new("s"), change }).collect();
        store.write_mirror(&MachineName::new("box"), &writes).unwrap();
    }

    fn pack(store: &Store) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(store.pack(&SessionId::new("s"))).unwrap();
    }

    fn read_all(store: &Store, mut after: u64) -> Vec<u8> {
        let mut all = Vec::new();
        while let (lines, last) = store.events(&SessionId::new("s"), after, u64::MAX).unwrap()
            && last > after
        {
            all.extend(lines);
            after = last;
        }
        all
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_same_events_come_back_whenever_they_were_packed_and_cut(
            turns in prop::collection::vec((prop::collection::vec("[ab\"}\n羊]{1,30}|\"seq\":1", 0..30), any::<bool>(), 0_usize..9), 1..5),
            part_bytes in 250_usize..900,
            after in 0_usize..40,
        ) {
            let home = tempfile::tempdir().unwrap();
            let (store, mut lines) = (Store::open(home.path()).unwrap(), Vec::new());
            for (chunks, is_packed, lost) in turns {
                let stored = lines.len();
                add_turn(&chunks, &mut lines);
                store_lines(&store, &lines, stored, part_bytes);
                if is_packed {
                    pack(&store);
                }
                lines.truncate(lines.len().saturating_sub(lost.saturating_sub(4)));
                // A link that is lost in the middle of a long line leaves its first parts.
                let of = Cursor { seq: lines.len() as u64 + 1, at: None };
                write(&store, vec![Stored::Cut { after: of.seq - 1 }, Stored::Part { of, number: 1, bytes: b"{".to_vec() }]);
            }
            pack(&store);
            prop_assert_eq!(String::from_utf8(read_all(&store, after as u64)), String::from_utf8(lines[after.min(lines.len())..].concat()));
            prop_assert_eq!(store.sessions_on(&MachineName::new("box")).unwrap()[0].1.seq, lines.len() as u64);
        }
    }

    #[test]
    fn a_long_answer_takes_less_disk_than_its_text() {
        let mut random = fastrand::Rng::with_seed(1);
        let words: Vec<String> =
            (0..2_000).map(|_| (0..random.usize(2..9)).map(|_| random.lowercase()).collect()).collect();
        let chunks: Vec<String> = (0..30_000).map(|_| format!("{} ", words[random.usize(..words.len())])).collect();
        let home = tempfile::tempdir().unwrap();
        let (store, mut lines) = (Store::open(home.path()).unwrap(), Vec::new());
        let disk = || {
            ["mirror.db", "mirror.db-wal"]
                .map(|name| home.path().join(name).metadata().unwrap().len())
                .iter()
                .sum::<u64>()
        };
        pack(&store);
        let empty = disk();
        add_turn(&chunks, &mut lines);
        store_lines(&store, &lines, 0, 50_000);
        pack(&store);
        assert!(disk() - empty < chunks.concat().len() as u64, "{} for {}", disk() - empty, chunks.concat().len());
        assert!(read_all(&store, 0) == lines.concat());
    }
}
