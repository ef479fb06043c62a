//! Scenario files: a scripted conversation that plays on `fake`, or drives a real agent through
//! a mock of its model's API.

mod step;
mod turn;
mod workflow_test;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::step::{Step, answer_of};
pub use self::turn::{Expectation, Turn, UserAction};
pub use self::workflow_test::{RunExpectation, WorkflowTest};
use crate::format::json;

pub const SCENARIO_VERSION: u32 = 1;

/// These tags enclose drover's notes to an agent, in front of a prompt.
pub const NOTES_START: &str = "<drover>";
pub const NOTES_END: &str = "</drover>";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub version: u32,
    #[serde(default)]
    pub name: String,
    /// The mode that a runner starts the session in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// The fake agent takes on the flags and modes of this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub like: Option<String>,
    /// The fake agent loses these flags.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<String>,
    /// What a runner puts in the scratch folder first.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    /// A shell script that a runner then runs there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// A runner then makes it a repository with one commit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub git: bool,
    /// For the whole scenario: 120, unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    /// A runner runs this workflow, whose agents play the turns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<Box<WorkflowTest>>,
    #[serde(default, rename = "turn")]
    pub turns: Vec<Turn>,
}

impl Scenario {
    /// The scenario as JSON, without `like`, so that its hash is the same for any agent that it imitates.
    pub fn content(&self) -> Vec<u8> {
        json::line(&Self { like: None, ..self.clone() })
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = (String, &Step)> {
        self.turns.iter().enumerate().flat_map(|(index, turn)| Step::walk(&turn.steps, &format!("/turn/{index}/steps")))
    }

    /// Why the fake agent, or a real one, can't play it.
    pub fn unplayable(&self, on_fake: bool) -> Option<String> {
        use Step::{Count, Crash, Delegate, Emit, Hang, Image, Limits, Pace, Plan, Print, Quietly, Usage};
        if self.workflow.is_some() && !on_fake {
            return Some("a workflow is tested on the fake agent".to_owned());
        }
        if self.workflow.is_none() && self.turns.is_empty() {
            return Some("it has no turn".to_owned());
        }
        let (_, step) = self.steps().find(|(_, step)| match step {
            Plan(_) | Delegate(_) => on_fake,
            Count { .. } | Crash(_) | Emit(_) | Hang { stubborn: true } | Image { .. } => !on_fake,
            Limits(_) | Pace(_) | Print(_) | Quietly(_) | Usage { .. } => !on_fake,
            _ => false,
        })?;
        let name = json::to_value(step).as_object()?.keys().next()?.clone();
        Some(format!("only {} agent plays its step {name}", if on_fake { "a real" } else { "the fake" }))
    }

    /// The indexes of the turns that the agent of a workflow's step plays. Turns that name its item take precedence.
    pub fn turns_for(&self, step: &str, item: Option<&str>) -> Vec<usize> {
        let with_item = |item: Option<&str>| {
            let fits = |turn: &Turn| turn.step.as_deref().is_none_or(|it| it == step) && turn.item.as_deref() == item;
            (0..self.turns.len()).filter(|&index| fits(&self.turns[index])).collect::<Vec<_>>()
        };
        let own = with_item(item);
        if own.is_empty() { with_item(None) } else { own }
    }

    pub fn for_step(&self, step: &str, item: Option<&str>) -> Self {
        let turns = self.turns_for(step, item).into_iter().map(|index| self.turns[index].clone()).collect();
        Self { turns, workflow: None, files: BTreeMap::new(), ..self.clone() }
    }

    /// The turn to play for the conversation's `nth` prompt, counted from 0: the one whose
    /// `prompt` is exactly this text, else the `nth`.
    pub fn turn_for(&self, prompt: &str, nth: usize) -> Option<&Turn> {
        let notes = prompt.strip_prefix(NOTES_START).and_then(|rest| rest.split_once(NOTES_END));
        let prompt = notes.map_or(prompt, |(_, prompt)| prompt.trim_start());
        let fits = |turn: &&Turn| turn.prompt == prompt;
        let in_order = self.turns.get(nth);
        in_order.filter(fits).or_else(|| self.turns.iter().find(fits)).or(in_order)
    }
}
