//! What drover has to say of a command. It takes no keys, so it never gets in the way of typing.

use drover_protocol::{Error, Millis};
use drover_system::clock;

use crate::show;
use crate::show::style::{ATTENTION, GOOD, paint};

/// Someone who is typing gets this long to see it.
const SHOWN_AT_LEAST_MS: Millis = 2_500;
/// Good news goes by itself.
const NEWS_SHOWN_MS: Millis = 6_000;

#[derive(Default)]
pub struct Banner {
    /// In whole styled lines.
    painted: String,
    since: Millis,
    stays: bool,
}

impl Banner {
    pub fn say(&mut self, text: &str) {
        self.add(paint(GOOD, text) + "\n", false);
    }

    pub fn warn(&mut self, text: &str) {
        self.add(paint(ATTENTION, text) + "\n", true);
    }

    /// For a warning that no longer holds.
    pub fn withdraw(&mut self, text: &str) {
        self.painted = self.painted.replace(&(paint(ATTENTION, text) + "\n"), "");
    }

    pub fn fail(&mut self, error: &Error) {
        self.add(show::error(error), true);
    }

    /// A warning that the user has not seen off yet is kept.
    fn add(&mut self, painted: String, stays: bool) {
        if !self.stays || self.painted.ends_with(&painted) {
            self.clear();
        }
        self.painted += &painted;
        self.since = clock::now();
        self.stays |= stays;
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn key_pressed(&mut self) {
        if clock::now() > self.since + SHOWN_AT_LEAST_MS {
            self.clear();
        }
    }

    pub fn painted(&self) -> &str {
        if self.stays || clock::now() < self.since + NEWS_SHOWN_MS { &self.painted } else { "" }
    }
}
