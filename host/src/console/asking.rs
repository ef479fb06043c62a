//! One ask as a dialogue: what to show, and what each key or line means.

use drover_protocol::ask::{Ask, AskKind, Decision};
use serde_json::Value;

use crate::show::style::{ATTENTION, BOLD, DIM, paint};

#[derive(Debug, PartialEq)]
pub enum Reaction {
    Ignore,
    /// The dialogue has moved on: show its prompt again.
    Prompt,
    Decide(Decision),
}

#[derive(Debug)]
pub struct Asking {
    pub ask: Ask,
    /// A whole line is due: a reason, or an answer in the user's own words.
    pub wants_line: bool,
    answers: Vec<String>,
}

impl Asking {
    pub fn new(ask: Ask) -> Self {
        Self { ask, wants_line: false, answers: Vec::new() }
    }

    fn questions(&self) -> &[Value] {
        self.ask.request.input["questions"].as_array().map_or(&[], Vec::as_slice)
    }

    fn is_question(&self) -> bool {
        self.ask.request.kind == AskKind::Question
    }

    fn labels(&self) -> Vec<&str> {
        let options = self.questions().get(self.answers.len()).and_then(|question| question["options"].as_array());
        options.into_iter().flatten().filter_map(|option| option["label"].as_str()).collect()
    }

    fn may_remember(&self) -> bool {
        self.ask.request.options.iter().any(|option| option == "always")
    }

    pub fn prompt(&self) -> String {
        let choice = |key: &str, meaning: &str| format!("{} {}", paint(BOLD, key), paint(DIM, meaning));
        if self.ask.is_for_the_terminal() {
            return paint(ATTENTION, &format!("? {}", self.instructions())) + "\n";
        }
        if self.wants_line {
            return paint(ATTENTION, if self.is_question() { "  your answer: " } else { "  reason: " });
        }
        if self.is_question() {
            let question = self.questions().get(self.answers.len()).and_then(|question| question["question"].as_str());
            let options = self
                .labels()
                .into_iter()
                .zip(1..)
                .map(|(label, key)| format!("  {}\n", choice(&key.to_string(), label)));
            let head = paint(ATTENTION, &format!("? {}", question.unwrap_or("The agent has a question.")));
            return format!(
                "{head}\n{}  {}  {}\n",
                options.collect::<String>(),
                choice("t", "type an answer"),
                choice("n", "decline")
            );
        }
        let head = paint(
            ATTENTION,
            if self.ask.request.kind == AskKind::Plan { "? Go ahead with this plan?" } else { "? Allow this?" },
        );
        let always = if self.may_remember() { choice("a", "always") + "  " } else { String::new() };
        format!("{head}  {}  {always}{}  {}\n", choice("y", "yes"), choice("n", "no"), choice("r", "no, with a reason"))
    }

    /// `typed` is one key, or a line if one is due.
    pub fn take(&mut self, typed: &str) -> Reaction {
        if self.ask.is_for_the_terminal() {
            return Reaction::Ignore;
        }
        if std::mem::take(&mut self.wants_line) {
            let line = typed.trim().to_owned();
            return match self.is_question() {
                true if line.is_empty() => Reaction::Prompt,
                true => self.answer(line),
                false => Reaction::Decide(Decision::Deny { reason: Some(line).filter(|reason| !reason.is_empty()) }),
            };
        }
        let chosen = typed
            .parse::<usize>()
            .ok()
            .and_then(|key| self.labels().get(key.checked_sub(1)?).map(|&label| label.to_owned()));
        match (typed.to_lowercase().as_str(), self.is_question()) {
            ("n", _) => Reaction::Decide(Decision::Deny { reason: None }),
            ("y", false) => Reaction::Decide(Decision::Allow { always: false }),
            ("a", false) if self.may_remember() => Reaction::Decide(Decision::Allow { always: true }),
            ("r", false) | ("t", true) => {
                self.wants_line = true;
                Reaction::Prompt
            }
            (_, true) => chosen.map_or(Reaction::Ignore, |label| self.answer(label)),
            _ => Reaction::Ignore,
        }
    }

    fn answer(&mut self, answer: String) -> Reaction {
        self.answers.push(answer);
        if self.answers.len() < self.questions().len() {
            return Reaction::Prompt;
        }
        Reaction::Decide(Decision::Answer { text: self.answers.join("\n") })
    }

    /// For where nobody can type.
    pub fn instructions(&self) -> String {
        let id = &self.ask.ask_id;
        if self.ask.is_for_the_terminal() {
            return "the agent is waiting for you at its terminal, which drover attach shows".to_owned();
        }
        if !self.is_question() {
            return format!(
                "{} is waiting for you: drover allow {id}, or drover deny {id}",
                self.ask.request.tool_name
            );
        }
        let questions: Vec<&str> =
            self.questions().iter().filter_map(|question| question["question"].as_str()).collect();
        format!(
            "{} ({})\nthe agent is waiting for you: drover answer {id} TEXT",
            questions.join(" "),
            self.ask.request.options.join(", ")
        )
    }
}

#[cfg(test)]
mod tests {
    use drover_protocol::ask::AskRequest;
    use serde_json::json;

    use super::*;

    fn decide(request: &AskRequest, typed: &[&str]) -> Option<Reaction> {
        let mut asking = Asking::new(Ask { ask_id: "a".into(), request: request.clone() });
        typed.iter().map(|typed| asking.take(typed)).last()
    }

    #[test]
    fn only_an_offered_key_on_its_own_decides() {
        let once = AskRequest::permission("Bash", json!({}), None, false);
        assert_eq!(decide(&once, &["Y"]), Some(Reaction::Decide(Decision::Allow { always: false })));
        assert_eq!(decide(&once, &["r", "y\n"]), Some(Reaction::Decide(Decision::Deny { reason: Some("y".into()) })));
        for stray in ["a", "\n", "1", "yes, pasted", "\x1b[A"] {
            assert_eq!(decide(&once, &[stray]), Some(Reaction::Ignore), "{stray:?}");
        }
    }

    #[test]
    fn several_questions_get_a_line_each() {
        let question = json!({"question": "Which?", "options": [{"label": "ewe"}, {"label": "ram"}]});
        let request = AskRequest {
            kind: AskKind::Question,
            ..AskRequest::permission("Ask", json!({"questions": [question, question]}), None, false)
        };
        let decided = decide(&request, &["0", "3", "2", "t", "goat\n"]);
        assert_eq!(decided, Some(Reaction::Decide(Decision::Answer { text: "ram\ngoat".into() })));
    }
}
