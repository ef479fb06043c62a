//! A whole frame.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::widgets::{Block, Borders, Padding};

use super::app::{App, Focus, Overlay};
use super::lines::{Row, columns, of_painted, put, span, spread};
use super::theme::{ACTIVE, BAD, BOLD, DIM};
use crate::show::status_line::status_line;
use crate::show::style::{self, paint};

/// A narrower terminal shows only the side that has the keys.
const NARROWEST_FOR_BOTH: u16 = 70;

impl App {
    pub fn draw(&mut self, frame: &mut Frame) {
        self.settle();
        let width = usize::from(frame.area().width);
        let banner = self.banner_rows(width, usize::from(frame.area().height / 2));
        let heights = [
            Constraint::Fill(1),
            Constraint::Length(columns(banner.len())),
            Constraint::Length(1),
            Constraint::Length(1),
        ];
        let [main, banner_area, status, keys] = frame.area().layout(&Layout::vertical(heights));
        match self.overlay {
            Some(Overlay::Review(_)) => {
                self.chat.iter_mut().for_each(|chat| chat.editor.typing.hidden());
                self.draw_review(frame, main);
            }
            _ => self.draw_sessions(frame, main),
        }
        match &self.overlay {
            Some(Overlay::Help(_)) => self.draw_help(frame, main),
            Some(Overlay::Start) => self.start_form.draw(frame, main, &self.overview),
            Some(Overlay::Queue(_)) => self.draw_queue(frame, main),
            Some(Overlay::Search(_)) => self.draw_search(frame, main),
            Some(Overlay::Review(_)) | None => {}
        }
        put(frame, banner_area, &banner);
        put(frame, status, &self.status_row(width));
        put(frame, keys, [&self.last_row(width)]);
        if let Some(dialog) = self.dialogs.front() {
            dialog.draw(frame, main);
        }
        self.theme.apply(frame.buffer_mut(), self.has_colours);
    }

    fn draw_sessions(&mut self, frame: &mut Frame, area: Rect) {
        let is_in_chat = self.focus == Focus::Chat;
        let list_width = match area.width {
            _ if is_in_chat && self.hides_list => 0,
            ..NARROWEST_FOR_BOTH if is_in_chat => 0,
            ..NARROWEST_FOR_BOTH => area.width,
            width => (width / 3).clamp(27, 44),
        };
        let [list, mut chat] = area.layout(&Layout::horizontal([Constraint::Length(list_width), Constraint::Fill(1)]));
        if list_width > 0 {
            let border = Block::new().borders(Borders::LEFT).border_style(DIM).padding(Padding::left(1));
            let inside = border.inner(chat);
            frame.render_widget(border, chat);
            chat = inside;
        }
        let is_uncovered = self.overlay.is_none() && self.dialogs.is_empty();
        self.list.draw(frame, list, &self.overview, !is_in_chat, is_uncovered && self.focus == Focus::Filter);
        if self.overview.is_current
            && self.overview.sessions.values().all(|session| session.archived)
            && self.chat.is_none()
        {
            let welcome = format!(
                "\nNo session is open yet.\n\n{} starts one, and {} lists the keys.",
                paint(style::BOLD, "n"),
                paint(style::BOLD, "?")
            );
            let place = if chat.width > 0 { chat } else { list };
            put(frame, place, &of_painted(&welcome, place.width.into()));
        }
        if chat.width > 0 {
            self.draw_chat(frame, chat, is_in_chat && is_uncovered);
        }
    }

    /// A long one keeps its start, which has the cause, and its end, which has the hint.
    fn banner_rows(&self, width: usize, room: usize) -> Vec<Row> {
        let mut rows = of_painted(self.banner.painted(), width);
        if rows.len() > room.max(3) {
            let hidden = 1..rows.len() + 2 - room.max(3);
            rows.splice(hidden.clone(), [span(DIM, &format!("  … {} more rows", hidden.len())).into()]);
        }
        rows
    }

    fn status_row(&self, width: usize) -> Vec<Row> {
        match self.session() {
            _ if !self.overview.is_current => vec![span(BAD, "waiting for the host; what is shown may be old").into()],
            Some(session) => of_painted(&status_line(session, width), width),
            None => Vec::new(),
        }
    }

    fn last_row(&self, width: usize) -> Row {
        if let Some(job) = self.jobs.last() {
            let others =
                if self.jobs.len() > 1 { format!(" (and {} more)", self.jobs.len() - 1) } else { String::new() };
            let step = if job.step.is_empty() { "…".to_owned() } else { format!(": {}", job.step) };
            return spread(
                vec![span(ACTIVE, &format!("{}{others}{step}", job.label))],
                span(DIM, "Ctrl-C cancels"),
                width,
            );
        }
        let hints = self.hints().split(", ").filter_map(|hint| hint.split_once(' '));
        let spans = hints.flat_map(|(key, meaning)| [span(BOLD, key), span(DIM, &format!(" {meaning}  "))]);
        spread(spans.collect(), span(DIM, ""), width + 2)
    }

    /// Each is a key and what it does.
    fn hints(&self) -> &'static str {
        match (&self.overlay, self.focus) {
            _ if !self.dialogs.is_empty() => "Enter answer, Esc cancel",
            (Some(Overlay::Help(_)), _) => "↑↓ scroll, Esc close",
            (Some(Overlay::Start), _) => "Enter start, Tab next field, ←→ change, Alt-Enter new line, Esc close",
            (Some(Overlay::Queue(queue)), _) if queue.editing.is_some() => "Enter save, Alt-Enter new line, Esc cancel",
            (Some(Overlay::Queue(_)), _) => "Enter edit, x drop, X drop all, r resume, Esc close",
            (Some(Overlay::Search(_)), _) => "↑↓ choose, Enter open, Esc close",
            (Some(Overlay::Review(review)), _) if review.writing.is_some() => {
                "Enter keep, Alt-Enter new line, Esc cancel"
            }
            (Some(Overlay::Review(_)), _) => "Tab file, c comment, s send, t turn, u undo, l land, p publish, Esc back",
            _ if self.chat.as_ref().is_some_and(|chat| chat.finding.is_some()) => {
                "Enter earlier match, ↓ later match, Esc done"
            }
            (None, Focus::List) => "Enter open, n new, Space needs you, / filter, d review, s search, ? keys, q quit",
            (None, Focus::Filter) => "↑↓ choose, Enter keep the filter, Esc clear it",
            (None, Focus::Chat) => "Esc list, ^N needs you, ^R review, ^O outputs, ^F find, ^C interrupt, ? keys",
        }
    }
}
