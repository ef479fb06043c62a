//! The sidecar's commands that start, drive and end a session.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::agents::Subject;
use crate::Env;
use crate::domain::ask::Decision;
use crate::session::launch::Launch;
use crate::session::prompt::PromptInput;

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
    pub prompt: Option<PromptInput>,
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

/// Starts a turn, or queues the prompt. Its `prompt_id` is this command's id.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Prompt {
    pub session_id: String,
    #[serde(flatten)]
    pub words: PromptInput,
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

/// The command is on disk, and the events up to `seq` show it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recorded {
    pub seq: u64,
}
