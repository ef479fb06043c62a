//! The sidecar's commands that make a session of a conversation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agents::Subject;

/// Makes a session that holds another's turns up to `turn`, or up to the last that has ended.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Branch {
    pub session_id: String,
    pub name: String,
    pub from_session: String,
    #[serde(default)]
    pub turn: Option<u64>,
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
