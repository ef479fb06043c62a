//! The commands that concern the host itself, or one connection to it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Shutdown {
    /// Stop every session first.
    pub all: bool,
    /// A newer host is about to take over, so clients should carry on with that one.
    pub upgrade: bool,
}

/// Says that the user has set up again what they need after a `settings_lost`, so that credentials are lent again.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AcceptLoss {}

/// Gives up a `run` in a lane, a `sync`, a `land`, a `publish` or a `move` of this connection. That command then fails with
/// `interrupted`, or succeeds if it was too late. Closing the connection does the same.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Cancel {
    pub command_id: String,
}
