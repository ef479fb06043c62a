//! The host's command for a session that has outlived its machine.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::machines::Caller;
use super::sessions::SessionView;
use crate::Millis;

/// Goes on with a session from its backup, without its machine. Sends `progress`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Rescue {
    pub session: String,
    pub to: String,
    /// As for `move`.
    #[serde(default)]
    pub dir: Option<String>,
    #[serde(flatten)]
    pub caller: Caller,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Rescued {
    pub session: SessionView,
    /// The last turn that the backup holds whole.
    pub backed_up_turn: u64,
    /// The agent has a digest of the turns, and not its own conversation.
    pub with_handoff: bool,
    /// What the host had heard of after the backup.
    pub lost: Vec<LostTurn>,
    /// The time of the last event from the old machine. What it did later is not known.
    pub last_heard_at: Millis,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LostTurn {
    /// None for a prompt that still waited in the queue.
    pub turn: Option<u64>,
    /// Empty if the backup holds the turn's start.
    pub prompt: String,
    pub files: Vec<String>,
}
