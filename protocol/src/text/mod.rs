//! Text that people read. An agent's text is data, so its control codes are made visible first.

pub mod pattern;
pub mod tool_call;

use std::borrow::Cow;
use std::ops::Range;

use unicode_width::UnicodeWidthChar;

/// True for control codes, and for the marks that reorder text, with which a command could pose as another.
fn is_control(letter: char) -> bool {
    (letter.is_control() && !matches!(letter, '\n' | '\t'))
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Replaces each control character with a visible symbol.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let picture = |letter: char| match u32::from(letter) {
        code @ ..0x20 if is_control(letter) => char::from_u32(0x2400 + code).unwrap_or('\u{fffd}'),
        _ if is_control(letter) => '\u{fffd}',
        _ => letter,
    };
    text.replace("\r\n", "\n").chars().map(picture).collect()
}

/// The end of a program's output, with a mark wherever something is left out.
pub fn last_lines(output: &str, most: usize) -> String {
    const LINE_BYTES: usize = 500;
    let hidden = output.lines().count().saturating_sub(most);
    let gap = (hidden > 0).then(|| format!("[{hidden} earlier lines]"));
    let shown = output.lines().skip(hidden).map(|line| match line.split_at(line.floor_char_boundary(LINE_BYTES)) {
        (whole, "") => whole.to_owned(),
        (start, _) => format!("{start}…"),
    });
    gap.into_iter().chain(shown).collect::<Vec<_>>().join("\n")
}

/// At most `columns` wide, on one line.
pub fn clip(text: &str, columns: usize) -> String {
    let mut clipped = String::new();
    let mut width = 0;
    for letter in text.chars().map(|letter| if matches!(letter, '\n' | '\t') { ' ' } else { letter }) {
        width += letter.width().unwrap_or(1);
        if width > columns {
            clipped.push('…');
            break;
        }
        clipped.push(letter);
    }
    clipped
}

/// Where `wanted` first stands in `text`, in either case.
pub fn find_ignoring_case(text: &str, wanted: &str) -> Option<Range<usize>> {
    // One letter for one, so that places in the text stay what they are.
    let lower = |letter: char| letter.to_lowercase().next().unwrap_or(letter);
    text.char_indices().find_map(|(start, _)| {
        let mut letters = text[start..].chars();
        let fits = wanted.chars().all(|wanted| letters.next().is_some_and(|letter| lower(letter) == lower(wanted)));
        fits.then(|| start..text.len() - letters.as_str().len())
    })
}

/// JSON escapes the ASCII control codes, and this escapes the other control characters.
pub fn inert_json(json: &str) -> String {
    json.chars()
        .map(|letter| if is_control(letter) { format!("\\u{:04x}", u32::from(letter)) } else { letter.into() })
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn control_codes_show_as_pictures() {
        assert_eq!(inert("a\x1b[2J\rb\r\n\u{9b}\u{202e}\tc"), "a␛[2J␍b\n\u{fffd}\u{fffd}\tc");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn json_keeps_its_meaning_and_loses_its_live_codes(text in "[\\x00-\\xa0\u{202e}]{0,20}") {
            let json = inert_json(&serde_json::to_string(&text).unwrap());
            prop_assert!(!json.contains(is_control) && !inert(&text).contains(is_control));
            prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        }
    }
}
