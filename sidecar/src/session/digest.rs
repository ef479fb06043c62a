//! A session's turns in short, for the agent that takes over.

use std::collections::BTreeMap;

use drover_protocol::domain::content::Block;
use drover_protocol::domain::lane::name_some;
use drover_protocol::domain::turn::Outcome;
use drover_protocol::session::event::{Body, Event, System};

const WHOLE_BYTES: usize = 32 << 10;
const TEXT_BYTES: usize = 3_000;
const TOOLS_A_TURN: usize = 30;

/// The first turn sets the task, so it always stays. Of the others, the latest that fit do.
pub fn digest(agent: &str, events: impl Iterator<Item = Event>) -> String {
    let mut turns = BTreeMap::<u64, String>::new();
    let mut tools = 0;
    let mut earlier = String::new();
    for Event { body, turn, .. } in events {
        let line = match body {
            Body::System(System::Rewound { to_turn, .. }) => {
                turns.split_off(&(to_turn + 1));
                continue;
            }
            Body::System(System::Undone { of_turn, redo, .. }) => {
                let did = if redo { "made its changes again" } else { "undid its changes" };
                turns.entry(of_turn).and_modify(|text| *text += &format!("The user later {did}.\n"));
                continue;
            }
            Body::System(System::Note { topic, text }) if topic == TOPIC => {
                earlier = format!("Before that:\n{}\n", cut(&text, WHOLE_BYTES / 4));
                continue;
            }
            Body::User { message, prompt_id: Some(_), .. } => {
                tools = 0;
                let texts = message
                    .content
                    .iter()
                    .map(|block| if let Block::Text { text, .. } = block { text } else { "[image]" });
                format!("User: {}", cut(&texts.collect::<Vec<_>>().join("\n"), TEXT_BYTES))
            }
            Body::Assistant { message, parent_tool_use_id: None } => match message.content.last() {
                Some(Block::ToolUse { name, input, .. }) if tools < TOOLS_A_TURN => {
                    tools += 1;
                    let subject = ["command", "file_path", "pattern", "url"].iter().find_map(|key| input[key].as_str());
                    format!("Tool: {name} {}", cut(subject.unwrap_or_default(), 200))
                }
                _ => continue,
            },
            Body::System(System::Checkpoint { files, .. }) if !files.is_empty() => {
                format!("Changed: {}", name_some(&files, 30))
            }
            Body::Result(result) => match result.subtype {
                Outcome::Success => format!("Agent: {}", cut(&result.result, TEXT_BYTES)),
                Outcome::Interrupted => "The user interrupted this turn.".to_owned(),
                Outcome::Error => format!("The turn failed: {}", cut(&result.result, 300)),
            },
            _ => continue,
        };
        if let Some(turn) = turn {
            *turns.entry(turn).or_insert_with(|| format!("\nTurn {turn}\n")) += &(line + "\n");
        }
    }
    let first = turns.pop_first().map(|(_, text)| text).unwrap_or_default();
    let mut room = WHOLE_BYTES.saturating_sub(first.len());
    let fits = |text: &&String| room.checked_sub(text.len()).map(|left| room = left).is_some();
    let mut latest: Vec<&str> = turns.values().rev().take_while(fits).map(String::as_str).collect();
    let gap = format!("\n({} turns are left out here.)\n", turns.len() - latest.len());
    if latest.len() < turns.len() {
        latest.push(gap.as_str());
    }
    latest.reverse();
    format!(
        "You take over from another agent, {agent}, in its folder and with its changes. This is a digest of its \
         conversation, not your own memory.\n{earlier}{first}{}",
        latest.concat()
    )
}

/// Of the note that holds a digest.
pub const TOPIC: &str = "handoff";

fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}

#[cfg(test)]
mod tests {
    use drover_protocol::domain::turn::TurnResult;

    use super::*;

    #[test]
    fn a_long_session_keeps_its_first_turn_and_its_latest_but_none_that_was_rewound() {
        let event = |body, turn| Event { body, session_id: String::new(), seq: 0, at: 0, turn };
        let turns =
            (1..=100).map(|turn| event(Body::Result(TurnResult::success(format!("<{turn}>").repeat(900))), Some(turn)));
        let rewound = Body::System(System::Rewound { to_turn: 90, files: false, command_id: String::new() });
        let digest = digest("other", turns.chain([event(rewound, None)]));
        assert_eq!(
            ["<1>", "<2>", "<90>", "<91>", "(80 turns are left"].map(|part| digest.contains(part)),
            [true, false, true, false, true]
        );
        assert!(digest.len() < WHOLE_BYTES + 500);
    }
}
