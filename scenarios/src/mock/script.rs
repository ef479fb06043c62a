//! Finds a conversation's place in the scenario, and what the model says next.

use axum::http::StatusCode;
use drover_protocol::config::scenario::{Scenario, Step, Turn};
use serde_json::Value;

use super::tools::{ToolUse, Toolset};

/// What the model says where the scenario has nothing, since agents retry an empty reply.
const FILLER: &str = "Done.";

/// The most deltas that one `think` or `say` is cut into.
const MAX_DELTAS: usize = 16;

/// A request, whatever its API.
#[derive(Debug, Default)]
pub struct Conversation {
    pub entries: Vec<Entry>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// The id of the subagent that was started last, where the model has to wait for it by name.
    pub subagent: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Entry {
    System(String),
    User(String),
    Model,
    ToolResult,
}

/// One model call's answer.
#[derive(Debug, PartialEq)]
pub struct Reply {
    /// Unique to the call.
    pub id: usize,
    pub parts: Vec<Part>,
    /// The stream stays open after the last part.
    pub hangs: bool,
}

#[derive(Debug, PartialEq)]
pub enum Part {
    Think(String),
    Say(String),
    /// Always a reply's last part.
    ToolUse(ToolUse),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Failure {
    pub status: Option<StatusCode>,
    pub message: String,
}

impl Failure {
    /// A message that starts with an HTTP error status, as in "429 slow down", fails with that status.
    pub fn new(message: impl Into<String>) -> Self {
        let message = message.into();
        let status = message.split(' ').next().and_then(|word| word.parse::<StatusCode>().ok());
        Self { status: status.filter(|status| status.is_client_error() || status.is_server_error()), message }
    }
}

impl Conversation {
    /// Titles, summaries and routing are asked for without tools.
    pub fn is_side_call(&self) -> bool {
        self.tools.is_empty()
    }

    /// The agent's folder, as it last told the model.
    pub fn dir(&self) -> Option<&str> {
        self.entries.iter().rev().find_map(|entry| {
            let (Entry::System(text) | Entry::User(text)) = entry else { return None };
            let labels = [
                "Primary working directory: ",
                "Working directory: ",
                "Current working directory: ",
                "working in the directory: ",
            ];
            labels.iter().find_map(|label| text.split_once(label))?.1.lines().next()
        })
    }

    /// Whether the model was told to ask for that, and the agent last named a sandbox that only reads.
    pub fn must_leave_sandbox(&self) -> bool {
        let texts = self.entries.iter().filter_map(|entry| match entry {
            Entry::System(text) | Entry::User(text) => Some(text),
            _ => None,
        });
        let sandbox = texts.clone().rev().find_map(|text| Some(text.split_once("`sandbox_mode` is `")?.1));
        sandbox.is_some_and(|name| name.starts_with("read-only"))
            && texts.into_iter().any(|text| text.contains("Ask to leave the sandbox for each command."))
    }

    /// Where the agent has told the model to write its plan: a file, or a folder.
    pub fn plan_place(&self) -> Option<&str> {
        self.entries.iter().rev().find_map(|entry| {
            let (Entry::System(text) | Entry::User(text)) = entry else { return None };
            let mut words = text.split([' ', '\n', '`']).map(|word| word.trim_end_matches(['.', ',']));
            words.find(|word| word.starts_with('/') && word.contains("/plans/"))
        })
    }
}

impl Reply {
    pub fn for_side_call() -> Self {
        Self { id: 0, parts: vec![Part::Say("A scenario".into())], hangs: false }
    }

    pub fn calls_a_tool(&self) -> bool {
        matches!(self.parts.last(), Some(Part::ToolUse(_)))
    }

    /// Whether this part is left unfinished, as a model that stalls leaves it.
    pub fn hangs_in(&self, index: usize) -> bool {
        self.hangs && index + 1 == self.parts.len()
    }
}

/// The steps from the latest tool result up to the next tool call. A `fail` among them fails the whole call.
pub fn play(scenario: &Scenario, conversation: &Conversation, id: usize) -> Result<Reply, Failure> {
    let (turn, since) = find_turn(scenario, &conversation.entries)
        .ok_or_else(|| Failure::new("no turn of the scenario has this prompt"))?;
    let mut reply = Reply { id, parts: Vec::new(), hangs: false };
    let results = since.iter().filter(|entry| **entry == Entry::ToolResult).count();
    let has_spoken =
        since.iter().rfind(|entry| matches!(entry, Entry::Model | Entry::ToolResult)) == Some(&Entry::Model);
    let mut passed = 0;
    for step in turn.steps.iter().filter(|_| !has_spoken) {
        let calls = calls_of(step, conversation)?;
        passed += calls.len();
        match step {
            _ if passed < results => {}
            _ if passed > results => {
                reply.parts.extend(calls.into_iter().nth_back(passed - results - 1));
                return Ok(reply);
            }
            _ if !calls.is_empty() => {}
            Step::Think(text) => reply.parts.push(Part::Think(text.clone())),
            Step::Say(text) => reply.parts.push(Part::Say(text.clone())),
            Step::Fail(message) => return Err(Failure::new(message)),
            Step::Hang { stubborn: false } => return Ok(Reply { hangs: true, ..reply }),
            _ => return Err(Failure::new(format!("only the fake agent can play this step: {step:?}"))),
        }
    }
    if !reply.parts.iter().any(|part| matches!(part, Part::Say(_))) {
        reply.parts.push(Part::Say(FILLER.into()));
    }
    Ok(reply)
}

/// Replaces each `if` step that the conversation has reached with the branch that `answer` picks.
pub fn take_branches(scenario: &mut Scenario, conversation: &Conversation, answer: &str) {
    let Some((turn, since)) = find_turn(scenario, &conversation.entries) else { return };
    let results = since.iter().filter(|entry| **entry == Entry::ToolResult).count();
    let Some(index) = scenario.turns.iter().position(|other| std::ptr::eq(other, turn)) else { return };
    let steps = &mut scenario.turns[index].steps;
    let mut at = 0;
    let mut passed = 0;
    while let Some(step) = steps.get(at).filter(|_| passed <= results) {
        match step.branch(answer).map(<[_]>::to_vec) {
            Some(branch) => {
                steps.splice(at..=at, branch);
            }
            None => {
                passed += calls_of(step, conversation).map_or(0, |calls| calls.len());
                at += 1;
            }
        }
    }
}

/// The turn that the latest prompt names, and the entries since. Turns with one prompt play in order.
fn find_turn<'a>(scenario: &'a Scenario, entries: &'a [Entry]) -> Option<(&'a Turn, &'a [Entry])> {
    let prompts = entries.iter().enumerate().filter_map(|(at, entry)| {
        let Entry::User(text) = entry else { return None };
        let ends = scenario.turns.iter().filter_map(|turn| Some((end_of(&turn.prompt, text)?, &turn.prompt)));
        ends.max_by_key(|(end, prompt)| (*end, prompt.len())).map(|(_, prompt)| (at, prompt))
    });
    let prompts: Vec<_> = prompts.collect();
    let &(at, latest) = prompts.last()?;
    let times = prompts.iter().filter(|(_, prompt)| *prompt == latest).count();
    let turn = scenario.turns.iter().filter(|turn| turn.prompt == *latest).take(times).last()?;
    Some((turn, &entries[at + 1..]))
}

/// Where `prompt` last ends in `text` as whole lines, so that an agent's own boilerplate doesn't match.
fn end_of(prompt: &str, text: &str) -> Option<usize> {
    let prompt = prompt.trim();
    if prompt.is_empty() {
        return None;
    }
    let is_blank = |rest: Option<&str>| rest.unwrap_or_default().trim().is_empty();
    text.rmatch_indices(prompt).map(|(start, _)| (start, start + prompt.len())).find_map(|(start, end)| {
        (is_blank(text[..start].rsplit('\n').next()) && is_blank(text[end..].split('\n').next())).then_some(end)
    })
}

/// The parts of a step that each end a reply, and get a result.
fn calls_of(step: &Step, conversation: &Conversation) -> Result<Vec<Part>, Failure> {
    let unknown = || Failure::new(format!("the mock knows none of these tools: {}", conversation.tools.join(", ")));
    Ok(Toolset::offered(&conversation.tools).ok_or_else(unknown)?.calls(step, conversation))
}

/// `text` cut at spaces.
pub fn deltas(text: &str) -> Vec<String> {
    let words: Vec<_> = text.split_inclusive(' ').collect();
    words.chunks(words.len().div_ceil(MAX_DELTAS).max(1)).map(<[_]>::concat).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The texts of a message's content, which is a string or a list of parts.
pub fn texts(content: &Value) -> Vec<String> {
    let parts = items(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).map(str::to_owned).collect()
}

pub fn names<'a>(tools: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    tools.into_iter().filter_map(|tool| tool["name"].as_str()).map(str::to_owned).collect()
}
