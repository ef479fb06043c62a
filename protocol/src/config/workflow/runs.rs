//! How a workflow's run looks to a client.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::ask::Ask;
use crate::{Error, Millis};

pub type Inputs = BTreeMap<String, String>;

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
    /// A command's, and only from `show_workflow`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    pub error: Option<Error>,
    /// Why it was skipped, or what holds it up.
    pub note: Option<String>,
    pub started_at: Option<Millis>,
    pub ended_at: Option<Millis>,
}

impl RunView {
    /// The asks of the gates that it waits at.
    pub fn open_gates(&self) -> impl Iterator<Item = &Ask> {
        self.steps.iter().filter_map(StepView::open_gate)
    }
}

impl StepView {
    pub fn label(&self) -> String {
        self.item.as_ref().map_or_else(|| self.name.clone(), |item| format!("{}[{item}]", self.name))
    }

    /// Its ask, if it is a gate that waits for the user.
    pub fn open_gate(&self) -> Option<&Ask> {
        self.asks.first().filter(|_| self.kind == StepKind::Gate)
    }
}
