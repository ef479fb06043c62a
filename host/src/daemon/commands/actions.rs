//! What each host command comes to, when a session gives it. A command that is not named here is refused.

use std::path::Path;

use drover_capabilities::Access;
use drover_protocol::agent::Flag;
use drover_protocol::host::{Handoff, HostCommand, LOCAL, Land, Run, Subject};
use drover_protocol::lane::Home;
use drover_protocol::screen::ScreenStep;
use drover_protocol::sidecar::Launch;
use drover_protocol::workflow::{RunWorkflow, Workflow};
use drover_protocol::{Code, Error, Result};

use super::{agents, lanes, profiles};
use crate::authority::{Action, Landing, Member, NewSession, Other, Relation, looser};
use crate::daemon::state::State;

const SETTINGS: &str = "it changes your settings";

pub struct Judged {
    pub action: Action<'static>,
    /// What it does, as the first line of an ask.
    pub words: String,
}

pub fn only_reads(command: &HostCommand) -> bool {
    use HostCommand as C;
    match command {
        C::List(_) | C::Subscribe(_) | C::Find(_) | C::Log(_) | C::Diff(_) | C::UsageOverTime(_) => true,
        C::Workflows(_) | C::ShowWorkflow(_) | C::CheckWorkflow(_) | C::RemovedLanes(_) => true,
        C::Targets(_) | C::Grants(_) | C::Audit(_) | C::VerifyAudit(_) | C::Channels(_) | C::Profiles(_) => true,
        C::Agents(_) | C::Accounts(_) | C::Limits(_) | C::Doctor(_) => true,
        // No question is put to such a client, so it has none to answer.
        C::TellSsh(_) => true,
        // It reaches only the commands of its own connection.
        C::Cancel(_) => true,
        C::ConnectMachine(connect) => !connect.fresh,
        C::Rules(change) => change.add.is_none() && change.remove.is_none(),
        C::Delegation(change) => {
            let has_cap = change.depth.or(change.count).is_some() || change.usd.is_some() || change.tokens.is_some();
            !has_cap && change.allow.is_none() && change.revoke.is_none()
        }
        C::ProjectMcp(project) => project.servers.is_none(),
        C::Skills(skills) => skills.edit.is_none(),
        C::ViewScreen(view) => !matches!(view.0.step, ScreenStep::Type { .. }),
        command => questioned_agent(command).is_some_and(|subject| unchecked_settings(&subject.launch).is_empty()),
    }
}

/// The agent that is started only to answer a question about itself.
fn questioned_agent(command: &HostCommand) -> Option<&Subject> {
    match command {
        HostCommand::Models(asked) => Some(&asked.0),
        HostCommand::SlashCommands(asked) => Some(&asked.0),
        HostCommand::Conversations(asked) => Some(&asked.0),
        HostCommand::Probe(asked) => Some(&asked.0),
        HostCommand::Recipe(asked) => Some(&asked.0),
        _ => None,
    }
}

/// Its environment would stay with the link, long after the session has ended.
pub fn opens_a_link(command: &HostCommand) -> bool {
    matches!(command, HostCommand::AddMachine(_) | HostCommand::ConnectMachine(_) | HostCommand::Doctor(_))
}

/// For a command that does more than read. Its `session` is an id.
pub fn judge(state: &State, requester: &Member, command_id: &str, command: &HostCommand) -> Result<Judged> {
    use HostCommand as C;
    let context = Context { state, requester, command_id };
    let plain = |action, words: &str| Ok(Judged { action, words: words.to_owned() });
    let exceptional = |reason, words: &str| plain(Action::Exceptional(reason), words);
    match command {
        C::Run(run) => context.run(run),
        C::OneShot(call) => context.one_shot(&call.subject),
        C::Adopt(adopt) => context.adopt(&adopt.subject),
        C::Branch(branch) => context.branch(&branch.session),
        C::Handoff(handoff) => context.handoff(handoff),
        C::Send(send) => context.prompt(&send.session, "send a prompt to"),
        C::Resume(resume) => context.prompt(&resume.session, "resume"),
        C::Interrupt(interrupt) => context.about(&interrupt.session, "interrupt", Action::Stop),
        C::Pause(pause) => context.about(&pause.session, "pause", Action::Stop),
        C::Stop(stop) => context.about(&stop.session, "stop", Action::Stop),
        C::Release(release) => context.about(&release.session, "release", Action::Stop),
        C::TakeBack(wanted) => context.about(&wanted.session, "take back an \"always\" of", Action::Stop),
        C::Remove(remove) => context.about(&remove.session, "remove", |session| match session.relation {
            _ if remove.force => Action::Exceptional("it may delete work that has not landed"),
            Relation::Itself => Action::Exceptional("it deletes the session's own log"),
            _ => Action::Stop(session),
        }),
        C::Set(set) if set.choices.mode.is_some() => plain(Action::UserOnly, ""),
        C::Set(set) => context.about(&set.session, "change the settings of", |session| {
            let changes_login = set.choices.account.is_some() || set.choices.on_limit.is_some();
            if changes_login { Action::Exceptional("it picks one of your accounts") } else { Action::Change(session) }
        }),
        C::Rewind(rewind) => context.about(&rewind.session, "rewind", Action::Change),
        C::Undo(undo) => context.about(&undo.session, "undo a turn of", Action::Change),
        C::SyncLane(sync) => context.about(&sync.session, "merge the base into", Action::Change),
        C::Land(land) => context.land(land),
        C::Publish(publish) => {
            context.about(&publish.session, "publish", |_| Action::Exceptional("it pushes in your name"))
        }
        C::Move(wanted) => {
            context.about(&wanted.session, "move", |_| Action::Exceptional("it takes a session to another machine"))
        }
        C::Forward(forward) => {
            context.about(&forward.session, "forward a port of", |_| Action::Exceptional("it opens a port"))
        }
        C::ViewScreen(view) => context.about(&state.find(&view.0.session_id)?.id, "type into", |session| {
            // Keys can answer the agent's dialogs.
            let may_type = session.relation == Relation::Descendant && session.machine == requester.machine;
            if may_type { Action::RunPrograms { elsewhere: false } } else { Action::UserOnly }
        }),
        C::Restore(_) => exceptional("it brings back a session that was removed", "restore a lane"),
        C::DiscardLane(_) => exceptional("it may delete work that has not landed", "delete a removed lane for good"),
        C::LendPort(_) => exceptional("it opens a port", "lend a port of this machine"),
        C::Execute(execute) => plain(context.programs_on(&execute.machine), "run a command"),
        C::RunWorkflow(wanted) => context.workflow(wanted),
        C::ResumeWorkflow(resume) => {
            exceptional("its steps have the rights of whoever started it", &format!("resume the run {}", resume.run))
        }
        C::CancelWorkflow(cancel) => context.own_run(&cancel.run, "cancel"),
        C::RemoveWorkflow(remove) => context.own_run(&remove.run, "forget"),
        // Only the client that has opened a terminal knows its id, and opening one asks.
        C::Terminal(_) => plain(Action::Read, ""),
        C::OpenTerminal(_) => exceptional(SETTINGS, "install an agent, or sign one in or out"),
        C::AddMachine(_) => exceptional(SETTINGS, "add a machine"),
        C::ConnectMachine(_) => exceptional("it cuts the link", "renew the link to a machine"),
        C::RemoveMachine(_) => exceptional(SETTINGS, "remove a machine"),
        C::AddAgent(_) => exceptional(SETTINGS, "add an agent"),
        C::RemoveAgent(_) => exceptional(SETTINGS, "remove an agent"),
        C::ChangeProgram(_) => exceptional(SETTINGS, "change which program an agent is"),
        C::ChangeHooks(_) => exceptional(SETTINGS, "change an agent's hooks"),
        C::AddAccount(_) => exceptional(SETTINGS, "add an account"),
        C::RemoveAccount(_) => exceptional(SETTINGS, "remove an account, with its login"),
        C::SaveProfile(_) => exceptional(SETTINGS, "save a profile"),
        C::RemoveProfile(_) => exceptional(SETTINGS, "remove a profile"),
        C::ProjectMcp(_) => exceptional(SETTINGS, "set the MCP servers of a project"),
        C::Skills(_) => exceptional(SETTINGS, "change the agents' skills"),
        C::RemoveChannel(_) => exceptional(SETTINGS, "remove a notification"),
        C::TestChannel(_) => exceptional("it notifies you", "test a notification"),
        C::Revoke(_) => exceptional("it ends a grant of yours", "revoke a grant"),
        // A session's own binary must not become the host.
        C::Shutdown(shutdown) if shutdown.upgrade => plain(Action::UserOnly, ""),
        C::Shutdown(_) => exceptional("it stops the host for everyone", "shut the host down"),
        C::Answer(_) | C::Trust(_) | C::AddTarget(_) | C::RemoveTarget(_) | C::Rules(_) | C::Delegation(_) => {
            plain(Action::UserOnly, "")
        }
        C::AddChannel(_) | C::AcceptLoss(_) => plain(Action::UserOnly, ""),
        command => match questioned_agent(command) {
            Some(subject) => plain(context.programs_on(machine_of(&subject.machine)), "start an agent, to question it"),
            None => plain(Action::Undecided, ""),
        },
    }
}

fn machine_of(named: &Option<String>) -> &str {
    named.as_deref().unwrap_or(LOCAL)
}

/// Those that `delegate` doesn't offer, and that can run a program or use a login whatever the mode.
fn unchecked_settings(launch: &Launch) -> Vec<&'static str> {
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

struct Context<'a> {
    state: &'a State,
    requester: &'a Member,
    command_id: &'a str,
}

impl Context<'_> {
    fn other(&self, session_id: &str) -> Result<Other> {
        self.state.other(&self.requester.id, session_id)
    }

    fn about(&self, session_id: &str, verb: &str, action: impl FnOnce(Other) -> Action<'static>) -> Result<Judged> {
        let session = self.other(session_id)?;
        let words =
            format!("{verb} {} on {}, which is in the mode {}", session.name, session.machine, session.access.name());
        Ok(Judged { action: action(session), words })
    }

    fn prompt(&self, session_id: &str, verb: &str) -> Result<Judged> {
        let cap = self.state.cap_on_prompt(&self.requester.id, session_id)?;
        self.about(session_id, verb, |session| Action::Prompt { session, cap })
    }

    fn programs_on(&self, machine: &str) -> Action<'static> {
        Action::RunPrograms { elsewhere: machine != self.requester.machine }
    }

    fn start(&self, mut new: NewSession, words: String) -> Result<Judged> {
        // The command's id becomes the session's, so a command that comes again finds its own child there.
        if let Ok(existing) = self.other(self.command_id) {
            if existing.relation != Relation::Descendant {
                return Err(Error::new(Code::AlreadyExists, format!("{} has that id", existing.name))
                    .hint("send the command under a new id"));
            }
            new.access = looser(new.access, existing.access);
            new.cap = None;
        }
        let words = format!("{words} on {}, in the mode {}", new.machine, new.access.name());
        Ok(Judged { action: Action::Start(new), words })
    }

    /// With what its profile adds, which is the user's own.
    fn new_session(&self, agent: &str, machine: &str, launch: &Launch) -> Result<NewSession> {
        let (agent, filled) = profiles::resolve(&self.state.store, agent.to_owned(), launch.clone())?;
        let manifest = agents::manifest(&self.state.store, &agent)?;
        let access = manifest.mode(filled.mode.as_deref().unwrap_or(Access::Ask.name()))?.access;
        let mut settings = unchecked_settings(launch);
        if access != Access::Full && !manifest.capabilities.has(Flag::CanAsk) {
            settings.push("an agent that can't ask");
        }
        Ok(NewSession {
            machine: machine.to_owned(),
            access,
            sandboxed: launch.sandbox.is_some(),
            unchecked_settings: settings,
            has_unseen_scenario: launch.scenario.is_some(),
            cap: self.state.cap_on_start(&self.requester.id)?,
            source: None,
        })
    }

    fn new_session_in_folder(&self, agent: &str, machine: &Option<String>, launch: &Launch) -> Result<NewSession> {
        let mut new = self.new_session(agent, machine_of(machine), launch)?;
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
        let Some((_, own)) = self.state.summary(&self.requester.id) else { return false };
        Path::new(dir).is_absolute() && Path::new(dir).canonicalize().is_ok_and(|dir| dir.starts_with(&own.dir))
    }

    fn run(&self, run: &Run) -> Result<Judged> {
        let mut new = self.new_session_in_folder(&run.agent, &run.machine, &run.launch)?;
        let sent = run.lane.as_ref().and_then(|lane| lane.send_from.as_ref()).filter(|_| new.machine != LOCAL);
        if sent.is_some_and(|dir| !self.is_in_own_folder(dir)) {
            new.unchecked_settings.push("another repository");
        }
        self.start(new, format!("start {}", run.agent))
    }

    fn one_shot(&self, Subject { agent, machine, launch, .. }: &Subject) -> Result<Judged> {
        let new = NewSession { access: Access::Plan, ..self.new_session_in_folder(agent, machine, launch)? };
        self.start(new, format!("give one prompt to {agent}"))
    }

    fn adopt(&self, Subject { agent, machine, launch, .. }: &Subject) -> Result<Judged> {
        let mut new = self.new_session(agent, machine_of(machine), launch)?;
        new.unchecked_settings.push("a conversation of yours, in its folder");
        self.start(new, format!("adopt a conversation of {agent}"))
    }

    fn branch(&self, session_id: &str) -> Result<Judged> {
        let source = self.other(session_id)?;
        let words = format!("branch {}", source.name);
        let new = NewSession {
            machine: source.machine.clone(),
            access: source.access,
            sandboxed: source.sandboxed,
            unchecked_settings: Vec::new(),
            has_unseen_scenario: false,
            cap: self.state.cap_on_start(&self.requester.id)?,
            source: Some(source),
        };
        self.start(new, words)
    }

    fn handoff(&self, handoff: &Handoff) -> Result<Judged> {
        let source = self.other(&handoff.session)?;
        let mode = lanes::mode_after_handoff(handoff.mode.clone(), &self.state.find(&handoff.session)?);
        let new = self.new_session(&handoff.agent, &source.machine, &Launch { mode, ..Launch::default() })?;
        let words = format!("stop {}, and hand its work to {}", source.name, handoff.agent);
        self.start(NewSession { sandboxed: source.sandboxed, source: Some(source), ..new }, words)
    }

    fn land(&self, Land { sync, into, skip_checks }: &Land) -> Result<Judged> {
        let session = self.other(&sync.session)?;
        let lane = lanes::lane_of(&self.state.find(&sync.session)?)?;
        let home = into.clone().map_or(lane.home, |dir| Home { machine: LOCAL.to_owned(), dir });
        let words = format!("land {} in {} of {}:{}", session.name, lane.base, home.machine, home.dir);
        Ok(Judged {
            action: Action::Land(Landing { session, home, is_irregular: *skip_checks || into.is_some() }),
            words,
        })
    }

    fn workflow(&self, wanted: &RunWorkflow) -> Result<Judged> {
        let workflow = Workflow::parse(&wanted.file, wanted.text.as_bytes())?;
        let names_machines = !wanted.stays_at_origin && workflow.steps.iter().any(|step| step.on.is_some());
        let elsewhere = names_machines || wanted.origin.machine != self.requester.machine;
        Ok(Judged { action: Action::RunPrograms { elsewhere }, words: "run a workflow".to_owned() })
    }

    fn own_run(&self, typed: &str, verb: &str) -> Result<Judged> {
        let run = &self.state.find_run(typed)?.plan;
        let action = match self.state.store.starter_of(&run.id)? {
            Some(starter) => self.other(&starter).ok().map(Action::Stop),
            None => None,
        };
        let action = action.unwrap_or(Action::Exceptional("the session did not start that run"));
        Ok(Judged { action, words: format!("{verb} the run {}", run.name) })
    }
}
