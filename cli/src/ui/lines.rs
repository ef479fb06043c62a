//! Styled text as rows of a given width.

use anstream::adapter::WinconBytes;
use anstyle::Effects;
use drover_protocol::text::{find_ignoring_case, inert};
use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Clear, Padding};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::theme::{ACTIVE, BOLD, DIM, FOUND};
use crate::editor::Field;
use crate::show::text::fit;

pub type Row = Line<'static>;

/// The only way that outside text gets into a row, besides `paint`. It makes the text inert.
pub fn span(style: Style, text: &str) -> Span<'static> {
    Span::styled(inert(text).replace('\t', "    ").replace('\n', " "), style)
}

/// `left` is cut, so that `right` ends at the row's end.
pub fn spread(left: Vec<Span<'static>>, right: Span<'static>, width: usize) -> Row {
    let mut room = width.saturating_sub(right.width() + usize::from(right.width() > 0));
    let mut spans = Vec::new();
    for part in left {
        let text = fit(&part.content, room);
        room = room.saturating_sub(text.width());
        spans.push(Span::styled(text, part.style));
    }
    let used = spans.iter().map(Span::width).sum::<usize>() + right.width();
    spans.extend([Span::raw(" ".repeat(width.saturating_sub(used))), right]);
    spans.into()
}

pub fn style_of(style: anstyle::Style) -> Style {
    let effects =
        [(Effects::BOLD, Modifier::BOLD), (Effects::DIMMED, Modifier::DIM), (Effects::ITALIC, Modifier::ITALIC)];
    let modifier =
        effects.into_iter().filter(|(effect, _)| style.get_effects().contains(*effect)).map(|(_, it)| it).collect();
    let colour = match style.get_fg_color() {
        Some(anstyle::Color::Ansi(anstyle::AnsiColor::Red)) => Some(Color::Red),
        Some(anstyle::Color::Ansi(anstyle::AnsiColor::Green)) => Some(Color::Green),
        Some(anstyle::Color::Ansi(anstyle::AnsiColor::Yellow)) => Some(Color::Yellow),
        Some(anstyle::Color::Ansi(anstyle::AnsiColor::Cyan)) => Some(Color::Cyan),
        _ => None,
    };
    Style { fg: colour, ..Style::new() }.add_modifier(modifier)
}

/// For the whole lines that `show` makes. A line that wraps goes on below its text, past its indent and its mark.
pub fn of_painted(painted: &str, width: usize) -> Vec<Row> {
    let mut lines = vec![Vec::new()];
    for (style, text) in WinconBytes::new().extract_next(painted.as_bytes()) {
        for (nth, part) in text.split('\n').enumerate() {
            lines.extend((nth > 0).then(Vec::new));
            if let Some(line) = lines.last_mut().filter(|_| !part.is_empty()) {
                line.push(span(style_of(style), part));
            }
        }
    }
    lines.pop_if(|last| last.is_empty());
    let wrapped = |spans: Vec<Span<'static>>| {
        let text: String = spans.iter().map(|span| &*span.content).collect();
        let words = text.trim_start_matches(' ');
        let has_mark = words
            .split_once(' ')
            .is_some_and(|(mark, _)| mark.width() == 1 && !mark.starts_with(char::is_alphanumeric));
        let indent = (text.len() - words.len() + 2 * usize::from(has_mark)).min(width / 2);
        wrap(spans, width, &Span::raw(" ".repeat(indent)))
    };
    lines.into_iter().flat_map(wrapped).collect()
}

/// Breaks after a space where it can, and drops nothing. Each row but the first starts with `hanging`.
pub fn wrap(spans: Vec<Span<'static>>, width: usize, hanging: &Span<'static>) -> Vec<Row> {
    if spans.iter().map(Span::width).sum::<usize>() <= width {
        return vec![spans.into()];
    }
    let letters: Vec<(char, Style)> =
        spans.iter().flat_map(|span| span.content.chars().map(|it| (it, span.style))).collect();
    let mut rows = Vec::new();
    let mut rest = &letters[..];
    while !rest.is_empty() {
        let mut row: Vec<Span> = Vec::from_iter((!rows.is_empty()).then(|| hanging.clone()));
        let room = width.saturating_sub(row.first().map_or(0, Span::width));
        let mut used = 0;
        let fitting = rest.iter().take_while(|(letter, _)| {
            used += letter.width().unwrap_or(0);
            used <= room
        });
        let fitting = fitting.count().max(1);
        // A space that doesn't fit may hang past the end. A break early in the row would waste the row.
        let space = rest.get(..=fitting).and_then(|start| start.iter().rposition(|(letter, _)| *letter == ' '));
        let (taken, left) = rest.split_at(space.filter(|&at| at > fitting / 3).map_or(fitting, |at| at + 1));
        let run =
            |run: &[(char, Style)]| Span::styled(run.iter().map(|(letter, _)| letter).collect::<String>(), run[0].1);
        row.extend(taken.chunk_by(|one, next| one.1 == next.1).map(run));
        rows.push(row.into());
        rest = left;
    }
    rows
}

pub fn text_of(row: &Row) -> String {
    row.spans.iter().map(|span| &*span.content).collect()
}

/// As many rows as fit. A row's own style fills the area's width.
pub fn put<'a>(frame: &mut Frame, area: Rect, rows: impl IntoIterator<Item = &'a Row>) {
    for (row, place) in rows.into_iter().zip(area.rows()) {
        frame.render_widget(row, place);
    }
}

/// Marks each place where `wanted` stands in a row that was put at `place`.
pub fn mark_found(frame: &mut Frame, place: Rect, row: &Row, wanted: &str) {
    let text = text_of(row);
    let mut from = 0;
    while let Some(found) = find_ignoring_case(&text[from..], wanted).filter(|found| !found.is_empty()) {
        let [start, end] = [found.start, found.end].map(|at| columns(text[..from + at].width()));
        let marked = Rect { x: place.x.saturating_add(start), width: end.saturating_sub(start), ..place };
        frame.buffer_mut().set_style(marked.intersection(place), FOUND);
        from += found.end;
    }
}

pub fn columns(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}

/// How many rows a field needs behind a mark of two columns.
pub fn height_of(field: &Field, width: u16, most: u16) -> u16 {
    columns(field.lay_out(usize::from(width).saturating_sub(3), most.into()).0.rows.len())
}

/// Draws a field behind its label. Returns how many of its rows don't fit.
pub fn put_field(frame: &mut Frame, area: Rect, label: Span<'static>, field: &Field, has_cursor: bool) -> usize {
    let indent = label.width();
    let (layout, hidden) = field.lay_out(usize::from(area.width).saturating_sub(indent + 1), area.height.into());
    let labels = [label].into_iter().chain(std::iter::repeat(Span::raw(" ".repeat(indent))));
    let rows: Vec<Row> = labels.zip(layout.rows).map(|(label, text)| vec![label, Span::raw(text)].into()).collect();
    put(frame, area, &rows);
    let cursor = Position::new(area.x + columns(indent + layout.cursor_column), area.y + columns(layout.cursor_row));
    if has_cursor && area.contains(cursor) {
        frame.set_cursor_position(cursor);
    }
    hidden
}

/// Clears a box in the middle of `within`, and returns its inside. `width` and `height` are those of the inside.
pub fn put_box(frame: &mut Frame, within: Rect, title: &str, width: u16, height: u16) -> Rect {
    use ratatui::layout::Constraint::Length;
    let area = within.centered(Length(width.saturating_add(4)), Length(height.saturating_add(2)));
    let title = span(BOLD, &format!(" {title} "));
    let border = Block::bordered().border_style(ACTIVE).title(title).padding(Padding::horizontal(1));
    let inside = border.inner(area);
    frame.render_widget(Clear, area);
    frame.render_widget(border, area);
    inside
}

/// A line across, with words at its start and at its end.
pub fn rule(left: &str, right: &str, width: usize) -> Row {
    let [left, right] = [left, right].map(|words| if words.is_empty() { String::new() } else { format!(" {words} ") });
    let right = fit(&right, width.saturating_sub(2));
    let left = fit(&left, width.saturating_sub(right.width() + 2));
    span(DIM, &format!("─{left}{}{right}─", "─".repeat(width.saturating_sub(left.width() + right.width() + 2)))).into()
}

/// The first of `count` items to show in `room`, such that `selected` is among them and they move as little as can be.
pub fn first_shown(before: usize, selected: usize, count: usize, room: usize) -> usize {
    before.min(selected).max((selected + 1).saturating_sub(room.max(1))).min(count.saturating_sub(room.max(1)))
}

/// Such as "3 above, 9 below".
pub fn hidden_counts(first: usize, count: usize, room: usize) -> String {
    let counts = [(first, "above"), (count.saturating_sub(first + room), "below")];
    counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, side)| format!("{count} {side}"))
        .collect::<Vec<_>>()
        .join(", ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::show::style::{self, paint};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn wrapping_loses_no_letter_and_no_code_stays_live(text in "[a-c 羊é\n\t\x1b\\[-]{0,80}", width in 4_usize..30) {
            let rows: Vec<String> = of_painted(&paint(style::BAD, &text), width).iter().map(text_of).collect();
            prop_assert!(rows.iter().all(|row| row.trim_end().width() <= width));
            let letters = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(letters(&rows.concat()), letters(&text.replace('\x1b', "␛")));
        }
    }
}
