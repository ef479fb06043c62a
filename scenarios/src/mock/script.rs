//! Finds a conversation's place in the scenario, and what the model says next.

use axum::http::StatusCode;
use drover_protocol::scenario::{Scenario, Step, Turn};
use serde_json::Value;

use super::tools::{Call, Toolset};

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
    Call(Call),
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
    fn dir(&self) -> Option<&str> {
        self.entries.iter().rev().find_map(|entry| {
            let (Entry::System(text) | Entry::User(text)) = entry else { return None };
            let labels = ["Primary working directory: ", "Working directory: "];
            labels.iter().find_map(|label| text.split_once(label))?.1.lines().next()
        })
    }
}

impl Reply {
    pub fn aside() -> Self {
        Self { id: 0, parts: vec![Part::Say("A scenario".into())], hangs: false }
    }

    pub fn calls_a_tool(&self) -> bool {
        matches!(self.parts.last(), Some(Part::Call(_)))
    }

    /// Whether this part is left unfinished, as a model that stalls leaves it.
    pub fn hangs_in(&self, index: usize) -> bool {
        self.hangs && index + 1 == self.parts.len()
    }
}

/// The steps from the latest tool result up to the next tool call. A `fail` among them fails the whole call.
pub fn play(scenario: &Scenario, conversation: &Conversation, id: usize) -> Result<Reply, Failure> {
    let (turn, since) = place(scenario, &conversation.entries)
        .ok_or_else(|| Failure::new("no turn of the scenario has this prompt"))?;
    let mut reply = Reply { id, parts: Vec::new(), hangs: false };
    for step in remaining(turn, since) {
        match step {
            Step::Think(text) => reply.parts.push(Part::Think(text.clone())),
            Step::Say(text) => reply.parts.push(Part::Say(text.clone())),
            Step::Fail(message) => return Err(Failure::new(message)),
            Step::Hang { stubborn: false } => return Ok(Reply { hangs: true, ..reply }),
            _ if is_tool_call(step) => {
                let call = Toolset::offered(&conversation.tools).and_then(|set| set.call(step, conversation.dir()));
                let unknown = || format!("the mock knows none of these tools: {}", conversation.tools.join(", "));
                reply.parts.push(Part::Call(call.ok_or_else(|| Failure::new(unknown()))?));
                return Ok(reply);
            }
            _ => return Err(Failure::new(format!("only the fake agent can play this step: {step:?}"))),
        }
    }
    if !reply.parts.iter().any(|part| matches!(part, Part::Say(_))) {
        reply.parts.push(Part::Say(FILLER.into()));
    }
    Ok(reply)
}

/// The turn that the latest prompt names, and the entries since. Turns with one prompt play in order.
fn place<'a>(scenario: &'a Scenario, entries: &'a [Entry]) -> Option<(&'a Turn, &'a [Entry])> {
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

fn remaining<'a>(turn: &'a Turn, since: &[Entry]) -> &'a [Step] {
    let latest = since.iter().rfind(|entry| matches!(entry, Entry::Model | Entry::ToolResult));
    if latest == Some(&Entry::Model) {
        return &[];
    }
    let results = since.iter().filter(|entry| **entry == Entry::ToolResult).count();
    turn.steps.split_inclusive(is_tool_call).nth(results).unwrap_or_default()
}

fn is_tool_call(step: &Step) -> bool {
    matches!(step, Step::Run(_) | Step::Read(_) | Step::Write { .. } | Step::Edit { .. } | Step::Question { .. })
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
