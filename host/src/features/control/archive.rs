//! Archives sessions, and finds those that `prune` may archive.

use drover_protocol::domain::state::State;
use drover_protocol::host::{Archive, Archived, Prunable, PruneCandidate, SessionView};
use drover_protocol::ids::SessionId;
use drover_protocol::sidecar::{CheckArchive, FreeLane, MarkArchived};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use futures_util::future::join_all;

use super::SessionControl;
use crate::authority::family::descendants;
use crate::features::command_context::CommandContext;

impl SessionControl {
    /// Each step may be taken again, so a repeat finishes what a dead host or sidecar has left.
    pub async fn archive(&self, context: &CommandContext, wanted: Archive) -> Result<Archived> {
        let Archive { session, force, only_at_rest, discard } = wanted;
        let session = self.sessions.find_current(&session).await?;
        let session_id = session.session_id();
        let machine = session.machine_name();
        if !session.archived {
            // Before it is stopped, so that a refusal leaves it at work.
            if !force {
                self.prove_lane_can_go(&session, &[]).await?;
            }
            if only_at_rest && !self.is_family_at_rest(&session_id) {
                let hint = format!("to end that too: drover archive {}", session.name);
                return Err(Error::new(Code::InUse, format!("{} is at work again", session.name)).hint(hint));
            }
            self.stop(&clock::new_command_id(), &session.id).await?;
            if !force && session.in_turn {
                self.prove_lane_can_go(&session, &[]).await?;
            }
            let mark = MarkArchived { session_id: session.id.clone() };
            self.tell_keeper(&context.lasting_id(), session.clone(), &mark).await?;
        }
        let bytes = self.machines.query(&machine, &FreeLane { session_id: session.id.clone(), force, discard }).await?;
        if bytes > 0 && !discard && !only_at_rest {
            self.lanes.tell_what_is_kept(context, &session).await;
        }
        Ok(Archived { session: self.sessions.find(&session_id)?, bytes })
    }

    /// Returns the bytes that the lane takes, or 0 if no lane goes with the session. Those in `earlier` go before it.
    pub async fn prove_lane_can_go(&self, session: &SessionView, earlier: &[SessionView]) -> Result<u64> {
        let is_last = self.lanes.is_last_after(session, earlier);
        if is_last {
            self.lanes.require_landing_kept(session, "archive").await?;
        }
        let check = CheckArchive { session_id: session.id.clone(), with_sharers: is_last && !earlier.is_empty() };
        self.machines.query(&session.machine_name(), &check).await
    }

    fn is_family_at_rest(&self, session_id: &SessionId) -> bool {
        let mut family: Vec<SessionId> = self
            .machines
            .with_summaries(|all| descendants(all, session_id).iter().map(|child| SessionId::new(&child.id)).collect());
        family.push(session_id.clone());
        family.iter().filter_map(|id| self.sessions.view(id)).all(|it| it.is_at_rest() && it.moving_to.is_none())
    }

    pub async fn prunable(&self, Prunable { landed, older_than_ms }: Prunable) -> Vec<PruneCandidate> {
        self.machines.await_links().await;
        let now = clock::now();
        let is_meant = |session: &SessionView| match older_than_ms {
            _ if session.archived || landed && session.landed.is_none() => false,
            Some(age) => now.saturating_sub(session.updated_at) >= age,
            None => session.landed.is_some() || session.state == State::Done,
        };
        let mut sessions = self.sessions.views();
        sessions.retain(|session| is_meant(session) && self.is_family_at_rest(&session.session_id()));
        let candidate = async |at: usize| {
            let proof = self.prove_lane_can_go(&sessions[at], &sessions[..at]).await;
            let SessionView { id, name, machine, .. } = sessions[at].clone();
            PruneCandidate { session_id: id, name, machine, bytes: *proof.as_ref().unwrap_or(&0), refusal: proof.err() }
        };
        join_all((0..sessions.len()).map(&candidate)).await
    }
}
