//! Decides when a session's stored events are packed: after its turn, when that holds nothing up.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use drover_protocol::ids::SessionId;
use drover_system::log::OrLog;
use tokio::sync::Notify;

use super::Machines;

/// Less is not worth a packed row.
const LEAST_BYTES: usize = 32 << 10;

/// So much is packed in the middle of a turn, too.
const MOST_BYTES: usize = 64 << 20;

/// Clients read the end of a turn first.
const DELAY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Unpacked {
    bytes: RefCell<HashMap<SessionId, usize>>,
    grown: Notify,
}

impl Unpacked {
    pub fn add(&self, session_id: SessionId, more: usize) {
        let mut all = self.bytes.borrow_mut();
        let bytes = all.entry(session_id).or_default();
        *bytes += more;
        if *bytes >= LEAST_BYTES {
            self.grown.notify_one();
        }
    }
}

impl Machines {
    /// It begins with what earlier hosts have left unpacked.
    pub async fn keep_packing(self: Rc<Self>) {
        tokio::time::sleep(DELAY).await;
        for (session_id, bytes) in self.store.unpacked_bytes().await.or_log("measure the mirror").unwrap_or_default() {
            self.unpacked.add(session_id, bytes);
        }
        loop {
            self.unpacked.grown.notified().await;
            tokio::time::sleep(DELAY).await;
            let is_due = |session_id: &SessionId, bytes: &mut usize| {
                let in_turn = self.with_summary(session_id, |_, summary| summary.in_turn);
                in_turn.is_none_or(|in_turn| *bytes >= if in_turn { MOST_BYTES } else { LEAST_BYTES })
            };
            let due: Vec<_> = self.unpacked.bytes.borrow_mut().extract_if(is_due).collect();
            for (session_id, _) in due.into_iter().filter(|(session_id, _)| self.has_session(session_id)) {
                self.store.pack(&session_id).await.or_log("pack a session's events");
            }
        }
    }
}
