//! The inputs of `authorize`: a session's rights and its family, by the host's records.

use drover_capabilities::Access;
use drover_protocol::broker::DelegationPolicy;
use drover_protocol::domain::state::State;
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::sidecar::Rights;
use drover_protocol::{Error, Result};

use super::Authority;
use super::logic::family::{self, Family};
use super::logic::{Action, Channel, Policy, Relation, Requester, TargetSession, Verdict, authorize};
use crate::sessions::{looser, tighter, was_removed};
use crate::store::{LaneRecord, Record};

impl Authority {
    /// Judges by the records and the policy as they are now.
    pub fn authorize(&self, requester_id: &SessionId, channel: Channel, action: &Action) -> Result<Verdict> {
        let requester = self.requester(requester_id)?;
        let policy = Policy { routes: self.delegation()?.routes, is_lost: self.store.loss()?.is_some() };
        Ok(authorize(&requester, channel, action, &policy))
    }

    pub fn requester(&self, session_id: &SessionId) -> Result<Requester> {
        let (machine, summary) = self.machines.summary(session_id).ok_or_else(was_removed)?;
        let record = self.sessions.record(session_id);
        let agent = record.as_ref().map_or(summary.agent, |record| record.agent.clone());
        let modes = [self.sessions.access_of(&agent, &summary.mode), record.as_ref().map(|record| record.access)];
        Ok(Requester {
            id: session_id.clone(),
            name: summary.name,
            agent,
            access: modes.into_iter().flatten().reduce(tighter).unwrap_or(Access::Plan),
            sandboxed: record.as_ref().map_or(summary.sandboxed, |record| record.sandboxed),
            // The journals of the host's own machine can be trusted as much as its database.
            is_recorded: record.is_some() || machine.is_local(),
            machine,
        })
    }

    /// The session `session_id`, as the subject of a request by `requester_id`.
    pub fn target(&self, requester_id: &SessionId, session_id: &SessionId) -> Result<TargetSession> {
        let (machine, summary) = self.machines.summary(session_id).ok_or_else(was_removed)?;
        let record = self.sessions.record(session_id);
        let modes = [self.sessions.access_of(&summary.agent, &summary.mode), record.as_ref().map(|it| it.access)];
        Ok(TargetSession {
            name: summary.name,
            machine,
            relation: self.relation(requester_id, session_id),
            access: modes.into_iter().flatten().reduce(looser).unwrap_or(Access::Full),
            sandboxed: summary.sandboxed,
            approved_from: record.and_then(|record| record.approved_from),
        })
    }

    fn relation(&self, requester_id: &SessionId, session_id: &SessionId) -> Relation {
        if session_id == requester_id {
            return Relation::Itself;
        }
        let is_descendant = self
            .machines
            .with_summaries(|all| family::descendants(all, requester_id).iter().any(|it| *session_id == it.id));
        if is_descendant { Relation::Descendant } else { Relation::Stranger }
    }

    pub fn with_family<T>(
        &self,
        session_id: &SessionId,
        read: impl FnOnce(&Family, &DelegationPolicy) -> T,
    ) -> Result<T> {
        let policy = self.delegation()?;
        let past = self.machines.past_spend()?;
        self.machines.with_summaries(|all| {
            let member = all.iter().find(|session| *session_id == session.id).ok_or_else(was_removed)?;
            // Removing a child must not give its family new money.
            let all: Vec<_> = all.iter().copied().chain(past.iter().map(|(_, session)| session)).collect();
            Ok(read(&Family::of(&all, member), &policy))
        })
    }

    /// The error for the cap that another child of this session would exceed.
    pub fn cap_on_start(&self, parent_id: &SessionId) -> Result<Option<Error>> {
        self.with_family(parent_id, |family, caps| family.may_have_another(caps).err())
    }

    /// The error for the cap that a prompt for `session_id` would exceed.
    pub fn cap_on_prompt(&self, requester_id: &SessionId, session_id: &SessionId) -> Result<Option<Error>> {
        let state = self.machines.with_summary(session_id, |_, summary| summary.state()).ok_or_else(was_removed)?;
        self.with_family(requester_id, |family, caps| {
            if state == State::Done { family.may_wake_one(caps).err() } else { family.may_spend(caps).err() }
        })
    }

    /// Records where a session is about to go. Returns the rights that it may bring there, unless it comes from the
    /// local machine, which is trusted.
    pub fn record_move(
        &self,
        session_id: &SessionId,
        to: &MachineName,
        lane: Option<LaneRecord>,
    ) -> Result<Option<Rights>> {
        let session = self.requester(session_id)?;
        let (_, summary) = self.machines.summary(session_id).ok_or_else(was_removed)?;
        let known = self.sessions.stored_record(session_id);
        let is_known = known.is_some();
        let mut record = known.unwrap_or_else(|| Record::as_reported(to, &summary, session.access));
        record.moving_to = Some(to.clone());
        record.lane = lane.or(record.lane);
        let rights = (!session.machine.is_local()).then(|| record.rights());
        // A local session with no record is trusted, so a session from a box must not arrive here without one.
        if is_known || to.is_local() || session.machine.is_local() {
            self.sessions.save_record(session_id, record)?;
        }
        Ok(rights)
    }

    /// As for a move. The record is stored in any case, since only that lets the destination take the session over.
    pub fn record_rescue(
        &self,
        session_id: &SessionId,
        to: &MachineName,
        lane: Option<LaneRecord>,
    ) -> Result<Option<Rights>> {
        if self.sessions.stored_record(session_id).is_none() {
            let (machine, summary) = self.machines.summary(session_id).ok_or_else(was_removed)?;
            self.sessions
                .save_record(session_id, Record::as_reported(&machine, &summary, self.requester(session_id)?.access))?;
        }
        self.record_move(session_id, to, lane)
    }
}
