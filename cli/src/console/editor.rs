//! Draws the line that is being typed. While it is open, output goes above it in whole lines.

use std::io::Write;

use tui_input::Input as Line;
use unicode_width::UnicodeWidthChar;

const MARK: &str = "› ";
const INDENT: &str = "  ";

#[derive(Default)]
pub struct Editor {
    /// How far the cursor is below the line's first row.
    cursor_row: usize,
    unfinished: String,
}

pub fn write(codes: &str) {
    let mut stdout = std::io::stdout().lock();
    super::or_exit(stdout.write_all(codes.as_bytes()).and_then(|()| stdout.flush()));
}

impl Editor {
    pub fn print(&mut self, styled: &str, line: &Line) {
        self.unfinished += styled;
        let Some(end) = self.unfinished.rfind('\n') else { return };
        let lines = super::in_wanted_colours(self.unfinished.drain(..=end).as_str());
        write(&(self.erase() + &lines));
        self.draw(line);
    }

    pub fn draw(&mut self, line: &Line) {
        let size = super::size_of(std::io::stdout());
        let width = size.map_or(80, |size| usize::from(size.columns)).saturating_sub(INDENT.len() + 1).max(2);
        let height = size.map_or(24, |size| usize::from(size.rows)).div_ceil(2);
        let Layout { rows, cursor_row, cursor_column } = lay_out(line, width);
        // Rows that have left the screen could not be erased.
        let first = (cursor_row + 1).saturating_sub(height);
        let shown = &rows[first..rows.len().min(first + height)];
        let erase = self.erase();
        self.cursor_row = cursor_row - first;
        let text = shown.join(&format!("\n{INDENT}"));
        let back = up(shown.len() - 1 - self.cursor_row);
        write(&format!("{erase}{MARK}{text}{back}\x1b[{}G", INDENT.len() + cursor_column + 1));
    }

    fn erase(&mut self) -> String {
        format!("{}\r\x1b[J", up(std::mem::take(&mut self.cursor_row)))
    }

    /// Returns the output that was waiting for the end of its line.
    pub fn close(mut self) -> String {
        write(&self.erase());
        self.unfinished
    }
}

fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}

#[derive(Debug, PartialEq)]
struct Layout {
    rows: Vec<String>,
    cursor_row: usize,
    cursor_column: usize,
}

fn lay_out(line: &Line, width: usize) -> Layout {
    let mut rows = Vec::new();
    let mut row = String::new();
    let mut column = 0;
    let mut cursor = None;
    for (at, letter) in line.value().chars().enumerate() {
        let shown = if letter == '\t' { ' ' } else { letter };
        let room = shown.width().unwrap_or(0);
        if column + room > width {
            rows.push(std::mem::take(&mut row));
            column = 0;
        }
        if at == line.cursor() {
            cursor = Some((rows.len(), column));
        }
        if letter == '\n' {
            rows.push(std::mem::take(&mut row));
            column = 0;
        } else {
            row.push(shown);
            column += room;
        }
    }
    let (cursor_row, cursor_column) = cursor.unwrap_or((rows.len(), column));
    rows.push(row);
    Layout { rows, cursor_row, cursor_column }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_breaks_at_its_newlines_and_before_a_letter_that_does_not_fit() {
        let rows = ["ewe", "羊s", "ram"].map(str::to_owned).into();
        let line = Line::new("ewe羊s\nram".into()).with_cursor(4);
        assert_eq!(lay_out(&line, 4), Layout { rows, cursor_row: 1, cursor_column: 2 });
    }
}
