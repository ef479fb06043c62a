//! The sidecar's commands that start, drive and end a session.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::agents::Subject;
use crate::Env;
use crate::domain::ask::Decision;
use crate::domain::queue::QueueChange;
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

/// Fails if none of the prompts is queued any more.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChangeQueue {
    pub session_id: String,
    #[serde(flatten)]
    pub change: QueueChange,
    /// The prompts are from the outbox, so one that the session has never heard of is no mistake.
    #[serde(default)]
    pub may_not_have_arrived: bool,
}

/// Refuses if the session's lane holds work that is nowhere else. Gives the bytes that the lane takes on disk.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CheckArchive {
    pub session_id: String,
    /// The other sessions in its lane are to go too, so they don't keep it.
    #[serde(default)]
    pub with_sharers: bool,
}

/// The session has to be stopped.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct MarkArchived {
    pub session_id: String,
}

/// Puts an archived session's lane among the removed ones. Gives the bytes that it took on disk.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FreeLane {
    pub session_id: String,
    /// Even if it holds work that is nowhere else.
    pub force: bool,
    /// Delete it for good.
    pub discard: bool,
}

/// Lets an archived session take prompts again.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Unarchive {
    pub session_id: String,
    /// That of its lane, which `restore` has put back.
    pub branch: Option<String>,
}

/// The command is on disk, and the events up to `seq` show it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recorded {
    pub seq: u64,
}
