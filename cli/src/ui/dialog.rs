//! A question that takes a line. Even a yes takes a key and Enter, so that typed prose confirms nothing.

use drover_protocol::Millis;
use drover_system::clock;
use ratatui::Frame;
use ratatui::layout::Rect;
use tokio::sync::oneshot;

use super::app::App;
use super::lines::{self, columns, put, put_box, put_field, span};
use super::theme::BOLD;
use crate::editor::{Field, Key, PAUSE_MS};
use crate::show::style::{PLAIN, paint};

const WIDTH: u16 = 70;

type OnAnswer = Box<dyn FnOnce(&mut App, String)>;

pub struct Dialog {
    title: String,
    text: String,
    field: Field,
    is_secret: bool,
    /// A dialog that comes by itself takes no key until the user has stopped typing.
    pub takes_keys_from: Millis,
    /// Dropped without a call if the user declines.
    then: OnAnswer,
}

impl Dialog {
    pub fn line(title: &str, text: &str, start: &str, then: impl FnOnce(&mut App, String) + 'static) -> Self {
        let (title, text) = (title.to_owned(), text.to_owned());
        Self { title, text, field: Field::with(start), is_secret: false, takes_keys_from: 0, then: Box::new(then) }
    }

    pub fn confirm(title: &str, question: &str, then: impl FnOnce(&mut App) + 'static) -> Self {
        Self::line(title, &format!("{question} [y/N]"), "", |app, typed| {
            if matches!(typed.to_lowercase().trim(), "y" | "yes") {
                then(app);
            }
        })
    }

    /// For one that no key of the user's has just opened.
    pub fn unasked(self) -> Self {
        Self { takes_keys_from: clock::now() + PAUSE_MS, ..self }
    }

    pub fn for_host(text: &str, is_secret: bool, answerer: oneshot::Sender<String>) -> Self {
        // The command may have ended meanwhile.
        Self { is_secret, ..Self::line("A question", text.trim_end(), "", |_, typed| drop(answerer.send(typed))) }
            .unasked()
    }

    pub fn draw(&self, frame: &mut Frame, within: Rect) {
        let width = WIDTH.min(within.width.saturating_sub(4));
        let mut rows = lines::of_painted(&paint(PLAIN, &self.text), width.into());
        // What can't be read must not be agreed to unawares. The question itself stands last.
        let room = usize::from(within.height.saturating_sub(3));
        if let Some(hidden) = rows.len().checked_sub(room).filter(|&hidden| hidden > 0 && room > 0) {
            rows.splice(
                ..=hidden,
                [span(
                    super::theme::ATTENTION,
                    &format!("{} lines above don't fit; make the terminal larger", hidden + 1),
                )
                .into()],
            );
        }
        let inside = put_box(frame, within, &self.title, width, columns(rows.len() + 1));
        put(frame, inside, &rows);
        let masked = self.is_secret.then(|| Field::with(&"•".repeat(self.field.text().chars().count())));
        if let Some(last) = inside.rows().next_back() {
            put_field(frame, last, span(BOLD, "› "), masked.as_ref().unwrap_or(&self.field), true);
        }
    }
}

impl App {
    pub fn press_in_dialog(&mut self, key: &Key) {
        let Some(mut dialog) = self.dialogs.pop_front() else { return };
        match key {
            Key::Enter => (dialog.then)(self, dialog.field.take()),
            Key::Escape | Key::Control('c') => {}
            key => {
                dialog.field.press_in_line(key);
                return self.dialogs.push_front(dialog);
            }
        }
        // A second Enter must not answer the next one.
        if let Some(next) = self.dialogs.front_mut() {
            next.takes_keys_from = clock::now() + PAUSE_MS;
        }
    }
}
