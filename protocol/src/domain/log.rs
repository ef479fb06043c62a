//! The logs of drover's own processes. A session's events are its journal, and are not meant here.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each level includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

impl LogLevel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warn => "warn",
            Self::Info => "info",
            Self::Debug => "debug",
        }
    }
}

impl FromStr for LogLevel {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let mut levels = [Self::Error, Self::Warn, Self::Info, Self::Debug].into_iter();
        levels.find(|level| level.name().eq_ignore_ascii_case(name)).ok_or("the levels are error, warn, info and debug")
    }
}

/// A place in a log. It stays valid when the log is rotated.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogCursor {
    pub part: String,
    pub offset: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogText {
    /// Whole lines, the oldest first.
    pub text: String,
    /// Where the next read goes on. An empty log has none.
    pub cursor: Option<LogCursor>,
}

/// The running keepers that were asked to change their level.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KeepersAsked {
    pub changed: u32,
    /// Those that run an older drover, or gave no answer.
    pub unchanged: u32,
}
