//! Events as a transcript: streamed text, a line for each tool, and a closing line for each turn.

use std::collections::HashMap;

use anstyle::Style;
use drover_protocol::domain::ask::{Ask, AskKind, Decision};
use drover_protocol::domain::content::{Block, Delta, StreamEvent};
use drover_protocol::domain::lane::name_some;
use drover_protocol::domain::turn::{Outcome, TurnResult};
use drover_protocol::session::event::{BRIEFING_TOPIC, Body, System};
use drover_protocol::text::tool_call::headline;

use super::style::{ATTENTION, BAD, BOLD, DIM, GOOD, PLAIN, paint};
use super::text::{clip, count, counted, duration};
use super::tool::{self, Length, ToolCallView};

const THINKING: Style = DIM.italic();

#[derive(Debug, Default)]
pub struct Transcript {
    dir: String,
    pub length: Length,
    /// Leave out the prompt and a failed turn's error, which the command shows in its own way.
    is_one_turn: bool,
    is_mid_line: bool,
    /// Deltas count only from a block's start, so a transcript that begins inside one shows it whole.
    is_streaming: bool,
    streamed_text: bool,
    streamed_thinking: bool,
    /// Calls without a result: whether their output is worth showing, and their headline.
    calls: HashMap<String, (bool, String)>,
    /// The call that the transcript ends with, and the text that shows it.
    last_call: Option<(String, String)>,
}

impl Transcript {
    pub fn new(dir: &str, is_one_turn: bool) -> Self {
        Self { dir: dir.to_owned(), is_one_turn, ..Self::default() }
    }

    /// Ends a line of streamed text, so that something else can be written.
    pub fn line_break(&mut self) -> &'static str {
        if std::mem::take(&mut self.is_mid_line) { "\n" } else { "" }
    }

    pub fn event(&mut self, body: &Body) -> String {
        let indent = |parent: &Option<String>| if parent.is_some() { "  " } else { "" };
        let lines = match body {
            Body::StreamEvent { event, parent_tool_use_id: None } => return self.stream(event),
            Body::Assistant { message, parent_tool_use_id } => {
                self.assistant(&message.content, indent(parent_tool_use_id))
            }
            Body::User { prompt_id: Some(_), .. } if self.is_one_turn => String::new(),
            Body::User { message, prompt_id: Some(_), .. } => {
                let words: Vec<&str> = message.content.iter().map(tool::words_of).collect();
                format!("\n{}\n", paint(BOLD, &format!("› {}", words.join("\n").trim_end().replace('\n', "\n  "))))
            }
            Body::User { message, parent_tool_use_id, .. } => {
                message.content.iter().map(|block| self.tool_result(block, indent(parent_tool_use_id))).collect()
            }
            Body::Result(result) => self.closing(result),
            Body::System(system) => self.system(system),
            Body::StreamEvent { .. } | Body::Later => String::new(),
        };
        if lines.is_empty() { lines } else { self.line_break().to_owned() + &lines }
    }

    fn stream(&mut self, event: &StreamEvent) -> String {
        let (style, text, streamed) = match event {
            StreamEvent::ContentBlockStart { .. } => {
                self.is_streaming = true;
                return self.line_break().to_owned();
            }
            StreamEvent::ContentBlockDelta { delta, .. } if self.is_streaming => match delta {
                Delta::Text { text } => (PLAIN, text, &mut self.streamed_text),
                Delta::Thinking { thinking } => (THINKING, thinking, &mut self.streamed_thinking),
                _ => return String::new(),
            },
            _ => return String::new(),
        };
        *streamed = true;
        self.is_mid_line = if text.is_empty() { self.is_mid_line } else { !text.ends_with('\n') };
        self.last_call = None;
        paint(style, text)
    }

    fn assistant(&mut self, blocks: &[Block], indent: &str) -> String {
        let mut shown = String::new();
        let is_own = indent.is_empty();
        let had_text = self.streamed_text;
        let had_thinking = self.streamed_thinking;
        for block in blocks {
            match block {
                Block::Text { .. } if is_own && had_text => self.streamed_text = false,
                Block::Thinking { .. } if is_own && had_thinking => self.streamed_thinking = false,
                Block::Text { text, .. } | Block::Thinking { thinking: text, .. } if text.trim().is_empty() => {}
                Block::Text { text, .. } if is_own => shown += &(paint(PLAIN, text.trim_end()) + "\n"),
                Block::Thinking { thinking, .. } if is_own => shown += &(paint(THINKING, thinking.trim_end()) + "\n"),
                Block::ToolUse { id, name, input, .. } => {
                    let call = ToolCallView::new(name, input, &self.dir);
                    self.calls.insert(id.clone(), (tool::says_more(name), headline(name, input, &self.dir)));
                    shown += &self.last_call.insert((id.clone(), call.show(indent, self.length))).1;
                }
                Block::Image { .. } => shown += &format!("{indent}{}\n", paint(DIM, "[image]")),
                _ => {}
            }
        }
        shown
    }

    fn tool_result(&mut self, block: &Block, indent: &str) -> String {
        let Block::ToolResult { tool_use_id, content, is_error, .. } = block else { return String::new() };
        let (says_more, headline) = self.calls.remove(tool_use_id).unwrap_or_default();
        let is_shown = says_more || *is_error || matches!(self.length, Length::Full);
        let output = if is_shown { tool::output(indent, content, *is_error, self.length) } else { String::new() };
        let follows_its_call = self.last_call.as_ref().is_some_and(|(id, _)| id == tool_use_id);
        if output.is_empty() || follows_its_call {
            return output;
        }
        self.last_call = None;
        format!("{indent}{}\n{output}", paint(DIM, &format!("↳ {}", clip(&headline, 100))))
    }

    fn system(&mut self, system: &System) -> String {
        let aside = |style, text: &str| paint(style, text) + "\n";
        match system {
            System::Notice { text } => aside(DIM, &format!("· {}", clip(text, 1000))),
            System::Queued { text, .. } => aside(DIM, &format!("· queued: {}", clip(text, 100))),
            System::QueueEdited { text, .. } => aside(DIM, &format!("· edited in the queue: {}", clip(text, 100))),
            System::Dequeued { prompt_ids, .. } => {
                aside(DIM, &format!("· dropped {} from the queue", counted(prompt_ids.len(), "prompt")))
            }
            System::Renamed { name, .. } => aside(DIM, &format!("· renamed to {name}")),
            System::Archived { .. } => aside(ATTENTION, "· archived"),
            System::Changed { choices, .. } => aside(DIM, &format!("· {}", super::choices(choices))),
            System::Rewound { to_turn, files, .. } => {
                aside(ATTENTION, &format!("· {}", super::rewound(*to_turn, *files)))
            }
            System::Branched { from_session } => aside(DIM, &format!("· branched here from {from_session}")),
            System::Adopted { .. } => aside(DIM, "· adopted here"),
            System::Checkpoint { files, left_out } if !files.is_empty() => {
                let left_out = super::left_out(left_out).map(|words| format!("; {words}")).unwrap_or_default();
                aside(DIM, &format!("· changed {}{left_out}", name_some(files, 5)))
            }
            System::Undone { of_turn, redo, files, .. } => {
                aside(ATTENTION, &format!("· {}", super::undone(*of_turn, *redo, files)))
            }
            System::Note { topic, text } if !text.is_empty() && topic != BRIEFING_TOPIC => {
                aside(DIM, &format!("· a note for the agent: {topic}"))
            }
            System::Handoff { from_agent, .. } => aside(
                ATTENTION,
                &format!("· handoff from {from_agent}: this agent has a digest of those turns, not the conversation"),
            ),
            System::Moved { from, to, dir, .. } => {
                self.dir.clone_from(dir);
                aside(ATTENTION, &format!("· moved from {from} to {to}"))
            }
            System::Rescued { with_handoff: false, .. } => aside(ATTENTION, "· rescued from the host's backup"),
            System::Rescued { .. } => {
                aside(ATTENTION, "· rescued as a handoff: the agent has a digest of those turns, not the conversation")
            }
            System::Landed(it) => aside(GOOD, &format!("· landed in {} at {:.12}", it.base, it.commit)),
            System::Published(it) => aside(GOOD, &format!("· published: {}", it.url)),
            System::Restored { name } => aside(ATTENTION, &format!("· restored as {name}")),
            System::AlwaysAllowed { covers, .. } => aside(DIM, &format!("· always allowed: {}", clip(covers, 200))),
            System::TakenBack { .. } => aside(DIM, "· an \"always\" was taken back"),
            System::AskResolved { decision, .. } => match decision {
                Decision::Allow { always: false } => aside(DIM, "  allowed"),
                Decision::Allow { always: true } => aside(DIM, "  allowed, from now on"),
                Decision::Deny { .. } => aside(DIM, "  denied"),
                Decision::Answer { .. } | Decision::Cancelled => String::new(),
            },
            _ => String::new(),
        }
    }

    /// What the user is asked about, unless the transcript has just shown all of it.
    pub fn subject_of(&mut self, ask: &Ask) -> String {
        let whole = ToolCallView::new(&ask.request.tool_name, &ask.request.input, &self.dir).whole();
        let is_shown =
            self.last_call.as_ref().is_some_and(|(_, shown)| *shown == whole) || ask.request.kind == AskKind::Question;
        if is_shown {
            return self.line_break().to_owned();
        }
        self.last_call = ask.request.tool_use_id.clone().map(|id| (id, whole.clone()));
        self.line_break().to_owned() + &whole
    }

    fn closing(&mut self, result: &TurnResult) -> String {
        *self = Self { is_mid_line: self.is_mid_line, length: self.length, ..Self::new(&self.dir, self.is_one_turn) };
        let verdict = match result.subtype {
            Outcome::Success => paint(GOOD, "✓ done"),
            Outcome::Interrupted => paint(ATTENTION, "■ interrupted"),
            Outcome::Error => paint(BAD, "✗ failed"),
        };
        let mut facts = format!(" · {}", duration(result.duration_ms));
        if let Some(usage) = &result.usage {
            let read = [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens];
            facts += &format!(
                " · {} tokens in, {} out",
                count(read.into_iter().fold(0, u64::saturating_add)),
                count(usage.output_tokens)
            );
        }
        if let Some(cost) = result.total_cost_usd.filter(|&cost| cost > 0.0) {
            facts += &format!(" · ${cost:.4}");
        }
        let error = result.error().filter(|_| !self.is_one_turn).map(|error| super::error(&error));
        format!("{verdict}{}\n{}", paint(DIM, &facts), error.unwrap_or_default())
    }
}
