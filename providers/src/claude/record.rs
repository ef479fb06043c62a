//! Claude's own file of a conversation: a tree of entries, of which the latest line of descent counts.

use std::collections::HashMap;

use drover_capabilities::History;
use drover_protocol::domain::content::{Block, Message, Role, ToolOutput};
use drover_protocol::domain::conversation::Bookmark;
use drover_protocol::session::event::Body;
use serde::Deserialize;
use serde_json::Value;

use super::transcript::with_exit_code;
use crate::Output;
use crate::history::{PastTurn, is_noise};
use crate::rpc::{take, text};

pub fn past_turns(history: &History, lines: impl Iterator<Item = Value>) -> Vec<PastTurn> {
    let mut turns = Vec::<PastTurn>::new();
    for mut entry in lineage(lines) {
        let Ok(content) = ToolOutput::deserialize(&entry["message"]["content"]) else { continue };
        let mut content = match content {
            ToolOutput::Text(text) => vec![Block::text(command_in(&text).unwrap_or(text))],
            ToolOutput::Blocks(blocks) => blocks,
        };
        let is_said = entry["type"] == "assistant";
        content.retain(|block| is_said || !matches!(block, Block::Text { text, .. } if is_noise(history, text)));
        let is_result = content.iter().any(|block| matches!(block, Block::ToolResult { .. }));
        let body = if content.is_empty() || entry["isMeta"] == true || entry["isCompactSummary"] == true {
            None
        } else if is_said {
            Some(Body::Assistant { message: Message::new(Role::Assistant, content), parent_tool_use_id: None })
        } else if is_result {
            let message = Message::new(Role::User, content);
            let details = take(&mut entry, "toolUseResult");
            let tool_use_result = (!details.is_null()).then(|| with_exit_code(details));
            Some(Body::User { message, parent_tool_use_id: None, prompt_id: None, tool_use_result })
        } else {
            turns.push(PastTurn::new(content));
            None
        };
        let Some(turn) = turns.last_mut() else { continue };
        turn.absorb(body.map(Output::Event).into_iter().collect());
        let native_id = text(&entry["sessionId"]).into();
        let end = text(&entry["uuid"]).into();
        turn.result.bookmark = Some(Bookmark { native_id, end, files_before: None }.into());
    }
    turns
}

/// The entries that lead to the last one, oldest first, with the results of tools that ran side by side.
fn lineage(lines: impl Iterator<Item = Value>) -> Vec<Value> {
    let entries: Vec<_> = lines.filter(|line| line["uuid"].is_string() && line["isSidechain"] != true).collect();
    let mut places: HashMap<_, _> = entries.iter().enumerate().map(|(at, entry)| (text(&entry["uuid"]), at)).collect();
    let mut is_kept = vec![false; entries.len()];
    let mut next = entries.len().checked_sub(1);
    while let Some(at) = next {
        is_kept[at] = true;
        // A compaction starts a new tree, and names the entry that it follows.
        let parent = entries[at]["parentUuid"].as_str().or(entries[at]["logicalParentUuid"].as_str());
        next = parent.and_then(|parent| places.remove(parent));
    }
    let mut calls = Vec::new();
    let kept = entries.into_iter().zip(is_kept).filter(|(entry, is_kept)| {
        let block = &entry["message"]["content"][0];
        if *is_kept && block["type"] == "tool_use" {
            calls.push(block["id"].clone());
        }
        let answered = calls.iter().position(|call| *call == block["tool_use_id"]);
        answered.map(|at| calls.swap_remove(at)).is_some() || *is_kept
    });
    kept.map(|(entry, _)| entry).collect()
}

/// A slash command as it was typed.
fn command_in(text: &str) -> Option<String> {
    let inside = |tag: &str| Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0);
    let name = inside("command-name").filter(|_| text.starts_with("<command-"))?;
    Some(format!("{name} {}", inside("command-args").unwrap_or_default()).trim_end().to_owned())
}

#[cfg(test)]
mod tests {
    use drover_protocol::format::json;
    use serde_json::json;

    use super::*;
    use crate::rig;

    #[test]
    fn only_the_latest_line_of_descent_is_read_and_only_what_was_typed_is_a_prompt() {
        let entry = |uuid, parent, kind, content: Value| json!({"uuid": uuid, "parentUuid": parent, "type": kind, "message": {"content": content}});
        let call = |id| json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {}}]);
        let result = |id| json!([{"type": "tool_result", "tool_use_id": id}]);
        let lines = [
            entry("1", "", "user", json!("first")),
            entry("2", "1", "assistant", call("a")),
            entry("3", "2", "assistant", call("b")),
            entry("4", "2", "user", result("a")),
            entry("5", "3", "user", result("b")),
            entry("6", "5", "user", json!("taken back")),
            json!({"uuid": "7", "logicalParentUuid": "5", "type": "system"}),
            entry("8", "7", "user", json!("<command-name>/model</command-name><command-args>x</command-args>")),
            entry("9", "8", "user", json!("<local-command-stdout>Set</local-command-stdout>")),
        ];
        let turns = past_turns(&rig::builtin("claude").history, lines.into_iter());
        let outline = |turn: &PastTurn| {
            json!([
                json::to_value(&turn.prompt)[0]["text"],
                turn.events.len(),
                turn.result.bookmark.as_ref().unwrap().end
            ])
        };
        assert_eq!(turns.iter().map(outline).collect::<Value>(), json!([["first", 4, "5"], ["/model x", 0, "9"]]));
    }
}
