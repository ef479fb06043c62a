//! Jobs: commands that a machine runs once, whatever becomes of the link and the host.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Env, Millis};

/// How much of the end of a job's stdout, and of its stderr, is kept.
pub const KEPT_OUTPUT_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Job {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// Relative to the home folder, which is also the default.
    pub dir: Option<String>,
    pub stdin: String,
    pub timeout_ms: Option<Millis>,
    /// Added to its environment.
    pub env: Env,
    /// The environment to use instead of the sidecar's.
    pub caller_env: Option<Env>,
}

/// With secrets masked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JobOutcome {
    /// As a shell gives it: 128 more than a signal that ended it.
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    /// The start of `stdout` is missing.
    pub is_cut: bool,
    /// Likewise for `stderr`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_stderr_cut: bool,
    pub dir: String,
}
