//! What a program draws in a terminal, for a pipe or a file: each line as it ends up, with no spinner and no colour.

use drover_protocol::domain::setup::TerminalSize;
use vt100::Parser;

const SIZE: TerminalSize = TerminalSize { columns: 1000, rows: 1000 };

#[derive(Default)]
pub struct PlainLines {
    line: Vec<u8>,
}

impl PlainLines {
    /// The lines that `output` ends.
    pub fn finished(&mut self, output: &[u8]) -> String {
        let mut lines = String::new();
        for piece in output.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") {
                lines += self.unfinished().trim_end();
                lines.push('\n');
            }
        }
        lines
    }

    pub fn unfinished(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        // Enough rows for all of a long line.
        let rows = u16::try_from(line.len() / usize::from(SIZE.columns) + 2).unwrap_or(SIZE.rows);
        let (rows, columns) = TerminalSize { rows, ..SIZE }.clamped();
        let mut terminal = Parser::new(rows, columns, 0);
        terminal.process(&line);
        terminal.screen().contents()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_state_of_a_line_comes_through() {
        let mut plain = PlainLines::default();
        let drawn = "⠙\x1b[1G\x1b[0K⠹\x1b[1G\x1b[0K\x1b[32madded\x1b[m 2\r\n 10%\r100%\r\ncode: ";
        let lines: String = drawn.as_bytes().chunks(3).map(|read| plain.finished(read)).collect();
        assert_eq!([lines, plain.unfinished()], ["added 2\n100%\n", "code: "]);
    }
}
