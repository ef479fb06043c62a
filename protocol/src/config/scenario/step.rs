//! The agent's side of a turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Extra;
use crate::domain::account::LimitWindow;
use crate::domain::ask::Decision;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    Think(String),
    Say(String),
    /// Run a shell command.
    Run(String),
    Read(String),
    Write {
        path: String,
        content: String,
    },
    Edit {
        path: String,
        old: String,
        new: String,
    },
    /// Ask the user a question.
    Question {
        text: String,
        options: Vec<String>,
    },
    /// Set the to-do list.
    Todo(Vec<String>),
    /// Real agents only: propose this plan, in the plan mode. The steps after it follow its approval.
    Plan(String),
    /// Real agents only: have a subagent play the turn with this prompt.
    Delegate(String),
    /// Call a tool of an MCP server.
    Mcp {
        /// Drover's own, unless given.
        #[serde(default = "own_server")]
        server: String,
        tool: String,
        #[serde(default)]
        input: Extra,
    },
    /// Go on by the latest answer: `allow`, `deny`, or the reply to a question.
    If {
        answer: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        then: Vec<Step>,
        #[serde(default, rename = "else", skip_serializing_if = "Vec::is_empty")]
        otherwise: Vec<Step>,
    },
    /// `fake` only: show an image, given in base64.
    Image {
        media_type: String,
        data: String,
    },
    /// `fake` only: what the turn reports to have used.
    Usage {
        #[serde(default)]
        input_tokens: u64,
        #[serde(default)]
        output_tokens: u64,
        cost_usd: Option<f64>,
    },
    /// `fake` only: report these plan limits.
    Limits(Vec<LimitWindow>),
    /// `fake` only: send this event, given as JSON. An ask waits for its answer, and a result ends the turn.
    Emit(String),
    /// `fake` only: make this `write` or `edit` with no event and no ask.
    Quietly(Box<Step>),
    /// The model's API fails with this message. One that starts with 429 is a limit that is used up.
    Fail(String),
    /// Go quiet until interrupted.
    Hang {
        /// `fake` only: ignore the interrupt, too.
        #[serde(default)]
        stubborn: bool,
    },
    /// `fake` only: stream "1 2 3 …", a number to a delta.
    Count {
        to: u64,
    },
    /// `fake` only: wait this many milliseconds after each delta from here on.
    Pace(u64),
    /// `fake` only: print this on stdout, outside the wire.
    Print(String),
    /// `fake` only: print this on stderr and exit with status 1.
    Crash(String),
}

impl Step {
    /// None unless it is an `if`.
    pub fn branch(&self, given: &str) -> Option<&[Self]> {
        let Self::If { answer, then, otherwise } = self else { return None };
        Some(if answer == given { then } else { otherwise })
    }

    /// Each of these steps with its pointer, those in branches too.
    pub(super) fn walk<'a>(steps: &'a [Self], at: &str) -> Vec<(String, &'a Self)> {
        let mut all = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            all.push((format!("{at}/{index}"), step));
            if let Self::If { then, otherwise, .. } = step {
                all.extend(Self::walk(then, &format!("{at}/{index}/if/then")));
                all.extend(Self::walk(otherwise, &format!("{at}/{index}/if/else")));
            }
        }
        all
    }
}

fn own_server() -> String {
    crate::domain::mcp::OWN_SERVER.to_owned()
}

/// What an `if` step calls a decision.
pub fn answer_of(decision: &Decision) -> String {
    match decision {
        Decision::Allow { .. } => "allow".to_owned(),
        Decision::Answer { text } => text.clone(),
        Decision::Deny { .. } | Decision::Cancelled => "deny".to_owned(),
    }
}
