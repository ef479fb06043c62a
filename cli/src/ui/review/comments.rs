//! Comments on the lines of a diff, and the prompt that they make.

use crate::show::patch::{LineKind, PatchLine};
use crate::show::text::clip;

const LONGEST_QUOTE: usize = 300;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    pub path: String,
    /// As it was when the comment was written.
    pub line: PatchLine,
    pub text: String,
}

impl Comment {
    pub fn is_on(&self, path: &str, line: &PatchLine) -> bool {
        self.path == path && self.line == *line
    }
}

pub fn as_prompt(comments: &[Comment]) -> String {
    let each = comments.iter().map(|Comment { path, line, text }| {
        let quote = clip(line.text.trim(), LONGEST_QUOTE);
        match line.number {
            Some(number) if line.kind == LineKind::Removed => {
                format!("{path}, on the removed line {number}:\n> {quote}\n{text}")
            }
            Some(number) => format!("{path}:{number}\n> {quote}\n{text}"),
            None => format!("{path}\n{text}"),
        }
    });
    ["I have reviewed your changes. Address each of these comments.".to_owned()]
        .into_iter()
        .chain(each)
        .collect::<Vec<_>>()
        .join("\n\n")
}
