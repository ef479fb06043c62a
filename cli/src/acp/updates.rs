//! Events as ACP's session updates.

use std::collections::HashSet;

use drover_protocol::domain::ask::{Ask, AskKind, WARNING};
use drover_protocol::domain::content::{Block, Delta, ImageSource, StreamEvent, ToolOutput};
use drover_protocol::session::event::{Body, System};
use serde_json::{Value, json};

/// In front of the id of an option that answers a question.
pub const ANSWER: &str = "answer:";

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn chunk(kind: &str, text: &str) -> Value {
    json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}})
}

#[derive(Default)]
pub struct Updates {
    dir: String,
    /// The kinds of chunk that have been streamed since their last whole block.
    streamed: HashSet<&'static str>,
    /// The calls that are shown as a plan or a diff, which their output would replace.
    quiet: HashSet<String>,
}

impl Updates {
    /// History is sent in whole blocks.
    pub fn of(&mut self, body: &Body, is_history: bool) -> Vec<Value> {
        match body {
            Body::StreamEvent { event: StreamEvent::ContentBlockDelta { delta, .. }, parent_tool_use_id: None }
                if !is_history =>
            {
                let (kind, text) = match delta {
                    Delta::Text { text } => ("agent_message_chunk", text),
                    Delta::Thinking { thinking } => ("agent_thought_chunk", thinking),
                    _ => return Vec::new(),
                };
                self.streamed.insert(kind);
                vec![chunk(kind, text)]
            }
            Body::Assistant { message, parent_tool_use_id } => {
                let streamed = self.streamed.clone();
                message
                    .content
                    .iter()
                    .filter_map(|block| self.said(block, parent_tool_use_id.is_none(), &streamed))
                    .collect()
            }
            Body::User { message, prompt_id: Some(_), .. } => message
                .content
                .iter()
                .filter_map(content)
                .map(|it| json!({"sessionUpdate": "user_message_chunk", "content": it}))
                .collect(),
            Body::User { message, .. } => message.content.iter().filter_map(|block| self.result(block)).collect(),
            Body::System(System::Created { dir, .. } | System::Moved { dir, .. }) => {
                self.dir.clone_from(dir);
                Vec::new()
            }
            Body::System(System::Changed { choices, .. }) => choices
                .mode
                .iter()
                .map(|mode| json!({"sessionUpdate": "current_mode_update", "currentModeId": mode}))
                .collect(),
            Body::System(System::Commands { commands }) => {
                vec![json!({"sessionUpdate": "available_commands_update", "availableCommands": commands})]
            }
            Body::System(System::Context { used_tokens, max_tokens: Some(size) }) => {
                vec![json!({"sessionUpdate": "usage_update", "used": used_tokens, "size": size})]
            }
            Body::System(System::Notice { text }) => vec![chunk("agent_thought_chunk", &format!("\n[{text}]\n"))],
            _ => Vec::new(),
        }
    }

    fn said(&mut self, block: &Block, is_own: bool, streamed: &HashSet<&str>) -> Option<Value> {
        let (kind, whole) = match block {
            Block::ToolUse { id, name, input, .. } if name == "TodoWrite" => {
                self.quiet.insert(format!("plan {id}"));
                let entries: Value = list(&input["todos"]).iter().map(plan_entry).collect();
                return Some(json!({"sessionUpdate": "plan", "entries": entries}));
            }
            Block::ToolUse { id, name, input, .. } => {
                let mut call = tool_call(id, name, input, &self.dir);
                if call["kind"] == "edit" {
                    self.quiet.insert(id.clone());
                }
                (call["sessionUpdate"], call["status"]) = ("tool_call".into(), "in_progress".into());
                return Some(call);
            }
            Block::Thinking { thinking, .. } => ("agent_thought_chunk", json!({"type": "text", "text": thinking})),
            _ => ("agent_message_chunk", content(block)?),
        };
        let was_streamed = whole["type"] == "text" && streamed.contains(kind);
        self.streamed.retain(|&other| other != kind || !is_own);
        (is_own && !was_streamed).then(|| json!({"sessionUpdate": kind, "content": whole}))
    }

    fn result(&mut self, block: &Block) -> Option<Value> {
        let Block::ToolResult { tool_use_id: id, content: output, is_error, .. } = block else { return None };
        let status = if *is_error { "failed" } else { "completed" };
        let mut update = json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status});
        if !self.quiet.remove(id) || *is_error {
            let blocks = match output {
                ToolOutput::Text(text) => &[Block::text(text.clone())][..],
                ToolOutput::Blocks(blocks) => blocks,
            };
            update["content"] = blocks
                .iter()
                .filter_map(content)
                .map(|content| json!({"type": "content", "content": content}))
                .collect();
        }
        (!self.quiet.remove(&format!("plan {id}"))).then_some(update)
    }
}

fn plan_entry(todo: &Value) -> Value {
    let status = ["in_progress", "completed"].into_iter().find(|known| todo["status"] == *known).unwrap_or("pending");
    json!({"content": text(&todo["content"]), "priority": "medium", "status": status})
}

fn content(block: &Block) -> Option<Value> {
    match block {
        Block::Text { text, .. } => Some(json!({"type": "text", "text": text})),
        Block::Image { source: ImageSource::Base64 { media_type, data } } => {
            Some(json!({"type": "image", "mimeType": media_type, "data": data}))
        }
        _ => None,
    }
}

fn tool_call(id: &str, name: &str, input: &Value, dir: &str) -> Value {
    let path = input["file_path"].as_str();
    let diff = |edit: &Value| json!({"type": "diff", "path": path.unwrap_or_default(), "oldText": edit["old_string"], "newText": text(&edit["new_string"])});
    let (kind, mut content) = match name {
        "Write" => ("edit", vec![diff(&json!({"new_string": input["content"]}))]),
        "Edit" => ("edit", vec![diff(input)]),
        "MultiEdit" => ("edit", list(&input["edits"]).iter().map(diff).collect()),
        "Read" => ("read", Vec::new()),
        "Grep" | "Glob" => ("search", Vec::new()),
        "WebFetch" | "WebSearch" => ("fetch", Vec::new()),
        _ => {
            let words = ["plan", "description"].iter().find_map(|key| input[key].as_str());
            let content = words.map(|words| json!({"type": "content", "content": {"type": "text", "text": words}}));
            (if name == "Bash" { "execute" } else { "other" }, content.into_iter().collect())
        }
    };
    let warning = input[WARNING].as_str();
    content.extend(warning.map(|text| json!({"type": "content", "content": {"type": "text", "text": text}})));
    let locations: Vec<Value> = path.map(|path| json!({"path": path})).into_iter().collect();
    json!({"toolCallId": id, "title": drover_protocol::text::tool_call::headline(name, input, dir), "kind": kind, "rawInput": input, "content": content, "locations": locations})
}

/// A question's options are offered as ways to allow it.
pub fn permission(session_id: &str, Ask { ask_id, request }: &Ask) -> Value {
    let mut call = tool_call(request.tool_use_id.as_ref().unwrap_or(ask_id), &request.tool_name, &request.input, "");
    let option = |id: &str, name: &str, kind: &str| json!({"optionId": id, "name": name, "kind": kind});
    let mut options = Vec::new();
    if request.kind == AskKind::Question {
        call["title"] = text(&request.input["questions"][0]["question"]).into();
        options.extend(request.options.iter().map(|label| option(&format!("{ANSWER}{label}"), label, "allow_once")));
    } else {
        options.push(option("allow", "Allow", "allow_once"));
        if request.options.iter().any(|it| it == "always") {
            options.push(option("always", "Always allow", "allow_always"));
        }
    }
    options.push(option("deny", "Deny", "reject_once"));
    json!({"sessionId": session_id, "toolCall": call, "options": options})
}
