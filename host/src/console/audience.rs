//! Someone who watches a session: shows them its events and its link, and takes what they type.

use std::collections::HashSet;
use std::io::IsTerminal;

use drover_protocol::Error;
use drover_protocol::access::Terms;
use drover_protocol::event::Event;
use drover_protocol::frame::RawEvent;
use drover_protocol::host::{Answer, Link, SessionView};
use rustyline_async::ReadlineEvent;

use super::asking::{Asking, Reaction};
use super::editor::Editor;
use super::keyboard::{CONTROL_C, Keyboard};
use crate::show::style::{ATTENTION, DIM, paint};
use crate::show::{self, Transcript};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seat {
    /// Only reads.
    Log,
    /// Sent one prompt, and answers asks where there is a terminal.
    Turn,
    /// Also types prompts.
    Chat,
}

pub enum Input {
    Answer(Answer),
    Prompt(String),
    Interrupt,
    Leave,
}

pub struct Audience {
    pub view: SessionView,
    /// The last event that has come, shown or not.
    pub seen: u64,
    seat: Seat,
    /// None for JSON.
    transcript: Option<Transcript>,
    can_type: bool,
    /// The link and the trouble, as the audience knows them.
    told: (Link, Option<Error>),
    presented: HashSet<String>,
    asking: Option<Asking>,
    keyboard: Option<Keyboard>,
    editor: Option<Editor>,
    history: Vec<String>,
}

impl Audience {
    pub fn new(view: SessionView, seat: Seat, json: bool) -> Self {
        let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && Keyboard::is_at_hand();
        Self {
            transcript: (!json).then(|| Transcript::new(&view.dir, seat == Seat::Turn)),
            can_type: has_terminal && !json && seat != Seat::Log,
            view,
            seen: 0,
            seat,
            told: (Link::Up, None),
            presented: HashSet::new(),
            asking: None,
            keyboard: None,
            editor: None,
            history: Vec::new(),
        }
    }

    pub fn can_type(&self) -> bool {
        self.can_type
    }

    pub fn show(&mut self, raw: &RawEvent, event: Option<&Event>) {
        let Some(transcript) = &mut self.transcript else { return super::print_json_lines(&raw.line) };
        let shown = event.map(|event| transcript.event(&event.body)).unwrap_or_default();
        self.print(&shown);
    }

    fn print(&mut self, styled: &str) {
        match &mut self.editor {
            Some(editor) => editor.print(styled),
            None if styled.is_empty() => {}
            None => super::print(styled),
        }
    }

    fn end_line(&mut self) {
        let line_break = self.transcript.as_mut().map_or("", Transcript::line_break);
        self.print(line_break);
    }

    /// Says something that is no part of the transcript.
    pub fn tell(&mut self, styled: &str) {
        if self.editor.is_some() || (std::io::stdout().is_terminal() && std::io::stderr().is_terminal()) {
            self.end_line();
        }
        match &mut self.editor {
            Some(editor) => editor.print(styled),
            None => super::eprint(styled),
        }
    }

    pub fn remark(&mut self, text: &str) {
        self.tell(&(paint(DIM, text) + "\n"));
    }

    /// Tells of the link and of asks as they now stand. Call it before each wait for input.
    pub fn catch_up(&mut self) {
        let (link, trouble) = std::mem::replace(&mut self.told, (self.view.link, self.view.trouble.clone()));
        let machine = self.view.machine.clone();
        match (link, self.view.link) {
            (Link::Up, Link::Down) => {
                self.tell(&(paint(ATTENTION, &format!("the link to {machine} is down; its agents go on")) + "\n"))
            }
            (Link::Down, Link::Up) => self.remark(&format!("the link to {machine} is back")),
            _ => {}
        }
        if let Some(new) = self.view.trouble.clone().filter(|new| Some(new) != trouble.as_ref()) {
            self.tell(&show::error(&new));
        }
        if self.asking.take_if(|asking| !self.view.asks.contains(&asking.ask)).is_some() {
            self.keyboard = None;
        }
        // An ask comes after the events that led to it.
        while self.asking.is_none()
            && self.is_current()
            && let Some(ask) = self.view.asks.iter().find(|ask| !self.presented.contains(&ask.ask_id)).cloned()
        {
            self.presented.insert(ask.ask_id.clone());
            let subject = self.transcript.as_mut().map(|transcript| transcript.subject_of(&ask));
            self.print(&subject.unwrap_or_default());
            let asking = Asking::new(ask);
            if self.can_type {
                self.asking = Some(asking);
                self.prompt();
            } else {
                self.tell(&(paint(ATTENTION, &asking.instructions()) + "\n"));
            }
        }
    }

    pub fn is_current(&self) -> bool {
        self.seen >= self.view.last_seq || self.view.link == Link::Down && self.seen > 0
    }

    fn prompt(&mut self) {
        let Some(asking) = &self.asking else { return };
        let (prompt, wants_line) = (asking.prompt(), asking.wants_line);
        // Someone who is typing must not allow a tool by accident, so there a key needs Enter too.
        if self.editor.is_some() {
            return self.print(&format!(
                "{}{}\n",
                prompt.trim_end(),
                paint(DIM, if wants_line { "" } else { "  (then Enter)" })
            ));
        }
        self.keyboard = self.keyboard.take().or_else(Keyboard::open);
        self.keyboard
            .iter()
            .for_each(|keyboard| if wants_line { keyboard.expect_line(false) } else { keyboard.expect_keys() });
        self.print(&prompt);
    }

    /// Opens a chat's editor. While the agent works, typing does that.
    pub fn open_editor(&mut self) {
        if self.can_type && self.editor.is_none() && self.asking.is_none() {
            self.end_line();
            self.keyboard = None;
            self.editor = Editor::open(&self.history);
            self.can_type = self.editor.is_some();
        }
    }

    fn close_editor(&mut self) {
        let unfinished = self.editor.take().map(Editor::close).unwrap_or_default();
        self.print(&unfinished);
    }

    /// Safe to cancel.
    pub async fn input(&mut self) -> Input {
        loop {
            if let Some(editor) = &mut self.editor {
                match editor.read().await {
                    ReadlineEvent::Eof => return Input::Leave,
                    ReadlineEvent::Interrupted => return Input::Interrupt,
                    ReadlineEvent::Line(line) => match self.take_line(line) {
                        Some(input) => return input,
                        None => continue,
                    },
                }
            }
            if self.seat == Seat::Chat && self.can_type && self.keyboard.is_none() {
                self.keyboard = Keyboard::open().inspect(Keyboard::expect_typing);
            }
            let Some(keyboard) = &self.keyboard else { return std::future::pending().await };
            if self.asking.is_none() {
                keyboard.typing_began().await;
                self.open_editor();
                continue;
            }
            let typed = keyboard.read().await;
            if typed.is_empty() || typed.ends_with(&[CONTROL_C]) {
                return if typed.is_empty() { Input::Leave } else { Input::Interrupt };
            }
            if let Some(Some(answer)) = self.react(&String::from_utf8_lossy(&typed)) {
                return Input::Answer(answer);
            }
        }
    }

    /// A line that means nothing to an open ask is a prompt.
    fn take_line(&mut self, line: String) -> Option<Input> {
        let input = match self.react(line.trim()) {
            Some(answer) => Input::Answer(answer?),
            None if line.trim().is_empty() => return None,
            None => {
                self.history.insert(0, line.clone());
                Input::Prompt(line)
            }
        };
        if self.asking.is_none() {
            self.close_editor();
        }
        Some(input)
    }

    /// None if no ask takes it. Otherwise the answer, if it is complete.
    fn react(&mut self, typed: &str) -> Option<Option<Answer>> {
        match self.asking.as_mut()?.take(typed) {
            Reaction::Ignore => None,
            Reaction::Prompt => {
                self.prompt();
                Some(None)
            }
            Reaction::Decide(decision) => {
                self.keyboard = None;
                Some(self.asking.take().map(|asking| Answer {
                    ask: asking.ask.ask_id,
                    decision,
                    terms: Terms { interactive: true, ..Terms::default() },
                }))
            }
        }
    }
}

impl Drop for Audience {
    fn drop(&mut self) {
        self.close_editor();
        self.end_line();
    }
}
