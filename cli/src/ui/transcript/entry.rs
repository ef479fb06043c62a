//! One piece of a transcript. It is laid out when it first comes on screen, and again only when it has changed.

use drover_protocol::domain::content::ToolOutput;
use drover_protocol::text::find_ignoring_case;

use super::markdown;
use crate::show::style::{BOLD, DIM, paint};
use crate::show::tool::{self, Length, ToolCallView};
use crate::ui::lines::{Row, of_painted};

pub enum Content {
    Prompt(String),
    Text(String),
    Thinking(String),
    Tool(Box<ToolRun>),
    /// Whole lines from `show`.
    Painted(String),
}

pub struct ToolRun {
    /// None if the call is among the events that are not loaded.
    pub call: Option<ToolCallView>,
    pub output: ToolOutput,
    pub is_error: bool,
    /// An output that only repeats the call shows when the entry is expanded.
    pub says_more: bool,
    pub is_subagents: bool,
}

pub struct Entry {
    content: Content,
    /// The events that it shows, for a search hit to find it. A call and its output are two.
    pub seqs: [u64; 2],
    /// The user has given it the other length than the rest.
    is_toggled: bool,
    /// It has an empty row in front.
    pub has_gap: bool,
    pub is_hidden: bool,
    /// With the width, and whether outputs are whole.
    laid_out: Option<(usize, bool, Vec<Row>)>,
}

impl Entry {
    pub fn new(seq: u64, content: Content) -> Self {
        let has_gap = !matches!(content, Content::Painted(_));
        Self { content, seqs: [seq; 2], is_toggled: false, has_gap, is_hidden: false, laid_out: None }
    }

    pub fn content_mut(&mut self) -> &mut Content {
        self.laid_out = None;
        &mut self.content
    }

    /// Returns false if it has only one length.
    pub fn toggle(&mut self) -> bool {
        self.is_toggled ^= true;
        matches!(self.content, Content::Tool(_))
    }

    pub fn is_whole(&self, all_are_whole: bool) -> bool {
        all_are_whole != self.is_toggled
    }

    pub fn rows(&mut self, width: usize, all_are_whole: bool) -> &[Row] {
        if self.is_hidden {
            return &[];
        }
        let is_whole = self.is_whole(all_are_whole) && matches!(self.content, Content::Tool(_));
        if self.laid_out.as_ref().is_none_or(|(known, was_whole, _)| (*known, *was_whole) != (width, is_whole)) {
            let mut rows = match &self.content {
                Content::Text(text) => markdown::render(text, width),
                content => of_painted(&content.painted(if is_whole { Length::Full } else { Length::Short }), width),
            };
            rows.splice(..0, (self.has_gap && !rows.is_empty()).then(Row::default));
            self.laid_out = Some((width, is_whole, rows));
        }
        self.laid_out.as_ref().map_or(&[], |(_, _, rows)| rows)
    }

    /// Also in the lines that are left out.
    pub fn contains(&self, wanted: &str) -> bool {
        let text = anstream::adapter::strip_str(&self.content.painted(Length::Full)).to_string();
        find_ignoring_case(&text, wanted).is_some()
    }
}

impl Content {
    fn painted(&self, length: Length) -> String {
        match self {
            Self::Prompt(text) => paint(BOLD, &format!("› {}", text.trim_end().replace('\n', "\n  "))),
            Self::Text(text) | Self::Thinking(text) => paint(DIM.italic(), text.trim()),
            Self::Painted(painted) => painted.clone(),
            Self::Tool(run) => {
                let indent = if run.is_subagents { "  " } else { "" };
                let call = run.call.as_ref().map(|call| call.show(indent, length)).unwrap_or_default();
                let shows_output = run.says_more || run.is_error || matches!(length, Length::Full);
                call + &if shows_output {
                    tool::output(indent, &run.output, run.is_error, length)
                } else {
                    String::new()
                }
            }
        }
    }
}
