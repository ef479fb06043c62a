//! Draws a session's terminal in the user's. Pictures go through an emulator here too, so that no
//! machine can send the user's terminal a code of its own choosing.

use drover_protocol::domain::screen::Picture;
use drover_protocol::domain::setup::TerminalSize;
use vt100::{Parser, Screen};

const ALTERNATE: [&str; 2] = ["\x1b[?1049l", "\x1b[?1049h"];

pub struct Window {
    emulator: Parser,
    size: TerminalSize,
    /// What the user's terminal shows, if that is known.
    shown: Option<Screen>,
    is_alternate: bool,
    has_begun: bool,
}

fn blank(size: TerminalSize) -> Parser {
    let (rows, columns) = size.clamped();
    Parser::new(rows, columns, 0)
}

impl Window {
    pub fn new(size: TerminalSize) -> Self {
        Self { emulator: blank(size), size, shown: None, is_alternate: false, has_begun: false }
    }

    /// For a terminal that shows nothing yet, which therefore need not be scrolled out of the way.
    pub fn on_empty_terminal(size: TerminalSize) -> Self {
        Self { has_begun: true, ..Self::new(size) }
    }

    pub fn resize(&mut self, size: TerminalSize) {
        self.size = size;
        self.shown = None;
    }

    pub fn draw(&mut self, picture: &Picture) -> String {
        let mut codes = String::new();
        if !std::mem::replace(&mut self.has_begun, true) {
            // What the user had on the screen goes into the scrollback.
            codes += &"\r\n".repeat(self.size.rows.into());
        }
        if !picture.scrollback.is_empty() {
            codes += &self.switch(false);
            codes += &self.scroll(picture);
        }
        codes += &self.switch(picture.is_alternate);
        if picture.is_whole {
            self.emulator = blank(picture.size);
        }
        self.emulator.process(picture.drawing.as_bytes());
        let mut screen = self.emulator.screen().clone();
        let (rows, columns) = blank(self.size).screen().size();
        screen.set_size(rows, columns);
        codes += &match &self.shown {
            Some(shown) => screen.state_diff(shown),
            None => self.erase() + &screen.contents_diff(blank(self.size).screen()) + &screen.input_mode_formatted(),
        };
        self.shown = Some(screen);
        codes
    }

    /// Row by row, since some terminals keep an erased screen in their scrollback.
    fn erase(&mut self) -> String {
        let rows = (1..=self.size.rows).rev().map(|row| format!("\x1b[{row};1H\x1b[2K"));
        self.plain_modes() + &rows.collect::<String>()
    }

    fn plain_modes(&mut self) -> String {
        self.shown = None;
        "\x1b[m\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l".to_owned()
    }

    fn switch(&mut self, is_alternate: bool) -> String {
        match std::mem::replace(&mut self.is_alternate, is_alternate) == is_alternate {
            true => String::new(),
            false => self.plain_modes() + ALTERNATE[usize::from(is_alternate)],
        }
    }

    fn scroll(&mut self, picture: &Picture) -> String {
        let mut codes = self.erase();
        if picture.lost_rows > 0 {
            codes += &format!("[{} earlier rows are no longer kept]\r\n", picture.lost_rows);
        }
        for row in &picture.scrollback {
            let mut line = blank(TerminalSize { rows: 1, ..picture.size });
            line.process(row.as_bytes());
            codes += line.screen().contents_formatted_basic().trim_end_matches('\n');
            codes += "\x1b[m\r\n";
        }
        codes + &"\r\n".repeat(usize::from(self.size.rows.saturating_sub(1)))
    }

    /// Covers the last row until the next picture.
    pub fn banner(&mut self, text: &str) -> String {
        let text: String = text.chars().filter(|letter| !letter.is_control()).take(self.size.columns.into()).collect();
        format!("{}\x1b[{};1H\x1b[2K\x1b[7m{text}\x1b[m", self.plain_modes(), self.size.rows)
    }

    /// Gives the terminal back, with the cursor below what was drawn.
    pub fn close(&mut self) -> String {
        let used = self.shown.as_ref().map_or(self.size.rows.into(), |shown| {
            let rows: Vec<String> = shown.rows(0, self.size.columns).collect();
            rows.iter().rposition(|row| !row.trim().is_empty()).map_or(1, |last| last + 1)
        });
        let below = if self.is_alternate || !self.has_begun { String::new() } else { format!("\x1b[{used};1H\r\n") };
        self.plain_modes() + "\x1b[?2004l\x1b[?1l\x1b>\x1b[0 q" + &below + &self.switch(false)
    }
}
