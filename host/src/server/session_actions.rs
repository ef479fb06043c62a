//! Turns a session's command into the [`Action`] that `authorize` judges, by the host's records.

use std::path::Path;

use drover_capabilities::Access;
use drover_protocol::config::workflow::Workflow;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::lane::Home;
use drover_protocol::host::{Handoff, Land, Run, RunWorkflow, Subject};
use drover_protocol::ids::{CommandId, LOCAL, MachineName, SessionId};
use drover_protocol::session::launch::Launch;
use drover_protocol::{Code, Error, Result};

use super::host::Host;
use crate::authority::{Action, Landing, NewSession, Relation, Requester, TargetSession};
use crate::features::control::mode_after_handoff;
use crate::features::lanes::lane_of;
use crate::sessions::looser;

pub struct DescribedAction {
    pub action: Action<'static>,
    /// What it does, as the first line of an ask.
    pub words: String,
}

/// The settings that can run a program or use a login whatever the mode. `delegate` offers none of them.
pub fn unchecked_settings(launch: &Launch) -> Vec<&'static str> {
    let settings = [
        ("arguments", !launch.args.is_empty()),
        ("variables", !launch.env.is_empty()),
        ("MCP servers", !launch.mcp_servers.is_empty()),
        ("an account", launch.account.is_some() || !launch.on_limit.is_empty()),
        ("a terminal", launch.terminal),
        ("a scenario", launch.scenario.is_some()),
        ("paths for the sandbox", launch.sandbox.as_ref().is_some_and(|it| *it != Default::default())),
    ];
    settings.into_iter().filter_map(|(name, is_set)| is_set.then_some(name)).collect()
}

pub struct ActionBuilder<'a> {
    pub host: &'a Host,
    pub requester: &'a Requester,
    pub command_id: &'a CommandId,
}

impl ActionBuilder<'_> {
    fn target(&self, session_id: &str) -> Result<TargetSession> {
        self.host.layers.authority.target(&self.requester.id, &SessionId::new(session_id))
    }

    pub fn about(
        &self,
        session_id: &str,
        verb: &str,
        action: impl FnOnce(TargetSession) -> Action<'static>,
    ) -> Result<DescribedAction> {
        let session = self.target(session_id)?;
        let words =
            format!("{verb} {} on {}, which is in the mode {}", session.name, session.machine, session.access.name());
        Ok(DescribedAction { action: action(session), words })
    }

    pub fn prompt(&self, session_id: &str, verb: &str) -> Result<DescribedAction> {
        let cap = self.host.layers.authority.cap_on_prompt(&self.requester.id, &SessionId::new(session_id))?;
        self.about(session_id, verb, |session| Action::Prompt { session, cap })
    }

    /// Keys can answer an agent's dialogs, so a session may type only into its own descendants on its machine.
    pub fn typing(&self, typed: &str) -> Result<DescribedAction> {
        self.about(&self.host.layers.sessions.find(typed)?.id, "type into", |session| {
            let may_type = session.relation == Relation::Descendant && session.machine == self.requester.machine;
            if may_type { Action::RunPrograms { elsewhere: false } } else { Action::UserOnly }
        })
    }

    pub fn programs(&self, machine: &MachineName, words: &str) -> Result<DescribedAction> {
        let action = Action::RunPrograms { elsewhere: *machine != self.requester.machine };
        Ok(DescribedAction { action, words: words.to_owned() })
    }

    pub fn run(&self, run: &Run) -> Result<DescribedAction> {
        let mut new = self.new_session_in_folder(&run.agent, &run.machine, &run.launch)?;
        let sent = run.lane.as_ref().and_then(|lane| lane.send_from.as_ref()).filter(|_| !new.machine.is_local());
        if sent.is_some_and(|dir| !self.is_in_own_folder(dir)) {
            new.unchecked_settings.push("another repository");
        }
        self.start(new, &format!("start {}", run.agent))
    }

    pub fn one_shot(&self, Subject { agent, machine, launch, .. }: &Subject) -> Result<DescribedAction> {
        let new = NewSession { access: Access::Plan, ..self.new_session_in_folder(agent, machine, launch)? };
        self.start(new, &format!("give one prompt to {agent}"))
    }

    pub fn adopt(&self, Subject { agent, machine, launch, .. }: &Subject) -> Result<DescribedAction> {
        let mut new = self.new_session(agent, MachineName::or_local(machine.clone()), launch)?;
        new.unchecked_settings.push("a conversation of yours, in its folder");
        self.start(new, &format!("adopt a conversation of {agent}"))
    }

    pub fn branch(&self, session_id: &str) -> Result<DescribedAction> {
        let source = self.target(session_id)?;
        let words = format!("branch {}", source.name);
        let new = NewSession {
            machine: source.machine.clone(),
            access: source.access,
            sandboxed: source.sandboxed,
            unchecked_settings: Vec::new(),
            has_unseen_scenario: false,
            cap: self.host.layers.authority.cap_on_start(&self.requester.id)?,
            source: Some(source),
        };
        self.start(new, &words)
    }

    pub fn handoff(&self, handoff: &Handoff) -> Result<DescribedAction> {
        let source = self.target(&handoff.session)?;
        let mode = mode_after_handoff(handoff.mode.clone(), &self.host.layers.sessions.find(&handoff.session)?);
        let new = self.new_session(&handoff.agent, source.machine.clone(), &Launch { mode, ..Launch::default() })?;
        let words = format!("stop {}, and hand its work to {}", source.name, handoff.agent);
        self.start(NewSession { sandboxed: source.sandboxed, source: Some(source), ..new }, &words)
    }

    pub fn land(&self, Land { sync, into, skip_checks, .. }: &Land) -> Result<DescribedAction> {
        let session = self.target(&sync.session)?;
        let lane = lane_of(&self.host.layers.sessions.find(&sync.session)?)?;
        let home = into.clone().map_or(lane.home, |dir| Home { machine: LOCAL.to_owned(), dir });
        let words = format!("land {} in {} of {}:{}", session.name, lane.base, home.machine, home.dir);
        let is_irregular = *skip_checks || into.is_some();
        Ok(DescribedAction { action: Action::Land(Landing { session, home, is_irregular }), words })
    }

    pub fn workflow(&self, wanted: &RunWorkflow) -> Result<DescribedAction> {
        let workflow = Workflow::parse(&wanted.file, wanted.text.as_bytes())?;
        let names_machines = !wanted.stays_at_origin && workflow.steps.iter().any(|step| step.on.is_some());
        let elsewhere = names_machines || self.requester.machine != wanted.origin.machine;
        Ok(DescribedAction { action: Action::RunPrograms { elsewhere }, words: "run a workflow".to_owned() })
    }

    /// Ending a run is like stopping the session that has started it.
    pub fn end_of_run(&self, typed: &str, verb: &str) -> Result<DescribedAction> {
        let run = self.host.features.workflows.show(typed)?;
        let starter = self.host.layers.store.starter_of(&run.id)?.and_then(|starter| self.target(&starter).ok());
        let action = starter.map_or(Action::Exceptional("the session did not start that run"), Action::Stop);
        Ok(DescribedAction { action, words: format!("{verb} the run {}", run.name) })
    }

    fn start(&self, mut new: NewSession, words: &str) -> Result<DescribedAction> {
        // The command's id becomes the session's, so a command that comes again finds its own child there.
        if let Ok(existing) = self.target(self.command_id) {
            if existing.relation != Relation::Descendant {
                return Err(Error::new(Code::AlreadyExists, format!("{} has that id", existing.name))
                    .hint("send the command under a new id"));
            }
            new.access = looser(new.access, existing.access);
            new.cap = None;
        }
        let words = format!("{words} on {}, in the mode {}", new.machine, new.access.name());
        Ok(DescribedAction { action: Action::Start(new), words })
    }

    /// The mode may come from a profile. A profile's other settings are the user's own, and so are not held against
    /// the requester.
    fn new_session(&self, agent: &str, machine: MachineName, launch: &Launch) -> Result<NewSession> {
        let layers = &self.host.layers;
        let (agent, with_profile) = layers.store.resolve_profile(agent.to_owned(), launch.clone())?;
        let manifest = layers.store.manifest(&agent)?;
        let access = manifest.mode(with_profile.mode.as_deref().unwrap_or(Access::Ask.name()))?.access;
        let mut settings = unchecked_settings(launch);
        if access != Access::Full && !manifest.capabilities.has(Flag::CanAsk) {
            settings.push("an agent that can't ask");
        }
        Ok(NewSession {
            machine,
            access,
            sandboxed: launch.sandbox.is_some(),
            unchecked_settings: settings,
            has_unseen_scenario: launch.scenario.is_some(),
            cap: layers.authority.cap_on_start(&self.requester.id)?,
            source: None,
        })
    }

    fn new_session_in_folder(&self, agent: &str, machine: &Option<String>, launch: &Launch) -> Result<NewSession> {
        let mut new = self.new_session(agent, MachineName::or_local(machine.clone()), launch)?;
        // These are the folders that `delegate` would use: the requester's own, or the home folder of another machine.
        let is_usual = match &launch.dir {
            Some(dir) => new.machine == self.requester.machine && self.is_in_own_folder(dir),
            None => new.machine != self.requester.machine,
        };
        if !is_usual {
            new.unchecked_settings.push("another folder");
        }
        Ok(new)
    }

    fn is_in_own_folder(&self, dir: &str) -> bool {
        let own_dir = self.host.layers.machines.with_summary(&self.requester.id, |_, own| own.dir.clone());
        let Some(own_dir) = own_dir else { return false };
        Path::new(dir).is_absolute() && Path::new(dir).canonicalize().is_ok_and(|dir| dir.starts_with(own_dir))
    }
}
