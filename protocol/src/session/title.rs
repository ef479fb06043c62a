//! A session's task in one line.

use crate::config::scenario::{NOTES_END, NOTES_START};
use crate::domain::content::Block;

const LONGEST_TITLE: usize = 120;

/// The start of `text`, on one line. None if it has no words but those of drover's notes.
pub fn title_of(text: &str) -> Option<String> {
    let own_words = match text.trim_start().strip_prefix(NOTES_START) {
        Some(notes) => notes.split_once(NOTES_END)?.1,
        None => text,
    };
    let words: Vec<&str> = own_words.split_whitespace().take(LONGEST_TITLE).collect();
    let mut title = words.join(" ");
    if let Some((end, _)) = title.char_indices().nth(LONGEST_TITLE) {
        title.replace_range(end.., "…");
    }
    (!title.is_empty()).then_some(title)
}

pub fn title_of_prompt(content: &[Block]) -> Option<String> {
    content.iter().find_map(|block| match block {
        Block::Text { text, .. } => title_of(text),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_one_short_line_and_never_a_note() {
        let table = [
            ("\n Shear\r\n\tthe ewes ", Some("Shear the ewes")),
            ("<drover>\nYou run on box.\n</drover>\nShear", Some("Shear")),
            ("<drover> You run on b…", None),
            (" \n", None),
        ];
        for (text, title) in table {
            assert_eq!(title_of(text).as_deref(), title);
        }
        assert_eq!(title_of(&"羊".repeat(500)).unwrap().chars().count(), 121);
    }
}
