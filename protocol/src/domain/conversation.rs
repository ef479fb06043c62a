//! A conversation as its agent holds it, and the choices that it runs with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::content::Usage;
use crate::{Code, Error, Millis, Result};

/// Where a turn lies in the agent's own record. Only that agent's translator reads the ids.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bookmark {
    pub native_id: String,
    /// A copy of the conversation up to here holds this turn and no later one.
    pub end: String,
    /// Names the files as they were before the turn, if it may have changed some.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files_before: Option<String>,
}

/// What may change between turns. What is absent stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Choices {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// What to do when a plan limit is hit: accounts to go on under, `wait`, or `fail`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_limit: Option<Vec<String>>,
    /// Journal every line to and from the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dump_wire: Option<bool>,
}

impl Choices {
    #[must_use]
    pub fn over(self, earlier: Self) -> Self {
        Self {
            model: self.model.or(earlier.model),
            effort: self.effort.or(earlier.effort),
            mode: self.mode.or(earlier.mode),
            account: self.account.or(earlier.account),
            on_limit: self.on_limit.or(earlier.on_limit),
            dump_wire: self.dump_wire.or(earlier.dump_wire),
        }
    }

    pub fn check(&self) -> Result<()> {
        let named = [("model", &self.model), ("effort", &self.effort), ("mode", &self.mode)];
        let problem = match named.iter().find(|(_, value)| value.as_ref().is_some_and(|it| it.trim().is_empty())) {
            Some((name, _)) => format!("the {name} is empty"),
            None if *self == Self::default() => "there is nothing to set".to_owned(),
            None => return Ok(()),
        };
        Err(Error::new(Code::Usage, problem).hint("name a --model, an --effort, a --mode or an --account"))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Model {
    /// What `--model` takes.
    pub id: String,
    pub name: String,
    pub description: String,
    /// What `--effort` takes, where the agent says.
    pub efforts: Vec<String>,
    pub is_default: bool,
}

/// One of the conversations that an agent has on record.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Conversation {
    pub native_id: String,
    pub dir: String,
    /// The agent's title for it, or its first prompt.
    pub title: String,
    pub updated_at: Option<Millis>,
}

/// What an agent said to a one-shot call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FinalText {
    pub text: String,
    pub model: Option<String>,
    pub usage: Option<Usage>,
    pub total_cost_usd: Option<f64>,
    pub duration_ms: u64,
}
