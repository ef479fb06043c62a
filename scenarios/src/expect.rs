//! Where a turn, or a workflow's run, differs from what its scenario expects.

use drover_protocol::config::scenario::{Expectation, RunExpectation};
use drover_protocol::config::workflow::{RunState, RunView, StepView};
use drover_protocol::domain::content::{Block, ToolOutput};
use drover_protocol::domain::state::State;
use drover_protocol::domain::turn::Outcome;
use drover_protocol::format::json;
use drover_protocol::session::event::{Body, Event, System};
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use crate::check::blocks;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// The JSON pointer of the expectation, from the table that holds it.
    pub key: String,
    pub text: String,
}

fn pointer(table: &str, key: &str) -> String {
    format!("{table}/{}", key.replace('~', "~0").replace('/', "~1"))
}

fn diff(key: &str, what: &str, expected: &str, found: &str) -> Problem {
    let changes = TextDiff::from_lines(expected, found);
    let changes =
        changes.unified_diff().missing_newline_hint(expected.ends_with('\n') != found.ends_with('\n')).to_string();
    let lines: Vec<&str> = changes.lines().skip(1).take(200).collect();
    Problem { key: key.to_owned(), text: format!("{what} (- expected, + found)\n{}", lines.join("\n")) }
}

fn differs<T: Serialize + PartialEq>(key: &str, what: &str, expected: Option<T>, found: T) -> Option<Problem> {
    let expected = expected.filter(|expected| *expected != found)?;
    let [expected, found] = [expected, found].map(|it| json::to_value(&it).to_string());
    Some(diff(key, &format!("{what} differs"), &expected, &found))
}

fn lacks(key: &str, what: &str, part: Option<&String>, whole: &str) -> Option<Problem> {
    part.filter(|part| !whole.contains(*part)).map(|part| diff(key, &format!("{what} lacks {part:?}"), part, whole))
}

/// Checks one file. `None` means that it doesn't exist.
pub fn file(path: &str, expected: Option<&str>, found: Option<&str>) -> Option<Problem> {
    let key = pointer("files", path);
    match (expected, found) {
        _ if expected == found => None,
        (Some(expected), Some(found)) => Some(diff(&key, &format!("{path} differs"), expected, found)),
        (Some(_), None) => Some(Problem { key, text: format!("{path} doesn't exist") }),
        _ => Some(Problem { key: "no_files".to_owned(), text: format!("{path} exists") }),
    }
}

/// Whether `value` has all that `pattern` has. Each item of a list may fit any of the value's.
fn fits(pattern: &Value, value: &Value) -> bool {
    match (pattern, value) {
        (Value::Object(wanted), _) => wanted.iter().all(|(key, part)| fits(part, &value[key])),
        (Value::Array(wanted), Value::Array(items)) => wanted.iter().all(|part| items.iter().any(|it| fits(part, it))),
        (Value::Number(one), Value::Number(other)) => one.as_f64() == other.as_f64(),
        _ => pattern == value,
    }
}

/// Checks a turn, except for its files. `state` is the session's once the turn has ended.
pub fn turn(expect: &Expectation, events: &[Event], state: State) -> Vec<Problem> {
    let mut prompt = String::new();
    let mut text = String::new();
    let mut thinking = String::new();
    let mut tool_output = String::new();
    let mut error = String::new();
    let mut outcome = None;
    let mut asks = 0;
    let mut tools = Vec::new();
    for event in events {
        match &event.body {
            Body::Result(result) => {
                outcome = Some(result.subtype);
                if result.is_error {
                    error += &format!("\n{}", result.result);
                }
                if !text.ends_with(&result.result) {
                    text += &result.result;
                }
            }
            Body::System(System::Ask(_)) => asks += 1,
            _ => {}
        }
        for block in blocks(event) {
            match block {
                Block::Text { text: more, .. } if matches!(event.body, Body::Assistant { .. }) => text += more,
                Block::Text { text: more, .. } => prompt += more,
                Block::Thinking { thinking: more, .. } => thinking += more,
                Block::ToolUse { name, .. } => tools.push(name.clone()),
                Block::ToolResult { content, .. } => tool_output += &text_of(content),
                _ => {}
            }
        }
    }
    let result = differs("result", "the result", Some(Some(expect.result.unwrap_or(Outcome::Success))), outcome);
    let mut problems = vec![
        result.map(|problem| Problem { text: problem.text + &error, ..problem }),
        differs("state", "the state", expect.state, state),
        differs("tools", "the list of tools", expect.tools.clone(), tools),
        differs("asks", "the number of asks", expect.asks, asks),
        lacks("prompt", "the prompt", expect.prompt.as_ref(), &prompt),
        lacks("text", "the text", expect.text.as_ref(), &text),
        lacks("thinking", "the thinking", expect.thinking.as_ref(), &thinking),
        lacks("tool_output", "the tools' output", expect.tool_output.as_ref(), &tool_output),
    ];
    let values: Vec<Value> = events.iter().map(json::to_value).collect();
    let mut rest = &values[..];
    for (index, pattern) in expect.events.iter().map(json::to_value).enumerate() {
        match rest.iter().position(|event| fits(&pattern, event)) {
            Some(found) => rest = &rest[found + 1..],
            None => {
                let kinds = rest.iter().filter(|event| event["type"] != "stream_event").map(kind_of);
                let text =
                    format!("no further event fits {pattern}\nthere were: {}", kinds.collect::<Vec<_>>().join(", "));
                problems.push(Some(Problem { key: format!("events/{index}"), text }));
            }
        }
    }
    for (index, pattern) in expect.no_events.iter().map(json::to_value).enumerate() {
        let found = values.iter().find(|event| fits(&pattern, event));
        problems.push(found.map(|it| Problem { key: format!("no_events/{index}"), text: format!("there was {it}") }));
    }
    problems.into_iter().flatten().collect()
}

fn kind_of(event: &Value) -> String {
    ["type", "subtype"].iter().filter_map(|key| event[key].as_str()).collect::<Vec<_>>().join("/")
}

fn text_of(output: &ToolOutput) -> String {
    match output {
        ToolOutput::Text(text) => text.clone(),
        ToolOutput::Blocks(blocks) => blocks
            .iter()
            .filter_map(|block| if let Block::Text { text, .. } = block { Some(text.as_str()) } else { None })
            .collect(),
    }
}

/// Checks a run, except for its files.
pub fn run(expect: &RunExpectation, run: &RunView) -> Vec<Problem> {
    let error = run.error.as_ref().map(ToString::to_string).unwrap_or_default();
    let state = differs("state", "the run's state", Some(expect.state.unwrap_or(RunState::Succeeded)), run.state);
    let state = state.map(|problem| Problem { text: format!("{}\n{error}", problem.text), ..problem });
    let mut problems: Vec<_> =
        state.into_iter().chain(lacks("error", "the error", expect.error.as_ref(), &error)).collect();
    let mut each = |table: &str, name: &str, check: &dyn Fn(&str, &StepView) -> Option<Problem>| {
        let key = pointer(table, name);
        let steps: Vec<_> = run.steps.iter().filter(|step| step.name == name || step.label() == name).collect();
        problems.extend(steps.iter().filter_map(|step| check(&key, step)));
        if steps.is_empty() {
            let known = run.steps.iter().map(StepView::label).collect::<Vec<_>>().join(", ");
            problems.push(Problem { key, text: format!("the run has no step {name}, only {known}") });
        }
    };
    for (name, &state) in &expect.steps {
        each("steps", name, &|key, it| differs(key, &format!("the state of {}", it.label()), Some(state), it.state));
    }
    for (name, &tries) in &expect.tries {
        each("tries", name, &|key, it| {
            differs(key, &format!("the count of {}'s tries", it.label()), Some(tries), it.tries)
        });
    }
    for (name, part) in &expect.outputs {
        each("outputs", name, &|key, it| lacks(key, &format!("the output of {}", it.label()), Some(part), &it.output));
    }
    problems
}
