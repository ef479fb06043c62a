//! Setting an agent up on a machine: installing, signing in, probing and skills.
//! A command that is the same on both wires takes that wire's `Subject` as `S`.

use std::collections::BTreeMap;

use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::agent::{Capabilities, ModeInfo};
use crate::domain::conversation::Model;

/// What an agent says of itself when it is started. It costs no model call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    pub path: String,
    pub version: Option<String>,
    pub models: Vec<Model>,
    pub modes: Vec<ModeInfo>,
    /// Those that the agent itself offers, if its manifest names none of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_modes: Vec<ModeInfo>,
    /// As its help and its handshake narrow them.
    pub capabilities: Capabilities,
    pub mcp: McpProbeResult,
}

/// How far the agent got with a test server. False means "not observed": it may wait for a prompt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "McpSighting")]
pub struct McpProbeResult {
    pub handed_over: bool,
    pub initialized: bool,
    pub listed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum ProgramChange {
    /// Use the program at this path, which may start with `~`.
    Locate { path: String },
    /// Take back every `locate` and `install`.
    Forget,
    /// Use this version, which has been installed beside the one in use.
    Switch { version: String },
    /// Note how `agent check` has gone for this version.
    Checked { version: String, holds: bool },
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChangeProgram<S> {
    #[serde(flatten)]
    pub change: ProgramChange,
    #[serde(flatten)]
    pub subject: S,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Chore")]
pub enum SetupTask {
    Install,
    Login,
    /// For a machine whose browser the user doesn't see.
    RemoteLogin,
}

/// Starts a chore in a terminal, which lasts no longer than the link.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct OpenTerminal<S> {
    /// A ULID.
    pub terminal_id: String,
    pub chore: SetupTask,
    pub size: TerminalSize,
    #[serde(flatten)]
    pub subject: S,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TerminalSize {
    pub columns: u16,
    pub rows: u16,
}

impl TerminalSize {
    /// The rows and the columns, within what an emulator should be given.
    pub fn clamped(self) -> (NonZeroU16, NonZeroU16) {
        let clamp = |count: u16| NonZeroU16::new(count.clamp(2, 1000)).unwrap_or(NonZeroU16::MIN);
        (clamp(self.rows), clamp(self.columns))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum TerminalStep {
    /// Waits a few seconds for output. A terminal that nobody reads for a minute is closed.
    Read,
    /// In base64.
    Type {
        keys: String,
    },
    Resize {
        size: TerminalSize,
    },
    /// Replies when its processes are gone.
    Close,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TerminalOutput {
    /// In base64.
    pub output: String,
    /// Set once the program has ended, and all its output has been read.
    pub exit_code: Option<i32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum SkillChange {
    /// By path within the skill's folder.
    Add {
        name: String,
        files: BTreeMap<String, SkillFile>,
    },
    Remove {
        name: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SkillFile {
    /// Base64.
    pub data: String,
    pub is_executable: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Skill {
    pub name: String,
    pub agent: String,
    pub dir: String,
}
