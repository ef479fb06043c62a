//! Tells a host where in a journal to resume. A damaged journal is mended first, or the host would cut its copy to match.

use std::time::Duration;

use drover_protocol::ids::SessionId;
use drover_protocol::sidecar::Cursor;
use drover_protocol::{Code, Error, Result};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::{KeeperSupervisor, SupervisorEvent};
use crate::link::mending;
use crate::store::journal::CatchUp;

/// How long a host may take to send its copy of some events. By then it has given up on the link.
const HOST_COPY_TIMEOUT: Duration = Duration::from_secs(15);

impl KeeperSupervisor {
    pub(super) async fn announce(&mut self, cursor: Cursor, wants_summary: bool) {
        self.look().await;
        match self.read_announcement(cursor, wants_summary).await {
            Ok((announced, false)) => self.report(announced).await,
            _ if !self.files.exists() => self.report_absence().await,
            _ => self.mend_and_announce(cursor).await,
        }
    }

    pub(super) async fn mend_and_announce(&mut self, cursor: Cursor) {
        let mended = self.mend().await;
        self.look().await;
        match mended.and(self.read_announcement(cursor, true).await) {
            Ok((announced, _)) => self.report(announced).await,
            Err(_) if !self.files.exists() => self.report_absence().await,
            // The host may hold the only sound copy, so it must not be told that the session is gone.
            Err(error) => self.report(SupervisorEvent::Unreadable(error)).await,
        }
    }

    /// Also returns whether the journal shows a sign of damage.
    async fn read_announcement(&self, cursor: Cursor, wants_summary: bool) -> Result<(SupervisorEvent, bool)> {
        let files = self.files.clone();
        let read = tokio::task::spawn_blocking(move || {
            let mut journal = files.read_journal()?;
            let CatchUp { from, last_seq, has_news } = journal.catch_up(cursor)?;
            let summary = if has_news || wants_summary { Some(Box::new(files.summary()?)) } else { None };
            let end = journal.end()?;
            let is_suspect = from.seq != cursor.seq
                || summary.as_ref().is_some_and(|summary| summary.last_seq < last_seq || summary.last_seq > end.seq)
                || journal.is_damaged_at(end.offset)?
                || mending::was_changed_at_rest(&files);
            std::io::Result::Ok((SupervisorEvent::Announced { from, last_seq, summary }, is_suspect))
        });
        read.await
            .map_err(std::io::Error::other)
            .flatten()
            .map_err(|cause| Error::io("read the session's journal", cause))
    }

    pub(super) async fn mend(&self) -> Result<()> {
        let events = &self.events;
        let id = &self.files.id;
        let fetch = |seq| async move {
            let (copy, answer) = oneshot::channel();
            let _ = events.send((SessionId::new(id), SupervisorEvent::Damaged { seq, copy })).await;
            let unanswered =
                || Error::new(Code::KeeperDied, "the session's journal is damaged, and waits for the host's copy");
            timeout(HOST_COPY_TIMEOUT, answer).await.ok().and_then(Result::ok).ok_or_else(unanswered)
        };
        mending::mend(&self.files, fetch).await
    }
}
