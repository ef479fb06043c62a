//! The host's commands that make a session of a conversation, or give one back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agents::Subject;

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
