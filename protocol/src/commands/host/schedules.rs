//! The host's commands for workflows that run on a timetable.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::workflows::RunWorkflow;
use crate::{Error, Millis};

/// Checks the workflow, and keeps its text.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddSchedule {
    /// Without one, the workflow's.
    #[serde(default)]
    pub name: Option<String>,
    /// Five fields, or a word such as `@daily`.
    pub cron: String,
    /// Its name in the IANA database.
    pub time_zone: String,
    #[serde(flatten)]
    pub workflow: RunWorkflow,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Schedule {
    pub name: String,
    pub file: String,
    pub cron: String,
    pub time_zone: String,
    /// It is in the past while the last run has not ended.
    pub next_at: Millis,
    /// The name of its latest run.
    pub last_run: Option<String>,
    /// Why its latest run could not start.
    pub last_error: Option<Error>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Schedules {}

/// A run that it has started goes on.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveSchedule {
    pub name: String,
}
