//! The host's commands for notification channels.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::access::Secret;
use crate::domain::notify::Channel;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddChannel {
    pub channel: Channel,
    /// Of a webhook, or of an ntfy topic.
    #[serde(default)]
    pub url: Option<Secret>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Channels {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveChannel {
    pub name: String,
}

/// Sends one notification now, and fails if that does.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TestChannel {
    pub name: String,
}
