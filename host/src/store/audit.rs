//! The audit log. Each row holds the hash of the one before it. The last hash is also kept in a file
//! beside the database, since a chain alone doesn't show that its end was cut off.

use drover_protocol::domain::access::{AuditHead, AuditRow, Grant};
use drover_protocol::format::json;
use drover_protocol::format::mask::Masker;
use drover_protocol::host::Audit;
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use drover_system::{clock, files, hash};
use rusqlite::{Connection, OptionalExtension, params};

use super::Store;

pub(super) const HEAD_FILE: &str = "audit.head";

/// The kind of the first row after rows that were lost with the database.
pub(super) const LOST: &str = "database_lost";

const DETAIL_BYTES: usize = 4096;

#[derive(Default)]
pub struct Entry<'a> {
    pub kind: &'a str,
    pub target: &'a str,
    pub session_id: &'a str,
    pub grant_id: &'a str,
    pub detail: &'a str,
}

impl<'a> Entry<'a> {
    pub fn about(grant: &'a Grant, kind: &'a str, detail: &'a str) -> Self {
        Self { kind, target: &grant.target, session_id: &grant.session_id, grant_id: &grant.id, detail }
    }
}

fn hash_of(row: &AuditRow) -> String {
    let AuditRow { seq, at, kind, target, session_id, grant_id, detail, previous_hash, .. } = row;
    hash::of_bytes(&json::line(&(seq, at, kind, target, session_id, grant_id, detail, previous_hash)))
}

impl Store {
    pub fn audit(&self, entry: Entry) -> Result<()> {
        self.audited(entry, |_| Ok(()))
    }

    pub(super) fn audited(
        &self,
        entry: Entry,
        changes: impl FnOnce(&Connection) -> rusqlite::Result<()>,
    ) -> Result<()> {
        // If rows were cut off, the file has the later head. Going on from that leaves a gap for `verify_audit` to find.
        let head = std::cmp::max_by_key(self.stored_head()?, self.noted_head(), |head| head.rows);
        let mut detail = Masker::default().mask(entry.detail).into_owned();
        detail.truncate(detail.floor_char_boundary(DETAIL_BYTES));
        let row = AuditRow {
            seq: head.rows + 1,
            at: clock::now(),
            kind: entry.kind.to_owned(),
            target: entry.target.to_owned(),
            session_id: entry.session_id.to_owned(),
            grant_id: entry.grant_id.to_owned(),
            detail,
            previous_hash: head.hash,
            hash: String::new(),
        };
        let hash = hash_of(&row);
        self.db.durably(|db| {
            let values = params![
                row.seq,
                row.at,
                row.kind,
                row.target,
                row.session_id,
                row.grant_id,
                row.detail,
                row.previous_hash,
                hash
            ];
            db.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values).and_then(|_| changes(db))
        })?;
        files::replace(&self.db.path.with_file_name(HEAD_FILE), &json::line(&AuditHead { rows: row.seq, hash }))
            .or_log("write audit.head");
        Ok(())
    }

    pub(super) fn stored_head(&self) -> Result<AuditHead> {
        let last = "SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1";
        let head = |row: &rusqlite::Row| Ok(AuditHead { rows: row.get(0)?, hash: row.get(1)? });
        Ok(self.db.read(|db| db.query_row(last, [], head).optional())?.unwrap_or_default())
    }

    pub(super) fn noted_head(&self) -> AuditHead {
        std::fs::read(self.db.path.with_file_name(HEAD_FILE))
            .ok()
            .and_then(|bytes| json::parse(&bytes).ok())
            .unwrap_or_default()
    }

    pub fn audit_page(&self, Audit { after, tail }: Audit) -> Result<Vec<AuditRow>> {
        self.audit_rows(after.max(tail.map_or(0, |tail| self.noted_head().rows.saturating_sub(tail))))
    }

    fn audit_rows(&self, after: u64) -> Result<Vec<AuditRow>> {
        self.db.read(|db| {
            let mut query = db.prepare_cached("SELECT * FROM audit WHERE seq > ? ORDER BY seq LIMIT 1000")?;
            let rows = query.query_map([after.min(i64::MAX as u64)], |row| {
                Ok(AuditRow {
                    seq: row.get(0)?,
                    at: row.get(1)?,
                    kind: row.get(2)?,
                    target: row.get(3)?,
                    session_id: row.get(4)?,
                    grant_id: row.get(5)?,
                    detail: row.get(6)?,
                    previous_hash: row.get(7)?,
                    hash: row.get(8)?,
                })
            })?;
            rows.collect()
        })
    }

    pub fn verify_audit(&self) -> Result<AuditHead> {
        let bad = |seq: u64, what: &str| {
            Err(Error::new(Code::AuditBroken, format!("row {seq} of the audit log {what}"))
                .hint("the rows before it are sound; keep a copy of host.db, and replace the credentials"))
        };
        let is_loss_accepted = self.loss()?.is_none();
        let mut head = AuditHead::default();
        let noted = self.noted_head();
        while let rows = self.audit_rows(head.rows)?
            && !rows.is_empty()
        {
            for row in rows {
                // The user knows of this gap.
                if row.kind == LOST && row.seq > head.rows && is_loss_accepted {
                    head = AuditHead { rows: row.seq - 1, hash: row.previous_hash.clone() };
                }
                if row.seq != head.rows + 1 {
                    return bad(head.rows + 1, "is missing");
                }
                if row.previous_hash != head.hash
                    || row.hash != hash_of(&row)
                    || row.seq == noted.rows && row.hash != noted.hash
                {
                    return bad(row.seq, "has been changed");
                }
                head = AuditHead { rows: row.seq, hash: row.hash };
            }
        }
        if head.rows < noted.rows { bad(head.rows + 1, "is missing") } else { Ok(head) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triggers_refuse_a_change_and_without_them_the_first_bad_row_is_named() {
        let cases = [
            ("UPDATE audit SET detail = 'x' WHERE seq >= 2", "row 2 of the audit log has been changed"),
            (
                "REPLACE INTO audit SELECT seq, 0, kind, target, '', '', detail, previous_hash, hash FROM audit WHERE seq = 3",
                "row 3 of the audit log has been changed",
            ),
            ("DELETE FROM audit WHERE seq = 1", "row 1 of the audit log is missing"),
            ("DELETE FROM audit WHERE seq > 2", "row 3 of the audit log is missing"),
        ];
        for (tampering, verdict) in cases {
            let home = tempfile::tempdir().unwrap();
            let store = Store::open(home.path()).unwrap();
            for _ in 0..4 {
                store.audit(Entry::default()).unwrap();
            }
            assert!(store.db.connection.execute(tampering, []).unwrap_err().to_string().contains("append-only"));
            assert_eq!(store.verify_audit().unwrap().rows, 4);
            for it in ["updated", "deleted", "replaced"] {
                store.db.connection.execute_batch(&format!("DROP TRIGGER audit_is_not_{it}")).unwrap();
            }
            store.db.connection.execute(tampering, []).unwrap();
            assert_eq!(store.verify_audit().unwrap_err().message, verdict);
            store.audit(Entry::default()).unwrap();
            assert_eq!(store.verify_audit().unwrap_err().message, verdict);
        }
    }
}
