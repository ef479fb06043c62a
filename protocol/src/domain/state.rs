//! What a session is doing, and why its queue is held.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Idle,
    Working,
    NeedsYou,
    /// The queue is held.
    Paused,
    /// Stopped. A prompt resumes it.
    Done,
}

/// Why queued prompts don't start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    /// After an interrupt, or an agent that could not start. `resume` or the next prompt lifts it.
    Interrupted,
    /// After `stop`. `resume` or the next prompt lifts it.
    Stopped,
    /// After `pause`. Only `resume` lifts it.
    Paused,
}

/// The refusal of a command that needs the session's agent or its folder.
pub fn archived(name: &str) -> Error {
    Error::new(Code::Archived, format!("{name} is archived"))
        .hint(format!("drover restore {name} brings it back, unless its lane has expired or was discarded"))
}
