//! The terminal, for as long as the client has it.

use std::io::{BufWriter, Stdout};

use drover_protocol::{Code, Error, Result};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

use super::app::App;
use crate::console::{Keyboard, write_codes};

/// The alternate screen, cleared; clicks and the wheel, as numbers.
const ENTER: &str = "\x1b[?1049h\x1b[2J\x1b[?1000h\x1b[?1006h";
const LEAVE: &str = "\x1b[?1006l\x1b[?1000l\x1b[m\x1b[?25h\x1b[?1049l";
const ASK_FOR_BACKGROUND: &str = "\x1b]11;?\x07";

pub struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    keyboard: Keyboard,
}

fn failed(cause: std::io::Error) -> Error {
    Error::io("draw on the terminal", cause)
}

impl Screen {
    pub fn enter() -> Result<Self> {
        static LEAVES_ON_PANIC: std::sync::Once = std::sync::Once::new();
        LEAVES_ON_PANIC.call_once(|| {
            // Otherwise the message would go with the alternate screen.
            let usual = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                write_codes(LEAVE);
                usual(panic);
            }));
        });
        let in_background =
            || Error::new(Code::Usage, "drover is in the background").hint("start it again in the foreground");
        let keyboard = Keyboard::open().ok_or_else(in_background)?.marking_pastes();
        keyboard.pass_through();
        let backend = CrosstermBackend::new(BufWriter::with_capacity(64 << 10, std::io::stdout()));
        let terminal = Terminal::new(backend).map_err(failed)?;
        write_codes(ENTER);
        Ok(Self { terminal, keyboard })
    }

    /// The reply comes as a key, if the terminal gives one.
    pub fn ask_for_background(&self) {
        write_codes(ASK_FOR_BACKGROUND);
    }

    /// Empty once the terminal is gone. Safe to cancel.
    pub async fn read(&self) -> Vec<u8> {
        self.keyboard.read().await
    }

    pub fn draw(&mut self, app: &mut App) -> Result<()> {
        self.terminal.draw(|frame| app.draw(frame)).map(drop).map_err(failed)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        write_codes(LEAVE);
    }
}
