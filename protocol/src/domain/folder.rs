//! The user's own programs in a session's folder.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::setup::TerminalSize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum ProgramStep {
    /// Waits a few seconds for output.
    Read,
    /// Does nothing. A program that has had no step for five minutes is ended.
    KeepAlive,
    /// Replies once the program's input has taken this, which is in base64. With none, the input is closed.
    Write {
        input: String,
    },
    Resize {
        size: TerminalSize,
    },
    /// Replies when its processes are gone.
    End,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProgramOutput {
    /// In base64. In a terminal it holds stderr too.
    pub stdout: String,
    /// In base64.
    pub stderr: String,
    /// Set once the program has ended, and all its output has been read.
    pub exit_code: Option<i32>,
}
