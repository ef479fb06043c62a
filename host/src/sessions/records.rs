//! The host's records of sessions, and how they correct what a machine says.

use std::collections::HashMap;

use drover_capabilities::Access;
use drover_protocol::broker::MAX_OPEN_CALLS;
use drover_protocol::format::json;
use drover_protocol::format::limits::MAX_NESTING;
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::summary::Summary;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use drover_system::log::OrLog;

use super::registry::Sessions;
use crate::machines::MirrorListener;
use crate::store::{Entry, Record};

impl MirrorListener for Sessions {
    fn is_foreign(&self, session_id: &SessionId, machine: &MachineName) -> bool {
        if let Some(holder) = self.machines.machine_of(session_id) {
            return holder != *machine;
        }
        let Some(record) = self.stored_record(session_id) else { return false };
        // Once the recorded machine has answered without the session, another host may have moved it.
        let may_be_on_recorded_machine =
            self.starting.borrow().contains_key(session_id) || self.machines.is_down(&record.machine);
        record.machine != *machine && record.moving_to.as_ref() != Some(machine) && may_be_on_recorded_machine
    }

    /// Every summary passes here before anything reads it, so no handler takes a session's rights from its machine.
    fn correct(&self, machine: &MachineName, session_id: &SessionId) {
        // A rescue onto the session's own machine has not arrived while that lacks the session.
        if !self.machines.is_missing(session_id) {
            self.note_arrival(machine, session_id);
        }
        self.machines.edit_mirrored(machine, session_id, |session| {
            self.correct_rights(machine, session_id, &mut session.summary);
            self.drop_misleading_asks(session_id, &mut session.summary);
            if session.summary.calls.len() > MAX_OPEN_CALLS {
                session.summary.calls.truncate(MAX_OPEN_CALLS);
                let message =
                    format!("{machine} has opened more than {MAX_OPEN_CALLS} calls for it, and the rest are ignored");
                let hint = "no keeper does that; check the machine";
                session.trouble = Some(Error::new(Code::TooLarge, message).hint(hint));
            }
        });
    }

    fn is_expected_on(&self, session_id: &SessionId, machine: &MachineName) -> bool {
        self.stored_record(session_id).is_some_and(|record| record.moving_to.as_ref() == Some(machine))
    }

    fn changed(&self, session_id: &SessionId) {
        self.publish(session_id);
    }
}

impl Sessions {
    /// For a host that has just started, once the machines have their mirrors back.
    pub fn restore(&self) -> Result<()> {
        self.make_first_records()?;
        // Summaries are checked against these asks too, so they come first.
        self.restore_own_asks()?;
        for session_id in self.machines.session_ids() {
            if let Some(machine) = self.machines.machine_of(&session_id) {
                self.correct(&machine, &session_id);
            }
            if let Some(session) = self.machines.mirrored_view(&session_id) {
                self.update_hooks(&session);
            }
        }
        Ok(())
    }

    /// None unless the session is on the machine where this host has put it.
    pub fn record(&self, session_id: &SessionId) -> Option<Record> {
        let machine = self.machines.machine_of(session_id)?;
        self.stored_record(session_id).filter(|record| record.machine == machine)
    }

    /// Wherever the session is, and also if no mirror has it.
    pub fn stored_record(&self, session_id: &SessionId) -> Option<Record> {
        self.records.borrow().get(session_id).cloned()
    }

    pub fn save_record(&self, session_id: &SessionId, record: Record) -> Result<()> {
        if self.records.borrow().get(session_id) != Some(&record) {
            self.store.save_record(session_id, &record)?;
            self.records.borrow_mut().insert(session_id.clone(), record);
        }
        Ok(())
    }

    /// Does nothing to a session that has no record.
    pub fn change_record(&self, session_id: &SessionId, change: impl FnOnce(&mut Record)) -> Result<()> {
        let Some(mut record) = self.stored_record(session_id) else { return Ok(()) };
        change(&mut record);
        self.save_record(session_id, record)
    }

    /// Never call this because a machine says that the session is gone: it could announce it again with other rights.
    pub fn forget_record(&self, session_id: &SessionId) -> Result<()> {
        self.withdraw_approvals(|child| child.parent.as_ref() == Some(session_id))?;
        self.store.forget_record(session_id)?;
        self.records.borrow_mut().remove(session_id);
        Ok(())
    }

    /// Keeps the record of a removed session for its restore. Until then it gives no rights, and its approvals end.
    pub fn retire_record(&self, session_id: &SessionId) -> Result<()> {
        let record = self.stored_record(session_id);
        self.forget_record(session_id)?;
        let Some(record) = record else { return Ok(()) };
        self.store.save_removed_record(session_id, &Record { approved_from: None, moving_to: None, ..record })
    }

    /// The parents of these children need a route from now on to direct them.
    pub fn withdraw_approvals(&self, is_withdrawn: impl Fn(&Record) -> bool) -> Result<()> {
        let mut records = self.records.borrow().clone();
        records.retain(|_, record| is_withdrawn(record));
        for (session_id, mut record) in records {
            let Some(from) = record.approved_from.take() else { continue };
            self.save_record(&session_id, record)?;
            let detail = format!("its parent on {from} no longer directs it");
            let entry = Entry { kind: "approval_ended", session_id: &session_id, detail: &detail, ..Entry::default() };
            self.store.audit(entry)?;
        }
        Ok(())
    }

    /// None if the agent has no such mode.
    pub fn access_of(&self, agent: &str, mode: &str) -> Option<Access> {
        let portable = Access::ALL.into_iter().find(|access| access.name() == mode);
        portable.or_else(|| Some(self.store.manifest(agent).ok()?.mode(mode).ok()?.access))
    }

    fn correct_rights(&self, machine: &MachineName, session_id: &SessionId, summary: &mut Summary) {
        if let Some(record) = self.stored_record(session_id).filter(|record| record.machine == *machine) {
            record.correct(summary);
        } else if !machine.is_local() {
            // A box can't make a session of its own the child of one that is elsewhere.
            let machine_of =
                |id: &SessionId| self.machines.machine_of(id).or_else(|| Some(self.stored_record(id)?.machine));
            summary.parent.take_if(|parent| machine_of(&SessionId::new(&*parent)).is_some_and(|it| it != *machine));
        }
    }

    /// An answer would go to another session if the ask's id were that session's name or id, or were the id of an ask
    /// that the host has made there.
    fn drop_misleading_asks(&self, session_id: &SessionId, summary: &mut Summary) {
        let own_asks = self.own_asks.borrow();
        summary.asks.retain(|ask| {
            clock::is_id(&ask.ask_id)
                && !self.machines.has_session(&ask.ask_id)
                && own_asks.get(ask.ask_id.as_str()).is_none_or(|own| own.session_id == *session_id)
                && json::nesting(&json::line(&ask.request.input)) <= MAX_NESTING
        });
    }

    fn note_arrival(&self, machine: &MachineName, session_id: &SessionId) {
        let has_arrived = |record: &Record| record.moving_to.as_ref() == Some(machine);
        let Some(record) = self.stored_record(session_id).filter(has_arrived) else { return };
        let moved = Record { machine: machine.clone(), moving_to: None, approved_from: None, ..record };
        // If this fails, the next host finds `moving_to` and does it again.
        self.store.save_record(session_id, &moved).or_log("store that a session has moved");
        self.records.borrow_mut().insert(session_id.clone(), moved);
    }

    /// A release that kept no records leaves only the mirror, which is believed this once. It doesn't tell a child
    /// that the user approved from one whose route was revoked, so neither counts as approved.
    fn make_first_records(&self) -> Result<()> {
        if !self.store.needs_records()? {
            return Ok(());
        }
        let mut records = HashMap::new();
        for session_id in self.machines.session_ids() {
            let Some((machine, summary)) = self.machines.summary(&session_id) else { continue };
            if summary.owner.as_ref().is_some_and(|owner| !self.host_id.is_own(owner)) {
                continue;
            }
            let departure = summary.departure.as_ref().filter(|departure| self.host_id.is_own(&departure.host));
            let access = self.access_of(&summary.agent, &summary.mode).unwrap_or(Access::Ask);
            let record = Record {
                moving_to: departure.map(|departure| MachineName::new(&departure.to)),
                is_migrated: true,
                ..Record::as_reported(&machine, &summary, access)
            };
            records.insert(session_id, record);
        }
        self.store.save_first_records(&records)?;
        self.records.replace(self.store.records()?);
        Ok(())
    }
}
