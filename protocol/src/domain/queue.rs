//! The prompts that wait for their turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WaitingPrompt {
    pub prompt_id: String,
    /// With secrets masked.
    pub text: String,
    /// Its machine has not confirmed it yet.
    pub in_outbox: bool,
    /// An edit of it waits for the machine, which may start it first.
    pub has_edit_waiting: bool,
    /// Likewise for a drop.
    pub has_drop_waiting: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum QueueChange {
    Drop {
        prompt_ids: Vec<String>,
    },
    /// The prompt keeps its place and its attachments.
    Edit {
        prompt_id: String,
        text: String,
    },
}

impl QueueChange {
    pub fn prompt_ids(&self) -> &[String] {
        match self {
            Self::Drop { prompt_ids } => prompt_ids,
            Self::Edit { prompt_id, .. } => std::slice::from_ref(prompt_id),
        }
    }
}

/// What the sender of a prompt gets in place of its turn.
pub fn dropped() -> Error {
    Error::new(Code::Interrupted, "the prompt was dropped from the queue")
}
