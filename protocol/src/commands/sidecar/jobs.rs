//! The sidecar's commands that run and end jobs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::job::Job;
use crate::domain::sandbox::Sandbox;

/// Replies when the job has ended. An id that comes again gets the first outcome.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunJob {
    /// A ULID.
    pub job_id: String,
    #[serde(flatten)]
    pub job: Job,
}

/// It is a command of its own, so that a sidecar which can't do this refuses it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunJobInSandbox {
    #[serde(flatten)]
    pub run: RunJob,
    pub sandbox: Sandbox,
}

/// Ends a job's processes, or keeps it from starting.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct EndJob {
    pub job_id: String,
    /// Its outcome has been stored elsewhere, and will not be asked for again.
    #[serde(default)]
    pub forget: bool,
}
