//! The sidecar's commands that start, drive and end a session.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Env, Subject};
use crate::access::GuardedTool;
use crate::ask::Decision;
use crate::limits::MAX_ATTACHMENT_BYTES;
use crate::mcp::McpServers;
use crate::sandbox::Sandbox;
use crate::scenario::Scenario;
use crate::setup::TerminalSize;
use crate::{Code, Error, Result};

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

impl Start {
    /// With no first prompt.
    pub fn new(session_id: &str, name: String, subject: Subject) -> Self {
        let Subject { agent, manifest, launch, caller_env } = subject;
        Self { session_id: session_id.to_owned(), name, agent, manifest, launch, prompt: None, caller_env }
    }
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

/// Takes back an `always`. From the reply on, what it covered asks again, also in the running turn.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TakeBack {
    pub session_id: String,
    /// The ask that it answered. Without it, all are taken back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ask_id: Option<String>,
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

/// The command is on disk, and the events up to `seq` show it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recorded {
    pub seq: u64,
}
