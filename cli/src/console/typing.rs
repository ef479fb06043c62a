//! What typed bytes come to: a line that is being edited, a prompt, or the answer to an ask. This takes
//! the time as an argument and does no I/O.
//!
//! An answer is a line of one key. The key counts only after a pause, in which the ask was on screen
//! and nothing was typed, and only with an Enter that is pressed by itself. Prose has longer lines, a
//! paste has no pauses, and a key that is pressed twice meets the next ask too soon.

#[cfg(test)]
mod tests;

use drover_protocol::Millis;
use drover_protocol::domain::ask::{Ask, Decision};
use tui_input::{Input as Line, InputRequest as Edit};

use super::asking::{AskDialogue, Reaction};
use super::keys::{Decoder, Key};

/// Longer than a double click, and than it takes to notice that the screen has changed.
const PAUSE_MS: Millis = 500;

/// No hand gets from one key to Enter faster.
const ENTER_GAP_MS: Millis = 10;

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Answer {
        ask_id: String,
        decision: Decision,
    },
    /// The ask has a new question, which is to be shown.
    Step,
    /// This would have been an answer, but may not have been meant as one.
    TooSoon(String),
    /// A line that is no answer.
    Text(String),
    Interrupt,
    Leave,
    ClearScreen,
}

#[derive(Debug, Default)]
pub struct Typing {
    decoder: Decoder,
    line: Line,
    /// Oldest first.
    history: Vec<String>,
    /// How far back in the history the line is, and what it was before.
    recalled: Option<(usize, String)>,
    asking: Option<AskDialogue>,
    /// When the ask's question came on screen. None until it has.
    shown_at: Option<Millis>,
    typed_at: Option<Millis>,
    answered_at: Option<Millis>,
    /// When the line's key was pressed, if that is all of the line and came after a pause.
    lone_key_at: Option<Millis>,
    /// The line began as if for an ask that is gone.
    is_stale: bool,
}

impl Typing {
    pub fn line(&self) -> &Line {
        &self.line
    }

    pub fn asking(&self) -> Option<&AskDialogue> {
        self.asking.as_ref()
    }

    /// Puts another ask, or none, in place of the open one. The line stays.
    pub fn set_ask(&mut self, ask: Option<Ask>) {
        self.asking = ask.map(AskDialogue::new);
        self.shown_at = None;
        self.is_stale |= self.lone_key_at.take().is_some();
    }

    /// The ask's question has just been written to the screen.
    pub fn shown(&mut self, now: Millis) {
        self.shown_at = Some(now);
    }

    /// `bytes` are those of one read.
    pub fn take(&mut self, bytes: &[u8], now: Millis) -> Vec<Outcome> {
        let keys = self.decoder.feed(bytes);
        let is_alone = keys.len() == 1;
        keys.into_iter().filter_map(|key| self.press(key, is_alone, now)).collect()
    }

    fn press(&mut self, key: Key, is_alone: bool, now: Millis) -> Option<Outcome> {
        let has_passed = |since: Millis| now.saturating_sub(since) >= PAUSE_MS;
        let lone_key_at = self.lone_key_at.take().filter(|_| is_alone);
        match key {
            Key::Letter(letter) => {
                let has_paused = self.shown_at.is_some_and(has_passed) && self.typed_at.is_none_or(has_passed);
                if self.line.value().is_empty() {
                    self.lone_key_at = (is_alone && has_paused).then_some(now);
                    self.is_stale = !self.answered_at.is_none_or(has_passed);
                }
                self.typed_at = Some(now);
                self.line.handle(Edit::InsertChar(letter));
            }
            Key::Paste(text) => {
                self.typed_at = Some(now);
                self.insert(&text);
            }
            Key::Enter => {
                self.typed_at = Some(now);
                return self.submit(lone_key_at.is_some_and(|at| now.saturating_sub(at) >= ENTER_GAP_MS), now);
            }
            Key::ControlC => {
                let dropped = self.line.value_and_reset();
                self.remember(&dropped);
                return Some(Outcome::Interrupt);
            }
            Key::ControlD if self.line.value().is_empty() => return Some(Outcome::Leave),
            Key::ControlD => drop(self.line.handle(Edit::DeleteNextChar)),
            Key::ControlL => return Some(Outcome::ClearScreen),
            Key::Edit(edit) => drop(self.line.handle(edit)),
            Key::Up => self.recall(1),
            Key::Down => self.recall(-1),
            Key::Other => {}
        }
        None
    }

    fn insert(&mut self, text: &str) {
        let cursor = self.line.cursor();
        let mut value = self.line.value().to_owned();
        value.insert_str(value.char_indices().nth(cursor).map_or(value.len(), |(at, _)| at), text);
        self.line = Line::new(value).with_cursor(cursor + text.chars().count());
    }

    fn remember(&mut self, line: &str) {
        self.recalled = None;
        if !line.trim().is_empty() {
            self.history.push(line.to_owned());
        }
    }

    fn recall(&mut self, by: isize) {
        let (back, draft) = self.recalled.take().unwrap_or_else(|| (0, self.line.value().to_owned()));
        let back = back.saturating_add_signed(by).min(self.history.len());
        self.line = Line::new(self.history.get(self.history.len() - back).unwrap_or(&draft).clone());
        self.recalled = (back > 0).then_some((back, draft));
    }

    fn submit(&mut self, is_deliberate: bool, now: Millis) -> Option<Outcome> {
        let line = self.line.value_and_reset();
        let typed = line.trim();
        let is_stale = std::mem::take(&mut self.is_stale) && typed.chars().count() == 1;
        match &mut self.asking {
            Some(asking) if asking.wants_line() || (is_deliberate && asking.offers(typed)) => {
                let outcome = match asking.take(typed) {
                    Reaction::Prompt => Outcome::Step,
                    Reaction::Decide(decision) => {
                        let ask_id = asking.ask.ask_id.clone();
                        self.asking = None;
                        self.answered_at = Some(now);
                        Outcome::Answer { ask_id, decision }
                    }
                };
                self.shown_at = None;
                Some(outcome)
            }
            // The key is not sent as a prompt, which the agent would take for the user's consent.
            asking if is_stale || asking.as_ref().is_some_and(|asking| asking.offers(typed)) => {
                Some(Outcome::TooSoon(typed.to_owned()))
            }
            _ if typed.is_empty() => None,
            _ => {
                self.remember(&line);
                Some(Outcome::Text(line))
            }
        }
    }
}
