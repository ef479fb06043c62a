//! The list of keys.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::app::{App, Overlay};
use super::lines::{hidden_counts, of_painted, put, put_box};
use crate::editor::slash::{self, help_for};
use crate::editor::{Key, Mouse};
use crate::show::style::{ACTIVE, paint};

const WIDTH: u16 = 66;

const ANYWHERE: [(&str, &str); 9] = [
    ("Ctrl-N", "the next session that needs you"),
    ("Ctrl-R", "review the changes"),
    ("Ctrl-Q", "edit the queue"),
    ("PageUp/Down", "scroll the transcript; so does the wheel"),
    ("Ctrl-F", "find in the transcript"),
    ("Ctrl-O", "whole outputs; a click does that for one"),
    ("Ctrl-T", "hide the list while you chat"),
    ("Esc", "back: to the end, and then to the list"),
    ("Shift-drag", "select text, in most terminals"),
];

const IN_LIST: [(&str, &str); 13] = [
    ("j k g G", "down, up, first, last"),
    ("Enter", "chat, or open its terminal; Ctrl-] comes back"),
    ("Space", "the next session that needs you"),
    ("/", "filter by name, task, machine, agent or state"),
    ("n", "start a session"),
    ("s", "search all transcripts"),
    ("d", "review the changes"),
    ("r", "rename"),
    ("x A R", "archive; show the archived; restore"),
    ("!", "a shell in its folder"),
    ("O", "its folder in your editor"),
    ("C", "connect to its machine now, and sign in"),
    ("q", "leave; the agents go on"),
];

const IN_REVIEW: [(&str, &str); 7] = [
    ("j k", "down, up"),
    ("Tab, Shift-Tab", "the next file, the one before"),
    ("n N", "the next change, the one before"),
    ("c", "comment on the line, or change the comment"),
    ("s", "send all comments as one prompt"),
    ("t", "all changes, or one turn's"),
    ("u l p", "undo the turn that is shown; land; publish"),
];

#[derive(Default)]
pub struct Help {
    first: usize,
    /// It goes back there.
    pub over: Option<Box<Overlay>>,
}

impl Help {
    /// It opens at the review's keys.
    pub fn over_review(review: Option<Overlay>) -> Self {
        Self { first: ANYWHERE.len() + IN_LIST.len() + 4, over: review.map(Box::new) }
    }
}

fn text() -> String {
    let parts = [
        ("Anywhere", help_for(&ANYWHERE)),
        ("In the list", help_for(&IN_LIST)),
        ("In a review", help_for(&IN_REVIEW)),
        ("In the chat", slash::help()),
    ];
    parts.map(|(title, keys)| format!("{}\n{keys}", paint(ACTIVE.bold(), title))).join("\n")
}

impl App {
    pub fn press_in_help(&mut self, key: &Key) {
        let Some(Overlay::Help(help)) = &mut self.overlay else { return };
        let by = match key {
            Key::Down | Key::Letter('j') => 1,
            Key::Up | Key::Letter('k') => -1,
            Key::Mouse { what: Mouse::WheelDown, .. } => super::input::WHEEL_ROWS,
            Key::Mouse { what: Mouse::WheelUp, .. } => -super::input::WHEEL_ROWS,
            Key::PageDown | Key::Letter(' ') => 15,
            Key::PageUp => -15,
            _ => return self.overlay = help.over.take().map(|overlay| *overlay),
        };
        help.first = help.first.saturating_add_signed(by);
    }

    pub fn draw_help(&mut self, frame: &mut Frame, within: Rect) {
        let Some(Overlay::Help(help)) = &mut self.overlay else { return };
        let width = WIDTH.min(within.width.saturating_sub(4));
        let rows = of_painted(&text(), width.into());
        let room = rows.len().min(within.height.saturating_sub(2).into());
        help.first = help.first.min(rows.len() - room);
        let title = format!("Keys  {}", hidden_counts(help.first, rows.len(), room));
        let inside = put_box(frame, within, title.trim_end(), width, super::lines::columns(room));
        put(frame, inside, &rows[help.first..]);
    }
}
