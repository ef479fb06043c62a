//! Notifications that are due, and the causes that have had theirs.

use drover_protocol::domain::notify::{Channel, Notification};
use drover_protocol::ids::SessionId;
use drover_protocol::{Millis, Result};
use rusqlite::{OptionalExtension, params};

use super::{Store, from_json, to_json};

const CHANNELS: &str = "channels";
const KEPT_MS: Millis = 90 * 24 * 60 * 60 * 1000;

pub struct Notice {
    pub channel: String,
    pub notification: Notification,
    pub tries: u32,
    pub due_at: Millis,
}

impl Store {
    pub fn channels(&self) -> Result<Vec<Channel>> {
        self.preference(CHANNELS)
    }

    pub fn set_channels(&self, channels: &[Channel]) -> Result<()> {
        self.set_preference(CHANNELS, &channels)
    }

    /// The last of a session's events that has been looked at for causes.
    pub fn noticed(&self, session_id: &SessionId) -> Result<Option<u64>> {
        self.db.read(|db| {
            db.prepare_cached("SELECT seq FROM noticed WHERE session_id = ?")?
                .query_row([session_id.as_str()], |row| row.get(0))
                .optional()
        })
    }

    /// Stores how far each session has been looked at, and the notifications found, each with its channel's name.
    /// A notification that was stored before is dropped.
    pub fn notice(&self, cursors: &[(SessionId, u64)], found: &[(&str, &Notification)], now: Millis) -> Result<()> {
        self.db.transact(|db| {
            for (channel, notification) in found {
                let values = params![notification.id, channel, now, to_json(notification)];
                db.execute("INSERT OR IGNORE INTO notices VALUES (?1, ?2, ?3, ?4, 0, ?3)", values)?;
            }
            cursors.iter().try_for_each(|(id, seq)| {
                db.execute(
                    "INSERT OR REPLACE INTO noticed VALUES (?, ?)",
                    params![id.as_str(), (*seq).min(i64::MAX as u64)],
                )
                .map(drop)
            })
        })
    }

    /// The channel's notification that is due first.
    pub fn next_notice(&self, channel: &str) -> Result<Option<Notice>> {
        let query = "SELECT body, tries, due_at FROM notices WHERE due_at IS NOT NULL AND channel = ? ORDER BY due_at, rowid LIMIT 1";
        let notice = |row: &rusqlite::Row| {
            Ok(Notice {
                channel: channel.to_owned(),
                notification: from_json(&row.get::<_, String>(0)?)?,
                tries: row.get(1)?,
                due_at: row.get(2)?,
            })
        };
        self.db.read(|db| db.prepare_cached(query)?.query_row([channel], notice).optional())
    }

    /// Counts a try. If no other try is due, the notification's text is erased.
    pub fn tried(&self, notice: &Notice, again_at: Option<Millis>) -> Result<()> {
        let update = "UPDATE notices SET tries = ?1, due_at = ?2, body = iif(?2 IS NULL, '', body) WHERE id = ?3 AND channel = ?4";
        self.db.durably(|db| {
            db.execute(update, params![notice.tries + 1, again_at, notice.notification.id, notice.channel]).map(drop)
        })
    }

    /// Deletes the old notifications, and all of a channel that was removed.
    pub fn forget_notices(&self, channel: Option<&str>, now: Millis) -> Result<()> {
        self.db.transact(|db| {
            db.execute(
                "DELETE FROM notices WHERE channel = ? OR at < ?",
                params![channel, now.saturating_sub(KEPT_MS)],
            )?;
            Ok(())
        })
    }

    pub fn forget_noticed(&self, session_id: &SessionId) -> Result<()> {
        self.db.transact(|db| db.execute("DELETE FROM noticed WHERE session_id = ?", [session_id.as_str()]).map(drop))
    }
}
