//! A terminal agent's screen, as its viewers get it. The keeper's emulator draws it, so no escape
//! code of the agent's own is passed on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::setup::TerminalSize;
use crate::domain::state::State;

/// The `tool_name` of an ask that stands for a dialog on the screen.
pub const DIALOG: &str = "Terminal";

/// In a terminal agent's environment: the program that its hooks run.
pub const HOOK_VARIABLE: &str = "DROVER_HOOK";

/// What a hook calls the keeper with, in place of a tool's name.
pub const HOOK_CALL: &str = "hook";

/// A viewer's step.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Screen {
    pub session_id: String,
    #[serde(flatten)]
    pub step: ScreenStep,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum ScreenStep {
    /// Gives a `picture`. Waits a few seconds for one that differs from `after`.
    Watch {
        #[serde(default)]
        after: Option<Seen>,
    },
    /// Base64. A viewer's `size` becomes the terminal's.
    Type {
        #[serde(default)]
        keys: String,
        #[serde(default)]
        size: Option<TerminalSize>,
    },
    /// Gives the `text` of the scrollback and the screen, masked.
    Text,
    /// Gives the `reasons` for the state.
    Explain,
}

/// How far a viewer has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Seen {
    /// Tells one process's terminal from the next.
    pub terminal: u64,
    pub version: u64,
    /// How many rows have left the top of the screen.
    pub scrolled: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScreenOutput {
    /// Whether the agent is running.
    pub is_live: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub picture: Option<Picture>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasons: Option<Reasons>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Picture {
    pub seen: Seen,
    pub size: TerminalSize,
    /// A full-screen program has it, which leaves no scrollback.
    pub is_alternate: bool,
    /// Rows that have left the top since `after`, with their colours.
    pub scrollback: Vec<String>,
    /// Rows before those that are no longer kept.
    pub lost_rows: u64,
    /// Whether `drawing` starts from a blank terminal, and not from the picture `after`.
    pub is_whole: bool,
    pub drawing: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reasons {
    /// The rule that has decided.
    pub rule: String,
    /// The highest priority first.
    pub rules: Vec<RuleOutcome>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RuleOutcome {
    pub id: String,
    pub state: State,
    pub priority: u32,
    pub region: String,
    /// What it has matched, if it has.
    pub evidence: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HookChange {
    Install,
    /// Only the hooks that name the conversation.
    InstallIdentity,
    Remove,
}

/// Changes drover's hooks in an agent's own config, and gives that file's path. `S` names the agent.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChangeHooks<S> {
    pub change: HookChange,
    #[serde(flatten)]
    pub subject: S,
}
