//! Turns event bodies into journal lines: merged, masked, numbered and within the line limit.

use drover_protocol::Millis;
use drover_protocol::domain::content::{Block, Delta, Message, Role, StreamEvent};
use drover_protocol::domain::lane::Lane;
use drover_protocol::domain::turn::Outcome;
use drover_protocol::format::json;
use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::format::mask::{Masker, StreamMask};
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::wire::mux::CHUNK_BYTES;
use serde_json::Value;

use super::text_spans::{self, TextSpans};
use super::{Effect, JournalState};

const CUT: &str = "\n[cut: the event was past the line limit]";

/// Text is merged up to about this length, since a line that fits in a chunk is relayed as it is.
const DELTA_BYTES: usize = CHUNK_BYTES / 2;

/// The lines of a long text are written in runs of about this size.
const EFFECT_BYTES: usize = 1 << 20;

/// A content block that is being streamed.
struct OpenBlock {
    parent: Option<String>,
    index: u64,
    /// Its kind, with the text that has come since the last line was written.
    delta: Delta,
    mask: StreamMask,
}

pub struct JournalEncoder {
    pub state: JournalState,
    pub masker: Masker,
    pub now: Millis,
    session_id: String,
    turn: Option<u64>,
    blocks: Vec<OpenBlock>,
    /// The text of the agent's latest block.
    streamed: TextSpans,
    /// The turn's latest text, if only the journal holds it.
    final_text: Option<TextSpans>,
    /// How many bytes have been written, those that are yet to be taken too.
    length: u64,
    /// These come before `lines`.
    repeats: Vec<Effect>,
    lines: Vec<u8>,
}

impl JournalEncoder {
    pub fn new(session_id: String, state: JournalState, now: Millis) -> Self {
        let turn = state.summary.in_turn.then_some(state.summary.turn);
        Self {
            state,
            masker: Masker::default(),
            now,
            session_id,
            turn,
            blocks: Vec::new(),
            streamed: TextSpans::default(),
            final_text: None,
            length: 0,
            repeats: Vec::new(),
            lines: Vec::new(),
        }
    }

    /// The events from here to the next `result` belong to a new turn.
    pub fn open_turn(&mut self) {
        self.turn = Some(self.state.summary.turn + 1);
    }

    /// The turn that the next event belongs to, or else the latest.
    pub fn turn(&self) -> u64 {
        self.turn.unwrap_or(self.state.summary.turn)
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
        match &body {
            Body::StreamEvent { event: StreamEvent::ContentBlockStart { .. }, parent_tool_use_id: None } => {
                self.streamed = TextSpans::default();
            }
            Body::Assistant { message, parent_tool_use_id: None }
                if message.content.iter().any(|block| matches!(block, Block::Text { .. })) =>
            {
                self.final_text = None;
            }
            Body::Result(result) => {
                let lacks_text = result.subtype == Outcome::Success && result.result.is_empty();
                if let Some(text) = self.final_text.take().filter(|_| lacks_text) {
                    return self.append_around(body, "result", text);
                }
            }
            _ => {}
        }
        self.append(body);
    }

    /// Writes an `assistant` event in which the empty `block` has the text that was just streamed.
    pub fn write_streamed(&mut self, block: Block) {
        let text = std::mem::take(&mut self.streamed);
        let is_thinking = matches!(block, Block::Thinking { .. });
        if !is_thinking {
            self.final_text = Some(text.clone());
        }
        self.append_around(Body::assistant(block), if is_thinking { "thinking" } else { "text" }, text);
    }

    /// For a lane that has just been made.
    pub fn write_lane(&mut self, lane: Lane, warnings: &[String]) {
        self.write(Body::System(System::Lane(lane)));
        for warning in warnings {
            self.write(Body::notice(format!("warning: {}", warning.trim_end())));
        }
    }

    /// Gives a result to each tool call that has none.
    pub fn close_tools(&mut self, spare_subagents: bool, outcome: Outcome) {
        let reason = match outcome {
            Outcome::Interrupted => "Interrupted.",
            Outcome::Success | Outcome::Error => "The turn ended before this tool gave a result.",
        };
        for (id, parent_tool_use_id) in self.state.open_tools.clone() {
            if !spare_subagents || parent_tool_use_id.is_none() {
                let message = Message::new(Role::User, vec![Block::tool_result(id, reason.into(), true)]);
                self.write(Body::User { message, parent_tool_use_id, prompt_id: None, tool_use_result: None });
            }
        }
    }

    /// What has been written since the last call. It ends with a whole line.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        let lines = self.take();
        let mut effects = std::mem::take(&mut self.repeats);
        effects.extend((!lines.is_empty()).then_some(Effect::Journal(lines)));
        effects
    }

    /// The lines written since the last call. Only for an encoder that has had no streamed text.
    pub fn take(&mut self) -> Vec<u8> {
        self.release(|_| false);
        std::mem::take(&mut self.lines)
    }

    fn merge(&mut self, parent: Option<String>, index: u64, mut delta: Delta) {
        let text = delta.text_mut().map(std::mem::take).unwrap_or_default();
        let kind = std::mem::discriminant(&delta);
        let is_same = |block: &OpenBlock| {
            block.index == index && block.parent == parent && std::mem::discriminant(&block.delta) == kind
        };
        let place = self.blocks.iter().position(is_same).unwrap_or(self.blocks.len());
        if place == self.blocks.len() {
            self.blocks.push(OpenBlock { parent, index, delta, mask: StreamMask::default() });
        }
        // A long text goes in pieces, so that it is never copied whole.
        let mut rest = text.as_str();
        while !rest.is_empty()
            && let Some(waiting) = self.blocks[place].delta.text_mut()
        {
            let (piece, later) = rest.split_at(rest.floor_char_boundary(DELTA_BYTES));
            rest = later;
            waiting.push_str(piece);
            if waiting.len() >= DELTA_BYTES {
                self.release(|_| false);
            }
            if self.lines.len() > EFFECT_BYTES {
                self.lines.shrink_to_fit();
                self.repeats.push(Effect::Journal(std::mem::take(&mut self.lines)));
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
        let (event, line) = self.number(body);
        if let Body::StreamEvent { event: StreamEvent::ContentBlockDelta { delta, .. }, parent_tool_use_id: None } =
            &event.body
        {
            match delta {
                Delta::Text { text } => self.streamed.add(self.length, &line, "text", text),
                Delta::Thinking { thinking } => self.streamed.add(self.length, &line, "thinking", thinking),
                Delta::InputJson { .. } | Delta::Other(_) => {}
            }
        }
        self.put(line);
    }

    /// Appends an event with `text` in its empty `field`. That was masked as it streamed.
    fn append_around(&mut self, body: Body, field: &str, text: TextSpans) {
        let (_, mut head) = self.number(body);
        let Some(inside) = text_spans::inside_of(field, &head) else { return self.put(head) };
        let tail = head.split_off(inside);
        self.put(head);
        self.length += text.spans.iter().map(|span| span.end - span.start).sum::<u64>();
        self.repeats.extend([Effect::Journal(std::mem::take(&mut self.lines)), Effect::Repeat(text.spans)]);
        if text.is_cut {
            self.put(CUT.replace('\n', "\\n").into_bytes());
        }
        self.put(tail);
    }

    fn put(&mut self, mut bytes: Vec<u8>) {
        self.length += bytes.len() as u64;
        if bytes.len() > EFFECT_BYTES {
            // A long line stays where it is, so that it is not in memory twice.
            bytes.reserve_exact(self.lines.len() + EFFECT_BYTES);
            bytes.splice(..0, self.lines.drain(..));
            self.lines = bytes;
        } else {
            self.lines.append(&mut bytes);
        }
    }

    /// The next event, and its line.
    fn number(&mut self, body: Body) -> (Event, Vec<u8>) {
        let summary = &self.state.summary;
        let mut event = Event {
            body,
            session_id: self.session_id.clone(),
            seq: summary.last_seq + 1,
            // Times never go back, so that a journal can be searched by them.
            at: self.now.max(summary.updated_at),
            turn: self.turn,
        };
        let mut line = self.state.sdk_fields.line(&mut event);
        let text = String::from_utf8_lossy(&line);
        if line.len() > MAX_LINE_BYTES || self.masker.mask(&text) != text {
            event.body = self.clean(&event.body, line.len());
            line = self.state.sdk_fields.line(&mut event);
        }
        if matches!(event.body, Body::Result(_)) {
            self.turn = None;
        }
        self.state.apply(&event);
        (event, line)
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
            text.push_str(CUT);
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shorten(item, keep)),
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten(field, keep)),
        _ => {}
    }
}
