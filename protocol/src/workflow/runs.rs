//! The host's commands for workflows, and how a run looks to a client.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Inputs;
use crate::ask::Ask;
use crate::lane::Home;
use crate::scenario::Scenario;
use crate::sidecar::Env;
use crate::{Error, Millis};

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Agent,
    Command,
    Gate,
    Land,
}

/// Of a step. A whole run is never `pending` or `skipped`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    #[default]
    Pending,
    Running,
    NeedsYou,
    Succeeded,
    Failed,
    Skipped,
    Cancelled,
}

impl RunState {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Running | Self::NeedsYou)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunView {
    pub id: String,
    pub name: String,
    pub state: RunState,
    pub inputs: Inputs,
    /// In the file's order, so each comes after those that it needs.
    pub steps: Vec<StepView>,
    pub error: Option<Error>,
    pub started_at: Millis,
    pub ended_at: Option<Millis>,
}

/// A step, or one item of a step that fans out. The items of a step share its `name`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepView {
    pub name: String,
    pub item: Option<String>,
    pub kind: StepKind,
    /// The names of the steps that it waits for.
    pub needs: Vec<String>,
    pub state: RunState,
    pub tries: u32,
    pub machine: Option<String>,
    /// The name of its session.
    pub session: Option<String>,
    pub session_id: Option<String>,
    /// What it needs the user for. `answer` takes a gate's ask as it takes an agent's.
    pub asks: Vec<Ask>,
    /// Its first 500 bytes, except from `show_workflow`.
    pub output: String,
    pub error: Option<Error>,
    /// Why it was skipped, or what holds it up.
    pub note: Option<String>,
    pub started_at: Option<Millis>,
    pub ended_at: Option<Millis>,
}

impl StepView {
    pub fn label(&self) -> String {
        self.item.as_ref().map_or_else(|| self.name.clone(), |item| format!("{}[{item}]", self.name))
    }
}
