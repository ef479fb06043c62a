//! Checks events against the event shape, and a turn against what its scenario expects.

use std::collections::HashSet;
use std::path::Path;

use drover_protocol::content::{Block, ToolOutput};
use drover_protocol::event::{Body, Event, Outcome, System};
use drover_protocol::scenario::Expectation;

/// What is wrong with a whole journal whose last turn has ended.
pub fn shape(events: &[Event]) -> Vec<String> {
    let mut problems = Vec::new();
    let (mut turn, mut in_turn) = (0, false);
    let (mut open_tools, mut open_asks, mut prompts) = (HashSet::new(), HashSet::new(), HashSet::new());
    for (event, seq) in events.iter().zip(1..) {
        let mut demand =
            |holds: bool, what: &str| problems.extend((!holds).then(|| format!("event {}: {what}", event.seq)));
        demand(event.seq == seq, "is out of sequence");
        demand(event.session_id == events[0].session_id, "is of another session");
        match event.turn {
            Some(number) if in_turn => demand(number == turn, "begins a turn before the last one's result"),
            Some(number) => {
                demand(number == turn + 1, "is not of the next turn");
                (turn, in_turn) = (number, true);
            }
            None => demand(!in_turn, "lacks its turn"),
        }
        match &event.body {
            Body::Result(_) => demand(std::mem::take(&mut in_turn), "is a result without a turn"),
            Body::User { prompt_id: Some(id), .. } => demand(prompts.insert(id), "runs a prompt again"),
            Body::System(System::Ask(ask)) => demand(open_asks.insert(&ask.ask_id), "repeats an ask"),
            Body::System(System::AskResolved { ask_id, .. }) => {
                demand(open_asks.remove(ask_id), "resolves no open ask")
            }
            _ => {}
        }
        for block in blocks(event) {
            match block {
                Block::ToolUse { id, .. } => demand(open_tools.insert(id), "repeats a tool_use"),
                Block::ToolResult { tool_use_id, .. } => {
                    demand(open_tools.remove(tool_use_id), "answers no open tool_use")
                }
                _ => {}
            }
        }
    }
    problems.extend(in_turn.then(|| format!("turn {turn} has no result")));
    problems.extend(open_tools.iter().map(|id| format!("tool_use {id} has no tool_result")));
    problems.extend(open_asks.iter().map(|id| format!("ask {id} is not resolved")));
    problems
}

/// Where one turn's events, and the files in `dir`, differ from what is expected.
pub fn turn(expect: &Expectation, events: &[Event], dir: &Path) -> Vec<String> {
    let (mut text, mut thinking, mut tools, mut tool_output) =
        (String::new(), String::new(), Vec::new(), String::new());
    let (mut outcome, mut asks) = (None, 0);
    for event in events {
        match &event.body {
            Body::Result(result) => {
                outcome = Some(result.subtype);
                text += &result.result;
            }
            Body::System(System::Ask(_)) => asks += 1,
            _ => {}
        }
        for block in blocks(event) {
            match block {
                Block::Text { text: more, .. } if matches!(event.body, Body::Assistant { .. }) => text += more,
                Block::Thinking { thinking: more, .. } => thinking += more,
                Block::ToolUse { name, .. } => tools.push(name.clone()),
                Block::ToolResult { content, .. } => tool_output += &text_of(content),
                _ => {}
            }
        }
    }
    let mut problems = Vec::new();
    problems.extend(differs("the result", Some(&Some(expect.result.unwrap_or(Outcome::Success))), &outcome));
    problems.extend(differs("the tools", expect.tools.as_ref(), &tools));
    problems.extend(differs("the number of asks", expect.asks.as_ref(), &asks));
    for (what, part, whole) in [
        ("text", &expect.text, text),
        ("thinking", &expect.thinking, thinking),
        ("tool output", &expect.tool_output, tool_output),
    ] {
        problems.extend(
            part.iter()
                .filter(|&part| !whole.contains(part))
                .map(|part| format!("the {what} lacks {part:?}: {whole:?}")),
        );
    }
    for (path, content) in &expect.files {
        problems.extend(differs(path, Some(&Some(content.clone())), &std::fs::read_to_string(dir.join(path)).ok()));
    }
    problems.extend(expect.no_files.iter().filter(|path| dir.join(path).exists()).map(|path| format!("{path} exists")));
    problems
}

fn differs<T: PartialEq + std::fmt::Debug>(what: &str, expected: Option<&T>, found: &T) -> Option<String> {
    expected
        .filter(|&expected| expected != found)
        .map(|expected| format!("{what}: expected {expected:?}, found {found:?}"))
}

fn blocks(event: &Event) -> &[Block] {
    match &event.body {
        Body::User { message, .. } | Body::Assistant { message, .. } => &message.content,
        _ => &[],
    }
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

#[cfg(test)]
mod tests {
    use drover_protocol::event::TurnResult;
    use serde_json::json;

    use super::*;

    fn journal(bodies: &[(Body, u64)]) -> Vec<Event> {
        let event = |((body, turn), seq): (&(Body, u64), u64)| Event {
            body: body.clone(),
            session_id: "s".into(),
            seq,
            at: 0,
            turn: Some(*turn),
        };
        bodies.iter().zip(1..).map(event).collect()
    }

    #[test]
    fn each_break_of_the_shape_is_named() {
        let result = || Body::Result(TurnResult::success("fine"));
        let tool_use = Body::assistant(Block::tool_use("t", "Bash", json!({})));
        let cases = [
            (vec![(result(), 1), (result(), 2)], vec![]),
            (vec![(result(), 1), (result(), 1)], vec!["event 2: is not of the next turn"]),
            (vec![(Body::notice(""), 1)], vec!["turn 1 has no result"]),
            (vec![(tool_use, 1), (result(), 1)], vec!["tool_use t has no tool_result"]),
        ];
        for (bodies, problems) in cases {
            assert_eq!(shape(&journal(&bodies)), problems);
        }
    }

    #[test]
    fn each_unmet_expectation_is_named() {
        let expect = Expectation {
            text: Some("sheep".into()),
            asks: Some(1),
            no_files: vec![".".into()],
            ..Expectation::default()
        };
        let problems = turn(&expect, &journal(&[(Body::Result(TurnResult::success("goats")), 1)]), Path::new("."));
        assert_eq!(
            problems,
            ["the number of asks: expected 1, found 0", r#"the text lacks "sheep": "goats""#, ". exists"]
        );
    }
}
