//! The wire between a host and a sidecar. A sidecar passes session commands on to their keeper.

mod lanes;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::lanes::*;
use crate::access::{Guard, GuardedTool, Identify, Identity};
use crate::account::Account;
use crate::agent::AgentInfo;
use crate::ask::Decision;
use crate::broker::{Raise, Return};
use crate::command::{Done, commands};
use crate::conversation::{Choices, Conversation, FinalText, Model};
use crate::event::SlashCommand;
use crate::job::{EndJob, JobOutcome, RunJob};
use crate::lane::Patch;
use crate::limits::MAX_ATTACHMENT_BYTES;
use crate::mcp::McpServers;
use crate::sandbox::Sandbox;
use crate::scenario::Scenario;
use crate::screen::{Screen, ScreenOutput};
use crate::setup::{Chore, Findings, ProgramChange, Skill, SkillChange, TerminalOutput, TerminalSize, TerminalStep};
use crate::summary::Summary;
use crate::{Code, Error, Millis, Result};

pub type ChangeHooks = crate::screen::ChangeHooks<Subject>;

pub type Env = BTreeMap<String, String>;

/// Each side of a watched link says something at least this often.
pub const HEARTBEAT_MS: Millis = 4_000;

/// A host gives up on a link that has been silent for this long.
pub const SILENCE_MS: Millis = 12_000;

commands! {
    /// Any command that a sidecar takes.
    SidecarCommand {
        "watch" => Watch -> Watching,
        "tail" => Tail -> Lines,
        "agents" => Agents -> Vec<AgentInfo>,
        "inspect" => Inspect -> Vec<Check>,
        "start" => Start -> Recorded,
        "prompt" => Prompt -> Recorded,
        "answer" => Answer -> Recorded,
        "interrupt" => Interrupt -> Recorded,
        "pause" => Pause -> Recorded,
        "resume" => Resume -> Recorded,
        "stop" => Stop -> Recorded,
        "remove" => Remove -> Done,
        "set" => Set -> Recorded,
        "rewind" => Rewind -> Recorded,
        "branch" => Branch -> Recorded,
        "adopt" => Adopt -> Recorded,
        "one_shot" => OneShot -> FinalText,
        "models" => Models -> Vec<Model>,
        "slash_commands" => SlashCommands -> Vec<SlashCommand>,
        "conversations" => Conversations -> Vec<Conversation>,
        "project_mcp" => ProjectMcp -> McpServers,
        "accounts" => Accounts -> Vec<Account>,
        "add_account" => AddAccount -> Account,
        "remove_account" => RemoveAccount -> Done,
        "probe" => Probe -> Findings,
        "recipe" => Recipe -> Vec<String>,
        "change_program" => ChangeProgram -> AgentInfo,
        "open_terminal" => OpenTerminal -> Done,
        "terminal" => Terminal -> TerminalOutput,
        "screen" => Screen -> ScreenOutput,
        "change_hooks" => ChangeHooks -> String,
        "skills" => Skills -> Vec<Skill>,
        "run_job" => RunJob -> JobOutcome,
        "end_job" => EndJob -> Done,
        "survey" => Survey -> Checkout,
        "open_repo" => OpenRepo -> Holdings,
        "pack_commit" => PackCommit -> Packed,
        "read_cargo" => ReadCargo -> Bytes,
        "write_cargo" => WriteCargo -> Done,
        "drop_cargo" => DropCargo -> Done,
        "start_lane" => StartLane -> Recorded,
        "diff" => Diff -> Patch,
        "undo" => Undo -> Recorded,
        "tell" => Tell -> Recorded,
        "commit_lane" => CommitLane -> LaneHead,
        "merge_base" => MergeBase -> LaneHead,
        "check_lane" => CheckLane -> Done,
        "advance" => Advance -> Option<String>,
        "propose" => Propose -> String,
        "mark_kept" => MarkKept -> Done,
        "handoff" => Handoff -> Recorded,
        "seal" => Seal -> Recorded,
        "unseal" => Unseal -> Recorded,
        "pack_session" => PackSession -> Packed,
        "arrive" => Arrive -> Recorded,
        "close_move" => CloseMove -> bool,
        "depart" => Depart -> Done,
        "return" => Return -> Recorded,
        "raise" => Raise -> Recorded,
        "identify" => Identify -> Identity,
        "guard" => Guard -> Recorded,
        "open_port" => OpenPort -> Done,
        "listen_port" => ListenPort -> u16,
        "accept_port" => AcceptPort -> Done,
        "read_port" => ReadPort -> Bytes,
        "write_port" => WritePort -> Done,
        "close_port" => ClosePort -> Done,
    }
}

/// What a sidecar sends besides replies and events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a note is read or written once, and never stored")]
pub enum SidecarNote {
    /// The first line.
    Hello(Hello),
    /// A session's events follow, from the one after `after`. That is less than the cursor asked
    /// for when the machine lost power before its last deltas reached the disk.
    Session {
        summary: Summary,
        after: u64,
    },
    Removed {
        session_id: String,
    },
    /// Something keeps the session from going on, and from saying so in its journal. No `error`
    /// means that it is over.
    Trouble {
        session_id: String,
        error: Option<Error>,
    },
    #[serde(other)]
    Later,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hello {
    pub protocol: u32,
    pub version: String,
    pub pid: u32,
    pub machine: Machine,
    pub agents: Vec<AgentInfo>,
    /// How many bytes of a stream it takes before it has given credit.
    pub window: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Machine {
    pub id: String,
    pub hostname: String,
    pub os: String,
    pub arch: String,
    pub home: String,
}

/// The last event of a session that a host holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cursor {
    pub seq: u64,
    /// That event's time, to check that the journal still holds the same one.
    #[serde(default)]
    pub at: Option<Millis>,
}

/// Relays every session's journal from now on, those that appear later too. Once per link.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Watch {
    /// By session id. Any other session is relayed from its start.
    pub after: BTreeMap<String, Cursor>,
    /// These are announced even if their journal ends at the cursor.
    pub announce: BTreeSet<String>,
    /// Switches on chunks, credit and heartbeats.
    pub window: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Watching {
    /// All sessions on the machine, each with its last `seq`.
    pub sessions: BTreeMap<String, u64>,
}

/// The last events of a journal, for a host that is still catching up.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Tail {
    pub session_id: String,
    pub count: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Lines {
    pub lines: String,
}

/// Finds the built-in agents and these, and asks each for its version.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Agents {
    pub manifests: Vec<Value>,
    /// The name of the only one to find.
    pub only: Option<String>,
    pub caller_env: Option<Env>,
}

/// Checks that the machine can keep sessions.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Inspect {}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub check: String,
    pub status: CheckStatus,
    pub detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(check: &str, detail: impl Into<String>) -> Self {
        Self { check: check.to_owned(), status: CheckStatus::Ok, detail: detail.into(), fix: None }
    }

    pub fn warning(check: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: CheckStatus::Warning, fix: Some(fix.into()), ..Self::ok(check, detail) }
    }

    pub fn failed(check: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: CheckStatus::Failed, ..Self::warning(check, detail, fix) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Ok,
    Warning,
    Failed,
}

/// How a session's agent is started.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Launch {
    /// Relative to the home folder, which is also the default.
    pub dir: Option<String>,
    pub mode: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub account: Option<String>,
    /// What to do when a plan limit is hit: accounts to go on under, `wait`, or `fail`.
    pub on_limit: Vec<String>,
    /// Added to the agent's command line.
    pub args: Vec<String>,
    /// The agent is ended when it holds more than this, with all that it has started.
    pub memory_mib: Option<u64>,
    /// Added to the agent's environment.
    pub env: Env,
    /// For the fake agent.
    pub scenario: Option<Scenario>,
    /// Besides those of the project.
    pub mcp_servers: McpServers,
    /// Journal every line to and from the agent.
    pub dump_wire: bool,
    /// Run the agent in its own terminal UI.
    pub terminal: bool,
    /// That of a terminal, until a viewer brings its own.
    pub terminal_size: Option<TerminalSize>,
    pub sandbox: Option<Sandbox>,
    /// The session that delegates to this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// The host that serves its calls. The host fills this in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The tools that get shims. The host fills this in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub guarded: Vec<GuardedTool>,
}

/// Makes a session.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Start {
    /// A ULID.
    pub session_id: String,
    pub name: String,
    pub agent: String,
    /// For an agent that is not built in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Value>,
    #[serde(flatten)]
    pub launch: Launch,
    /// The first prompt. Its `prompt_id` is this command's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<Words>,
    /// The environment to use instead of the sidecar's. Secrets in it are never stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller_env: Option<Env>,
}

/// What the user says to an agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Words {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

impl Words {
    pub fn check(&self) -> Result<()> {
        if self.text.trim().is_empty() && self.attachments.is_empty() {
            return Err(Error::new(Code::Usage, "the prompt is empty").hint("say what the agent should do"));
        }
        self.attachments.iter().try_for_each(|attachment| {
            let digits = attachment.data.trim_end_matches('=').len() as u64;
            Attachment::check_size(&attachment.name, digits * 3 / 4)
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attachment {
    /// A file name, without a folder.
    pub name: String,
    /// Set for an image, which the model sees. Any other file is put on the agent's machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_type: Option<String>,
    /// Base64.
    pub data: String,
}

impl Attachment {
    pub fn check_size(name: &str, bytes: u64) -> Result<()> {
        if bytes <= MAX_ATTACHMENT_BYTES as u64 {
            return Ok(());
        }
        Err(Error::new(Code::TooLarge, format!("{name} is larger than {} MiB", MAX_ATTACHMENT_BYTES >> 20))
            .hint("put it in the session's folder, and name it in the prompt"))
    }
}

/// Starts a turn, or queues the prompt. Its `prompt_id` is this command's id.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Prompt {
    pub session_id: String,
    #[serde(flatten)]
    pub words: Words,
    /// Steer the running turn, if there is one.
    #[serde(default)]
    pub now: bool,
    /// Used if the agent has to be started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller_env: Option<Env>,
}

/// The first answer wins. A later one gets `already_answered`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub session_id: String,
    pub ask_id: String,
    #[serde(flatten)]
    pub decision: Decision,
}

/// Ends the turn, and holds the queue until `resume` or the next prompt.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Interrupt {
    pub session_id: String,
}

/// Lets the running turn finish, and holds the queue until `resume`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    pub session_id: String,
}

/// Lets the queue go on.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Resume {
    pub session_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller_env: Option<Env>,
}

/// Ends the session's processes, and replies when they are gone.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub session_id: String,
}

/// Ends the session's processes and deletes its journal.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Remove {
    pub session_id: String,
    /// Even if its lane holds work that is nowhere else.
    #[serde(default)]
    pub force: bool,
}

/// Changes a session's choices, from its next turn on.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Set {
    pub session_id: String,
    #[serde(flatten)]
    pub choices: Choices,
}

/// Takes the conversation back to the end of a turn, or with 0 to its start.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Rewind {
    pub session_id: String,
    pub turn: u64,
    /// Also put back the files that the agent has edited since.
    #[serde(default)]
    pub files: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller_env: Option<Env>,
}

/// Makes a session that holds another's turns up to `turn`, or up to the last that has ended.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Branch {
    pub session_id: String,
    pub name: String,
    pub from_session: String,
    #[serde(default)]
    pub turn: Option<u64>,
}

/// An agent, as a session would start it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    pub agent: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Value>,
    #[serde(flatten)]
    pub launch: Launch,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller_env: Option<Env>,
}

/// Makes a session of a conversation that the agent has on record, in that conversation's folder.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Adopt {
    pub session_id: String,
    pub name: String,
    /// Or a unique prefix of one.
    pub native_id: String,
    #[serde(flatten)]
    pub subject: Subject,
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
    pub dir: Option<String>,
    /// First replaces those of the folder, which also hold below it.
    pub servers: Option<McpServers>,
}

/// Those of the installed agents.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Accounts(pub Agents);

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
    pub terminal_id: String,
    #[serde(flatten)]
    pub step: TerminalStep,
}

/// Gives the skills that drover has put where the installed agents read them, after any change.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Skills {
    #[serde(default)]
    pub edit: Option<SkillChange>,
    #[serde(flatten)]
    pub agents: Agents,
}

/// The command is on disk, and the events up to `seq` show it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recorded {
    pub seq: u64,
}
