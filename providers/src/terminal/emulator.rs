//! The terminal that an agent draws in: its screen, its scrollback, and its answers to queries.

use std::collections::VecDeque;
use std::num::NonZeroU16;

use drover_protocol::domain::screen::{Picture, Seen};
use drover_protocol::domain::setup::TerminalSize;
use vt100::capture::{BasicFormattedCaptureState, RowContents, basic_formatted_to_plain};
use vt100::{Callbacks, Parser, Screen};

const SCROLLBACK_BYTES: usize = 1 << 20;
const SCROLLBACK_ROWS: usize = 5_000;
const MAX_TITLE_CHARS: usize = 500;

/// A viewer whose picture is older than these gets a whole one.
const KEPT_PICTURES: usize = 4;

const ERASE_SCROLLBACK: &[u8] = b"\x1b[3J";

/// What rules look at.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Capture {
    pub title: String,
    /// Without the blank ones.
    pub lines: Vec<String>,
    pub before_cursor: String,
}

#[derive(Default)]
struct SideState {
    title: String,
    answers: String,
    /// Each with its colours, and whether its line goes on in the next.
    scrollback: VecDeque<(String, bool)>,
    scrollback_bytes: usize,
    scrolled: u64,
    /// The rows up to here were erased by the agent, and so are no loss.
    erased: u64,
}

pub struct Emulator {
    id: u64,
    parser: Parser<SideState>,
    version: u64,
    served: VecDeque<(u64, Screen)>,
}

/// Rows and columns, within what the emulator handles well.
pub fn fit(TerminalSize { columns, rows }: TerminalSize) -> TerminalSize {
    TerminalSize { columns: columns.clamp(10, 1000), rows: rows.clamp(3, 500) }
}

fn dimensions(size: TerminalSize) -> [NonZeroU16; 2] {
    [fit(size).rows, fit(size).columns].map(|count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN))
}

impl Emulator {
    pub fn new(id: u64, size: TerminalSize) -> Self {
        let [rows, columns] = dimensions(size);
        let parser = Parser::new_with_callbacks(rows, columns, 0, SideState::default());
        Self { id, parser, version: 0, served: VecDeque::new() }
    }

    /// Returns what a terminal would answer.
    pub fn feed(&mut self, mut output: &[u8]) -> String {
        // Some UIs erase the scrollback, and print all of it again.
        while let Some(at) = output.windows(ERASE_SCROLLBACK.len()).position(|bytes| bytes == ERASE_SCROLLBACK) {
            let (before, after) = output.split_at(at + ERASE_SCROLLBACK.len());
            self.parser.process(before);
            let side = self.parser.callbacks_mut();
            side.scrollback = VecDeque::new();
            side.scrollback_bytes = 0;
            side.erased = side.scrolled;
            output = after;
        }
        self.parser.process(output);
        self.version += 1;
        std::mem::take(&mut self.parser.callbacks_mut().answers)
    }

    pub fn size(&self) -> TerminalSize {
        let (rows, columns) = self.parser.screen().size();
        TerminalSize { columns: columns.get(), rows: rows.get() }
    }

    pub fn resize(&mut self, size: TerminalSize) {
        let [rows, columns] = dimensions(size);
        // Otherwise a taller screen would get blank rows in place of those that have scrolled off.
        self.parser.screen_mut().clear_scrollback();
        self.parser.set_size(rows, columns);
        self.served.clear();
        self.version += 1;
    }

    pub fn takes_paste(&self) -> bool {
        self.parser.screen().bracketed_paste()
    }

    pub fn capture(&self) -> Capture {
        let screen = self.parser.screen();
        let (row, column) = screen.cursor_position();
        let rows = screen.rows(0, self.size().columns).map(|row| row.trim_end().to_owned());
        let cells = (0..column).filter_map(|column| screen.cell(row, column));
        Capture {
            title: self.parser.callbacks().title.clone(),
            lines: rows.filter(|row| !row.is_empty()).collect(),
            before_cursor: cells.map(|cell| if cell.has_contents() { cell.contents() } else { " " }).collect(),
        }
    }

    fn scrollback_since(&self, scrolled: u64) -> impl ExactSizeIterator<Item = &(String, bool)> {
        let SideState { scrollback, scrolled: now, .. } = self.parser.callbacks();
        scrollback.iter().skip((scrollback.len() as u64).saturating_sub(now.saturating_sub(scrolled)) as usize)
    }

    /// The screen, behind the rows that have left it since `scrolled`. A line that wraps stays one.
    pub fn text_since(&self, scrolled: u64) -> String {
        let mut text = String::new();
        for (row, wraps) in self.scrollback_since(scrolled) {
            text.extend(basic_formatted_to_plain(row).chain((!wraps).then_some("\n")));
        }
        text += &self.parser.screen().contents();
        text.trim_end().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
    }

    pub fn seen(&self) -> Seen {
        Seen { terminal: self.id, version: self.version, scrolled: self.parser.callbacks().scrolled }
    }

    pub fn picture(&mut self, after: Option<Seen>) -> Picture {
        let seen = self.seen();
        let screen = self.parser.screen();
        let after = after.filter(|after| after.terminal == self.id);
        let earlier = after.and_then(|after| self.served.iter().find(|(version, _)| *version == after.version));
        let from = after.map_or(0, |after| after.scrolled).max(self.parser.callbacks().erased);
        let scrollback: Vec<String> = self.scrollback_since(from).map(|(row, _)| row.clone()).collect();
        let picture = Picture {
            seen,
            size: self.size(),
            is_alternate: screen.alternate_screen(),
            lost_rows: seen.scrolled.saturating_sub(from).saturating_sub(scrollback.len() as u64),
            scrollback,
            is_whole: earlier.is_none(),
            drawing: earlier.map_or_else(|| screen.state_formatted(), |(_, earlier)| screen.state_diff(earlier)),
        };
        if self.served.back().is_none_or(|(version, _)| *version != self.version) {
            self.served.push_back((self.version, screen.clone()));
            self.served.drain(..self.served.len().saturating_sub(KEPT_PICTURES));
        }
        picture
    }
}

impl Callbacks for SideState {
    fn set_window_title(&mut self, _: &mut Screen, title: &[u8]) {
        self.title = String::from_utf8_lossy(title).trim().chars().take(MAX_TITLE_CHARS).collect();
    }

    fn on_scroll(&mut self, contents: RowContents<'_>, is_alternate: bool) {
        if is_alternate {
            return;
        }
        let mut row = String::new();
        let mut next = String::new();
        let mut state = BasicFormattedCaptureState::new();
        // Writing to a `String` can't fail.
        let _ = contents.write_formatted_basic(&mut row, &mut state);
        // Only the start of the next row tells whether this one wraps.
        let _ = contents.write_formatted_basic(&mut next, &mut state);
        self.scrolled += 1;
        self.scrollback_bytes += row.len();
        self.scrollback.push_back((row, !next.starts_with('\n')));
        while self.scrollback.len() > SCROLLBACK_ROWS || self.scrollback_bytes > SCROLLBACK_BYTES {
            self.scrollback_bytes -= self.scrollback.pop_front().map_or(0, |(row, _)| row.len());
        }
    }

    fn unhandled_csi(&mut self, screen: &mut Screen, mark: Option<u8>, _: Option<u8>, params: &[&[u16]], last: char) {
        let (row, column) = screen.cursor_position();
        self.answers += &match (mark, params.first().and_then(|param| param.first()).unwrap_or(&0), last) {
            (None, 0, 'c') => "\x1b[?62;22c".to_owned(),
            (Some(b'>'), 0, 'c') => "\x1b[>1;10;0c".to_owned(),
            (None, 5, 'n') => "\x1b[0n".to_owned(),
            (None, 6, 'n') => format!("\x1b[{};{}R", row + 1, (column + 1).min(screen.size().1.get())),
            _ => return,
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SMALL: TerminalSize = TerminalSize { columns: 10, rows: 3 };

    #[test]
    fn a_wrapped_line_stays_whole_and_the_scrollback_is_bounded() {
        let mut emulator = Emulator::new(1, SMALL);
        assert_eq!(emulator.feed(b"\x1b[31ma line that is long\r\n1\r\n2\r\n3\x1b[6n"), "\x1b[3;2R");
        assert_eq!(emulator.text_since(0), "a line that is long\n1\n2\n3");
        let seen = emulator.picture(None).seen;
        emulator.feed("\r\nbaa".repeat(SCROLLBACK_ROWS + 7).as_bytes());
        let picture = emulator.picture(Some(seen));
        assert_eq!((picture.scrollback.len(), picture.lost_rows), (SCROLLBACK_ROWS, 7));
    }

    fn piece() -> impl Strategy<Value = String> {
        let code = ("[0-9;]{0,4}", "[@A-HJKLMPSTXbdmr]").prop_map(|(params, last)| format!("\x1b[{params}{last}"));
        let mode = prop::sample::select(vec!["\x1b[?1049h", "\x1b[?1049l", "\x1bM", "\x1b7", "\x1b8", "\x1bc"]);
        prop_oneof!["[a-c 羊\r\n\t\x08]{1,14}", code, mode.prop_map(str::to_owned)]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::with_cases(200) })]

        #[test]
        fn a_viewer_sees_the_same_text(steps in prop::collection::vec((piece(), prop::option::weighted(0.1, (0..20u16, 0..8u16))), 0..25)) {
            let mut emulator = Emulator::new(1, SMALL);
            let mut viewer = Emulator::new(2, SMALL);
            let mut seen = None;
            for (piece, size) in steps {
                emulator.feed(piece.as_bytes());
                if let Some((columns, rows)) = size {
                    emulator.resize(TerminalSize { columns, rows });
                }
                let picture = emulator.picture(seen);
                if picture.is_whole {
                    viewer = Emulator::new(2, picture.size);
                }
                viewer.feed(picture.drawing.as_bytes());
                seen = Some(picture.seen);
                prop_assert_eq!(viewer.capture().lines, emulator.capture().lines);
            }
        }
    }
}
