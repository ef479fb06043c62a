//! The host's commands for workflows and jobs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Env;
use crate::config::scenario::Scenario;
use crate::config::workflow::Inputs;
use crate::domain::job::Job;
use crate::domain::lane::Home;

/// Checks a workflow, and starts a run. A command id that is a ULID becomes the run's id.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunWorkflow {
    /// What errors call the file.
    pub file: String,
    pub text: String,
    #[serde(default)]
    pub inputs: Inputs,
    /// Where a step works unless it says otherwise.
    pub origin: Home,
    /// The fake agent plays this in place of every agent.
    #[serde(default)]
    pub scenario: Option<Scenario>,
    /// Every step runs on the machine of `origin`.
    #[serde(default)]
    pub stays_at_origin: bool,
    /// Added to the environment of every agent and command.
    #[serde(default)]
    pub env: Env,
    #[serde(default)]
    pub caller_env: Option<Env>,
}

/// Does the checks of `run_workflow`, and shows the run that would start.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CheckWorkflow(pub RunWorkflow);

/// Every run, the oldest first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Workflows {}

/// One run, with its whole outputs. Wherever a command takes a `run`, that is a name, an id or a unique prefix.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShowWorkflow {
    pub run: String,
}

/// Tries again what has failed or was cancelled.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ResumeWorkflow {
    pub run: String,
    #[serde(default)]
    pub caller_env: Option<Env>,
}

/// Replies once its work has stopped on every machine that can be reached.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CancelWorkflow {
    pub run: String,
}

/// Forgets a run that has ended. Its sessions stay.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveWorkflow {
    pub run: String,
}

/// Has the host run a job on a machine.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Execute {
    pub machine: String,
    #[serde(flatten)]
    pub job: Job,
}
