//! Builds Claude's stream of blocks for wires that send only loose chunks of text.

use drover_protocol::domain::content::{Block, Delta, StreamEvent};
use drover_protocol::session::event::Body;
use serde_json::json;

use crate::Output;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChunkKind {
    Text,
    Thinking,
}

impl ChunkKind {
    fn block(self, text: String) -> Block {
        match self {
            Self::Text => Block::text(text),
            Self::Thinking => Block::thinking(text),
        }
    }
}

/// A longer block is not held in memory: see [`Output::Streamed`].
const HELD_BYTES: usize = 256 << 10;

/// Each run of chunks of one kind becomes a message with one block.
#[derive(Debug, Default)]
pub struct Streaming {
    /// With its text so far, unless that is too long to hold.
    open: Option<(ChunkKind, Option<String>)>,
    last_text: String,
}

impl Streaming {
    pub fn chunk(&mut self, chunk_kind: ChunkKind, chunk: String, out: &mut Vec<Output>) {
        if chunk.is_empty() {
            return;
        }
        if self.open.as_ref().is_some_and(|(open, _)| *open != chunk_kind) {
            self.finish(out);
        }
        let (_, whole) = self.open.get_or_insert_with(|| {
            let start = json!({"type": "message_start", "message": {"role": "assistant", "content": []}});
            emit(StreamEvent::Other(start), out);
            emit(StreamEvent::ContentBlockStart { index: 0, content_block: chunk_kind.block(String::new()) }, out);
            (chunk_kind, Some(String::new()))
        });
        whole.take_if(|text| text.len() + chunk.len() > HELD_BYTES);
        if let Some(text) = whole {
            text.push_str(&chunk);
        }
        let delta = match chunk_kind {
            ChunkKind::Text => Delta::Text { text: chunk },
            ChunkKind::Thinking => Delta::Thinking { thinking: chunk },
        };
        emit(StreamEvent::ContentBlockDelta { index: 0, delta }, out);
    }

    /// Completes the open block, if there is one. Call it before a tool call and at a turn's end.
    pub fn finish(&mut self, out: &mut Vec<Output>) {
        let Some((chunk_kind, whole)) = self.open.take() else { return };
        if chunk_kind == ChunkKind::Text {
            self.last_text = whole.clone().unwrap_or_default();
        }
        emit(StreamEvent::ContentBlockStop { index: 0 }, out);
        emit(StreamEvent::Other(json!({"type": "message_stop"})), out);
        out.push(match whole {
            Some(text) => Output::Event(Body::assistant(chunk_kind.block(text))),
            None => Output::Streamed(chunk_kind.block(String::new())),
        });
    }

    /// Completes the open block, and hands over the turn's final text.
    pub fn end_turn(&mut self, out: &mut Vec<Output>) -> String {
        self.finish(out);
        std::mem::take(&mut self.last_text)
    }
}

fn emit(event: StreamEvent, out: &mut Vec<Output>) {
    out.push(Output::Event(Body::stream(event)));
}
