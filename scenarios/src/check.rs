//! Checks events against the event shape.

use std::collections::HashSet;

use drover_protocol::domain::content::Block;
use drover_protocol::session::event::{Body, Event, System};

/// What is wrong with a whole journal whose last turn has ended.
pub fn shape(events: &[Event]) -> Vec<String> {
    let mut problems = Vec::new();
    let mut turn = 0;
    let mut in_turn = false;
    let mut open_tools = HashSet::new();
    let mut open_asks = HashSet::new();
    let mut prompts = HashSet::new();
    for (event, seq) in events.iter().zip(1..) {
        let mut require = |holds: bool, what: &str| {
            if !holds {
                problems.push(format!("event {}: {what}", event.seq));
            }
        };
        require(event.seq == seq, "is out of sequence");
        require(event.session_id == events[0].session_id, "is of another session");
        match event.turn {
            Some(number) if in_turn => require(number == turn, "begins a turn before the last one's result"),
            Some(number) => {
                require(number == turn + 1, "is not of the next turn");
                turn = number;
                in_turn = true;
            }
            None => require(!in_turn, "lacks its turn"),
        }
        match &event.body {
            Body::Result(_) => require(std::mem::take(&mut in_turn), "is a result without a turn"),
            Body::User { prompt_id: Some(id), .. } => require(prompts.insert(id), "runs a prompt again"),
            Body::System(System::Ask(ask)) => require(open_asks.insert(&ask.ask_id), "repeats an ask"),
            Body::System(System::AskResolved { ask_id, .. }) => {
                require(open_asks.remove(ask_id), "resolves no open ask")
            }
            _ => {}
        }
        for block in blocks(event) {
            match block {
                Block::ToolUse { id, .. } => require(open_tools.insert(id), "repeats a tool_use"),
                Block::ToolResult { tool_use_id, .. } => {
                    require(open_tools.remove(tool_use_id), "answers no open tool_use")
                }
                _ => {}
            }
        }
    }
    if in_turn {
        problems.push(format!("turn {turn} has no result"));
    }
    problems.extend(open_tools.iter().map(|id| format!("tool_use {id} has no tool_result")));
    problems.extend(open_asks.iter().map(|id| format!("ask {id} is not resolved")));
    problems
}

pub(crate) fn blocks(event: &Event) -> &[Block] {
    match &event.body {
        Body::User { message, .. } | Body::Assistant { message, .. } => &message.content,
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use drover_protocol::domain::turn::TurnResult;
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
}
