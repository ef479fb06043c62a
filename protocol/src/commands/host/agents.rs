//! The host's commands that set agents up: their programs, accounts, skills and profiles.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Env;
use crate::domain::account::{Account, Meter};
use crate::domain::agent::AgentInfo;
use crate::session::launch::{Launch, Profile};

/// An agent on a machine, as a session would start it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    pub agent: String,
    #[serde(default)]
    pub machine: Option<String>,
    #[serde(flatten)]
    pub launch: Launch,
    #[serde(default)]
    pub caller_env: Option<Env>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Agents {
    pub machine: Option<String>,
    /// The name of the only agent to look at.
    pub only: Option<String>,
    pub caller_env: Option<Env>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentView {
    pub machine: String,
    #[serde(flatten)]
    pub info: AgentInfo,
}

/// Defines an agent, for every machine.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddAgent {
    pub name: String,
    /// A program that speaks ACP, and its arguments.
    #[serde(default)]
    pub acp: Vec<String>,
    /// Or a manifest.
    #[serde(default)]
    pub manifest: Option<serde_json::Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveAgent {
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AccountView {
    pub machine: String,
    #[serde(flatten)]
    pub account: Account,
}

/// Every account that is signed in or has been used, from the mirror where a link is down.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Limits(pub Agents);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LimitsView {
    pub machine: String,
    pub agent: String,
    pub account: String,
    #[serde(flatten)]
    pub meter: Meter,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Profiles {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SaveProfile(pub Profile);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveProfile {
    pub name: String,
}

/// By hour and agent, for the last 30 days of each session.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UsageOverTime {}
