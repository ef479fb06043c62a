//! The logs of a machine's sidecars and keepers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::log::{LogCursor, LogLevel};

/// Reads the sidecars' log, or that of a session's keepers.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReadLog {
    pub session_id: Option<String>,
    /// From an earlier reply. Only the lines written since are returned.
    pub after: Option<LogCursor>,
}

/// Sets the level of a session's running keeper. Without a session: that of the sidecar and of all running keepers.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetLogLevel {
    #[serde(default)]
    pub session_id: Option<String>,
    pub level: LogLevel,
}
