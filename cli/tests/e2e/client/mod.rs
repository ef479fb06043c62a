//! The full-screen client and the editor, in a real terminal.

mod editor;
mod faults;
mod looks;
mod task;

use std::thread::sleep;
use std::time::Duration;

use crate::rig::{Rig, Terminal};

const IN_LIST: &str = "Enter open  n new";
const IN_CHAT: &str = "Esc list  ^N";
const ESCAPE: &str = "\x1b";
const UP: &str = "\x1b[A";
const RIGHT: &str = "\x1b[C";
const BACK_TAB: &str = "\x1b[Z";
const PAGE_UP: &str = "\x1b[5~";

fn control(letter: char) -> String {
    char::from(letter as u8 & 0x1f).to_string()
}

fn pasted(text: &str) -> String {
    format!("\x1b[200~{text}\x1b[201~")
}

/// The client, with the keys in this session's editor.
fn chat(rig: &Rig, name: &str) -> Terminal {
    Terminal::run(rig, &["ui", name]).shows(IN_CHAT)
}

/// A session at rest, whose one turn had these steps.
fn idle(rig: &Rig, name: &str, steps: &str) {
    rig.start_fake(name, "full", &[steps]);
    rig.run(&["wait", name]).ok();
}

impl Terminal {
    /// Enter comes by itself, or the line would count as part of a paste.
    #[track_caller]
    fn enter(self, line: &str) -> Self {
        self.press(line).shows(&format!("› {line}")).press("\r")
    }

    /// Answers the ask as a person does: after a look at it, and one key at a time.
    #[track_caller]
    fn pick(mut self, key: &str) -> Self {
        loop {
            self = self.shows("(then Enter)");
            sleep(Duration::from_millis(600));
            self = self.press(key).shows(&format!("› {key}"));
            sleep(Duration::from_millis(30));
            self = self.press("\r");
            let is_decided = |shown: String| {
                !shown.contains(&format!("› {key}")) && (shown.contains("too fast") || !shown.contains("(then Enter)"))
            };
            self.until_screen(|screen| is_decided(screen.contents()));
            // A loaded machine may have read the key and the ask too close together.
            if !self.contents().contains("too fast") {
                return self;
            }
            self = self.press(ESCAPE).shows(IN_LIST).press("\r").shows(IN_CHAT);
        }
    }

    #[track_caller]
    fn confirm(self, question: &str) -> Self {
        self.shows(question).press("y\r").shows_no(question)
    }

    /// Agrees to a question that came by itself, and so takes no key at first.
    #[track_caller]
    fn confirm_after_a_look(self, question: &str) -> Self {
        let shown = self.shows(question);
        sleep(Duration::from_millis(600));
        shown.confirm(question)
    }
}
