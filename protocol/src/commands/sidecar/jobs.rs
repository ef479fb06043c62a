//! The sidecar's commands that run and end jobs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::job::Job;

/// Replies when the job has ended. An id that comes again gets the first outcome.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunJob {
    /// A ULID.
    pub job_id: String,
    #[serde(flatten)]
    pub job: Job,
}

/// Ends a job's processes, or keeps it from starting.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct EndJob {
    pub job_id: String,
    /// Its outcome has been stored elsewhere, and will not be asked for again.
    #[serde(default)]
    pub forget: bool,
}
