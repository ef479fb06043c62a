//! One turn: what its user does, and what is checked at its end.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::step::Step;
use crate::Extra;
use crate::domain::ask::{Ask, AskKind, Decision};
use crate::domain::state::State;
use crate::domain::turn::Outcome;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Turn {
    /// What a runner sends, and how the agent's side knows which turn to play.
    pub prompt: String,
    /// In a workflow: the step whose agent plays this turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// Only for this item of that step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    /// A runner stops the session first, so that this turn has to resume it.
    pub after_stop: bool,
    /// Files that go with the prompt, relative to the scenario.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attach: Vec<String>,
    /// For the turn's asks in order: `allow`, `always`, `deny`, `deny: REASON`, or the reply to a question.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<String>,
    /// What a runner does once those are used up: `deny`, unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<UserAction>,
    /// The agent's side.
    pub steps: Vec<Step>,
    pub expect: Expectation,
}

impl Turn {
    /// What its user does about the `nth` ask, counted from 0. One who allows picks a question's first option.
    pub fn decision(&self, nth: usize, ask: &Ask) -> Decision {
        let is_question = ask.request.kind == AskKind::Question;
        let allows = self.user == Some(UserAction::Allow);
        match self.answers.get(nth).map(|answer| (answer, answer.strip_prefix("deny: "))) {
            Some((_, Some(reason))) => Decision::Deny { reason: Some(reason.to_owned()) },
            Some((text, _)) if text == "deny" => Decision::Deny { reason: None },
            Some((text, _)) if !is_question && ["allow", "always"].contains(&text.as_str()) => {
                Decision::Allow { always: text == "always" }
            }
            Some((text, _)) => Decision::Answer { text: text.clone() },
            None if allows && is_question => {
                Decision::Answer { text: ask.request.options.first().cloned().unwrap_or_else(|| "yes".to_owned()) }
            }
            None if allows => Decision::Allow { always: false },
            None => Decision::Deny { reason: None },
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UserAction {
    /// Allow every ask.
    Allow,
    /// Deny every ask.
    Deny,
    /// Interrupt at the first streamed text or the first ask.
    Interrupt,
}

/// What a runner checks when the turn has ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Expectation {
    /// `success` unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Outcome>,
    /// The session's, after the turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// Part of the prompt, which helps where a workflow words it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// Events that come in this order, each with at least these fields.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Extra>,
    /// No event has all the fields of one of these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub no_events: Vec<Extra>,
    /// Part of the agent's text, or of the error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Part of the agent's thinking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<String>,
    /// The names of the tools used, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// Part of a tool's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_output: Option<String>,
    /// How many asks the turn makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asks: Option<usize>,
    /// Paths in the session's folder, with their content.
    pub files: BTreeMap<String, String>,
    /// Paths that must not exist.
    pub no_files: Vec<String>,
}
