//! Turns the bytes that a terminal sends into keys and pastes.

use tui_input::InputRequest as Edit;

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Debug, PartialEq)]
pub enum Key {
    Letter(char),
    Paste(String),
    Edit(Edit),
    Enter,
    Up,
    Down,
    ControlC,
    ControlD,
    ControlL,
    Other,
}

/// Holds a key or a paste until all of it has come.
#[derive(Debug, Default)]
pub struct Decoder {
    unread: Vec<u8>,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Key> {
        // A lone Escape must not be read as the start of the next key's code.
        if self.unread == b"\x1b" && !bytes.starts_with(b"[") {
            self.unread.clear();
        }
        self.unread.extend(bytes);
        let mut keys = Vec::new();
        let mut rest = &self.unread[..];
        while let Some((key, length)) = first_key(rest) {
            keys.push(key);
            rest = &rest[length..];
        }
        self.unread.drain(..self.unread.len() - rest.len());
        keys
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
    match bytes {
        [] | [0x1b] => None,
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

fn control_key(byte: u8) -> Key {
    Key::Edit(match byte ^ 0x40 {
        b'M' | b'J' => return Key::Enter,
        b'I' => return Key::Letter('\t'),
        b'C' => return Key::ControlC,
        b'D' => return Key::ControlD,
        b'L' => return Key::ControlL,
        b'A' => Edit::GoToStart,
        b'E' => Edit::GoToEnd,
        b'B' => Edit::GoToPrevChar,
        b'F' => Edit::GoToNextChar,
        b'H' | b'?' => Edit::DeletePrevChar,
        b'K' => Edit::DeleteTillEnd,
        b'U' => Edit::DeleteFromStart,
        b'W' => Edit::DeletePrevWord,
        b'Y' => Edit::Yank,
        _ => return Key::Other,
    })
}
