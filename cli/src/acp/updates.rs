//! Events as ACP's session updates.

use std::collections::HashSet;

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandsUpdate, ContentBlock, ContentChunk, CurrentModeUpdate, ImageContent,
    SessionUpdate, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind, UsageUpdate,
};
use drover_protocol::domain::content::{Block, Delta, ImageSource, StreamEvent, ToolOutput};
use drover_protocol::session::event::{Body, System};
use serde_json::Value;

use super::tool_calls;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ChunkKind {
    Message,
    Thought,
}

impl ChunkKind {
    pub fn update(self, content: impl Into<ContentBlock>) -> SessionUpdate {
        let chunk = ContentChunk::new(content.into());
        match self {
            Self::Message => SessionUpdate::AgentMessageChunk(chunk),
            Self::Thought => SessionUpdate::AgentThoughtChunk(chunk),
        }
    }
}

#[derive(Default)]
pub struct Updates {
    dir: String,
    /// The kinds of chunk that have been streamed since their last whole block.
    streamed: HashSet<ChunkKind>,
    /// The calls that are shown as a plan. The editor doesn't know their ids.
    plans: HashSet<String>,
    /// The calls that are shown as a diff, which their output would replace.
    diffs: HashSet<String>,
}

impl Updates {
    /// History is sent in whole blocks.
    pub fn of(&mut self, body: &Body, is_history: bool) -> Vec<SessionUpdate> {
        match body {
            Body::StreamEvent { event: StreamEvent::ContentBlockDelta { delta, .. }, parent_tool_use_id: None }
                if !is_history =>
            {
                let (kind, text) = match delta {
                    Delta::Text { text } => (ChunkKind::Message, text),
                    Delta::Thinking { thinking } => (ChunkKind::Thought, thinking),
                    _ => return Vec::new(),
                };
                self.streamed.insert(kind);
                vec![kind.update(text)]
            }
            Body::Assistant { message, parent_tool_use_id } => {
                let streamed = self.streamed.clone();
                let is_subagent = parent_tool_use_id.is_some();
                message.content.iter().filter_map(|block| self.assistant_block(block, is_subagent, &streamed)).collect()
            }
            Body::User { message, prompt_id: Some(_), .. } => {
                let blocks = message.content.iter().filter_map(content);
                blocks.map(|block| SessionUpdate::UserMessageChunk(ContentChunk::new(block))).collect()
            }
            Body::User { message, .. } => message.content.iter().filter_map(|block| self.tool_result(block)).collect(),
            Body::System(system) => Vec::from_iter(self.system(system)),
            _ => Vec::new(),
        }
    }

    fn system(&mut self, system: &System) -> Option<SessionUpdate> {
        match system {
            System::Created { dir, .. } | System::Moved { dir, .. } => {
                self.dir.clone_from(dir);
                None
            }
            System::Changed { choices, .. } => {
                Some(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(choices.mode.clone()?)))
            }
            System::Commands { commands } => {
                let commands =
                    commands.iter().map(|command| AvailableCommand::new(&command.name, &command.description));
                Some(SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands.collect())))
            }
            System::Context { used_tokens, max_tokens: Some(size) } => {
                Some(SessionUpdate::UsageUpdate(UsageUpdate::new(*used_tokens, *size)))
            }
            System::Notice { text } => Some(ChunkKind::Thought.update(format!("\n[{text}]\n"))),
            _ => None,
        }
    }

    fn assistant_block(
        &mut self,
        block: &Block,
        is_subagent: bool,
        streamed: &HashSet<ChunkKind>,
    ) -> Option<SessionUpdate> {
        let (kind, whole) = match block {
            Block::ToolUse { id, name, input, .. } => return Some(self.tool_use(id, name, input)),
            _ if is_subagent => return None,
            Block::Thinking { thinking, .. } => (ChunkKind::Thought, thinking.into()),
            _ => (ChunkKind::Message, content(block)?),
        };
        self.streamed.remove(&kind);
        let was_streamed = matches!(whole, ContentBlock::Text(_)) && streamed.contains(&kind);
        (!was_streamed).then(|| kind.update(whole))
    }

    fn tool_use(&mut self, id: &str, name: &str, input: &Value) -> SessionUpdate {
        if name == "TodoWrite" {
            self.plans.insert(id.to_owned());
            return SessionUpdate::Plan(tool_calls::plan(input));
        }
        let call = tool_calls::tool_call(id, name, input, &self.dir);
        if call.kind == ToolKind::Edit {
            self.diffs.insert(id.to_owned());
        }
        SessionUpdate::ToolCall(call.status(ToolCallStatus::InProgress))
    }

    fn tool_result(&mut self, block: &Block) -> Option<SessionUpdate> {
        let Block::ToolResult { tool_use_id: id, content: output, is_error, .. } = block else { return None };
        if self.plans.remove(id) {
            return None;
        }
        let status = if *is_error { ToolCallStatus::Failed } else { ToolCallStatus::Completed };
        let mut fields = ToolCallUpdateFields::new().status(status);
        if !self.diffs.remove(id) || *is_error {
            fields.content = Some(match output {
                ToolOutput::Text(text) => vec![text.into()],
                ToolOutput::Blocks(blocks) => blocks.iter().filter_map(content).map(Into::into).collect(),
            });
        }
        Some(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id.clone(), fields)))
    }
}

fn content(block: &Block) -> Option<ContentBlock> {
    match block {
        Block::Text { text, .. } => Some(text.into()),
        Block::Image { source: ImageSource::Base64 { media_type, data } } => {
            Some(ContentBlock::Image(ImageContent::new(data, media_type)))
        }
        _ => None,
    }
}
