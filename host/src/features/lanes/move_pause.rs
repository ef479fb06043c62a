//! A move holds a session's queue while its turn ends. The host stores that the pause is the move's, so that the
//! next host lifts it if this one dies.

use std::collections::BTreeSet;

use drover_protocol::domain::state::Hold;
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::sidecar::{Pause, Resume};
use drover_protocol::{Env, Result};
use drover_system::log::OrLog;

use super::Lanes;
use crate::keyed_mutex::KeyGuard;
use crate::machines::env_for;

const PREFERENCE: &str = "paused_for_move";

impl Lanes {
    pub(super) fn paused_for_move(&self) -> BTreeSet<SessionId> {
        self.store.preference(PREFERENCE).or_log("read which sessions a move has paused").unwrap_or_default()
    }

    pub(super) async fn pause_for_move(&self, machine: &MachineName, session_id: &SessionId) -> Result<()> {
        let mut paused = self.paused_for_move();
        paused.insert(session_id.clone());
        self.store.set_preference(PREFERENCE, &paused)?;
        self.machines.new_command(machine, session_id, &Pause { session_id: session_id.to_string() }).await.map(drop)
    }

    /// Pauses a session as a move does. Once the guard is dropped, that is lifted when its machine next comes up.
    pub async fn hold_queue(&self, machine: &MachineName, session_id: &SessionId) -> Result<KeyGuard> {
        let guard = self.moves.lock(session_id).await;
        self.pause_for_move(machine, session_id).await.map(|()| guard)
    }

    pub fn is_queue_held(&self, session_id: &SessionId) -> bool {
        self.paused_for_move().contains(session_id)
    }

    /// No move will lift this session's pause, which has ended or is the user's own from now on.
    pub fn forget_move_pause(&self, session_id: &SessionId) -> Result<()> {
        let mut paused = self.paused_for_move();
        if paused.remove(session_id) { self.store.set_preference(PREFERENCE, &paused) } else { Ok(()) }
    }

    /// Does nothing to a session that no move has paused, or that was stopped since.
    pub(super) async fn lift_move_pause(&self, session_id: &SessionId, caller_env: Option<Env>) -> Result<()> {
        if !self.paused_for_move().contains(session_id) {
            return Ok(());
        }
        if let Some((machine, summary)) = self.machines.summary(session_id)
            && summary.hold == Some(Hold::Paused)
        {
            let resume = Resume { session_id: summary.id, caller_env: env_for(&machine, caller_env) };
            self.machines.new_command(&machine, session_id, &resume).await?;
        }
        self.forget_move_pause(session_id)
    }
}
