//! Conversations that were held outside drover.

use drover_capabilities::{History, Manifest, Wire};
use drover_protocol::domain::content::Block;
use drover_protocol::domain::conversation::Conversation;
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::session::event::Body;
use serde::Serialize;
use serde_json::Value;

use crate::{Output, claude};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PastTurn {
    pub prompt: Vec<Block>,
    /// Complete messages and tool results.
    pub events: Vec<Body>,
    pub result: TurnResult,
}

impl PastTurn {
    pub(crate) fn new(prompt: Vec<Block>) -> Self {
        Self { prompt, events: Vec::new(), result: TurnResult::success("") }
    }

    /// Keeps what a translator says of the conversation itself.
    pub(crate) fn absorb(&mut self, outputs: Vec<Output>) {
        for output in outputs {
            let Output::Event(body @ (Body::Assistant { .. } | Body::User { .. })) = output else { continue };
            if let Body::Assistant { message, parent_tool_use_id: None } = &body
                && let Some(Block::Text { text, .. }) = message.content.last()
            {
                self.result.result.clone_from(text);
            }
            self.events.push(body);
        }
    }
}

pub(crate) fn is_noise(history: &History, text: &str) -> bool {
    history.noise.iter().any(|start| text.trim_start().starts_with(start))
}

/// What the lines of a history file say of their conversation, reading no more of them than that takes.
pub fn describe(history: &History, lines: impl Iterator<Item = Value>) -> Option<Conversation> {
    let mut id = None;
    let mut dir = None;
    let mut title = None;
    for line in lines {
        let text_at = |pointer: &String| line.pointer(pointer)?.as_str().map(str::to_owned);
        id = id.or_else(|| text_at(&history.id_at));
        dir = dir.or_else(|| text_at(&history.dir_at));
        title = title.or_else(|| history.title_at.iter().filter_map(text_at).find(|text| !is_noise(history, text)));
        if title.is_some() {
            break;
        }
    }
    Some(Conversation { native_id: id?, dir: dir.unwrap_or_default(), title: title?, updated_at: None })
}

/// The turns in a history file, where the wire has no way to replay them.
pub fn read(agent: &Manifest, lines: impl Iterator<Item = Value>) -> Option<Vec<PastTurn>> {
    (agent.wire == Wire::Claude).then(|| claude::past_turns(&agent.history, lines))
}
