//! The few styles in use. They are stripped on the way out where there is no terminal.

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ATTENTION: Style = AnsiColor::Yellow.on_default();
pub const ACTIVE: Style = AnsiColor::Cyan.on_default();

/// The only way that text gets a style, and it makes the text inert.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", super::text::inert(text))
}
