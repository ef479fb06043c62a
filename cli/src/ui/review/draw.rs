//! A review on screen: the files beside the diff of one.

use drover_protocol::host::SessionView;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Span;
use ratatui::widgets::{Block, Borders};
use unicode_width::UnicodeWidthStr;

use super::{Comment, Review};
use crate::show;
use crate::show::patch::{FilePatch, LineKind, totals};
use crate::show::style::{self, paint};
use crate::show::text::counted;
use crate::ui::app::{App, Overlay};
use crate::ui::lines::{Row, first_shown, height_of, hidden_counts, of_painted, put, put_field, span, spread, wrap};
use crate::ui::theme::{ACTIVE, ADDED, ATTENTION, BAD, BOLD, DIM, GOOD, PLAIN, REMOVED, SELECTED};
use crate::ui::transcript::code::Colours;

/// The cursor, a line's number and its sign.
const GUTTER_WIDTH: usize = 7;

impl App {
    pub fn draw_review(&mut self, frame: &mut Frame, area: Rect) {
        let Some(session) = self.chat.as_ref().and_then(|chat| self.overview.sessions.get(&chat.session_id)) else {
            return;
        };
        let Some(Overlay::Review(review)) = &mut self.overlay else { return };
        review.draw(frame, area, session, self.comments.get(&session.id).map_or(&[], Vec::as_slice));
    }
}

impl Review {
    fn draw(&mut self, frame: &mut Frame, area: Rect, session: &SessionView, comments: &[Comment]) {
        let width = usize::from(area.width);
        let notes = of_painted(&self.notes(session), width);
        let field_height =
            self.writing.as_ref().map_or(0, |field| height_of(field, area.width.saturating_sub(7), area.height / 3));
        let heights = [
            Constraint::Length(1),
            Constraint::Length(crate::ui::lines::columns(notes.len())),
            Constraint::Fill(1),
            Constraint::Length(field_height),
        ];
        let [head, notes_area, body, field_area] = area.layout(&Layout::vertical(heights));
        let scope = self.turn.map_or("all changes".to_owned(), |turn| format!("turn {turn}"));
        let totals = if self.files.is_empty() { String::new() } else { totals(&self.files) };
        let title = vec![span(BOLD, &format!("{}: {scope}  ", session.name)), span(DIM, &totals)];
        let unsent = if comments.is_empty() {
            String::new()
        } else {
            format!("{} to send (s)", counted(comments.len(), "comment"))
        };
        put(frame, head, [&spread(title, span(ATTENTION, &unsent), width)]);
        put(frame, notes_area, &notes);
        let files_width = if area.width < 70 { 0 } else { (area.width / 4).clamp(22, 44) };
        let [files, diff] = body.layout(&Layout::horizontal([Constraint::Length(files_width), Constraint::Fill(1)]));
        if !self.files.is_empty() {
            let border = Block::new().borders(Borders::LEFT).border_style(DIM);
            self.draw_files(frame, files, comments);
            self.draw_diff(frame, border.inner(diff), comments);
            frame.render_widget(border, diff);
        }
        if let Some(field) = &self.writing {
            put_field(frame, field_area, span(ATTENTION, "comment: "), field, true);
        }
    }

    fn notes(&self, session: &SessionView) -> String {
        let note = |style, text: &str| paint(style, text) + "\n";
        let about_patch = match &self.patch {
            None => note(style::DIM, "loading"),
            Some(Err(error)) => show::error(error),
            Some(Ok(patch)) => {
                let left_out = show::left_out(&patch.left_out)
                    .map(|words| note(style::ATTENTION, &format!("not shown, since {words}")));
                left_out
                    .into_iter()
                    .chain(self.files.is_empty().then(|| note(style::DIM, "no file has changed")))
                    .collect()
            }
        };
        about_patch
            + &if session.in_turn {
                note(style::ATTENTION, "the agent is at work; this is loaded again when its turn ends")
            } else {
                String::new()
            }
    }

    fn draw_files(&mut self, frame: &mut Frame, area: Rect, comments: &[Comment]) {
        let [rows_area, foot] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]));
        let (width, room) = (usize::from(area.width), usize::from(rows_area.height));
        self.files_area = rows_area;
        self.first_file = first_shown(self.first_file, self.file, self.files.len(), room);
        let row = |(nth, file): (usize, &FilePatch)| {
            let counts =
                if file.is_binary { "binary".to_owned() } else { format!("+{} -{}", file.added, file.removed) };
            let mark = if comments.iter().any(|comment| comment.path == file.path) { "✎" } else { " " };
            let name = end_of(&file.path, width.saturating_sub(counts.len() + 2));
            spread(vec![span(ATTENTION, mark), span(PLAIN, &name)], span(DIM, &counts), width)
                .style(if nth == self.file { SELECTED } else { PLAIN })
        };
        put(
            frame,
            rows_area,
            &self.files.iter().enumerate().skip(self.first_file).take(room).map(row).collect::<Vec<_>>(),
        );
        put(frame, foot, [&span(DIM, &hidden_counts(self.first_file, self.files.len(), room)).into()]);
    }

    fn draw_diff(&mut self, frame: &mut Frame, area: Rect, comments: &[Comment]) {
        let Some(file) = self.files.get(self.file) else { return };
        let [head, rows_area] = area.layout(&Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]));
        let (width, room) = (usize::from(area.width), usize::from(rows_area.height));
        let mut colours = Colours::of(file.path.rsplit('.').next().unwrap_or_default());
        let mut rows_of = |at: usize| rows_of_line(file, at, at == self.line, comments, &mut colours, width, room);
        // As many lines in front of the cursor's as fit with it, and no more than were there before.
        let mut rows: Vec<(usize, Row)> = Vec::new();
        for at in (self.first_line.min(self.line)..=self.line).rev().filter(|&at| at < file.lines.len()) {
            let own = rows_of(at);
            if at < self.line && rows.len() + own.len() > room {
                break;
            }
            rows.splice(..0, own.into_iter().map(|row| (at, row)));
        }
        for at in self.line + 1..file.lines.len() {
            if rows.len() >= room {
                break;
            }
            rows.extend(rows_of(at).into_iter().map(|row| (at, row)));
        }
        rows.truncate(room);
        self.diff_area = rows_area;
        self.lines_on_screen = rows.iter().map(|(at, _)| *at).collect();
        self.first_line = rows.first().map_or(0, |(at, _)| *at);
        let shown = rows.last().map_or(0, |(at, _)| at + 1 - self.first_line);
        let hidden = hidden_counts(self.first_line, file.lines.len(), shown);
        put(
            frame,
            head,
            [&spread(
                vec![span(BOLD, &format!(" {}", end_of(&file.path, width.saturating_sub(hidden.len() + 2))))],
                span(DIM, &hidden),
                width,
            )],
        );
        put(frame, rows_area, rows.iter().map(|(_, row)| row));
    }
}

/// A line that would take more than `room` rows says how much of it is left out.
fn rows_of_line(
    file: &FilePatch,
    at: usize,
    has_cursor: bool,
    comments: &[Comment],
    colours: &mut Colours,
    width: usize,
    room: usize,
) -> Vec<Row> {
    let line = &file.lines[at];
    let (sign, background) = match line.kind {
        LineKind::Added => (span(GOOD, "+"), ADDED),
        LineKind::Removed => (span(BAD, "-"), REMOVED),
        LineKind::Same | LineKind::Heading => (span(PLAIN, " "), PLAIN),
    };
    let text_width = width.saturating_sub(GUTTER_WIDTH);
    let (text, rest) = line.text.split_at(line.text.floor_char_boundary(text_width * room / 2));
    let mut spans = if line.kind == LineKind::Heading { vec![span(ACTIVE, text)] } else { colours.lone_line(text) };
    spans.extend((!rest.is_empty()).then(|| span(ATTENTION, &format!(" … {} more bytes", rest.len()))));
    let mut number = line.number.map(|number| number.to_string());
    let row = |text: Row| {
        let gutter = vec![
            span(ACTIVE.bold(), if has_cursor { "▌" } else { " " }),
            span(DIM, &format!("{:>4} ", number.take().unwrap_or_default())),
            sign.clone(),
        ];
        Row::from([gutter, text.spans].concat()).style(if has_cursor { SELECTED } else { background })
    };
    let mut rows: Vec<Row> = wrap(spans, text_width, &Span::raw("")).into_iter().map(row).collect();
    for comment in comments.iter().filter(|comment| comment.is_on(&file.path, line)) {
        rows.extend(of_painted(
            &paint(style::ATTENTION, &format!("     ✎ {}", comment.text.replace('\n', "\n       "))),
            width,
        ));
    }
    rows
}

/// A path loses its start, since its end says the most.
fn end_of(path: &str, width: usize) -> String {
    if path.width() <= width {
        return path.to_owned();
    }
    let start = path.char_indices().rev().map(|(at, _)| at).take_while(|&at| path[at..].width() < width).last();
    format!("…{}", &path[start.unwrap_or(path.len())..])
}
