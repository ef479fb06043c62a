//! Cuts a long text into pieces, so that no frame has to lay out more than one of them again.

/// A piece of this size ends at the next break between blocks.
const ENOUGH_BYTES: usize = 2 << 10;
/// A piece of this size ends at the next line, and one of twice the size anywhere.
const TOO_MANY_BYTES: usize = 8 << 10;

/// Where `text` is to be cut, if it is long enough for that.
pub struct Cut {
    pub at: usize,
    /// The line that has opened the code block which the cut is in.
    pub fence: Option<String>,
    pub is_between_blocks: bool,
}

pub fn first_cut(text: &str) -> Option<Cut> {
    if text.len() <= ENOUGH_BYTES {
        return None;
    }
    let mut fence: Option<&str> = None;
    let mut follows_empty_line = false;
    let mut at = 0;
    let reach = text.floor_char_boundary(2 * TOO_MANY_BYTES);
    let cut = |at, fence: Option<&str>, is_between_blocks| {
        Some(Cut { at, fence: fence.map(str::to_owned), is_between_blocks })
    };
    for line in text[..reach].split_inclusive('\n') {
        let is_between_blocks = follows_empty_line && fence.is_none() && !line.starts_with(char::is_whitespace);
        if at >= TOO_MANY_BYTES || at >= ENOUGH_BYTES && is_between_blocks {
            return cut(at, fence, is_between_blocks);
        }
        // The next piece repeats the fence, so only a short line counts as one.
        let words = line.trim();
        let is_fence = words.len() < 100 && (words.starts_with("```") || words.starts_with("~~~"));
        fence = match fence {
            Some(open) if is_fence && words.starts_with(open.trim_end_matches(|it| it != '`' && it != '~')) => None,
            None if is_fence => Some(words),
            unchanged => unchanged,
        };
        follows_empty_line = words.is_empty();
        at += line.len();
    }
    if reach < text.len() { cut(reach, fence, false) } else { None }
}
