//! What a user adds to a session's sandbox.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Paths on the session's machine, which start with `/` or `~`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sandbox {
    pub read: Vec<String>,
    pub write: Vec<String>,
}
