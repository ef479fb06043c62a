//! Turns the bytes that a terminal sends into keys and pastes.

use std::time::Duration;

use tui_input::InputRequest as Edit;

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// Starts the terminal's reply to the question for its background colour.
const BACKGROUND: &[u8] = b"\x1b]11;";

/// An Escape that nothing follows within this time is a key of its own.
pub const ESCAPE_WAIT: Duration = Duration::from_millis(30);

#[derive(Debug, Clone, PartialEq)]
pub enum Key {
    Letter(char),
    Paste(String),
    Edit(Edit),
    Enter,
    /// Alt-Enter, or Shift-Enter where the terminal tells that from Enter.
    Newline,
    Tab,
    BackTab,
    Escape,
    Up,
    Down,
    PageUp,
    PageDown,
    /// With a small letter.
    Control(char),
    /// The column and the row count from 0.
    Mouse {
        what: Mouse,
        column: u16,
        row: u16,
    },
    Background {
        is_light: bool,
    },
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mouse {
    Click,
    WheelUp,
    WheelDown,
}

/// A key, and how it came.
#[derive(Debug, Clone, PartialEq)]
pub struct Press {
    pub key: Key,
    /// No other key came in the same read.
    pub is_alone: bool,
    /// Text follows it in the same read, as in a paste that the terminal has not marked.
    pub has_text_behind: bool,
}

/// Holds a key or a paste until all of it has come.
#[derive(Debug, Default)]
pub struct Decoder {
    unread: Vec<u8>,
}

impl Decoder {
    /// `bytes` are those of one read.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Press> {
        // A lone Escape must not be read as the start of the next key's code.
        let escape = if bytes.starts_with(b"[") { None } else { self.take_escape() };
        self.unread.extend(bytes);
        let mut keys = Vec::new();
        let mut rest = &self.unread[..];
        while let Some((key, length)) = first_key(rest) {
            keys.push(key);
            rest = &rest[length..];
        }
        self.unread.drain(..self.unread.len() - rest.len());
        let is_alone = keys.len() == 1;
        let last_letter = keys.iter().rposition(|key| matches!(key, Key::Letter(_))).unwrap_or(0);
        let presses =
            keys.into_iter().enumerate().map(|(at, key)| Press { key, is_alone, has_text_behind: at < last_letter });
        escape.into_iter().chain(presses).collect()
    }

    pub fn holds_escape(&self) -> bool {
        self.unread == b"\x1b"
    }

    /// For when [`ESCAPE_WAIT`] has passed.
    pub fn take_escape(&mut self) -> Option<Press> {
        self.holds_escape().then(|| {
            self.unread.clear();
            Press { key: Key::Escape, is_alone: true, has_text_behind: false }
        })
    }
}

/// The first key in `bytes`, with the number of bytes that it takes.
fn first_key(bytes: &[u8]) -> Option<(Key, usize)> {
    if let Some(pasted) = bytes.strip_prefix(PASTE_START) {
        let length = memchr::memmem::find(pasted, PASTE_END)?;
        let text = String::from_utf8_lossy(&pasted[..length]).replace("\r\n", "\n").replace('\r', "\n");
        let text = text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "");
        return Some((Key::Paste(text), PASTE_START.len() + length + PASTE_END.len()));
    }
    if let Some(colour) = bytes.strip_prefix(BACKGROUND) {
        let length = colour.iter().position(|byte| !byte.is_ascii_alphanumeric() && !b":/".contains(byte))?;
        let end = match colour[length..] {
            [0x1b] => return None,
            [0x1b, b'\\', ..] => 2,
            [byte, ..] => usize::from(byte == 0x07),
            [] => 0,
        };
        return Some((background(&colour[..length]).unwrap_or(Key::Other), BACKGROUND.len() + length + end));
    }
    match bytes {
        [] => None,
        _ if BACKGROUND.starts_with(bytes) => None,
        [0x1b, b'\r' | b'\n', ..] => Some((Key::Newline, 2)),
        [0x1b, b'[' | b'O', rest @ ..] => {
            let last = rest.iter().position(|byte| !(0x20..0x40).contains(byte))?;
            Some((named_key(&rest[..=last]), last + 3))
        }
        [0x1b, b'b', ..] => Some((Key::Edit(Edit::GoToPrevWord), 2)),
        [0x1b, b'f', ..] => Some((Key::Edit(Edit::GoToNextWord), 2)),
        [0x1b, 0x7f, ..] => Some((Key::Edit(Edit::DeletePrevWord), 2)),
        [control @ (..0x20 | 0x7f), ..] => Some((control_key(*control), 1)),
        [first, ..] => {
            let length = (first.leading_ones() as usize).clamp(1, 4);
            let present = &bytes[..length.min(bytes.len())];
            match std::str::from_utf8(present) {
                Ok(letter) => {
                    Some((letter.chars().next().filter(|it| !it.is_control()).map_or(Key::Other, Key::Letter), length))
                }
                Err(broken) => Some((Key::Letter(char::REPLACEMENT_CHARACTER), broken.error_len()?)),
            }
        }
    }
}

fn named_key(name: &[u8]) -> Key {
    Key::Edit(match name {
        b"A" => return Key::Up,
        b"B" => return Key::Down,
        b"Z" => return Key::BackTab,
        b"5~" => return Key::PageUp,
        b"6~" => return Key::PageDown,
        b"13;2u" | b"27;2;13~" => return Key::Newline,
        [b'<', report @ .., b'M'] => return mouse(report).unwrap_or(Key::Other),
        b"C" => Edit::GoToNextChar,
        b"D" => Edit::GoToPrevChar,
        b"1;5C" | b"1;3C" => Edit::GoToNextWord,
        b"1;5D" | b"1;3D" => Edit::GoToPrevWord,
        b"H" | b"1~" | b"7~" => Edit::GoToStart,
        b"F" | b"4~" | b"8~" => Edit::GoToEnd,
        b"3~" => Edit::DeleteNextChar,
        _ => return Key::Other,
    })
}

/// `report` is `BUTTON;COLUMN;ROW`.
fn mouse(report: &[u8]) -> Option<Key> {
    let numbers: Vec<u16> = str::from_utf8(report).ok()?.split(';').map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let [button, column, row] = numbers[..] else { return None };
    let what = match button {
        0 => Mouse::Click,
        64 => Mouse::WheelUp,
        65 => Mouse::WheelDown,
        _ => return None,
    };
    Some(Key::Mouse { what, column: column.saturating_sub(1), row: row.saturating_sub(1) })
}

/// `colour` is like `rgb:ffff/fafa/f0f0`. The first digit of each part says enough.
fn background(colour: &[u8]) -> Option<Key> {
    let parts = str::from_utf8(colour).ok()?.split_once(':')?.1.split('/').take(3);
    let brightness: u32 = parts.map(|part| part.chars().next()?.to_digit(16)).sum::<Option<_>>()?;
    Some(Key::Background { is_light: brightness >= 24 })
}

fn control_key(byte: u8) -> Key {
    Key::Edit(match byte ^ 0x40 {
        b'M' | b'J' => return Key::Enter,
        b'I' => return Key::Tab,
        b'[' => return Key::Escape,
        b'A' => Edit::GoToStart,
        b'E' => Edit::GoToEnd,
        b'B' => Edit::GoToPrevChar,
        b'H' | b'?' => Edit::DeletePrevChar,
        b'K' => Edit::DeleteTillEnd,
        b'U' => Edit::DeleteFromStart,
        b'W' => Edit::DeletePrevWord,
        b'Y' => Edit::Yank,
        letter @ b'A'..=b'Z' => return Key::Control(letter.to_ascii_lowercase().into()),
        _ => return Key::Other,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_one_key_wherever_a_read_ends() {
        let table: [(&[u8], Key); 5] = [
            (b"\x1b[<65;10;3M", Key::Mouse { what: Mouse::WheelDown, column: 9, row: 2 }),
            (b"\x1b[<0;10;3m", Key::Other),
            (b"\x1b]11;rgb:fdfd/f6f6/e3e3\x1b\\", Key::Background { is_light: true }),
            (b"\x1b]11;rgb:28/2c/34\x07", Key::Background { is_light: false }),
            (b"\x1b[27;2;13~", Key::Newline),
        ];
        for (code, key) in table {
            for end in 2..=code.len() {
                let mut decoder = Decoder::default();
                let presses = [decoder.feed(&code[..end]), decoder.feed(&code[end..]), decoder.feed(b"q")].concat();
                assert_eq!(presses.into_iter().map(|it| it.key).collect::<Vec<_>>(), [key.clone(), Key::Letter('q')]);
            }
        }
    }
}
