//! The part of a scenario that makes it the test of a workflow.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::workflow::{RunState, Texts};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkflowTest {
    /// Relative to the scenario.
    pub file: String,
    #[serde(default)]
    pub inputs: BTreeMap<String, Texts>,
    /// The gates that the user refuses. All others are allowed.
    #[serde(default)]
    pub deny: Vec<String>,
    #[serde(default)]
    pub expect: RunExpectation,
}

/// A step is named as `workflow show` names it: `NAME`, or `NAME[ITEM]` for one item.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct RunExpectation {
    /// `succeeded` unless given.
    pub state: Option<RunState>,
    /// Part of the run's error.
    pub error: Option<String>,
    pub steps: BTreeMap<String, RunState>,
    pub tries: BTreeMap<String, u32>,
    /// Part of each one's output.
    pub outputs: BTreeMap<String, String>,
    /// Paths in the scratch folder, with their content.
    pub files: BTreeMap<String, String>,
    pub no_files: Vec<String>,
}
