//! Completion: what the word at the cursor may become.

use drover_capabilities::Access;

use super::field::Field;
use super::slash;
use crate::show::style::{BOLD, DIM, PLAIN, paint};
use crate::show::text::fit;

const SHOWN_CHOICES: usize = 6;

/// Choices that have to be fetched.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Lookup {
    AgentCommands,
    Models,
    /// For the text after the `@`.
    Paths(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choice {
    /// In place of the word.
    pub text: String,
    pub note: String,
}

#[derive(Debug, Default)]
pub struct Menu {
    /// The latest of each kind.
    found: Vec<(Lookup, Vec<Choice>)>,
    /// None until the user has moved in the menu.
    selected: Option<usize>,
    is_closed: bool,
    /// Tab came before the choices did.
    is_tab_waiting: bool,
}

/// The word in front of the cursor, and what has to be fetched for it. None if it has no completion.
fn word_at_cursor(field: &Field) -> Option<(&str, Option<Lookup>)> {
    let (before, after) = field.around_cursor();
    let word = before.rsplit(char::is_whitespace).next()?;
    let lookup = match &before[..before.len() - word.len()] {
        _ if !after.is_empty() && !after.starts_with(char::is_whitespace) => return None,
        "" if word.starts_with('/') => Some(Lookup::AgentCommands),
        "/model " => Some(Lookup::Models),
        "/mode " => None,
        _ => Some(Lookup::Paths(word.strip_prefix('@')?.to_owned())),
    };
    Some((word, lookup))
}

impl Menu {
    pub fn line_changed(&mut self) {
        self.selected = None;
        self.is_closed = false;
        self.is_tab_waiting = false;
    }

    /// The folder and the agent's commands may have changed by the next line.
    pub fn line_ended(&mut self) {
        self.line_changed();
        self.found.retain(|(lookup, _)| *lookup == Lookup::Models);
    }

    pub fn close(&mut self) {
        self.is_closed = true;
    }

    pub fn wanted(&self, field: &Field) -> Option<Lookup> {
        word_at_cursor(field)?.1.filter(|wanted| !self.is_closed && self.found.iter().all(|(known, _)| known != wanted))
    }

    pub fn found(&mut self, lookup: Lookup, choices: Vec<Choice>, field: &mut Field) {
        self.found.retain(|(known, _)| std::mem::discriminant(known) != std::mem::discriminant(&lookup));
        self.found.push((lookup, choices));
        self.selected = None;
        if self.is_tab_waiting {
            self.complete(field);
        }
    }

    /// Paths stay those of the last text until the new ones have come.
    fn choices(&self, field: &Field) -> Vec<Choice> {
        let Some((word, lookup)) = word_at_cursor(field).filter(|_| !self.is_closed) else { return Vec::new() };
        let kind = lookup.as_ref().map(std::mem::discriminant);
        let fetched = self.found.iter().filter(|(known, _)| Some(std::mem::discriminant(known)) == kind);
        let fetched = fetched.flat_map(|(_, choices)| choices.clone());
        let mut choices: Vec<Choice> = match lookup {
            Some(Lookup::Paths(_)) => return fetched.collect(),
            Some(Lookup::AgentCommands) => slash::choices().chain(fetched).collect(),
            Some(Lookup::Models) => fetched.collect(),
            None => {
                Access::ALL.iter().map(|mode| Choice { text: mode.name().to_owned(), note: String::new() }).collect()
            }
        };
        choices.retain(|choice| choice.text.starts_with(word));
        choices.sort_by_key(|choice| choice.text != word);
        choices
    }

    pub fn is_open(&self, field: &Field) -> bool {
        !self.choices(field).is_empty()
    }

    pub fn step(&mut self, by: isize, field: &Field) {
        let count = self.choices(field).len().max(1).cast_signed();
        self.selected = Some((self.selected.unwrap_or(0).cast_signed() + by).rem_euclid(count).cast_unsigned());
    }

    /// Whether Enter should complete, and not send: the user has picked a choice, or has typed only the start of a command.
    pub fn takes_enter(&self, field: &Field) -> bool {
        let is_unfinished = |first: &Choice| first.text.starts_with('/') && first.text != field.text().trim_end();
        let is_alone = !field.text().trim_end().contains(char::is_whitespace);
        self.choices(field).first().is_some_and(|first| self.selected.is_some() || is_alone && is_unfinished(first))
    }

    /// Returns false if the word at the cursor has no completion.
    pub fn complete(&mut self, field: &mut Field) -> bool {
        let Some((word, _)) = word_at_cursor(field) else { return false };
        self.is_closed = false;
        let choice = self.choices(field).into_iter().nth(self.selected.unwrap_or(0));
        let is_stale = self.selected.is_none() && (choice.is_none() || word.starts_with('@'));
        self.is_tab_waiting = is_stale && self.wanted(field).is_some();
        if let Some(Choice { text, .. }) = choice.filter(|_| !self.is_tab_waiting) {
            // A folder's files come next.
            let gap = if text.ends_with('/') { "" } else { " " };
            field.replace_before_cursor(word.len(), &format!("{text}{gap}"));
            self.line_changed();
        }
        true
    }

    /// In whole styled lines.
    pub fn show(&self, field: &Field, width: usize) -> String {
        let choices = self.choices(field);
        let selected = self.selected.unwrap_or(0);
        let first = (selected + 1).saturating_sub(SHOWN_CHOICES);
        let shown = || choices.iter().enumerate().skip(first).take(SHOWN_CHOICES);
        let widest = shown().map(|(_, choice)| choice.text.chars().count()).max().unwrap_or(0);
        let row = |(nth, Choice { text, note }): (usize, &Choice)| {
            let (mark, style) = if nth == selected { ("▸", BOLD) } else { (" ", PLAIN) };
            let text = fit(&format!("{mark} {text:widest$}"), width);
            let note = fit(&format!("  {note}"), width.saturating_sub(unicode_width::UnicodeWidthStr::width(&*text)));
            paint(style, &text) + &paint(DIM, &note) + "\n"
        };
        let more = choices
            .len()
            .checked_sub(SHOWN_CHOICES + 1)
            .map(|more| paint(DIM, &format!("  and {} more", more + 1)) + "\n");
        shown().map(row).chain(more).collect()
    }
}
