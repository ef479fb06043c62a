//! Scenario files: a scripted conversation that plays on `fake`, or drives a real agent through
//! a mock of its model's API.

mod workflow_test;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::workflow_test::{RunExpectation, WorkflowTest};
use crate::agent::Flag;
use crate::ask::{Ask, AskKind, Decision};
use crate::event::{Body, LimitWindow, State, System};
use crate::{Code, Error, Extra, Result, json, toml_file};

pub const SCENARIO_VERSION: u32 = 1;

/// What drover has to tell an agent stands between these, in front of a prompt.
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

/// What a runner checks when the turn has ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Expectation {
    /// `success` unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<crate::event::Outcome>,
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

fn own_server() -> String {
    crate::broker::SERVER.to_owned()
}

/// What an `if` step calls a decision.
pub fn answer_of(decision: &Decision) -> String {
    match decision {
        Decision::Allow { .. } => "allow".to_owned(),
        Decision::Answer { text } => text.clone(),
        Decision::Deny { .. } | Decision::Cancelled => "deny".to_owned(),
    }
}

/// False for the events that drover makes itself, which no scenario can send.
pub fn is_an_agents(body: &Body) -> bool {
    use System::{Ask, Commands, Context, Limits, Notice, Unknown};
    match body {
        Body::User { prompt_id, .. } => prompt_id.is_none(),
        Body::Assistant { .. } | Body::StreamEvent { .. } | Body::Result(_) => true,
        Body::System(it) => {
            matches!(it, Ask(_) | Commands { .. } | Context { .. } | Limits { .. } | Notice { .. } | Unknown { .. })
        }
        Body::Later => false,
    }
}

impl Step {
    /// None unless it is an `if`.
    pub fn branch(&self, given: &str) -> Option<&[Self]> {
        let Self::If { answer, then, otherwise } = self else { return None };
        Some(if answer == given { then } else { otherwise })
    }

    /// Each of these steps with its pointer, those in branches too.
    fn walk<'a>(steps: &'a [Self], at: &str) -> Vec<(String, &'a Self)> {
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

impl Turn {
    /// What its user does about the `nth` ask, counted from 0. One who allows picks a question's first option.
    pub fn decision(&self, nth: usize, ask: &Ask) -> Decision {
        let (is_question, allows) = (ask.request.kind == AskKind::Question, self.user == Some(UserAction::Allow));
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

impl Scenario {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let scenario: Self = toml_file::parse(file, bytes, SCENARIO_VERSION)?;
        match scenario.mistake() {
            None => Ok(scenario),
            Some((at, message, hint)) => {
                Err(toml_file::locate(file, bytes, &at, Error::new(Code::BadFile, message).hint(hint)))
            }
        }
    }

    fn steps(&self) -> impl Iterator<Item = (String, &Step)> {
        self.turns.iter().enumerate().flat_map(|(index, turn)| Step::walk(&turn.steps, &format!("/turn/{index}/steps")))
    }

    fn mistake(&self) -> Option<(String, String, &'static str)> {
        let is_outside = |path: &&String| path.starts_with('/') || path.split('/').any(|part| part == "..");
        if let Some(path) = self.files.keys().find(is_outside) {
            return Some(("/files".to_owned(), format!("{path} is outside the scratch folder"), "use a relative path"));
        }
        if let Some(name) = self.without.iter().find(|name| Flag::ALL.iter().all(|flag| flag.name() != *name)) {
            return Some((
                "/without".to_owned(),
                format!("no flag is called {name:?}"),
                "drover agents --json lists them",
            ));
        }
        self.steps().find_map(|(at, step)| match step {
            Step::Emit(event) if !json::parse_outside(event.as_bytes()).is_ok_and(|body| is_an_agents(&body)) => {
                Some((at, "that is no event that an agent sends".to_owned(), "copy one from drover log --json"))
            }
            Step::Quietly(inner) if !matches!(**inner, Step::Write { .. } | Step::Edit { .. }) => {
                Some((at, "only a write or an edit can be quiet".to_owned(), "take quietly out"))
            }
            _ => None,
        })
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

    /// The places of the turns that the agent of a workflow's step plays: those for its very item, else those for any.
    pub fn turns_for(&self, step: &str, item: Option<&str>) -> Vec<usize> {
        let with_item = |item: Option<&str>| {
            let fits = |turn: &Turn| turn.step.as_deref().is_none_or(|it| it == step) && turn.item.as_deref() == item;
            (0..self.turns.len()).filter(|&index| fits(&self.turns[index])).collect::<Vec<_>>()
        };
        Some(with_item(item)).filter(|own| !own.is_empty()).unwrap_or_else(|| with_item(None))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Code;

    const CLEAN: &str = "version = 1\n[[turn]]\nprompt = \"hi\"\nsteps = [{ run = \"\"\"\na\nb\"\"\" }]\n";

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let saved = format!("\u{feff}\r\n{}\r\n\r\n", CLEAN.replace('\n', "\r\n"));
        let scenario = Scenario::parse("s.toml", saved.as_bytes()).unwrap();
        assert_eq!(scenario, Scenario::parse("s.toml", CLEAN.as_bytes()).unwrap());
        assert_eq!(scenario.turns[0].steps, [Step::Run("a\nb".into())]);
    }

    #[test]
    fn mistakes_name_their_cause() {
        let cases: [(&[u8], Code, &str); 5] = [
            (b"version = 1\n[[turn]]\nsteps = [{ sya = \"x\" }]", Code::BadFile, "s.toml:3: unknown variant `sya`"),
            (b"version = 1\n\nname = ", Code::BadFile, "s.toml:3:"),
            (b"name = \"x\"", Code::BadFile, "doesn't say its version"),
            (b"version = 2\nnovelty = 1", Code::NewerFormat, "has version 2"),
            (b"\xff\xfev\0", Code::BadFile, "not UTF-8"),
        ];
        for (bytes, code, part) in cases {
            let error = Scenario::parse("s.toml", bytes).unwrap_err();
            assert!(error.code == code && error.message.contains(part), "{error:?}");
        }
    }
}
