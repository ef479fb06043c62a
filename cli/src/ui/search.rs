//! Searches all transcripts as the user types.

use drover_protocol::host::{Hit, Search};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::app::{App, Overlay};
use super::lines::{first_shown, hidden_counts, mark_found, put, put_box, put_field, span, spread};
use super::theme::{ACTIVE, BOLD, DIM, PLAIN, SELECTED};
use crate::editor::{Field, Key, Mouse};
use crate::show::text::{counted, fit};

const MOST_HITS: u32 = 500;

#[derive(Default)]
pub struct SearchView {
    field: Field,
    /// The text that `hits` are for.
    searched: String,
    hits: Vec<Hit>,
    is_searching: bool,
    /// Enter came before the hits did.
    opens_first: bool,
    selected: usize,
    first: usize,
    rows_area: Rect,
}

impl SearchView {
    /// What is marked in a hit.
    fn first_term(&self) -> &str {
        let text = self.searched.trim_start();
        text.strip_prefix('"')
            .map_or_else(|| text.split_whitespace().next(), |phrase| phrase.split('"').next())
            .unwrap_or_default()
    }
}

impl App {
    pub fn press_in_search(&mut self, key: &Key) {
        let Some(Overlay::Search(view)) = &mut self.overlay else { return };
        let last = view.hits.len().saturating_sub(1);
        match *key {
            Key::Escape | Key::Control('c') => self.overlay = None,
            Key::Up | Key::Mouse { what: Mouse::WheelUp, .. } => view.selected = view.selected.saturating_sub(1),
            Key::Down | Key::Mouse { what: Mouse::WheelDown, .. } => view.selected = last.min(view.selected + 1),
            Key::PageUp => view.selected = view.selected.saturating_sub(view.rows_area.height.into()),
            Key::PageDown => view.selected = last.min(view.selected + usize::from(view.rows_area.height)),
            Key::Mouse { column, row, .. } if view.rows_area.contains((column, row).into()) => {
                view.selected = view.first + usize::from(row - view.rows_area.y);
                self.open_hit();
                self.search_again();
            }
            Key::Enter if view.is_searching => view.opens_first = true,
            Key::Enter => self.open_hit(),
            _ if view.field.press_in_line(key) => self.search_again(),
            _ => {}
        }
    }

    /// One search runs at a time, and the next takes the text as it is by then.
    fn search_again(&mut self) {
        let Some(Overlay::Search(view)) = &mut self.overlay else { return };
        let text = view.field.text().to_owned();
        if view.is_searching || text == view.searched {
            return;
        }
        view.is_searching = true;
        self.tasks.call(Search { text: text.clone(), session: None, limit: Some(MOST_HITS) }, |app, hits| {
            let Some(Overlay::Search(view)) = &mut app.overlay else { return };
            if let Some(error) = hits.as_ref().err().filter(|error| error.code != drover_protocol::Code::Usage) {
                app.banner.fail(error);
            }
            let is_latest = text == view.field.text();
            *view = SearchView {
                searched: text,
                hits: hits.unwrap_or_default(),
                is_searching: false,
                selected: 0,
                ..std::mem::take(view)
            };
            if is_latest && std::mem::take(&mut view.opens_first) { app.open_hit() } else { app.search_again() }
        });
    }

    fn open_hit(&mut self) {
        let Some(Overlay::Search(view)) = &self.overlay else { return };
        let Some(hit) = view.hits.get(view.selected).cloned() else { return };
        let wanted = view.first_term().to_owned();
        self.overlay = None;
        self.open(&hit.session_id);
        self.chat_of(&hit.session_id).into_iter().for_each(|chat| chat.go_to_event(hit.seq, &wanted));
    }

    pub fn draw_search(&mut self, frame: &mut Frame, within: Rect) {
        let Some(Overlay::Search(view)) = &mut self.overlay else { return };
        let inside = put_box(
            frame,
            within,
            "Search all transcripts",
            within.width.saturating_sub(4),
            within.height.saturating_sub(2),
        );
        let [field_area, count_area, rows_area] =
            inside.layout(&Layout::vertical([Constraint::Length(1), Constraint::Length(1), Constraint::Fill(1)]));
        put_field(frame, field_area, span(ACTIVE, "› "), &view.field, true);
        view.rows_area = rows_area;
        let (width, room) = (usize::from(inside.width), usize::from(rows_area.height));
        view.first = first_shown(view.first, view.selected, view.hits.len(), room);
        let count = match view.hits.len() {
            _ if view.is_searching => "searching".to_owned(),
            _ if view.searched.trim().is_empty() => String::new(),
            count if count == MOST_HITS as usize => format!("the newest {count} hits"),
            count => counted(count, "hit"),
        };
        put(
            frame,
            count_area,
            [&spread(vec![span(DIM, &count)], span(DIM, &hidden_counts(view.first, view.hits.len(), room)), width)],
        );
        for ((nth, hit), place) in view.hits.iter().enumerate().skip(view.first).zip(rows_area.rows()) {
            let parts = vec![span(BOLD, &format!("{:14} ", fit(&hit.name, 14))), span(PLAIN, &hit.text)];
            let row = spread(parts, span(DIM, ""), width).style(if nth == view.selected { SELECTED } else { PLAIN });
            put(frame, place, [&row]);
            mark_found(frame, place, &row, view.first_term());
        }
    }
}
