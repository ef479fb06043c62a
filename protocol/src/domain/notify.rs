//! Notifications: where they go, and what one says.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Millis;
use crate::domain::access::SecretStorage;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    NeedsYou,
    Finished,
    Failed,
    Limit,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[schemars(rename = "Way")]
pub enum ChannelKind {
    Desktop,
    /// Its address is a secret, and is kept as one.
    Webhook {
        #[serde(default)]
        host: String,
        #[serde(default)]
        kept_in: SecretStorage,
    },
    Command {
        command: Vec<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Channel {
    pub name: String,
    #[serde(flatten)]
    pub way: ChannelKind,
    /// Without any, all.
    #[serde(default)]
    pub occasions: BTreeSet<Occasion>,
    /// The host fills these two in.
    #[serde(default)]
    pub added_at: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Notification {
    /// The same for each try, and for no other cause.
    pub id: String,
    pub occasion: Occasion,
    /// One line, with none of the agent's words.
    pub text: String,
    /// What the agent asks or said, in short.
    pub detail: String,
    pub session_id: String,
    pub session: String,
    pub machine: String,
    pub at: Millis,
}
