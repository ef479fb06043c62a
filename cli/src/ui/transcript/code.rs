//! Colours for source code.

use ratatui::style::Style;
use ratatui::text::Span;
use synoptic::{Highlighter, TokOpt};

use crate::ui::lines::span;
use crate::ui::theme::{ACTIVE, ATTENTION, BAD, BOLD, DIM, GOOD, PLAIN};

/// A longer line is data, and would take long to colour.
const LONGEST_COLOURED_LINE: usize = 500;
const TAB_WIDTH: usize = 4;

pub struct Colours {
    highlighter: Option<Highlighter>,
    line_count: usize,
}

impl Colours {
    /// `language` is a name as on a fence, or a file's extension.
    pub fn of(language: &str) -> Self {
        let language = language.to_lowercase();
        let extension = match language.as_str() {
            "rust" => "rs",
            "python" | "python3" | "pyi" => "py",
            "javascript" | "jsx" | "mjs" | "cjs" => "js",
            "typescript" | "mts" => "ts",
            "shell" | "zsh" | "console" => "sh",
            "golang" => "go",
            "csharp" | "c#" => "cs",
            "kotlin" => "kt",
            "haskell" => "hs",
            "jsonc" => "json",
            "patch" => "diff",
            "perl" | "pl" => "pm",
            other => other,
        };
        Self { highlighter: synoptic::from_extension(extension, TAB_WIDTH), line_count: 0 }
    }

    /// A comment or a string may go on from the line before.
    pub fn next_line(&mut self, line: &str) -> Vec<Span<'static>> {
        let whole = span(PLAIN, line);
        let Some(highlighter) = self.highlighter.as_mut().filter(|_| line.len() <= LONGEST_COLOURED_LINE) else {
            return vec![whole];
        };
        highlighter.append(&whole.content);
        self.line_count += 1;
        let token = |token| match token {
            TokOpt::Some(text, kind) => Span::styled(text, style_of(&kind)),
            TokOpt::None(text) => Span::raw(text),
        };
        let spans: Vec<Span> = highlighter.line(self.line_count - 1, &whole.content).into_iter().map(token).collect();
        // Colour must never change the code.
        let is_same = spans.iter().map(|span| &*span.content).collect::<String>() == whole.content;
        if is_same { spans } else { vec![whole] }
    }

    /// For a diff, whose lines don't follow on from each other.
    pub fn lone_line(&mut self, line: &str) -> Vec<Span<'static>> {
        self.highlighter.iter_mut().for_each(|highlighter| highlighter.run(&[]));
        self.line_count = 0;
        self.next_line(line)
    }
}

fn style_of(kind: &str) -> Style {
    match kind {
        "comment" => DIM.italic(),
        "string" | "character" | "insertion" => GOOD,
        "deletion" => BAD,
        "keyword" | "kw" | "tag" => Style::new().magenta(),
        "digit" | "boolean" => ATTENTION,
        "function" | "macro" | "struct" | "type" | "key" | "table" => ACTIVE,
        "heading" | "header" | "bold" => BOLD,
        _ => PLAIN,
    }
}
