//! The part of a transcript that is on screen.

use drover_protocol::text::find_ignoring_case;
use ratatui::Frame;
use ratatui::layout::{Position, Rect};

use super::Transcript;
use crate::ui::lines::{Row, mark_found, put, text_of};

/// A row of an entry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    entry: usize,
    row: usize,
}

#[derive(Default)]
pub struct View {
    /// None while it follows the end.
    top: Option<Place>,
    pub shows_whole_outputs: bool,
    area: Rect,
    /// The row of the latest match.
    found: Option<Place>,
}

impl View {
    pub fn is_at_end(&self) -> bool {
        self.top.is_none()
    }

    pub fn is_at_start(&self, transcript: &mut Transcript) -> bool {
        let top = self.top(transcript);
        self.back(transcript, top, 1) == top
    }

    pub fn go_to_end(&mut self) {
        self.top = None;
        self.found = None;
    }

    /// So many entries were put in front.
    pub fn shift(&mut self, entries: usize) {
        self.top.iter_mut().chain(&mut self.found).for_each(|place| place.entry += entries);
    }

    pub fn page(&self) -> isize {
        (self.height().max(3) - 2).cast_signed()
    }

    fn height(&self) -> usize {
        self.area.height.into()
    }

    fn rows<'a>(&self, transcript: &'a mut Transcript, entry: usize) -> &'a [Row] {
        transcript.entries.get_mut(entry).map_or(&[], |it| it.rows(self.area.width.into(), self.shows_whole_outputs))
    }

    /// The top of the last screen.
    fn last_top(&self, transcript: &mut Transcript) -> Place {
        self.back(transcript, Place { entry: transcript.entries.len(), row: 0 }, self.height())
    }

    fn top(&self, transcript: &mut Transcript) -> Place {
        self.top.unwrap_or_else(|| self.last_top(transcript))
    }

    fn back(&self, transcript: &mut Transcript, mut place: Place, mut rows: usize) -> Place {
        while rows > place.row && place.entry > 0 {
            rows -= place.row;
            place = Place { entry: place.entry - 1, row: self.rows(transcript, place.entry - 1).len() };
        }
        Place { row: place.row.saturating_sub(rows), ..place }
    }

    /// The places of up to `count` rows.
    fn places_from(&self, transcript: &mut Transcript, start: Place, count: usize) -> Vec<Place> {
        let mut places = Vec::new();
        for entry in start.entry..transcript.entries.len() {
            let rows = if entry == start.entry { start.row } else { 0 }..self.rows(transcript, entry).len();
            places.extend(rows.take(count - places.len()).map(|row| Place { entry, row }));
            if places.len() == count {
                break;
            }
        }
        places
    }

    fn set_top(&mut self, transcript: &mut Transcript, top: Place) {
        self.top = (self.places_from(transcript, top, self.height() + 1).len() > self.height()).then_some(top);
    }

    pub fn scroll(&mut self, transcript: &mut Transcript, by: isize) {
        let top = self.top(transcript);
        let top = match by {
            ..0 => self.back(transcript, top, by.unsigned_abs()),
            _ => self.places_from(transcript, top, by.unsigned_abs() + 1).pop().unwrap_or(top),
        };
        self.set_top(transcript, top);
    }

    /// Expands or shortens the tool call that is there, which then stays where it is on screen.
    pub fn click(&mut self, transcript: &mut Transcript, position: Position) {
        let Some(nth) = self.area.contains(position).then(|| usize::from(position.y - self.area.y)) else { return };
        let top = self.top(transcript);
        if let Some(clicked) = self.places_from(transcript, top, nth + 1).get(nth)
            && transcript.entries[clicked.entry].toggle()
        {
            self.set_top(transcript, top.min(Place { entry: clicked.entry, row: 0 }));
        }
    }

    /// Goes to the next match in one direction, from the latest one or from the screen. Returns false if there is none.
    pub fn find(&mut self, transcript: &mut Transcript, wanted: &str, is_backwards: bool) -> bool {
        let top = self.top(transcript);
        let bottom = self.places_from(transcript, top, self.height()).pop().unwrap_or(top);
        // An entry that ends on screen counts whole, with the lines that it leaves out.
        let goes_on = bottom.row + 1 < self.rows(transcript, bottom.entry).len();
        let below = Place { row: if goes_on { bottom.row + 1 } else { usize::MAX }, ..bottom };
        let from = self.found.unwrap_or(if is_backwards { below } else { top });
        let count = transcript.entries.len();
        let entries: Vec<usize> =
            if is_backwards { (0..count.min(from.entry + 1)).rev().collect() } else { (from.entry..count).collect() };
        for entry in entries {
            let matches = self.matches_in(transcript, entry, wanted);
            let next = if is_backwards {
                matches.into_iter().rfind(|it| *it < from)
            } else {
                matches.into_iter().find(|it| *it > from)
            };
            if let Some(place) = next {
                self.show_found(transcript, place);
                return true;
            }
        }
        false
    }

    pub fn forget_match(&mut self) {
        self.found = None;
    }

    /// Goes to where `wanted` stands in the event `seq`, or else to that event.
    pub fn go_to_event(&mut self, transcript: &mut Transcript, seq: u64, wanted: &str) {
        let own: Vec<usize> =
            (0..transcript.entries.len()).filter(|&entry| transcript.entries[entry].seqs.contains(&seq)).collect();
        let nearest = own.first().copied().or_else(|| transcript.entries.iter().position(|entry| entry.seqs[0] >= seq));
        let found = own.into_iter().find_map(|entry| self.matches_in(transcript, entry, wanted).into_iter().next());
        if let Some(place) = found.or(nearest.map(|entry| Place { entry, row: 0 })) {
            self.show_found(transcript, place);
        }
    }

    fn show_found(&mut self, transcript: &mut Transcript, place: Place) {
        self.found = Some(place);
        let top = self.back(transcript, place, self.height() / 3);
        self.set_top(transcript, top);
    }

    /// An entry that has a match is shown whole. One whose match is broken across rows counts with its first row.
    fn matches_in(&self, transcript: &mut Transcript, entry: usize, wanted: &str) -> Vec<Place> {
        let own = &mut transcript.entries[entry];
        if !own.contains(wanted) {
            return Vec::new();
        }
        if !own.is_whole(self.shows_whole_outputs) {
            own.toggle();
        }
        let rows = self.rows(transcript, entry).iter().enumerate();
        let mut places: Vec<Place> = rows
            .filter(|(_, row)| find_ignoring_case(&text_of(row), wanted).is_some())
            .map(|(row, _)| Place { entry, row })
            .collect();
        places.extend(places.is_empty().then_some(Place { entry, row: 0 }));
        places
    }

    pub fn resize(&mut self, area: Rect) {
        self.area = area;
    }

    pub fn draw(&mut self, frame: &mut Frame, transcript: &mut Transcript, wanted: &str) {
        // With a new size or length, the rest may no longer fill the screen.
        if let Some(top) = self.top {
            self.set_top(transcript, top);
        }
        let top = self.top(transcript);
        for (place, on_screen) in self.places_from(transcript, top, self.height()).into_iter().zip(self.area.rows()) {
            let row = &self.rows(transcript, place.entry)[place.row];
            put(frame, on_screen, [row]);
            if self.found == Some(place) {
                frame.buffer_mut().set_style(on_screen, crate::ui::theme::BOLD.underlined());
            }
            mark_found(frame, on_screen, row, wanted);
        }
    }
}
