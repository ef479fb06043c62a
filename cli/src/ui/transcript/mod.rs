//! A session's events as entries that can be scrolled, expanded and searched.

pub mod code;
mod entry;
mod markdown;
mod pieces;
mod table;
mod view;

use std::collections::HashMap;

use drover_protocol::domain::ask::Decision;
use drover_protocol::domain::content::{Block, Delta, StreamEvent, ToolOutput};
use drover_protocol::session::event::{Body, Event, System};

use self::entry::{Content, Entry, ToolRun};
pub use self::view::View;
use crate::show;
use crate::show::style::{DIM, paint};
use crate::show::tool::{ToolCallView, says_more, words_of};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum TextKind {
    Answer,
    Thinking,
}

/// Text that has been streamed, and whose whole message has not come yet.
struct Streamed {
    kind: TextKind,
    /// The places of its entries.
    places: Vec<usize>,
    /// False if its start is among the events that are not loaded.
    is_whole: bool,
    takes_deltas: bool,
}

pub struct Transcript {
    entries: Vec<Entry>,
    dir: String,
    /// The places of the calls that have no result yet, by their ids.
    calls: HashMap<String, usize>,
    /// The place of the call that the open ask shows.
    hidden_call: Option<usize>,
    streamed: Vec<Streamed>,
    has_seen_block_start: bool,
    /// The first event that it has. 0 while it has none.
    pub first_seq: u64,
    pub last_seq: u64,
}

impl Transcript {
    pub fn new(dir: &str) -> Self {
        Self {
            entries: Vec::new(),
            dir: dir.to_owned(),
            calls: HashMap::new(),
            hidden_call: None,
            streamed: Vec::new(),
            has_seen_block_start: false,
            first_seq: 0,
            last_seq: 0,
        }
    }

    pub fn add(&mut self, Event { body, seq, .. }: Event) {
        if self.first_seq == 0 {
            self.first_seq = seq;
        }
        self.last_seq = seq;
        match body {
            Body::StreamEvent { event, parent_tool_use_id: None } => self.stream(event),
            Body::User { message, prompt_id: Some(_), .. } => {
                self.push(Content::Prompt(message.content.iter().map(words_of).collect::<Vec<_>>().join("\n")));
            }
            Body::User { message, parent_tool_use_id, .. } | Body::Assistant { message, parent_tool_use_id } => {
                let is_own = parent_tool_use_id.is_none();
                let is_agents = message.role == drover_protocol::domain::content::Role::Assistant;
                message.content.into_iter().for_each(|block| self.add_block(block, is_own, is_agents));
            }
            // The queue has a place of its own, a note is for the agent, and a call that goes on was allowed.
            Body::System(System::Queued { .. } | System::QueueEdited { .. } | System::Note { .. }) => {}
            Body::System(System::AskResolved { decision: Decision::Allow { always: false }, .. }) => {}
            body => {
                match &body {
                    Body::Result(_) => self.streamed.clear(),
                    Body::System(System::Moved { dir, .. }) => self.dir.clone_from(dir),
                    _ => {}
                }
                self.add_painted(show::Transcript::new(&self.dir, false).event(&body));
            }
        }
    }

    /// For whole lines from `show`.
    pub fn add_painted(&mut self, painted: String) {
        if !painted.is_empty() {
            self.push(Content::Painted(painted));
        }
    }

    /// Leaves out this call, and shows the one that was left out before.
    pub fn hide_call(&mut self, id: Option<&str>) {
        let place = id.and_then(|id| self.calls.get(id).copied());
        let earlier = std::mem::replace(&mut self.hidden_call, place);
        earlier.into_iter().for_each(|place| self.entries[place].is_hidden = false);
        place.into_iter().for_each(|place| self.entries[place].is_hidden = true);
    }

    /// Puts the events that came before its first in front. Returns how many entries those are.
    pub fn put_in_front(&mut self, mut earlier: Self) -> usize {
        // The message that ends such a text is among the later events.
        for streamed in std::mem::take(&mut earlier.streamed) {
            earlier.erase(&streamed);
        }
        let count = earlier.entries.len();
        let places = self.calls.values_mut().chain(self.streamed.iter_mut().flat_map(|streamed| &mut streamed.places));
        places.chain(&mut self.hidden_call).for_each(|place| *place += count);
        self.entries.splice(..0, earlier.entries);
        self.first_seq = 1;
        count
    }

    fn push(&mut self, content: Content) -> usize {
        self.entries.push(Entry::new(self.last_seq, content));
        self.entries.len() - 1
    }

    fn add_block(&mut self, block: Block, is_own: bool, is_agents: bool) {
        let new_run = |call, says_more| ToolRun {
            call,
            output: ToolOutput::default(),
            is_error: false,
            says_more,
            is_subagents: !is_own,
        };
        match block {
            Block::Text { text, .. } if is_own && is_agents => self.add_whole_text(TextKind::Answer, &text),
            Block::Thinking { thinking, .. } if is_own => self.add_whole_text(TextKind::Thinking, &thinking),
            Block::Image { .. } => self.add_painted(paint(DIM, "[image]")),
            Block::ToolUse { id, name, input, .. } => {
                let call = ToolCallView::new(&name, &input, &self.dir);
                let place = self.push(Content::Tool(new_run(Some(call), says_more(&name)).into()));
                self.calls.insert(id, place);
            }
            Block::ToolResult { tool_use_id, content, is_error, .. } => {
                let place = self
                    .calls
                    .remove(&tool_use_id)
                    .unwrap_or_else(|| self.push(Content::Tool(new_run(None, true).into())));
                let entry = &mut self.entries[place];
                entry.seqs[1] = self.last_seq;
                if let Content::Tool(run) = entry.content_mut() {
                    run.output = content;
                    run.is_error = is_error;
                }
            }
            _ => {}
        }
    }

    fn stream(&mut self, event: StreamEvent) {
        let (kind, text) = match event {
            StreamEvent::ContentBlockStart { .. } => {
                self.has_seen_block_start = true;
                return self.streamed.iter_mut().for_each(|streamed| streamed.takes_deltas = false);
            }
            StreamEvent::ContentBlockDelta { delta: Delta::Text { text }, .. } => (TextKind::Answer, text),
            StreamEvent::ContentBlockDelta { delta: Delta::Thinking { thinking }, .. } => {
                (TextKind::Thinking, thinking)
            }
            _ => return,
        };
        let open = self.streamed.pop_if(|last| last.kind == kind && last.takes_deltas);
        let mut streamed = open.unwrap_or(Streamed {
            kind,
            places: Vec::new(),
            is_whole: self.has_seen_block_start,
            takes_deltas: true,
        });
        self.append(kind, &mut streamed.places, &text);
        self.streamed.push(streamed);
    }

    fn add_whole_text(&mut self, kind: TextKind, text: &str) {
        let streamed =
            self.streamed.iter().position(|streamed| streamed.kind == kind).map(|at| self.streamed.remove(at));
        match streamed {
            Some(streamed) if streamed.is_whole => {
                streamed.places.iter().for_each(|&place| self.entries[place].seqs[1] = self.last_seq)
            }
            streamed => {
                streamed.iter().for_each(|streamed| self.erase(streamed));
                self.append(kind, &mut Vec::new(), text);
            }
        }
    }

    /// Its entries stay, with no rows, so that no place changes.
    fn erase(&mut self, streamed: &Streamed) {
        for &place in &streamed.places {
            *self.entries[place].content_mut() = Content::Painted(String::new());
        }
    }

    /// Adds to the text whose entries are at `places`.
    fn append(&mut self, kind: TextKind, places: &mut Vec<usize>, mut text: &str) {
        const BITE_BYTES: usize = 1 << 10;
        let content = |text| if kind == TextKind::Answer { Content::Text(text) } else { Content::Thinking(text) };
        while !text.is_empty() {
            if places.is_empty() {
                places.push(self.push(content(String::new())));
            }
            let (bite, rest) = text.split_at(text.ceil_char_boundary(BITE_BYTES));
            text = rest;
            let (Content::Text(last) | Content::Thinking(last)) = self.entries[places[places.len() - 1]].content_mut()
            else {
                return;
            };
            let looked_at = last.len() / BITE_BYTES;
            last.push_str(bite);
            if last.len() / BITE_BYTES > looked_at
                && let Some(cut) = pieces::first_cut(last)
            {
                let next = cut.fence.map(|fence| fence + "\n").unwrap_or_default() + &last.split_off(cut.at);
                let place = self.push(content(next));
                self.entries[place].has_gap = cut.is_between_blocks;
                places.push(place);
            }
        }
    }
}

#[cfg(test)]
mod tests;
