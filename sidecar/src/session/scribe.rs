//! Turns event bodies into journal lines: merged, masked, numbered and within the line limit.

use drover_protocol::content::{Block, Delta, Message, Role, StreamEvent};
use drover_protocol::event::{Body, Event, Outcome};
use drover_protocol::limits::MAX_LINE_BYTES;
use drover_protocol::mask::{Masker, StreamMask};
use drover_protocol::mux::CHUNK_BYTES;
use drover_protocol::{Millis, json};
use serde_json::Value;

use super::Ledger;

/// A content block that is being streamed.
struct OpenBlock {
    parent: Option<String>,
    index: u64,
    /// Its kind, with the text that has come since the last line was written.
    delta: Delta,
    mask: StreamMask,
}

pub struct Scribe {
    pub ledger: Ledger,
    pub masker: Masker,
    pub now: Millis,
    session_id: String,
    turn: Option<u64>,
    blocks: Vec<OpenBlock>,
    lines: Vec<u8>,
}

impl Scribe {
    pub fn new(session_id: String, ledger: Ledger, now: Millis) -> Self {
        let turn = ledger.summary.in_turn.then_some(ledger.summary.turn);
        Self { ledger, masker: Masker::default(), now, session_id, turn, blocks: Vec::new(), lines: Vec::new() }
    }

    /// The events from here to the next `result` belong to a new turn.
    pub fn open_turn(&mut self) {
        self.turn = Some(self.ledger.summary.turn + 1);
    }

    pub fn write(&mut self, body: Body) {
        match body {
            Body::StreamEvent { event: StreamEvent::ContentBlockDelta { index, delta }, parent_tool_use_id }
                if !matches!(delta, Delta::Other(_)) =>
            {
                return self.merge(parent_tool_use_id, index, delta);
            }
            Body::StreamEvent { event: StreamEvent::ContentBlockStop { .. }, ref parent_tool_use_id }
            | Body::Assistant { ref parent_tool_use_id, .. } => {
                self.release(|block| block.parent == *parent_tool_use_id)
            }
            Body::Result(_) => self.release(|_| true),
            _ => self.release(|_| false),
        }
        self.append(body);
    }

    /// Gives a result to each tool call that has none.
    pub fn close_tools(&mut self, spare_subagents: bool, outcome: Outcome) {
        let reason = match outcome {
            Outcome::Interrupted => "Interrupted.",
            Outcome::Success | Outcome::Error => "The turn ended before this tool gave a result.",
        };
        for (id, parent_tool_use_id) in self.ledger.open_tools.clone() {
            if !spare_subagents || parent_tool_use_id.is_none() {
                let message = Message::new(Role::User, vec![Block::tool_result(id, reason.into(), true)]);
                self.write(Body::User { message, parent_tool_use_id, prompt_id: None, tool_use_result: None });
            }
        }
    }

    /// The lines written since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        self.release(|_| false);
        std::mem::take(&mut self.lines)
    }

    fn merge(&mut self, parent: Option<String>, index: u64, mut delta: Delta) {
        let kind = std::mem::discriminant(&delta);
        let is_same = |block: &&mut OpenBlock| {
            block.index == index && block.parent == parent && std::mem::discriminant(&block.delta) == kind
        };
        let Some(block) = self.blocks.iter_mut().find(is_same) else {
            return self.blocks.push(OpenBlock { parent, index, delta, mask: StreamMask::default() });
        };
        if let (Some(waiting), Some(more)) = (block.delta.text_mut(), delta.text_mut()) {
            waiting.push_str(more);
            // A line that fits in a chunk is relayed as it is.
            if waiting.len() > CHUNK_BYTES / 2 {
                self.release(|_| false);
            }
        }
    }

    /// Writes the merged deltas. A block that `has_ended` also gives up what its mask held back.
    fn release(&mut self, has_ended: impl Fn(&OpenBlock) -> bool) {
        for mut block in std::mem::take(&mut self.blocks) {
            let ended = has_ended(&block);
            let waiting = block.delta.text_mut().map(std::mem::take).unwrap_or_default();
            let mut safe = block.mask.push(&self.masker, &waiting);
            if ended {
                safe += &std::mem::take(&mut block.mask).finish(&self.masker);
            }
            let mut delta = block.delta.clone();
            if let Some(text) = delta.text_mut().filter(|_| !safe.is_empty()) {
                *text = safe;
                let event = StreamEvent::ContentBlockDelta { index: block.index, delta };
                self.append(Body::StreamEvent { event, parent_tool_use_id: block.parent.clone() });
            }
            if !ended {
                self.blocks.push(block);
            }
        }
    }

    fn append(&mut self, body: Body) {
        let summary = &self.ledger.summary;
        let mut event = Event {
            body,
            session_id: self.session_id.clone(),
            seq: summary.last_seq + 1,
            // Times never go back, so that a journal can be searched by them.
            at: self.now.max(summary.updated_at),
            turn: self.turn,
        };
        let mut line = json::line(&event);
        let text = String::from_utf8_lossy(&line);
        if line.len() > MAX_LINE_BYTES || self.masker.mask(&text) != text {
            event.body = self.clean(&event.body, line.len());
            line = json::line(&event);
        }
        if matches!(event.body, Body::Result(_)) {
            self.turn = None;
        }
        self.ledger.apply(&event);
        self.lines.append(&mut line);
    }

    fn clean(&self, body: &Body, line_length: usize) -> Body {
        const ENVELOPE_BYTES: usize = 1024;
        let mut value = json::to_value(body);
        self.masker.mask_value(&mut value);
        let mut keep = line_length;
        while json::line(&value).len() + ENVELOPE_BYTES > MAX_LINE_BYTES && keep > 4096 {
            keep /= 2;
            shorten(&mut value, keep);
        }
        let fits = json::line(&value).len() + ENVELOPE_BYTES <= MAX_LINE_BYTES;
        let cleaned = serde_json::from_value(value).ok().filter(|_| fits);
        cleaned.unwrap_or_else(|| Body::notice("left out an event that is past the line limit"))
    }
}

/// Cuts every string down to `keep` bytes, and says so in it.
fn shorten(value: &mut Value, keep: usize) {
    match value {
        Value::String(text) if text.len() > keep => {
            text.truncate(text.floor_char_boundary(keep));
            text.push_str("\n[cut: the event was past the line limit]");
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shorten(item, keep)),
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten(field, keep)),
        _ => {}
    }
}
