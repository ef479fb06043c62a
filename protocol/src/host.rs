//! The wire between a client and the host: named commands in; a snapshot, then numbered deltas out.

mod lanes;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::lanes::*;
use crate::access::{
    AddTarget, AddedTarget, Audit, AuditHead, AuditRow, Grant, Grants, RemoveTarget, Revoke, Rule, Rules, Target,
    Targets, Terms, VerifyAudit,
};
use crate::account::{Account, Meter, Spend, UsageOverTime};
use crate::agent::AgentInfo;
use crate::ask::{Ask, Decision};
use crate::broker::{Delegation, DelegationPolicy};
use crate::command::{Done, commands};
use crate::conversation::{Choices, Conversation, FinalText, Model};
use crate::event::{Outcome, SlashCommand, State};
use crate::job::{Execute, JobOutcome};
use crate::lane::{Lane, Overlap, Patch};
use crate::mcp::McpServers;
use crate::notify::{AddChannel, Channel, Channels, RemoveChannel, TestChannel};
use crate::screen::{Screen, ScreenOutput};
use crate::setup::{
    Chore, Findings, Profile, ProgramChange, Skill, SkillChange, TerminalOutput, TerminalSize, TerminalStep,
};
use crate::sidecar::{Check, Env, Launch, Machine, Words};
use crate::workflow::{
    CancelWorkflow, CheckWorkflow, RemoveWorkflow, ResumeWorkflow, RunView, RunWorkflow, ShowWorkflow, Workflows,
};
use crate::{Error, Millis};

/// The name of the machine that the host runs on.
pub const LOCAL: &str = "local";

commands! {
    /// Any command that the host takes.
    HostCommand {
        "list" => List -> Snapshot,
        "subscribe" => Subscribe -> Done,
        "session" => Find -> SessionView,
        "log" => Log -> Done,
        "run" => Run -> Receipt,
        "send" => Send -> Receipt,
        "answer" => Answer -> Receipt,
        "interrupt" => Interrupt -> SessionView,
        "pause" => Pause -> SessionView,
        "resume" => Resume -> SessionView,
        "stop" => Stop -> SessionView,
        "remove" => Remove -> Done,
        "set" => Set -> SessionView,
        "rewind" => Rewind -> SessionView,
        "branch" => Branch -> SessionView,
        "adopt" => Adopt -> SessionView,
        "release" => Release -> Released,
        "one_shot" => OneShot -> FinalText,
        "models" => Models -> Vec<Model>,
        "slash_commands" => SlashCommands -> Vec<SlashCommand>,
        "conversations" => Conversations -> Vec<Conversation>,
        "project_mcp" => ProjectMcp -> McpServers,
        "trust" => Trust -> Trusted,
        "diff" => Diff -> Patch,
        "undo" => Undo -> Undone,
        "sync" => SyncLane -> Synced,
        "land" => Land -> Landed,
        "publish" => Publish -> Published,
        "move" => Move -> SessionView,
        "handoff" => Handoff -> Receipt,
        "forward" => Forward -> Done,
        "lend_port" => LendPort -> Done,
        "delegation" => Delegation -> DelegationPolicy,
        "run_workflow" => RunWorkflow -> RunView,
        "check_workflow" => CheckWorkflow -> RunView,
        "workflows" => Workflows -> Vec<RunView>,
        "show_workflow" => ShowWorkflow -> RunView,
        "resume_workflow" => ResumeWorkflow -> RunView,
        "cancel_workflow" => CancelWorkflow -> RunView,
        "remove_workflow" => RemoveWorkflow -> Done,
        "execute" => Execute -> JobOutcome,
        "add_target" => AddTarget -> AddedTarget,
        "targets" => Targets -> Vec<Target>,
        "remove_target" => RemoveTarget -> Done,
        "rules" => Rules -> Vec<Rule>,
        "grants" => Grants -> Vec<Grant>,
        "revoke" => Revoke -> Grant,
        "audit" => Audit -> Vec<AuditRow>,
        "verify_audit" => VerifyAudit -> AuditHead,
        "usage" => UsageOverTime -> Vec<Spend>,
        "add_channel" => AddChannel -> Channel,
        "channels" => Channels -> Vec<Channel>,
        "remove_channel" => RemoveChannel -> Done,
        "test_channel" => TestChannel -> Done,
        "add_machine" => AddMachine -> MachineView,
        "connect_machine" => ConnectMachine -> MachineView,
        "remove_machine" => RemoveMachine -> Done,
        "tell_ssh" => TellSsh -> Done,
        "agents" => Agents -> Vec<AgentView>,
        "add_agent" => AddAgent -> Done,
        "remove_agent" => RemoveAgent -> Done,
        "accounts" => Accounts -> Vec<AccountView>,
        "add_account" => AddAccount -> Account,
        "remove_account" => RemoveAccount -> Done,
        "limits" => Limits -> Vec<LimitsView>,
        "probe" => Probe -> Findings,
        "recipe" => Recipe -> Vec<String>,
        "change_program" => ChangeProgram -> AgentInfo,
        "open_terminal" => OpenTerminal -> Done,
        "terminal" => Terminal -> TerminalOutput,
        "screen" => ViewScreen -> ScreenOutput,
        "change_hooks" => ChangeHooks -> String,
        "skills" => Skills -> Vec<Skill>,
        "profiles" => Profiles -> Vec<Profile>,
        "save_profile" => SaveProfile -> Done,
        "remove_profile" => RemoveProfile -> Done,
        "doctor" => Doctor -> Vec<Check>,
        "shutdown" => Shutdown -> Done,
    }
}

pub type ChangeHooks = crate::screen::ChangeHooks<Subject>;

/// Its `session_id` may also be a name or a prefix.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ViewScreen(pub Screen);

/// What the host sends besides replies and events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a note is read or written once, and never stored")]
pub enum HostNote {
    /// The first line.
    Hello {
        protocol: u32,
        version: String,
        pid: u32,
        /// When the host's binary was written, so that a newer client can replace it.
        built_at: Millis,
    },
    /// Replaces all that the client holds. It comes again if the client falls behind.
    Snapshot(Snapshot),
    Delta {
        /// One more than that of the snapshot or delta before it.
        rev: u64,
        #[serde(flatten)]
        change: Change,
    },
    /// How the command with this `id` is getting on.
    Progress {
        id: String,
        #[serde(flatten)]
        progress: Progress,
    },
    /// The host was told to shut down.
    Bye,
    #[serde(other)]
    Later,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub rev: u64,
    pub machines: Vec<MachineView>,
    pub sessions: Vec<SessionView>,
    #[serde(default)]
    pub workflows: Vec<RunView>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "change", rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "nearly every change is the large one")]
pub enum Change {
    Session {
        session: SessionView,
    },
    SessionRemoved {
        session_id: String,
    },
    Workflow {
        run: RunView,
    },
    WorkflowRemoved {
        run_id: String,
    },
    Machine {
        machine: MachineView,
    },
    MachineRemoved {
        name: String,
    },
    #[serde(other)]
    Later,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "progress", rename_all = "snake_case")]
pub enum Progress {
    Step {
        text: String,
    },
    Transfer {
        text: String,
        bytes: u64,
        total: u64,
    },
    /// Something that ssh printed for the user.
    Notice {
        text: String,
    },
    /// Connections are taken at this address from now on.
    Listening {
        address: String,
    },
    /// The command waits for the answer, which `tell_ssh` brings.
    Question {
        question_id: String,
        text: String,
        secret: bool,
    },
    #[serde(other)]
    Later,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Up,
    Down,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SessionView {
    pub id: String,
    pub name: String,
    pub agent: String,
    pub machine: String,
    /// The last known, while the link is down.
    pub state: State,
    pub dir: String,
    pub link: Link,
    /// Prompts that have not started, those in the outbox included.
    pub queued: usize,
    /// Prompts and answers that wait for the machine.
    pub outbox: usize,
    pub asks: Vec<Ask>,
    pub mode: String,
    pub model: Option<String>,
    /// As it was last set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    pub native_id: Option<String>,
    /// Absent for the agent's own login.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    pub turn: u64,
    pub last_outcome: Option<Outcome>,
    /// Streamed text moves this on without a delta.
    pub last_seq: u64,
    pub created_at: Millis,
    pub updated_at: Millis,
    /// What keeps the session from going on, such as a full disk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trouble: Option<Error>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lane: Option<Lane>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overlaps: Vec<Overlap>,
    /// The machine of a move that has not ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moving_to: Option<String>,
    /// The id of the session that delegated to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// What its agent last said that it is doing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// Its agent runs in a terminal, and has no structured events.
    #[serde(default)]
    pub terminal: bool,
    #[serde(default)]
    pub sandboxed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LinkStatus {
    Connecting,
    Up,
    /// Another try is coming.
    Down,
    /// No try is coming until the user acts.
    NeedsSignIn,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MachineView {
    pub name: String,
    #[serde(flatten)]
    pub route: Route,
    pub link: Link,
    pub status: LinkStatus,
    /// Why the link is down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// The program that carries the link, on the host's machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link_pid: Option<u32>,
    /// As it last greeted the host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sidecar: Option<SidecarView>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SidecarView {
    pub version: String,
    pub pid: u32,
    pub machine: Machine,
}

/// The way to a machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "transport", rename_all = "snake_case")]
pub enum Route {
    Local,
    /// The system's `ssh` program.
    Openssh(SshTarget),
    /// The built-in client.
    Russh(SshTarget),
    /// A prefix that runs a program on the machine.
    Via {
        via: Vec<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SshTarget {
    pub dest: String,
    /// An absolute path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ssh_config: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentView {
    pub machine: String,
    #[serde(flatten)]
    pub info: AgentInfo,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub session_id: String,
    /// The `prompt_id` of a prompt's events.
    pub command_id: String,
    /// It waits in the outbox, and will take effect once when its machine is back.
    pub in_outbox: bool,
}

/// Every machine and session, once links that are coming up have had a moment to.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct List {}

/// Sends a `snapshot`, and then a `delta` for each change.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Subscribe {
    /// Only these sessions, by id, and no machines.
    pub only: Option<Vec<String>>,
}

/// Wherever a command takes a `session`, that is a name, an id or a unique prefix.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Find {
    pub session: String,
}

/// Sends a session's events, and replies after the last.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Log {
    pub session: String,
    #[serde(default)]
    pub after: u64,
    /// At most so many of the events that exist now.
    #[serde(default)]
    pub tail: Option<u64>,
    /// Go on with new events, until the session is removed.
    #[serde(default)]
    pub follow: bool,
}

/// Starts a session. A command id that is a ULID becomes the session's id.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub agent: String,
    #[serde(default)]
    pub machine: Option<String>,
    #[serde(default)]
    pub name: Option<String>,
    #[serde(flatten)]
    pub launch: Launch,
    #[serde(default)]
    pub prompt: Option<Words>,
    #[serde(default)]
    pub lane: Option<NewLane>,
    /// The environment for a local agent. It never goes to another machine.
    #[serde(default)]
    pub caller_env: Option<Env>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Send {
    pub session: String,
    #[serde(flatten)]
    pub words: Words,
    /// Steer the running turn.
    #[serde(default)]
    pub now: bool,
    /// Reply only once the machine has the prompt, however long it waits in the outbox.
    #[serde(default)]
    pub until_delivered: bool,
    #[serde(default)]
    pub caller_env: Option<Env>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    /// An ask's id, a unique prefix of one, or a session that has one open ask.
    pub ask: String,
    #[serde(flatten)]
    pub decision: Decision,
    /// For an ask of the kind `grant`.
    #[serde(flatten)]
    pub terms: Terms,
}

/// Replies when the turn has ended.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Interrupt {
    pub session: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    pub session: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Resume {
    pub session: String,
    #[serde(default)]
    pub caller_env: Option<Env>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub session: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Remove {
    pub session: String,
    /// Even if its lane holds work that has not landed or been pushed.
    #[serde(default)]
    pub force: bool,
}

/// Changes a session's choices, from its next turn on.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Set {
    pub session: String,
    #[serde(flatten)]
    pub choices: Choices,
}

/// Takes the conversation back to the end of a turn, or with 0 to its start.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Rewind {
    pub session: String,
    pub turn: u64,
    /// Also put back the files that the agent has edited since.
    #[serde(default)]
    pub files: bool,
    #[serde(default)]
    pub caller_env: Option<Env>,
}

/// Makes a session that holds another's turns up to `turn`, or up to the last that has ended.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Branch {
    pub session: String,
    #[serde(default)]
    pub turn: Option<u64>,
    #[serde(default)]
    pub name: Option<String>,
}

/// An agent on a machine, as a session would start it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    pub agent: String,
    #[serde(default)]
    pub machine: Option<String>,
    #[serde(flatten)]
    pub launch: Launch,
    #[serde(default)]
    pub caller_env: Option<Env>,
}

/// Makes a session of a conversation that was begun outside drover.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Adopt {
    /// Or a unique prefix of one.
    pub native_id: String,
    #[serde(default)]
    pub name: Option<String>,
    #[serde(flatten)]
    pub subject: Subject,
}

/// Stops a session, so that the agent's own program can go on with it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Release {
    pub session: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Released {
    pub machine: String,
    pub dir: String,
    /// The program and its arguments, to run in `dir`.
    pub command: Vec<String>,
}

/// Gives an agent one prompt in its read-only mode, refuses all that it asks, and keeps no session.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct OneShot {
    pub prompt: String,
    #[serde(flatten)]
    pub subject: Subject,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Models(pub Subject);

/// With the agent's skills.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SlashCommands(pub Subject);

/// Those that no session holds, the latest first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Conversations(pub Subject);

/// Gives the MCP servers that a new session in this folder gets.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProjectMcp {
    pub machine: Option<String>,
    pub dir: Option<String>,
    /// First replaces those of the folder, which also hold below it.
    pub servers: Option<McpServers>,
}

/// Connects, installs the sidecar, and only then keeps the machine. Sends `progress`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddMachine {
    pub name: String,
    #[serde(flatten)]
    pub route: Route,
    #[serde(flatten)]
    pub caller: Caller,
}

/// Who waits for a connection.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Caller {
    /// The client answers `question` progress.
    pub interactive: bool,
    /// For the link's program, so that it finds the caller's ssh agent and tools.
    pub caller_env: Option<Env>,
}

/// Brings the link up now, if it is not. Sends `progress`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ConnectMachine {
    pub name: String,
    /// Replace a link that is up, too, and so its sidecar.
    #[serde(default)]
    pub fresh: bool,
    #[serde(flatten)]
    pub caller: Caller,
}

/// Forgets a machine. Its sessions stay on it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveMachine {
    pub name: String,
    /// Even if its outbox is not empty.
    #[serde(default)]
    pub force: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TellSsh {
    pub question_id: String,
    /// Null declines.
    pub text: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Agents {
    pub machine: Option<String>,
    /// The name of the only agent to look at.
    pub only: Option<String>,
    pub caller_env: Option<Env>,
}

/// Defines an agent, for every machine.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddAgent {
    pub name: String,
    /// A program that speaks ACP, and its arguments.
    #[serde(default)]
    pub acp: Vec<String>,
    /// Or a manifest.
    #[serde(default)]
    pub manifest: Option<serde_json::Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveAgent {
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Accounts(pub Agents);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AccountView {
    pub machine: String,
    #[serde(flatten)]
    pub account: Account,
}

/// Every account that is signed in or has been used, from the mirror where a link is down.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Limits(pub Agents);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LimitsView {
    pub machine: String,
    pub agent: String,
    pub account: String,
    #[serde(flatten)]
    pub meter: Meter,
}

/// Makes the folder of the subject's account. It has no login yet.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddAccount(pub Subject);

/// Deletes the folder of the subject's account, with its login and its conversations.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveAccount(pub Subject);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Probe(pub Subject);

/// The steps that an install would take.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Recipe(pub Subject);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChangeProgram {
    #[serde(flatten)]
    pub change: ProgramChange,
    #[serde(flatten)]
    pub subject: Subject,
}

/// Starts a chore in a terminal, which lasts no longer than the link.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct OpenTerminal {
    /// A ULID.
    pub terminal_id: String,
    pub chore: Chore,
    pub size: TerminalSize,
    #[serde(flatten)]
    pub subject: Subject,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Terminal {
    #[serde(default)]
    pub machine: Option<String>,
    pub terminal_id: String,
    #[serde(flatten)]
    pub step: TerminalStep,
}

/// Gives the skills that drover has put where a machine's agents read them, after any change.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Skills {
    #[serde(default)]
    pub edit: Option<SkillChange>,
    #[serde(flatten)]
    pub agents: Agents,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Profiles {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SaveProfile(pub Profile);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveProfile {
    pub name: String,
}

/// Checks each step from the link to the agents' sign-in.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Doctor {
    pub machine: Option<String>,
    #[serde(flatten)]
    pub caller: Caller,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Shutdown {
    /// Stop every session first.
    pub all: bool,
    /// A newer host is about to take over, so clients should carry on with that one.
    pub upgrade: bool,
}
