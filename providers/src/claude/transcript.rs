//! The conversation itself: streamed and complete messages, and tool results.

use std::collections::HashSet;

use drover_protocol::domain::content::{Block, Delta, Message, Role, StreamEvent, ToolOutput, Usage};
use drover_protocol::session::event::{Body, System};
use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{AssistantLine, Outcome, Streamed, UserLine};
use crate::Output;

#[derive(Debug, Default)]
pub struct Transcript {
    in_message: bool,
    open_index: Option<u64>,
    /// Streamed text that has not yet come as a complete block.
    partial: Option<Block>,
    /// The ids of the messages so far, since compaction repeats some.
    said: HashSet<String>,
    /// Tool calls of this turn that have no result yet.
    running: HashSet<String>,
    /// Those that an earlier turn left to the keeper to close. A stopped subagent may still report on them.
    abandoned: HashSet<String>,
    /// The model of the latest call, and the tokens that it read.
    latest_call: Option<(String, u64)>,
}

impl Transcript {
    pub fn stream(&mut self, streamed: Streamed, out: &mut Vec<Output>) {
        let Streamed { event, parent_tool_use_id } = streamed;
        if parent_tool_use_id.is_none() {
            self.follow(&event, out);
        }
        out.push(Output::Event(Body::StreamEvent { event, parent_tool_use_id }));
    }

    fn follow(&mut self, event: &StreamEvent, out: &mut Vec<Output>) {
        match event {
            StreamEvent::ContentBlockStart { index, content_block } => {
                self.open_index = Some(*index);
                self.partial = Some(content_block.clone());
            }
            StreamEvent::ContentBlockDelta { delta, .. } => match (&mut self.partial, delta) {
                (Some(Block::Text { text: whole, .. }), Delta::Text { text })
                | (Some(Block::Thinking { thinking: whole, .. }), Delta::Thinking { thinking: text }) => {
                    whole.push_str(text);
                }
                _ => {}
            },
            StreamEvent::ContentBlockStop { .. } => self.open_index = None,
            StreamEvent::Other(event) if event["type"] == "message_start" => {
                self.complete(out);
                self.in_message = true;
                let message = &event["message"];
                if let (Some(model), Ok(usage)) = (message["model"].as_str(), Usage::deserialize(&message["usage"])) {
                    let cached = usage.cache_read_input_tokens.saturating_add(usage.cache_creation_input_tokens);
                    self.latest_call = Some((model.to_owned(), usage.input_tokens.saturating_add(cached)));
                }
            }
            StreamEvent::Other(event) => self.in_message &= event["type"] != "message_stop",
        }
    }

    pub fn assistant(&mut self, said: AssistantLine, out: &mut Vec<Output>) {
        let AssistantLine { message, parent_tool_use_id, uuid, .. } = said;
        if uuid.is_some_and(|uuid| !self.said.insert(uuid)) {
            return;
        }
        if parent_tool_use_id.is_none() {
            self.partial = None;
        }
        for block in &message.content {
            if let Block::ToolUse { id, .. } = block {
                self.running.insert(id.clone());
            }
        }
        out.push(Output::Event(Body::Assistant { message, parent_tool_use_id }));
    }

    /// Returns `None` for what would pass for a prompt, or for a second result of one tool call.
    pub fn user(&mut self, said: UserLine, out: &mut Vec<Output>) -> Option<()> {
        let UserLine { message, parent_tool_use_id, tool_use_result } = said;
        let content = match message.content {
            ToolOutput::Text(text) => vec![Block::text(text)],
            ToolOutput::Blocks(blocks) => blocks,
        };
        if let [Block::Text { text, .. }] = content.as_slice() {
            if text.starts_with("[Request interrupted by user") {
                return Some(());
            }
            if let Some(output) = command_output(text) {
                out.push(Output::Event(Body::notice(output)));
                return Some(());
            }
        }
        if parent_tool_use_id.is_none() && !content.iter().any(|block| matches!(block, Block::ToolResult { .. })) {
            return None;
        }
        for block in &content {
            if let Block::ToolResult { tool_use_id, .. } = block
                && !self.running.remove(tool_use_id)
                && self.abandoned.remove(tool_use_id)
            {
                return None;
            }
        }
        let message = Message::new(Role::User, content);
        let tool_use_result = tool_use_result.map(with_exit_code);
        out.push(Output::Event(Body::User { message, parent_tool_use_id, prompt_id: None, tool_use_result }));
        Some(())
    }

    pub fn end_turn(&mut self, out: &mut Vec<Output>) {
        self.complete(out);
        self.abandoned.extend(self.running.drain());
    }

    /// Closes what an interrupt, a failure or a crash left open.
    pub fn complete(&mut self, out: &mut Vec<Output>) {
        if let Some(index) = self.open_index.take() {
            out.push(Output::Event(Body::stream(StreamEvent::ContentBlockStop { index })));
        }
        if std::mem::take(&mut self.in_message) {
            out.push(Output::Event(Body::stream(StreamEvent::Other(json!({"type": "message_stop"})))));
        }
        let has_words = |block: &Block| matches!(block, Block::Text { text, .. } | Block::Thinking { thinking: text, .. } if !text.is_empty());
        if let Some(block) = self.partial.take().filter(has_words) {
            out.push(Output::Event(Body::assistant(block)));
        }
    }

    /// How full the context was at the latest model call, if there was one since the last `result`.
    pub fn context(&mut self, outcome: &Outcome) -> Option<Body> {
        let (model, used_tokens) = self.latest_call.take()?;
        let max_tokens = outcome.model_usage.get(&model).and_then(|usage| usage.context_window);
        Some(Body::System(System::Context { used_tokens, max_tokens }))
    }
}

/// Claude gives the exit code of a failed command only in words.
pub fn with_exit_code(details: Value) -> Value {
    let words = details.as_str().and_then(|error| error.strip_prefix("Error: Exit code ")?.lines().next());
    match words.and_then(|code| code.parse::<i64>().ok()) {
        Some(code) => json!({"exit_code": code, "error": details}),
        None => details,
    }
}

/// What a slash command printed.
fn command_output(text: &str) -> Option<&str> {
    ["stdout", "stderr"].iter().find_map(|stream| {
        let inner = text.strip_prefix(&format!("<local-command-{stream}>"))?;
        Some(inner.strip_suffix(&format!("</local-command-{stream}>"))?.trim())
    })
}
