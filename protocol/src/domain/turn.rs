//! How a turn has ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::content::Usage;
use crate::domain::conversation::Bookmark;
use crate::{Code, Error};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Success,
    Interrupted,
    Error,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TurnResult {
    pub subtype: Outcome,
    pub is_error: bool,
    /// The final text, or the error.
    pub result: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_code: Option<Code>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Of this turn alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_cost_usd: Option<f64>,
    #[serde(default)]
    pub duration_ms: u64,
    /// What `branch` and `rewind` go by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bookmark: Option<Box<Bookmark>>,
}

impl TurnResult {
    fn new(subtype: Outcome, result: String) -> Self {
        Self {
            subtype,
            is_error: subtype == Outcome::Error,
            result,
            error_code: None,
            hint: None,
            usage: None,
            total_cost_usd: None,
            duration_ms: 0,
            bookmark: None,
        }
    }

    pub fn success(final_text: impl Into<String>) -> Self {
        Self::new(Outcome::Success, final_text.into())
    }

    pub fn interrupted() -> Self {
        Self::new(Outcome::Interrupted, String::new())
    }

    pub fn failed(error: Error) -> Self {
        Self { error_code: Some(error.code), hint: error.hint, ..Self::new(Outcome::Error, error.message) }
    }

    /// The failure, if the turn failed.
    pub fn error(&self) -> Option<Error> {
        self.is_error.then(|| Error {
            code: self.error_code.clone().unwrap_or(Code::AgentError),
            message: self.result.clone(),
            hint: self.hint.clone(),
        })
    }
}

/// How full the model's context is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ContextUse {
    pub used_tokens: u64,
    pub max_tokens: Option<u64>,
}
