//! The logs of drover's own processes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::log::{LogCursor, LogLevel};

/// Reads the log of a session's keepers, else that of a machine's sidecars, else the host's.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "HostReadLog")]
pub struct ReadLog {
    pub machine: Option<String>,
    pub session: Option<String>,
    /// From an earlier reply. Only the lines written since are returned.
    pub after: Option<LogCursor>,
}

/// Sets the level of a session's running keeper, else that of a machine's sidecar and keepers, else the host's.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "HostSetLogLevel")]
pub struct SetLogLevel {
    #[serde(default)]
    pub machine: Option<String>,
    #[serde(default)]
    pub session: Option<String>,
    pub level: LogLevel,
}
