//! A move holds a session's queue while its turn ends. The host stores that the pause is the move's, so that the
//! next host lifts it if this one dies.

use std::collections::BTreeSet;

use drover_protocol::Result;
use drover_protocol::event::Hold;
use drover_protocol::sidecar::{Env, Pause, Resume};
use drover_system::clock;

use super::Host;
use crate::daemon::commands::env_for;
use crate::daemon::state::State;

const PREFERENCE: &str = "paused_for_move";

/// By session id.
pub fn paused(state: &State) -> BTreeSet<String> {
    state.store.preference(PREFERENCE).unwrap_or_default()
}

pub async fn pause(host: &Host, machine: &str, session_id: &str) -> Result<()> {
    {
        let mut state = host.lock();
        let mut ids = paused(&state);
        ids.insert(session_id.to_owned());
        state.store.set_preference(PREFERENCE, &ids)?;
    }
    host.command(machine, &clock::new_id(), session_id, &Pause { session_id: session_id.to_owned() }).await.map(drop)
}

/// For a pause that is the user's own from now on, or that has ended.
pub fn leave_paused(host: &Host, session_id: &str) -> Result<()> {
    let mut state = host.lock();
    let mut ids = paused(&state);
    if ids.remove(session_id) { state.store.set_preference(PREFERENCE, &ids) } else { Ok(()) }
}

/// Does nothing to a session that no move has paused, or that was stopped since.
pub async fn lift(host: &Host, session_id: &str, caller_env: Option<Env>) -> Result<()> {
    if !paused(&host.lock()).contains(session_id) {
        return Ok(());
    }
    let held = host.lock().summary_if(session_id, |summary| summary.hold == Some(Hold::Paused));
    if let Some((machine, _)) = held {
        let resume = Resume { session_id: session_id.to_owned(), caller_env: env_for(&machine, caller_env) };
        host.command(&machine, &clock::new_id(), session_id, &resume).await?;
    }
    leave_paused(host, session_id)
}
