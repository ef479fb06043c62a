//! The steps that every new session takes: its record, its name, and the command that makes it.

use std::rc::Rc;

use drover_capabilities::{Access, Manifest};
use drover_protocol::ids::{CommandId, MachineName, SessionId};
use drover_protocol::wire::command::Command;
use drover_protocol::{Code, Env, Error, Result, sidecar};
use drover_system::log::OrLog;
use serde::Deserialize;

use super::command_context::{CommandContext, Starter};
use super::layers::Layers;
use crate::machines::{Machines, env_for, on_machine};
use crate::sessions::{Sessions, scenario_hash};
use crate::store::Record;

pub struct Creation<'a> {
    pub session_id: &'a SessionId,
    pub machine: &'a MachineName,
    pub agent: &'a str,
    /// Without one, it is named after its agent.
    pub name: Option<String>,
    /// None for a copy of a session that has no record.
    pub record: Option<Record>,
}

pub struct Launcher {
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
}

impl Launcher {
    pub fn new(layers: &Layers) -> Self {
        Self { machines: Rc::clone(&layers.machines), sessions: Rc::clone(&layers.sessions) }
    }

    /// The rights that `subject` starts with, in a session that has no lane.
    pub fn record_for(&self, context: &CommandContext, machine: &MachineName, subject: &sidecar::Subject) -> Record {
        let launch = &subject.launch;
        let mode = launch.mode.as_deref().unwrap_or(Access::Ask.name());
        // The fake agent may have the modes of another, which only the subject's own manifest shows.
        let own_manifest = subject.manifest.as_ref().and_then(|manifest| Manifest::deserialize(manifest).ok());
        let access = own_manifest.and_then(|manifest| Some(manifest.mode(mode).ok()?.access));
        let is_scenario_seen = context.starter.as_ref().is_none_or(|it| it.is_approved || it.has_seen_scenario);
        let record = Record {
            machine: machine.clone(),
            moving_to: None,
            parent: launch.parent.as_ref().map(SessionId::new),
            agent: subject.agent.clone(),
            access: access.or_else(|| self.sessions.access_of(&subject.agent, mode)).unwrap_or(Access::Plan),
            sandboxed: launch.sandbox.is_some(),
            lane: None,
            scenario: launch.scenario.as_ref().filter(|_| is_scenario_seen).map(scenario_hash),
            approved_from: None,
            is_migrated: false,
            backup: launch.backup,
        };
        with_starter(context, record)
    }

    /// Records a session and has its machine make it, under a name that no other can take meanwhile.
    /// The command has the session's id, so that a repeat makes no second session.
    pub async fn create<C: Command>(&self, new: Creation<'_>, command: impl FnOnce(String) -> C) -> Result<()> {
        let Creation { session_id, machine, agent, name: wanted_name, record } = new;
        let existing = self.sessions.view(session_id);
        if let Some(other) = existing.as_ref().filter(|session| *machine != session.machine) {
            let message = format!("{} on {} has the id {session_id}", other.name, other.machine);
            return Err(Error::new(Code::AlreadyExists, message).hint("send the command under a new id"));
        }
        let earlier_name =
            existing.as_ref().map(|it| it.name.clone()).or_else(|| self.sessions.reserved_name(session_id));
        let name = match earlier_name {
            Some(name) => name,
            None => self.sessions.free_name(agent, wanted_name.as_deref())?,
        };
        if let Some(record) = record.filter(|_| existing.is_none()) {
            self.sessions.save_record(session_id, record)?;
        }
        tracing::info!("starting the session {name} of {agent} on {machine}, with the id {session_id}");
        self.sessions.reserve_name(session_id, &name);
        let made =
            self.machines.command(machine, &CommandId::new(session_id.as_str()), session_id, &command(name)).await;
        self.sessions.release_name(session_id);
        // A machine that is out of reach may have made it all the same, so the record stays then.
        if made.is_err() && self.machines.is_up(machine) && !self.machines.has_session(session_id) {
            self.sessions.forget_record(session_id).or_log("forget the record of a session that failed to start");
        }
        made.map(drop).map_err(|error| on_machine(machine, error))
    }

    /// Starts the session's agent if it runs in a terminal. Any other agent waits for its first prompt.
    pub async fn open_terminal(&self, session_id: &SessionId, caller_env: Option<Env>) -> Result<()> {
        let Some(session) = self.sessions.view(session_id).filter(|session| session.terminal) else { return Ok(()) };
        let machine = session.machine_name();
        let resume = sidecar::Resume { session_id: session.id, caller_env: env_for(&machine, caller_env) };
        self.machines.new_command(&machine, session_id, &resume).await.map(drop)
    }
}

/// If the command is a session's, the new session becomes its child.
pub fn with_starter(context: &CommandContext, record: Record) -> Record {
    let Some(Starter { session, is_approved, .. }) = &context.starter else { return record };
    let approved_from = (*is_approved && session.machine != record.machine).then(|| session.machine.clone());
    Record { parent: Some(session.id.clone()), approved_from, ..record }
}
