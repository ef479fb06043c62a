//! The host's commands that question an agent, or change a session's conversation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agents::Subject;
use crate::Env;
use crate::domain::conversation::Choices;
use crate::domain::mcp::McpServers;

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
