//! Where letters are commands, a user may think that an editor has the keys. Their words must not run one command each.

use drover_protocol::Millis;
use drover_system::clock;

use super::app::App;
use crate::editor::{Key, PAUSE_MS};

/// Longer than the gap between two letters of a word.
const QUIT_DELAY_MS: Millis = 300;

#[derive(Default)]
pub struct Prose {
    /// Letters are dropped until then.
    until: Millis,
    /// A `q` waits, so that the rest of "quick" doesn't go to the user's shell.
    pub quits_at: Option<Millis>,
}

impl App {
    /// For a letter that is no command.
    pub fn notice_prose(&mut self) {
        self.prose.until = clock::now() + PAUSE_MS;
        self.banner.say("letters are commands here; ? lists them");
    }

    pub fn quit_unless_prose(&mut self) {
        self.prose.quits_at = Some(clock::now() + QUIT_DELAY_MS);
    }

    /// Returns true if the key goes on with a word, and is to be dropped.
    pub fn drops_as_prose(&mut self, key: &Key) -> bool {
        let follows_q = *key != Key::Letter('q') && self.prose.quits_at.take().is_some();
        let is_prose = matches!(key, Key::Letter(_)) && (follows_q || clock::now() < self.prose.until);
        if is_prose {
            self.notice_prose();
        } else {
            self.prose.until = 0;
        }
        is_prose
    }
}
