//! The host's records of sessions, held against what the machines say of them.

use std::collections::HashMap;

use drover_capabilities::Access;
use drover_protocol::broker::{DelegationPolicy, MAX_OPEN_CALLS};
use drover_protocol::host::LOCAL;
use drover_protocol::limits::MAX_NESTING;
use drover_protocol::scenario::Scenario;
use drover_protocol::sidecar::Rights;
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result, json};
use drover_system::{clock, hash};

use super::commands::agents;
use super::state::State;
use crate::authority::family::{self, Family};
use crate::authority::{LaneRecord, Member, Other, Policy, Record, Relation, looser, tighter};
use crate::store::HostId;

pub fn scenario_hash(scenario: &Scenario) -> String {
    hash::of_bytes(&scenario.content())
}

fn removed() -> Error {
    Error::new(Code::UnknownSession, "the session was removed")
}

impl State {
    /// None if the session is not where this host has put it.
    pub fn record(&self, session_id: &str) -> Option<&Record> {
        self.records.get(session_id).filter(|record| self.owners.get(session_id) == Some(&record.machine))
    }

    pub fn save_record(&mut self, session_id: &str, record: Record) -> Result<()> {
        if self.records.get(session_id) != Some(&record) {
            self.store.save_record(session_id, &record)?;
            self.records.insert(session_id.to_owned(), record);
        }
        Ok(())
    }

    /// Does nothing to a session that has none.
    pub fn change_record(&mut self, session_id: &str, change: impl FnOnce(&mut Record)) -> Result<()> {
        let Some(mut record) = self.records.get(session_id).cloned() else { return Ok(()) };
        change(&mut record);
        self.save_record(session_id, record)
    }

    /// Never on a machine's word that the session is gone, or that could announce it again with other rights.
    pub fn forget_record(&mut self, session_id: &str) -> Result<()> {
        self.withdraw_approvals(|child| child.parent.as_deref() == Some(session_id))?;
        self.store.forget_record(session_id)?;
        self.records.remove(session_id);
        Ok(())
    }

    /// For a removed session that may be restored. Until then the record gives no rights, and approvals end.
    pub fn retire_record(&mut self, session_id: &str) -> Result<()> {
        let record = self.records.get(session_id).cloned();
        self.forget_record(session_id)?;
        let Some(record) = record else { return Ok(()) };
        self.store.save_removed_record(session_id, &Record { approved_from: None, moving_to: None, ..record })
    }

    /// Whether a session is another machine's, so that this one can't speak for it.
    pub fn is_foreign(&self, session_id: &str, machine: &str) -> bool {
        if let Some(owner) = self.owners.get(session_id) {
            return owner != machine;
        }
        let Some(record) = self.records.get(session_id) else { return false };
        // Once its machine has answered without it, another host may have moved it.
        let may_still_have_it = |own: &super::state::Machine| !own.station.link.is_up();
        record.machine != machine
            && record.moving_to.as_deref() != Some(machine)
            && (self.starting.contains_key(session_id)
                || self.machines.get(&record.machine).is_some_and(may_still_have_it))
    }

    /// Every summary passes here before anything reads it. So no handler sees a machine's word on a session's rights.
    pub fn correct(&mut self, machine: &str, session_id: &str) {
        self.note_arrival(machine, session_id);
        let Self { machines, records, owners, own_asks, .. } = self;
        let Some(session) = machines.get_mut(machine).and_then(|it| it.station.mirror.sessions.get_mut(session_id))
        else {
            return;
        };
        let summary = &mut session.summary;
        match records.get(session_id).filter(|record| record.machine == machine) {
            Some(record) => record.correct(summary),
            None if machine == LOCAL => {}
            None => {
                let place_of = |id: &String| owners.get(id).or(records.get(id).map(|record| &record.machine));
                summary.parent.take_if(|parent| place_of(parent).is_some_and(|place| place != machine));
            }
        }
        // An answer to an id that is another session's name or id would go to that session.
        // So would one to an ask of the host's, shown under other words in another session.
        summary.asks.retain(|ask| {
            clock::is_id(&ask.ask_id)
                && !owners.contains_key(&ask.ask_id)
                && own_asks.get(&ask.ask_id).is_none_or(|own| own.session_id == session_id)
                && json::nesting(&json::line(&ask.request.input)) <= MAX_NESTING
        });
        if summary.calls.len() > MAX_OPEN_CALLS {
            summary.calls.truncate(MAX_OPEN_CALLS);
            let message =
                format!("{machine} has opened more than {MAX_OPEN_CALLS} calls for it, and the rest are ignored");
            session.trouble = Some(Error::new(Code::TooLarge, message).hint("no keeper does that; check the machine"));
        }
    }

    /// Notes where a session is about to go, and returns what it may bring there. None if its source is believed.
    pub fn record_move(&mut self, session_id: &str, to: &str, lane: Option<LaneRecord>) -> Result<Option<Rights>> {
        let member = self.member(session_id)?;
        let (_, summary) = self.summary(session_id).ok_or_else(removed)?;
        let known = self.records.get(session_id).cloned();
        let is_known = known.is_some();
        let mut record = known.unwrap_or_else(|| Record::as_reported(to, summary, member.access));
        record.moving_to = Some(to.to_owned());
        record.lane = lane.or(record.lane);
        let rights = (member.machine != LOCAL).then(|| record.rights());
        // On the host's machine a session is believed, so what a box has said of it must not go there unrecorded.
        if is_known || to == LOCAL || member.machine == LOCAL {
            self.save_record(session_id, record)?;
        }
        Ok(rights)
    }

    fn note_arrival(&mut self, machine: &str, session_id: &str) {
        let has_arrived = |record: &&Record| record.moving_to.as_deref() == Some(machine);
        let Some(record) = self.records.get(session_id).filter(has_arrived) else { return };
        let moved = Record { machine: machine.to_owned(), moving_to: None, approved_from: None, ..record.clone() };
        // If this can't be stored, the next host comes to the same.
        let _ = self.store.save_record(session_id, &moved);
        self.records.insert(session_id.to_owned(), moved);
    }

    /// A release that kept no records leaves only the mirror, which is believed this once. It doesn't tell a child
    /// that the user approved from one whose route was revoked, so neither counts as approved.
    pub fn make_first_records(&mut self, host: &HostId) -> Result<()> {
        if !self.store.needs_records()? {
            return Ok(());
        }
        let mut records = HashMap::new();
        for summary in self.summaries().filter(|it| it.owner.as_ref().is_none_or(|owner| host.is_own(owner))) {
            let Some(machine) = self.owners.get(&summary.id) else { continue };
            let departure = summary.departure.as_ref().filter(|departure| host.is_own(&departure.host));
            let access = self.access_of(&summary.agent, &summary.mode).unwrap_or(Access::Ask);
            let record = Record {
                moving_to: departure.map(|departure| departure.to.clone()),
                is_migrated: true,
                ..Record::as_reported(machine, summary, access)
            };
            records.insert(summary.id.clone(), record);
        }
        self.store.save_first_records(&records)?;
        self.records = self.store.records()?;
        Ok(())
    }

    /// None if the agent has no such mode.
    pub fn access_of(&self, agent: &str, mode: &str) -> Option<Access> {
        let portable = Access::ALL.into_iter().find(|access| access.name() == mode);
        portable.or_else(|| Some(agents::manifest(&self.store, agent).ok()?.mode(mode).ok()?.access))
    }

    pub fn member(&self, session_id: &str) -> Result<Member> {
        let (machine, summary) = self.summary(session_id).ok_or_else(removed)?;
        let record = self.record(session_id);
        let agent = record.map_or(&summary.agent, |record| &record.agent);
        let known = [self.access_of(agent, &summary.mode), record.map(|record| record.access)];
        Ok(Member {
            id: summary.id.clone(),
            name: summary.name.clone(),
            machine: machine.to_owned(),
            agent: agent.clone(),
            access: known.into_iter().flatten().reduce(tighter).unwrap_or(Access::Plan),
            sandboxed: record.map_or(summary.sandboxed, |record| record.sandboxed),
            // The journals of the host's own machine are as much its own as its database.
            is_recorded: record.is_some() || machine == LOCAL,
        })
    }

    /// The session `session_id`, as a request of `requester_id` is about it.
    pub fn other(&self, requester_id: &str, session_id: &str) -> Result<Other> {
        let (machine, summary) = self.summary(session_id).ok_or_else(removed)?;
        let record = self.record(session_id);
        let known = [self.access_of(&summary.agent, &summary.mode), record.map(|record| record.access)];
        let relation = if session_id == requester_id {
            Relation::Itself
        } else if family::descendants(self.summaries(), requester_id).iter().any(|it| it.id == session_id) {
            Relation::Descendant
        } else {
            Relation::Stranger
        };
        Ok(Other {
            name: summary.name.clone(),
            machine: machine.to_owned(),
            relation,
            access: known.into_iter().flatten().reduce(looser).unwrap_or(Access::Full),
            sandboxed: summary.sandboxed,
            approved_from: record.and_then(|record| record.approved_from.clone()),
        })
    }

    pub fn policy(&self) -> Result<Policy> {
        Ok(Policy { routes: self.delegation()?.routes, is_lost: self.store.loss()?.is_some() })
    }

    pub fn with_family<T>(&self, session_id: &str, look: impl FnOnce(&Family, &DelegationPolicy) -> T) -> Result<T> {
        let (_, member) = self.summary(session_id).ok_or_else(removed)?;
        let all: Vec<&Summary> = self.summaries().collect();
        Ok(look(&Family::of(&all, member), &self.delegation()?))
    }

    /// The cap that another child of this session would pass.
    pub fn cap_on_start(&self, parent_id: &str) -> Result<Option<Error>> {
        self.with_family(parent_id, |family, caps| family.may_have_another(caps).err())
    }

    /// The cap that a prompt for `session_id` would pass.
    pub fn cap_on_prompt(&self, requester_id: &str, session_id: &str) -> Result<Option<Error>> {
        let (_, session) = self.summary(session_id).ok_or_else(removed)?;
        let is_stopped = session.state() == drover_protocol::event::State::Done;
        self.with_family(requester_id, |family, caps| {
            if is_stopped { family.may_wake_one(caps).err() } else { family.may_spend(caps).err() }
        })
    }
}
