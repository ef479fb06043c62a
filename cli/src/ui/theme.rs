//! Colours. A frame is drawn for a dark terminal, and then changed as a whole for a light one, or for `NO_COLOR`.

use clap::ValueEnum;
use drover_protocol::{Code, Error, Result};
use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};

const SELECTED_BACKGROUND: Color = Color::Indexed(237);
const ADDED_BACKGROUND: Color = Color::Indexed(22);
const REMOVED_BACKGROUND: Color = Color::Indexed(52);

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const GOOD: Style = Style::new().green();
pub const BAD: Style = Style::new().red();
pub const ATTENTION: Style = Style::new().yellow();
pub const ACTIVE: Style = Style::new().cyan();
pub const SELECTED: Style = Style::new().bg(SELECTED_BACKGROUND);
pub const ADDED: Style = Style::new().bg(ADDED_BACKGROUND);
pub const REMOVED: Style = Style::new().bg(REMOVED_BACKGROUND);
pub const FOUND: Style = Style::new().reversed();

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Theme {
    #[default]
    Dark,
    Light,
}

impl Theme {
    pub fn from_env() -> Result<Option<Self>> {
        let unknown = |_| Error::new(Code::Usage, "DROVER_THEME names no theme").hint("set it to dark or light");
        let name = std::env::var("DROVER_THEME").ok().filter(|name| !name.is_empty());
        name.map(|name| Self::from_str(name.trim(), true).map_err(unknown)).transpose()
    }

    pub fn apply(self, buffer: &mut Buffer, has_colours: bool) {
        for cell in &mut buffer.content {
            if !has_colours {
                if cell.bg == SELECTED_BACKGROUND {
                    cell.modifier |= Modifier::REVERSED;
                }
                cell.set_fg(Color::Reset).set_bg(Color::Reset);
            } else if self == Self::Light {
                cell.fg = on_light(cell.fg);
                cell.bg = on_light(cell.bg);
            }
        }
    }
}

/// Many light palettes have a yellow, a cyan and a green that can hardly be read.
fn on_light(colour: Color) -> Color {
    Color::Indexed(match colour {
        Color::Yellow => 130,
        Color::Cyan => 25,
        Color::Green => 28,
        SELECTED_BACKGROUND => 253,
        ADDED_BACKGROUND => 194,
        REMOVED_BACKGROUND => 224,
        other => return other,
    })
}
