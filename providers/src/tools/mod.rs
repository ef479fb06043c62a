//! Claude's tool calls and results, for wires that have their own.

pub mod edits;

use drover_protocol::domain::content::{Block, ToolOutput};
use drover_protocol::session::event::Body;
use serde_json::{Value, json};

use crate::Output;
use crate::rpc::text;

#[derive(Debug, Clone, PartialEq)]
pub struct Tool {
    pub name: String,
    pub input: Value,
}

impl Tool {
    /// Fields of `input` that are null are left out.
    pub fn new(name: impl Into<String>, mut input: Value) -> Self {
        if let Some(fields) = input.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        Self { name: name.into(), input: if input.is_null() { json!({}) } else { input } }
    }

    /// What an ask shows for one call of the agent's. A patch to several files is allowed as a whole.
    pub fn as_one(tools: &[Self]) -> Self {
        if let [only] = tools {
            return only.clone();
        }
        let files: Vec<_> = tools.iter().map(|tool| &tool.input["file_path"]).collect();
        let changes: Vec<_> = tools.iter().map(|tool| json!({"tool_name": tool.name, "input": tool.input})).collect();
        Self::new("Patch", json!({"files": files, "changes": changes}))
    }
}

/// A call of the agent's that touches several files is several tools: `id`, `id/2`, `id/3`…
fn nth_id(id: &str, index: usize) -> String {
    if index == 0 { id.to_owned() } else { format!("{id}/{}", index + 1) }
}

pub fn announce(id: &str, tools: &[Tool], out: &mut Vec<Output>) {
    for (index, tool) in tools.iter().enumerate() {
        out.push(Output::Event(Body::assistant(Block::tool_use(nth_id(id, index), &tool.name, tool.input.clone()))));
    }
}

/// How a call ended.
#[derive(Debug, Default)]
pub struct ToolResult {
    pub output: ToolOutput,
    pub is_error: bool,
    /// What the agent reports beside the output.
    pub details: Option<Value>,
}

impl ToolResult {
    pub fn error(output: impl Into<ToolOutput>) -> Self {
        Self { output: output.into(), is_error: true, details: None }
    }

    /// Gives a result to each of the `count` tools that were announced under `id`.
    pub fn report(mut self, id: &str, count: usize, out: &mut Vec<Output>) {
        for index in 0..count {
            let output = if index + 1 == count { std::mem::take(&mut self.output) } else { self.output.clone() };
            let block = Block::tool_result(nth_id(id, index), output, self.is_error);
            out.push(Output::Event(Body::tool_result(block, self.details.take())));
        }
    }
}

/// A plan is no call on the wire, so its result comes at once.
pub fn write_todos<'a>(
    id: &str,
    steps: impl Iterator<Item = (&'a str, &'a str)>,
    details: Value,
    out: &mut Vec<Output>,
) {
    let todos: Vec<_> =
        steps.map(|(step, status)| json!({"content": step, "status": status, "activeForm": step})).collect();
    announce(id, &[Tool::new("TodoWrite", json!({"todos": todos}))], out);
    ToolResult { output: "Updated the plan".into(), is_error: false, details: Some(details) }.report(id, 1, out);
}

/// A content block of MCP, whose shape ACP shares.
pub fn block(content: &Value) -> Block {
    match (text(&content["type"]), content["text"].as_str(), content["data"].as_str()) {
        ("text", Some(words), _) => Block::text(words),
        ("image", _, Some(data)) => Block::image(text(&content["mimeType"]), data),
        _ => Block::Other(content.clone()),
    }
}

/// Plain text, unless there is more than text.
pub fn output(blocks: Vec<Block>) -> ToolOutput {
    let texts = blocks.iter().map(|block| match block {
        Block::Text { text, .. } => Some(text.as_str()),
        _ => None,
    });
    match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => texts.join("\n").into(),
        None => ToolOutput::Blocks(blocks),
    }
}
