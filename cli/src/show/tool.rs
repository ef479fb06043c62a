//! A tool call as a line, with a diff where it changes a file; and its output.

use std::time::Duration;

use anstyle::Style;
use drover_protocol::domain::ask::WARNING;
use drover_protocol::domain::content::{Block, ToolOutput};
use drover_protocol::text::tool_call;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::style::{ACTIVE, ATTENTION, BAD, BOLD, DIM, GOOD, PLAIN, paint};
use super::text::clip;

const DETAIL_LINES: usize = 40;
const OUTPUT_LINES: usize = 8;
const WIDEST_LINE: usize = 200;

type Line = (Style, String);

#[derive(Debug, Clone, Copy, Default)]
pub enum Length {
    #[default]
    Short,
    Full,
}

pub struct ToolCallView {
    name: String,
    subject: String,
    detail: Vec<Line>,
}

impl ToolCallView {
    /// Paths inside `dir` are shown from there.
    pub fn new(name: &str, input: &Value, dir: &str) -> Self {
        let text = |key: &str| input.get(key).and_then(Value::as_str);
        let list = |key: &str| input.get(key).and_then(Value::as_array).into_iter().flatten();
        let mut detail: Vec<Line> = match name {
            "Write" => text("content").unwrap_or_default().lines().map(|line| (GOOD, format!("+ {line}"))).collect(),
            "Edit" => diff(input),
            "MultiEdit" => list("edits").map(diff).collect::<Vec<_>>().join(&(DIM, "  ⋮".to_owned())),
            "TodoWrite" => list("todos").map(todo).collect(),
            _ => text("plan").unwrap_or_default().lines().map(|line| (PLAIN, line.to_owned())).collect(),
        };
        let subject = tool_call::subject(name, input, dir);
        let (subject, more) = subject.split_once('\n').unwrap_or((&subject, ""));
        detail.splice(..0, more.lines().map(|line| (PLAIN, line.to_owned())));
        detail.extend(text(WARNING).map(|warning| (ATTENTION, format!("! {warning}"))));
        Self { name: name.to_owned(), subject: subject.to_owned(), detail }
    }

    pub fn show(&self, indent: &str, length: Length) -> String {
        match length {
            Length::Short => {
                self.head(indent, &clip(&self.subject, WIDEST_LINE)) + &shortened(indent, &self.detail, DETAIL_LINES)
            }
            Length::Full => self.head(indent, &self.subject) + &in_full(indent, &self.detail),
        }
    }

    /// With nothing left out, since the user may be asked to allow it.
    pub fn whole(&self) -> String {
        self.show("", Length::Full)
    }

    fn head(&self, indent: &str, subject: &str) -> String {
        format!("{indent}{} {} {}", paint(ACTIVE, "●"), paint(BOLD, &self.name), paint(PLAIN, subject))
            .trim_end()
            .to_owned()
            + "\n"
    }
}

fn diff(edit: &Value) -> Vec<Line> {
    let [old, new] =
        ["old_string", "new_string"].map(|key| edit[key].as_str().unwrap_or_default().lines().collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_slices(&old, &new);
    let hunks = diff.grouped_ops(2).into_iter().map(|hunk| {
        let changes = hunk.iter().flat_map(|operation| diff.iter_changes(operation));
        let line = |change: similar::Change<&str>| match change.tag() {
            ChangeTag::Delete => (BAD, format!("- {}", change.value())),
            ChangeTag::Insert => (GOOD, format!("+ {}", change.value())),
            ChangeTag::Equal => (DIM, format!("  {}", change.value())),
        };
        changes.map(line).collect::<Vec<_>>()
    });
    let mut lines = hunks.collect::<Vec<_>>().join(&(DIM, "  ⋮".to_owned()));
    if edit["replace_all"] == true {
        lines.push((ATTENTION, "! everywhere in the file".to_owned()));
    }
    lines
}

fn todo(todo: &Value) -> Line {
    let (style, mark) = match todo["status"].as_str() {
        Some("completed") => (DIM, "✓"),
        Some("in_progress") => (ACTIVE, "▸"),
        _ => (PLAIN, "○"),
    };
    (style, format!("{mark} {}", todo["content"].as_str().unwrap_or_default()))
}

/// Whether a tool's output tells the user more than its call does.
pub fn says_more(name: &str) -> bool {
    !matches!(name, "Read" | "Write" | "Edit" | "MultiEdit" | "TodoWrite")
}

pub fn output(indent: &str, output: &ToolOutput, is_error: bool, length: Length) -> String {
    let text = match output {
        ToolOutput::Text(text) => text.clone(),
        ToolOutput::Blocks(blocks) => blocks.iter().map(words_of).collect::<Vec<_>>().join("\n"),
    };
    // A program's own colour codes would be shown as text, so they are removed.
    let text = anstream::adapter::strip_str(text.trim_end()).to_string();
    let lines: Vec<Line> = text.lines().map(|line| (if is_error { BAD } else { DIM }, format!("│ {line}"))).collect();
    match length {
        Length::Short => shortened(indent, &lines, OUTPUT_LINES),
        Length::Full => in_full(indent, &lines),
    }
}

pub fn words_of(block: &Block) -> &str {
    match block {
        Block::Text { text, .. } => text,
        Block::Image { .. } => "[image]",
        _ => "[data]",
    }
}

fn in_full(indent: &str, lines: &[Line]) -> String {
    lines.iter().map(|(style, line)| format!("{indent}  {}\n", paint(*style, line))).collect()
}

/// The middle goes, since a command's verdict is at its end.
fn shortened(indent: &str, lines: &[Line], most: usize) -> String {
    let hidden = if lines.len() > most + 1 { lines.len() - most } else { 0 };
    let (start, rest) = lines.split_at(lines.len().min(most / 2));
    let gap = (hidden > 0).then(|| (DIM, format!("… {hidden} more lines")));
    let clipped = |(style, line): &Line| (*style, clip(&line.replace('\t', "    "), WIDEST_LINE));
    in_full(indent, &start.iter().chain(&gap).chain(&rest[hidden..]).map(clipped).collect::<Vec<_>>())
}
