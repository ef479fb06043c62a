//! The line editor of a chat. While it is open, output goes above it in whole lines.

use std::io::Write;

use rustyline_async::{Readline, ReadlineEvent, SharedWriter};

pub struct Editor {
    readline: Readline,
    above: SharedWriter,
    unfinished: String,
}

impl Editor {
    pub fn open(history: &[String]) -> Option<Self> {
        let (mut readline, above) = Readline::new("› ".to_owned()).ok()?;
        // The transcript shows a prompt once the session has it.
        readline.should_print_line_on(false, false);
        readline.set_history_entries(history.iter().cloned());
        Some(Self { readline, above, unfinished: String::new() })
    }

    pub fn print(&mut self, styled: &str) {
        self.unfinished += styled;
        let Some(end) = self.unfinished.rfind('\n') else { return };
        let lines = super::in_wanted_colours(self.unfinished.drain(..=end).as_str());
        let _ = self.above.write_all(lines.as_bytes());
        // That erases the prompt, and this draws it again.
        let _ = self.readline.flush().and_then(|()| self.readline.update_prompt("› "));
    }

    pub async fn read(&mut self) -> ReadlineEvent {
        self.readline.readline().await.unwrap_or(ReadlineEvent::Eof)
    }

    /// Returns the output that was waiting for the end of its line.
    pub fn close(mut self) -> String {
        let _ = self.readline.flush();
        self.unfinished
    }
}
