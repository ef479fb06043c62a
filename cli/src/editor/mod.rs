//! The one editor, for `attach` and for the full-screen client.
//!
//! [`Typing`] is its logic, with no I/O. [`Editor`] adds what needs the disk or the host: the history, the draft, and
//! the choices for completion. Each face draws it in its own way.

mod asking;
mod external;
mod field;
mod keys;
mod lookups;
mod menu;
mod saved;
pub mod slash;
mod typing;

use drover_protocol::Millis;
use drover_protocol::host::SessionView;
use drover_system::clock;
use drover_system::home::Home;

pub use self::asking::AskDialogue;
pub use self::external::edit_outside;
pub use self::field::{Field, Layout};
pub use self::keys::{Decoder, ESCAPE_WAIT, Key, Mouse, Press};
use self::lookups::Lookups;
use self::saved::Saved;
pub use self::typing::{Outcome, PAUSE_MS, Typing, too_soon};

/// A draft is saved within this time of a key.
const SAVE_DELAY_MS: Millis = 1_000;

pub struct Editor {
    pub typing: Typing,
    /// None where only asks are answered.
    support: Option<Support>,
}

struct Support {
    saved: Saved,
    lookups: Lookups,
    save_due: Option<Millis>,
}

impl Editor {
    pub fn for_asks() -> Self {
        Self { typing: Typing::default(), support: None }
    }

    /// With the session's draft in the line.
    pub fn open(home: &Home, session_id: &str) -> Self {
        let saved = Saved::open(home, session_id);
        let mut typing = Typing::for_prompts();
        typing.give_back(saved.draft());
        Self { typing, support: Some(Support { saved, lookups: Lookups::new(home), save_due: None }) }
    }

    /// Reads the prompts of all sessions and clients, for Up.
    pub fn load_history(&mut self) {
        if let Some(support) = &self.support {
            self.typing.set_history(support.saved.history());
        }
    }

    /// Call it after each change of the line.
    pub fn changed(&mut self, session: &SessionView) {
        let Some(Support { saved, lookups, save_due }) = &mut self.support else { return };
        let entered = self.typing.take_new_history();
        // A draft that has been sent must not come back after a crash.
        if !entered.is_empty() {
            saved.keep_draft(&self.typing.draft());
        }
        entered.iter().for_each(|line| saved.add_to_history(line));
        save_due.get_or_insert(clock::now() + SAVE_DELAY_MS);
        if let Some(lookup) = self.typing.wanted_lookup() {
            lookups.start(session, lookup);
        }
    }

    /// Saves the draft when that is due. Returns when the choices have changed. Safe to cancel.
    pub async fn work(&mut self) {
        let Some(Support { saved, lookups, save_due }) = &mut self.support else { return std::future::pending().await };
        loop {
            tokio::select! {
                (lookup, choices) = lookups.next() => return self.typing.found(lookup, choices),
                () = clock::sleep_until(*save_due) => {
                    *save_due = None;
                    saved.keep_draft(&self.typing.draft());
                }
            }
        }
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        if let Some(support) = &mut self.support {
            support.saved.keep_draft(&self.typing.draft());
        }
    }
}
