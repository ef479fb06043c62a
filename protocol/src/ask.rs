//! What an agent asks of the user, and the user's answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AskKind {
    Permission,
    /// Its `input` is that of Claude's `AskUserQuestion`: `questions`, each with `question` and `options`.
    Question,
    /// Its `input` has the `plan`.
    Plan,
    Grant,
    #[serde(untagged)]
    Other(String),
}

/// An ask as the provider words it, before the keeper gives it an id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AskRequest {
    pub kind: AskKind,
    pub tool_name: String,
    pub input: Value,
    /// For a question, the answers on offer. Otherwise some of `allow`, `always` and `deny`.
    pub options: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
}

impl AskRequest {
    /// A permission ask. `always` says whether the agent can remember the answer for the session.
    pub fn permission(tool_name: impl Into<String>, input: Value, tool_use_id: Option<String>, always: bool) -> Self {
        let options: &[&str] = if always { &["allow", "always", "deny"] } else { &["allow", "deny"] };
        Self {
            kind: AskKind::Permission,
            tool_name: tool_name.into(),
            input,
            options: options.iter().map(|&option| option.to_owned()).collect(),
            tool_use_id,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ask {
    /// Ours, since agents reuse theirs.
    pub ask_id: String,
    #[serde(flatten)]
    pub request: AskRequest,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum Decision {
    Allow {
        /// Also allow its like for the rest of this session.
        #[serde(default)]
        always: bool,
    },
    Deny {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// The reply to a question. Where an ask holds several questions, a line answers each.
    Answer { text: String },
    /// Nobody answered: the turn ended, or the agent took the ask back.
    Cancelled,
}
