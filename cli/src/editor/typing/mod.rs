//! What keys come to: a line that is being edited, a prompt, or the answer to an ask. This takes
//! the time as an argument and does no I/O.
//!
//! An answer is a line of one key. The key counts only after a pause, in which the ask was on screen
//! and nothing was typed, and only with an Enter that is pressed by itself. Prose has longer lines, a
//! paste has no pauses, and a key that is pressed twice meets the next ask too soon.

#[cfg(test)]
mod tests;

use drover_protocol::Millis;
use drover_protocol::domain::ask::{Ask, Decision};
use drover_protocol::host::SessionView;

use super::asking::{AskDialogue, Reaction};
use super::field::Field;
use super::keys::{Key, Press};
use super::menu::{Choice, Lookup, Menu};
use super::slash;
use crate::show::style::{ATTENTION, DIM, paint};
use crate::show::text::fit;

/// Longer than a double click, and than it takes to notice that the screen has changed.
pub const PAUSE_MS: Millis = 500;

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
    /// The user wants to write the line in their own editor.
    EditOutside,
}

#[derive(Debug, Default)]
pub struct Typing {
    pub field: Field,
    /// None where only asks are answered.
    menu: Option<Menu>,
    /// What Ctrl-S has taken out of the line. It comes back after the next answer or prompt.
    aside: String,
    /// Oldest first.
    history: Vec<String>,
    /// The lines that have joined the history, until they are saved.
    new_history: Vec<String>,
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
    pub fn for_prompts() -> Self {
        Self { menu: Some(Menu::default()), ..Self::default() }
    }

    /// All that the user has written and not sent.
    pub fn draft(&self) -> String {
        let parts = [&self.aside, self.field.text()].into_iter().filter(|part| !part.trim().is_empty());
        parts.collect::<Vec<_>>().join("\n")
    }

    /// Puts back a line that could not be sent, in front of what has been typed since.
    pub fn give_back(&mut self, text: &str) {
        let since = self.field.take();
        self.field.set(&if since.is_empty() { text.to_owned() } else { format!("{text}\n{since}") });
        self.menu.iter_mut().for_each(Menu::close);
    }

    pub fn set_history(&mut self, history: Vec<String>) {
        self.history = history;
        self.recalled = None;
    }

    pub fn take_new_history(&mut self) -> Vec<String> {
        std::mem::take(&mut self.new_history)
    }

    fn wants_line(&self) -> bool {
        self.asking.as_ref().is_some_and(AskDialogue::wants_line)
    }

    pub fn has_open_menu(&self) -> bool {
        !self.wants_line() && self.menu.as_ref().is_some_and(|menu| menu.is_open(&self.field))
    }

    pub fn wanted_lookup(&self) -> Option<Lookup> {
        self.menu.as_ref()?.wanted(&self.field)
    }

    pub fn found(&mut self, lookup: Lookup, choices: Vec<Choice>) {
        if let Some(menu) = &mut self.menu {
            menu.found(lookup, choices, &mut self.field);
        }
    }

    /// The menu, or what Enter would do if that is not plain. In whole styled lines.
    pub fn show_below(&self, session: &SessionView, width: usize) -> String {
        let note = |style, text: &str| paint(style, &fit(text, width)) + "\n";
        let is_answer = self.wants_line() || self.field.text().chars().count() < 2;
        match &self.menu {
            Some(menu) if self.has_open_menu() => menu.show(&self.field, width),
            _ if !self.wants_line() && slash::shell_command(self.field.text()).is_some() => {
                note(ATTENTION, &format!("a command for {}; the agent doesn't see it", session.machine))
            }
            _ if self.asking.is_some() && !is_answer => note(DIM, "to answer first, Ctrl-S puts this text aside"),
            _ if !self.aside.is_empty() => note(DIM, &format!("aside (Ctrl-S): {}", self.aside)),
            _ => String::new(),
        }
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

    /// Whether the ask's question is known to be on screen.
    pub fn is_shown(&self) -> bool {
        self.shown_at.is_some()
    }

    /// Something else has the keys, or covers the question.
    pub fn hidden(&mut self) {
        self.shown_at = None;
        self.lone_key_at = None;
    }

    pub fn press(&mut self, Press { key, is_alone, has_text_behind }: Press, now: Millis) -> Option<Outcome> {
        let has_passed = |since: Millis| now.saturating_sub(since) >= PAUSE_MS;
        let lone_key_at = self.lone_key_at.take().filter(|_| is_alone);
        let key = match key {
            // A terminal that doesn't mark pastes sends their lines in one burst.
            Key::Enter if has_text_behind && self.field.text().trim().chars().count() > 1 => Key::Newline,
            Key::Tab if has_text_behind && !self.has_open_menu() => Key::Letter('\t'),
            key => key,
        };
        if matches!(key, Key::Letter(_)) && self.field.is_empty() {
            let has_paused = self.shown_at.is_some_and(has_passed) && self.typed_at.is_none_or(has_passed);
            self.lone_key_at = (is_alone && has_paused).then_some(now);
            self.is_stale = !self.answered_at.is_none_or(has_passed);
        }
        if matches!(key, Key::Letter(_) | Key::Paste(_) | Key::Enter | Key::Newline) {
            self.typed_at = Some(now);
        }
        if self.press_in_menu(&key) {
            return None;
        }
        match key {
            Key::Enter if self.field.around_cursor().0.ends_with('\\') => self.field.replace_before_cursor(1, "\n"),
            Key::Enter => return self.enter(lone_key_at.is_some_and(|at| now.saturating_sub(at) >= ENTER_GAP_MS), now),
            Key::Control('c') => {
                let dropped = self.field.take();
                self.remember(&dropped);
                return Some(Outcome::Interrupt);
            }
            Key::Control('d') if self.field.is_empty() => return Some(Outcome::Leave),
            Key::Control('l') => return Some(Outcome::ClearScreen),
            Key::Control('g') => return Some(Outcome::EditOutside),
            Key::Control('s') => {
                let earlier = std::mem::replace(&mut self.aside, self.field.take());
                self.field.set(&earlier);
            }
            key if self.field.press(&key) => self.menu.iter_mut().for_each(Menu::line_changed),
            Key::Up | Key::Control('p') => self.recall(1),
            Key::Down | Key::Control('n') => self.recall(-1),
            _ => {}
        }
        None
    }

    /// Returns whether the menu has taken the key.
    fn press_in_menu(&mut self, key: &Key) -> bool {
        let is_open = self.has_open_menu();
        let Some(menu) = &mut self.menu else { return false };
        match key {
            Key::Tab => return menu.complete(&mut self.field),
            _ if !is_open => return false,
            Key::Up | Key::BackTab => menu.step(-1, &self.field),
            Key::Down => menu.step(1, &self.field),
            Key::Escape => menu.close(),
            Key::Enter if menu.takes_enter(&self.field) => return menu.complete(&mut self.field),
            _ => return false,
        }
        true
    }

    fn remember(&mut self, line: &str) {
        self.recalled = None;
        if !line.trim().is_empty() {
            self.history.retain(|earlier| earlier != line);
            self.history.push(line.to_owned());
            self.new_history.push(line.to_owned());
        }
    }

    fn recall(&mut self, by: isize) {
        let (back, draft) = self.recalled.take().unwrap_or_else(|| (0, self.field.text().to_owned()));
        let back = back.saturating_add_signed(by).min(self.history.len());
        self.field.set(self.history.get(self.history.len() - back).unwrap_or(&draft));
        self.recalled = (back > 0).then_some((back, draft));
        // Otherwise a recalled command would keep the arrows for its menu.
        self.menu.iter_mut().for_each(Menu::close);
    }

    fn enter(&mut self, is_deliberate: bool, now: Millis) -> Option<Outcome> {
        let outcome = self.submit(is_deliberate, now);
        self.menu.iter_mut().for_each(Menu::line_ended);
        if self.asking.is_none() && outcome.is_some() {
            self.field.set(&std::mem::take(&mut self.aside));
        }
        outcome
    }

    fn submit(&mut self, is_deliberate: bool, now: Millis) -> Option<Outcome> {
        let line = self.field.take();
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

/// The words for [`Outcome::TooSoon`].
pub fn too_soon(key: &str) -> String {
    format!("\"{key}\" came too fast to count as an answer; if you mean it, type it again")
}
