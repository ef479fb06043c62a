//! The sidecar's commands that serve access to targets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::access::{GuardedTool, ProjectVerdict, Rule};

/// Replaces a session's shims.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Guard {
    pub session_id: String,
    pub tools: Vec<GuardedTool>,
}

/// Says which project a folder is in.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Identify {
    pub dir: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub project_id: Option<String>,
    pub root: Option<String>,
    pub rules: Vec<Rule<ProjectVerdict>>,
}
