//! The sidecar's commands that set agents up: their programs, accounts and skills.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Env;
use crate::session::launch::Launch;

/// An agent, as a session would start it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    pub agent: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Value>,
    #[serde(flatten)]
    pub launch: Launch,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller_env: Option<Env>,
}

/// Finds the built-in agents and these, and asks each for its version.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Agents {
    pub manifests: Vec<Value>,
    /// The name of the only one to find.
    pub only: Option<String>,
    pub caller_env: Option<Env>,
}
