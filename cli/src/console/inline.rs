//! Draws the editor below a transcript that scrolls. While it is open, output goes above it in whole lines.

use drover_protocol::host::SessionView;

use super::write_codes;
use crate::editor::{Layout, Typing};
use crate::show::status_line::status_line;

const MARK: &str = "› ";
const INDENT: &str = "  ";

#[derive(Default)]
pub struct InlineEditor {
    /// How far the cursor is below the line's first row.
    cursor_row: usize,
    unfinished: String,
}

impl InlineEditor {
    /// Returns whether it has erased the editor, which then has to be drawn again.
    pub fn print(&mut self, styled: &str) -> bool {
        self.unfinished += styled;
        let Some(end) = self.unfinished.rfind('\n') else { return false };
        let lines = super::in_wanted_colours(self.unfinished.drain(..=end).as_str());
        write_codes(&(self.erase() + &lines));
        true
    }

    /// With a `session`, the menu and the status line stand below the line.
    pub fn draw(&mut self, typing: &Typing, session: Option<&SessionView>) {
        let size = super::size_of(std::io::stdout());
        let width = size.map_or(80, |size| usize::from(size.columns)).saturating_sub(INDENT.len() + 1);
        // Rows that have left the screen could not be erased.
        let height = size.map_or(24, |size| usize::from(size.rows)).div_ceil(2);
        let (Layout { rows, cursor_row, cursor_column }, _) = typing.field.lay_out(width, height);
        let below =
            session.map(|session| typing.show_below(session, width) + &status_line(session, width)).unwrap_or_default();
        let below: Vec<String> = super::in_wanted_colours(&below).lines().take(height - 1).map(str::to_owned).collect();
        let rows = [rows, below].concat();
        let erase = self.erase();
        self.cursor_row = cursor_row;
        let text = rows.join(&format!("\n{INDENT}"));
        let back = up(rows.len() - 1 - cursor_row);
        write_codes(&format!("{erase}{MARK}{text}{back}\x1b[{}G", INDENT.len() + cursor_column + 1));
    }

    fn erase(&mut self) -> String {
        format!("{}\r\x1b[J", up(std::mem::take(&mut self.cursor_row)))
    }

    /// Returns the output that was waiting for the end of its line.
    pub fn close(mut self) -> String {
        write_codes(&self.erase());
        self.unfinished
    }
}

fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}
