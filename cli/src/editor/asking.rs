//! One ask as a dialogue: what to show, and what each key or line means.

use drover_protocol::domain::ask::{Ask, AskKind, Decision};
use drover_protocol::host::SessionView;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::show::sessions::name_of_ask;
use crate::show::style::{ATTENTION, BOLD, DIM, paint};

/// An answer is one key, so later options are typed out.
const NUMBERED: usize = 9;
const AT_TERMINAL: &str = "the agent is waiting for you at its terminal";

#[derive(Debug, PartialEq)]
pub enum Reaction {
    /// The dialogue has moved on: show its prompt again.
    Prompt,
    Decide(Decision),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Choice,
    /// A whole line is due: a reason, or an answer in the user's own words.
    Line,
    ConfirmAlways,
}

#[derive(Debug)]
pub struct AskDialogue {
    pub ask: Ask,
    step: Step,
    answers: Vec<String>,
}

impl AskDialogue {
    pub fn new(ask: Ask) -> Self {
        Self { ask, step: Step::Choice, answers: Vec::new() }
    }

    pub fn wants_line(&self) -> bool {
        self.step == Step::Line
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

    /// Each key that is on offer, with its meaning.
    fn choices(&self) -> Vec<(String, &str)> {
        let keys: &[(&str, &str)] = match self.step {
            _ if self.ask.is_for_the_terminal() => &[],
            Step::Line => return Vec::new(),
            Step::ConfirmAlways => &[("y", "yes, always"), ("n", "back")],
            Step::Choice if self.is_question() => &[("t", "type an answer"), ("n", "decline")],
            Step::Choice => &[("y", "yes"), ("a", "always…"), ("n", "no"), ("r", "no, with a reason")],
        };
        let keys = keys.iter().filter(|(key, _)| *key != "a" || self.may_remember());
        let numbered = self.labels().into_iter().take(NUMBERED).zip(1..).map(|(label, key)| (key.to_string(), label));
        numbered.filter(|_| self.is_question()).chain(keys.map(|&(key, meaning)| (key.to_owned(), meaning))).collect()
    }

    pub fn offers(&self, typed: &str) -> bool {
        self.choices().iter().any(|(key, _)| key.eq_ignore_ascii_case(typed))
    }

    /// In whole lines.
    pub fn prompt(&self) -> String {
        self.prompt_within(usize::MAX)
    }

    /// The keys get a line of their own where one line would be wider than `width`.
    pub fn prompt_within(&self, width: usize) -> String {
        let request = &self.ask.request;
        let head = match self.step {
            _ if self.ask.is_for_the_terminal() => {
                return paint(ATTENTION, &format!("? {AT_TERMINAL}")) + "\n";
            }
            Step::Line => {
                return paint(ATTENTION, if self.is_question() { "  your answer:" } else { "  reason:" }) + "\n";
            }
            Step::ConfirmAlways => match &request.always_covers {
                Some(covers) => format!("Always allow {covers}?"),
                None => format!("Always allow what the agent counts as like this {} call?", request.tool_name),
            },
            Step::Choice if self.is_question() => {
                let question = self.questions().get(self.answers.len()).and_then(|it| it["question"].as_str());
                question.unwrap_or("The agent has a question.").to_owned()
            }
            Step::Choice if request.kind == AskKind::Plan => "Go ahead with this plan?".to_owned(),
            Step::Choice => "Allow this?".to_owned(),
        };
        let gap = if self.is_question() { "\n  " } else { "  " };
        let choice = |(key, meaning): (String, &str)| format!("{gap}{} {}", paint(BOLD, &key), paint(DIM, meaning));
        let choices: String = self.choices().into_iter().map(choice).collect();
        let unnumbered = self.labels().into_iter().skip(NUMBERED).map(|label| format!("{gap}  {}", paint(DIM, label)));
        let unnumbered: String = unnumbered.collect();
        let (head, then) = (paint(ATTENTION, &format!("? {head}")), paint(DIM, "(then Enter)"));
        let in_one = format!("{head}{choices}{unnumbered}  {then}\n");
        if self.is_question() || anstream::adapter::strip_str(&in_one).to_string().trim_end().width() <= width {
            return in_one;
        }
        format!("{head}  {then}\n{choices}\n")
    }

    /// `typed` is a key that it [offers](Self::offers), or a line if one is due.
    pub fn take(&mut self, typed: &str) -> Reaction {
        let step = std::mem::replace(&mut self.step, Step::Choice);
        let reason = Some(typed.to_owned()).filter(|reason| !reason.is_empty());
        self.step = match (step, typed.to_lowercase().as_str()) {
            (Step::Line, "") if self.is_question() => Step::Choice,
            (Step::Line, _) if self.is_question() => return self.answer(typed.replace('\n', " ")),
            (Step::Line, _) => return Reaction::Decide(Decision::Deny { reason }),
            (_, "y") => return Reaction::Decide(Decision::Allow { always: step == Step::ConfirmAlways }),
            (Step::ConfirmAlways, _) => Step::Choice,
            (_, "n") => return Reaction::Decide(Decision::Deny { reason: None }),
            (_, "a") => Step::ConfirmAlways,
            (_, "r" | "t") => Step::Line,
            (_, number) => match self.choices().into_iter().find(|(key, _)| key == number) {
                Some((_, label)) => return self.answer(label.to_owned()),
                None => Step::Choice,
            },
        };
        Reaction::Prompt
    }

    fn answer(&mut self, answer: String) -> Reaction {
        self.answers.push(answer);
        if self.answers.len() < self.questions().len() {
            return Reaction::Prompt;
        }
        Reaction::Decide(Decision::Answer { text: self.answers.join("\n") })
    }

    /// For where nobody can type.
    pub fn instructions(&self, session: &SessionView) -> String {
        let id = name_of_ask(session, &self.ask);
        if self.ask.is_for_the_terminal() {
            return format!("{AT_TERMINAL}: drover attach {}", session.name);
        }
        if !self.is_question() {
            let covers = self.ask.request.always_covers.as_ref();
            let always = covers.map(|covers| format!("\nwith --always, that also allows {covers}")).unwrap_or_default();
            let tool = &self.ask.request.tool_name;
            return format!("{tool} is waiting for you: drover allow {id}, or drover deny {id}{always}");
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
