//! Scenario files: a scripted conversation that plays on `fake`, or drives a real agent through
//! a mock of its model's API.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Result, toml_file};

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
    #[serde(default, rename = "turn")]
    pub turns: Vec<Turn>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Turn {
    /// What a runner sends, and how the agent's side knows which turn to play.
    pub prompt: String,
    /// A runner stops the session first, so that this turn has to resume it.
    pub after_stop: bool,
    /// What a runner does while the turn runs.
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
        input: crate::Extra,
    },
    /// The model's API fails with this message.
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
    pub files: std::collections::BTreeMap<String, String>,
    /// Paths that must not exist.
    pub no_files: Vec<String>,
}

fn own_server() -> String {
    crate::broker::SERVER.to_owned()
}

impl Scenario {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        toml_file::parse(file, bytes, SCENARIO_VERSION)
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
