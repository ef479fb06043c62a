//! What each command amounts to when a session gives it. The match is exhaustive, so a new command doesn't compile
//! until someone has decided that.

use drover_protocol::Result;
use drover_protocol::broker::Delegation;
use drover_protocol::domain::device::DeviceRights;
use drover_protocol::domain::screen::ScreenStep;
use drover_protocol::host::{HostCommand, Subject};
use drover_protocol::ids::MachineName;

use super::session_actions::{ActionBuilder, DescribedAction, unchecked_settings};
use crate::authority::{Action, Relation, TargetSession};

const SETTINGS: &str = "it changes your settings";

type Build<'a> = Box<dyn FnOnce(&ActionBuilder) -> Result<DescribedAction> + 'a>;

enum Rule<'a> {
    /// Anyone may give the command.
    OnlyReads,
    Action(Build<'a>),
}

pub fn only_reads(command: &HostCommand) -> bool {
    matches!(rule_for(command), Rule::OnlyReads)
}

/// The command's `session`, if it has one, has to be an id.
pub fn action_of(command: &HostCommand, builder: &ActionBuilder) -> Result<DescribedAction> {
    match rule_for(command) {
        Rule::OnlyReads => Ok(DescribedAction { action: Action::Read, words: String::new() }),
        Rule::Action(build) => build(builder),
    }
}

/// The environment of such a command would stay with the link, long after its session has ended.
pub fn opens_a_link(command: &HostCommand) -> bool {
    matches!(command, HostCommand::AddMachine(_) | HostCommand::ConnectMachine(_) | HostCommand::Doctor(_))
}

/// No device pairs another, so that removing it ends all that it was given.
pub fn device_may(rights: DeviceRights, command: &HostCommand) -> bool {
    use HostCommand as C;
    match command {
        C::AddDevice(_) | C::PairDevice(_) | C::CheckDevice(_) | C::PressButton(_) => false,
        C::ServePublicly(_) | C::StopServingPublicly(_) | C::Shutdown(_) => false,
        // The port would be served on the host's machine.
        C::Forward(_) | C::LendPort(_) => false,
        C::PushKey(_) | C::SetPush(_) => true,
        C::Answer(_) => rights >= DeviceRights::Answer,
        // These start programs, show settings that may hold a token, or resize the user's own terminal.
        C::Models(_)
        | C::SlashCommands(_)
        | C::Conversations(_)
        | C::Probe(_)
        | C::ProjectMcp(_)
        | C::Profiles(_)
        | C::ViewScreen(_) => rights == DeviceRights::Act,
        _ => rights == DeviceRights::Act || only_reads(command),
    }
}

fn rule_for(command: &HostCommand) -> Rule<'_> {
    use HostCommand as C;
    match command {
        C::List(_) | C::Subscribe(_) | C::Find(_) | C::Log(_) | C::Diff(_) | C::UsageOverTime(_) => Rule::OnlyReads,
        C::ListQueue(_) | C::SessionCommands(_) | C::Search(_) | C::Wait(_) | C::Prunable(_) => Rule::OnlyReads,
        C::DiffPaths(_) | C::ListChanges(_) | C::DiffFile(_) | C::FindPaths(_) => Rule::OnlyReads,
        C::Workflows(_) | C::ShowWorkflow(_) | C::CheckWorkflow(_) | C::RemovedLanes(_) => Rule::OnlyReads,
        C::Targets(_) | C::Grants(_) | C::Audit(_) | C::VerifyAudit(_) => Rule::OnlyReads,
        C::Channels(_) | C::Profiles(_) | C::Agents(_) | C::Accounts(_) | C::Limits(_) | C::Doctor(_) => {
            Rule::OnlyReads
        }
        C::Schedules(_) | C::Devices(_) | C::DescribeHost(_) | C::AwaitDeviceRemoval(_) => Rule::OnlyReads,
        // A log holds no prompt, no file's content and no secret.
        C::ReadLog(_) => Rule::OnlyReads,
        // No question is put to a session's client, so it has none to answer.
        C::TellSsh(_) => Rule::OnlyReads,
        // It reaches only the commands of its own connection.
        C::Cancel(_) => Rule::OnlyReads,
        C::ConnectMachine(connect) if !connect.fresh => Rule::OnlyReads,
        C::Rules(change) if change.add.is_none() && change.remove.is_none() => Rule::OnlyReads,
        C::Delegation(change) if changes_nothing(change) => Rule::OnlyReads,
        C::ProjectMcp(project) if project.servers.is_none() => Rule::OnlyReads,
        C::Skills(skills) if skills.edit.is_none() => Rule::OnlyReads,
        C::ViewScreen(view) if !matches!(view.0.step, ScreenStep::Type { .. }) => Rule::OnlyReads,

        C::Models(asked) => question_to_agent(&asked.0),
        C::SlashCommands(asked) => question_to_agent(&asked.0),
        C::Conversations(asked) => question_to_agent(&asked.0),
        C::Probe(asked) => question_to_agent(&asked.0),
        C::Recipe(asked) => question_to_agent(&asked.0),

        C::Run(run) => built(|builder| builder.run(run)),
        C::OneShot(call) => built(|builder| builder.one_shot(&call.subject)),
        C::Adopt(adopt) => built(|builder| builder.adopt(&adopt.subject)),
        C::Branch(branch) => built(|builder| builder.branch(&branch.session)),
        C::Handoff(handoff) => built(|builder| builder.handoff(handoff)),
        C::Send(send) => built(|builder| builder.prompt(&send.session, "send a prompt to")),
        C::Resume(resume) => built(|builder| builder.prompt(&resume.session, "resume")),
        C::Land(land) => built(|builder| builder.land(land)),
        C::ViewScreen(view) => built(|builder| builder.typing(&view.0.session_id)),

        C::Interrupt(interrupt) => about(&interrupt.session, "interrupt", Action::Stop),
        C::Pause(pause) => about(&pause.session, "pause", Action::Stop),
        C::Stop(stop) => about(&stop.session, "stop", Action::Stop),
        C::Release(release) => about(&release.session, "release", Action::Stop),
        C::TakeBack(wanted) => about(&wanted.session, "take back an \"always\" of", Action::Stop),
        C::Remove(remove) if remove.force => {
            about(&remove.session, "remove", |_| Action::Exceptional("it may delete work that has not landed"))
        }
        C::Remove(remove) => about(&remove.session, "remove", |session| match session.relation {
            Relation::Itself => Action::Exceptional("it deletes the session's own log"),
            Relation::Descendant | Relation::Stranger => Action::Stop(session),
        }),
        C::Archive(archive) if archive.force || archive.discard => {
            about(&archive.session, "archive", |_| Action::Exceptional("it may delete work that has not landed"))
        }
        C::Archive(archive) => about(&archive.session, "archive", |session| match session.relation {
            Relation::Itself => Action::Exceptional("it takes the session's own lane away"),
            Relation::Descendant | Relation::Stranger => Action::Stop(session),
        }),
        C::ChangeQueue(wanted) => {
            about(&wanted.session, "change the queue of", |_| Action::Exceptional("those prompts may be yours"))
        }
        C::Rename(rename) => {
            about(&rename.session, "rename", |_| Action::Exceptional("your commands would then mean another session"))
        }
        C::OpenProgram(open) => {
            about(&open.session, "run a command in the folder of", |_| Action::Exceptional("it runs with your rights"))
        }
        C::Set(set) if set.choices.mode.is_some() => user_only(),
        C::Set(set) if set.choices.account.is_some() || set.choices.on_limit.is_some() => {
            about(&set.session, "change the settings of", |_| Action::Exceptional("it picks one of your accounts"))
        }
        C::Set(set) => about(&set.session, "change the settings of", Action::Change),
        C::Rewind(rewind) => about(&rewind.session, "rewind", Action::Change),
        C::Undo(undo) => about(&undo.session, "undo a turn of", Action::Change),
        C::SyncLane(sync) => about(&sync.session, "merge the base into", Action::Change),
        C::Publish(publish) => about(&publish.session, "publish", |_| Action::Exceptional("it pushes in your name")),
        C::Move(wanted) => {
            about(&wanted.session, "move", |_| Action::Exceptional("it takes a session to another machine"))
        }
        C::Rescue(wanted) => {
            about(&wanted.session, "rescue", |_| Action::Exceptional("it gives up what came after a backup"))
        }
        C::Forward(forward) => about(&forward.session, "forward a port of", |_| Action::Exceptional("it opens a port")),

        C::Execute(execute) => built(|builder| builder.programs(&MachineName::new(&execute.machine), "run a command")),
        C::RunWorkflow(wanted) => built(|builder| builder.workflow(wanted)),
        C::CancelWorkflow(cancel) => built(|builder| builder.end_of_run(&cancel.run, "cancel")),
        C::RemoveWorkflow(remove) => built(|builder| builder.end_of_run(&remove.run, "forget")),
        C::ResumeWorkflow(resume) => {
            exceptional("its steps have the rights of whoever started it", &format!("resume the run {}", resume.run))
        }

        C::Restore(_) => exceptional("it brings back a session that was removed", "restore a lane"),
        C::DiscardLane(_) => exceptional("it may delete work that has not landed", "delete a removed lane for good"),
        C::SetLogLevel(_) => exceptional("a lower level hides what happens from the logs", "change the level of a log"),
        C::LendPort(_) => exceptional("it opens a port", "lend a port of this machine"),
        // Only the client that has opened a terminal or a program knows its id, and opening one asks.
        C::Terminal(_) | C::Program(_) => fixed(Action::Read, ""),
        C::OpenTerminal(_) => exceptional(SETTINGS, "install an agent, or sign one in or out"),
        C::AddMachine(_) => exceptional(SETTINGS, "add a machine"),
        C::ConnectMachine(_) => exceptional("it cuts the link", "renew the link to a machine"),
        C::ReleaseMachine(_) => exceptional("it ends all that runs there", "release a machine"),
        C::RemoveMachine(_) => exceptional(SETTINGS, "remove a machine"),
        C::PurgeMachine(_) => exceptional("it deletes every session and login there", "take drover off a machine"),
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
        C::RemoveSchedule(_) => exceptional(SETTINGS, "remove a schedule"),
        C::RemoveDevice(_) => exceptional(SETTINGS, "remove a device"),
        C::RemoveChannel(_) => exceptional(SETTINGS, "remove a notification"),
        C::TestChannel(_) => exceptional("it notifies you", "test a notification"),
        C::Revoke(_) => exceptional("it ends a grant of yours", "revoke a grant"),
        // A session's own binary must not become the host.
        C::Shutdown(shutdown) if shutdown.upgrade => user_only(),
        C::Shutdown(_) => exceptional("it stops the host for everyone", "shut the host down"),

        // The first gives an agent programs to run, and the second speaks for the user's own program.
        C::Configure(_) | C::AnswerCall(_) => user_only(),
        C::Answer(_) | C::Trust(_) | C::AddTarget(_) | C::RemoveTarget(_) => user_only(),
        C::Rules(_) | C::Delegation(_) | C::AddChannel(_) | C::AcceptLoss(_) => user_only(),
        // A schedule's runs have the user's rights, long after the session has ended.
        C::AddSchedule(_) | C::ConnectHost(_) | C::ServePublicly(_) | C::StopServingPublicly(_) => user_only(),
        C::AddDevice(_) | C::PairDevice(_) | C::CheckDevice(_) | C::PressButton(_) | C::PushKey(_) | C::SetPush(_) => {
            user_only()
        }
    }
}

fn changes_nothing(change: &Delegation) -> bool {
    let Delegation { depth, count, usd, tokens, allow, revoke } = change;
    depth.is_none() && count.is_none() && usd.is_none() && tokens.is_none() && allow.is_none() && revoke.is_none()
}

fn built<'a>(build: impl FnOnce(&ActionBuilder) -> Result<DescribedAction> + 'a) -> Rule<'a> {
    Rule::Action(Box::new(build))
}

fn fixed(action: Action<'static>, words: &str) -> Rule<'static> {
    let words = words.to_owned();
    built(|_| Ok(DescribedAction { action, words }))
}

/// The user is always asked, and is told `reason`.
fn exceptional(reason: &'static str, words: &str) -> Rule<'static> {
    fixed(Action::Exceptional(reason), words)
}

fn user_only() -> Rule<'static> {
    fixed(Action::UserOnly, "")
}

/// For a command on one session. An ask shows `verb` in front of the session's name.
fn about<'a>(session_id: &'a str, verb: &'a str, action: fn(TargetSession) -> Action<'static>) -> Rule<'a> {
    built(move |builder| builder.about(session_id, verb, action))
}

/// The agent is started only to answer a question about itself.
fn question_to_agent(subject: &Subject) -> Rule<'_> {
    if unchecked_settings(&subject.launch).is_empty() {
        return Rule::OnlyReads;
    }
    built(|builder| builder.programs(&MachineName::or_local(subject.machine.clone()), "start an agent, to question it"))
}
