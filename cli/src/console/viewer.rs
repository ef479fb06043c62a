//! Shows the user a session's events and its link, and takes what they type.

use std::collections::{HashSet, VecDeque};
use std::io::IsTerminal;
use std::time::Instant;

use drover_protocol::domain::access::Terms;
use drover_protocol::host::{Allocation, Answer, Link, SessionView};
use drover_protocol::session::event::{Body, Event};
use drover_protocol::wire::frame::RawEvent;
use drover_protocol::{Error, Millis};
use drover_system::home::Home;

use super::inline::InlineEditor;
use super::keyboard::Keyboard;
use crate::editor::slash::{self, Entered};
use crate::editor::{AskDialogue, Decoder, ESCAPE_WAIT, Editor, Outcome, Typing, too_soon};
use crate::show::style::{ATTENTION, DIM, paint};
use crate::show::tool::Length;
use crate::show::{self, Transcript};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Only reads.
    Log,
    /// Sent one prompt, and answers asks where there is a terminal.
    Turn,
    /// Also types prompts.
    Chat,
}

pub enum Input {
    Answer(Answer),
    Line(String),
    EditOutside,
    Interrupt,
    Leave,
}

pub struct SessionViewer {
    pub view: SessionView,
    /// The last event that has come, shown or not.
    pub seen: u64,
    role: Role,
    /// None for JSON.
    transcript: Option<Transcript>,
    can_type: bool,
    /// The link and the trouble, as they were last shown.
    told: (Link, Option<Error>),
    presented: HashSet<String>,
    decoder: Decoder,
    editor: Editor,
    /// One read of the keyboard may give several inputs.
    inputs: VecDeque<Input>,
    began: Instant,
    keyboard: Option<Keyboard>,
    /// Set while the editor is on screen.
    drawn: Option<InlineEditor>,
}

impl SessionViewer {
    pub fn new(view: SessionView, role: Role, json: bool) -> Self {
        Self {
            transcript: (!json).then(|| Transcript::new(&view.dir, role == Role::Turn)),
            can_type: super::is_interactive() && !json && role != Role::Log,
            view,
            seen: 0,
            role,
            told: (Link::Up, None),
            presented: HashSet::new(),
            decoder: Decoder::default(),
            editor: Editor::for_asks(),
            inputs: VecDeque::new(),
            began: Instant::now(),
            keyboard: None,
            drawn: None,
        }
    }

    /// Gives the editor its history, its draft and its completion.
    pub fn edit_prompts(&mut self, home: &Home) {
        self.editor = Editor::open(home, &self.view.id);
        self.editor.load_history();
    }

    pub fn typing(&mut self) -> &mut Typing {
        &mut self.editor.typing
    }

    /// Lets another program have the terminal. An open ask is put again afterwards.
    pub fn step_aside(&mut self) {
        self.close_editor();
        self.end_line();
        self.keyboard = None;
        if let Some(asking) = self.editor.typing.asking() {
            self.presented.remove(&asking.ask.ask_id);
            self.editor.typing.set_ask(None);
        }
    }

    pub fn show_tools_in_full(&mut self) {
        if let Some(transcript) = &mut self.transcript {
            transcript.length = Length::Full;
        }
    }

    pub fn can_type(&self) -> bool {
        self.can_type
    }

    pub fn show(&mut self, raw: &RawEvent, event: Option<&Event>) {
        let Some(transcript) = &mut self.transcript else { return super::print_json_lines(&raw.line) };
        let shown = match event.map(|event| &event.body) {
            Some(Body::Result(result)) => transcript.event(&Body::Result(self.view.with_login_flags(result.clone()))),
            Some(body) => transcript.event(body),
            None => String::new(),
        };
        self.print(&shown);
    }

    fn print(&mut self, styled: &str) {
        match self.drawn.as_mut().map(|drawn| drawn.print(styled)) {
            Some(true) => self.draw(),
            None if !styled.is_empty() => super::print(styled),
            _ => {}
        }
    }

    /// Draws the editor again, if it is on screen.
    pub fn draw(&mut self) {
        if let Some(drawn) = &mut self.drawn {
            drawn.draw(&self.editor.typing, (self.role == Role::Chat).then_some(&self.view));
        }
    }

    fn end_line(&mut self) {
        let line_break = self.transcript.as_mut().map_or("", Transcript::line_break);
        self.print(line_break);
    }

    /// Says something that is no part of the transcript.
    pub fn tell(&mut self, styled: &str) {
        if self.drawn.is_some() || (std::io::stdout().is_terminal() && std::io::stderr().is_terminal()) {
            self.end_line();
        }
        if self.drawn.is_some() { self.print(styled) } else { super::eprint(styled) }
    }

    pub fn remark(&mut self, text: &str) {
        self.tell(&(paint(DIM, text) + "\n"));
    }

    /// Tells of the link and of asks as they now stand. Call it before each wait for input.
    pub fn catch_up(&mut self) {
        let (link, trouble) = std::mem::replace(&mut self.told, (self.view.link, self.view.trouble.clone()));
        let machine = self.view.machine.clone();
        match (link, self.view.link) {
            (Link::Up, Link::Down)
                if matches!(self.view.allocation, Some(Allocation::Released | Allocation::Pending { .. })) =>
            {
                self.remark(&format!("{machine} is not there now; it is created when it is needed"))
            }
            (Link::Up, Link::Down) => {
                self.tell(&(paint(ATTENTION, &format!("the link to {machine} is down; its agents go on")) + "\n"))
            }
            (Link::Down, Link::Up) => self.remark(&format!("the link to {machine} is back")),
            _ => {}
        }
        if let Some(new) = self.view.trouble.clone().filter(|new| Some(new) != trouble.as_ref()) {
            self.tell(&show::error(&new));
        }
        if let Some(gone) = self.editor.typing.asking().filter(|asking| !self.view.asks.contains(&asking.ask)) {
            self.presented.remove(&gone.ask.ask_id);
            self.editor.typing.set_ask(None);
            self.resume_streaming();
        }
        // An ask comes after the events that led to it.
        while self.editor.typing.asking().is_none()
            && self.is_current()
            && let Some(ask) = self.view.asks.iter().find(|ask| !self.presented.contains(&ask.ask_id)).cloned()
        {
            self.presented.insert(ask.ask_id.clone());
            let subject = self.transcript.as_mut().map(|transcript| transcript.subject_of(&ask));
            self.print(&subject.unwrap_or_default());
            if self.can_type {
                self.editor.typing.set_ask(Some(ask));
                self.prompt();
            } else {
                self.tell(&(paint(ATTENTION, &AskDialogue::new(ask).instructions(&self.view)) + "\n"));
            }
        }
    }

    /// The answer to this ask has failed, so it is put again while it is open.
    pub fn ask_again(&mut self, ask_id: &str) {
        self.presented.remove(ask_id);
    }

    pub fn is_current(&self) -> bool {
        self.seen >= self.view.last_seq || self.view.link == Link::Down && self.seen > 0
    }

    fn now(&self) -> Millis {
        self.began.elapsed().as_millis() as Millis
    }

    fn prompt(&mut self) {
        let Some(prompt) = self.editor.typing.asking().map(AskDialogue::prompt) else { return };
        self.open_editor_below(&prompt);
        self.editor.typing.shown(self.now());
    }

    /// Shows the line to type in. While the agent works, typing or an ask does that.
    pub fn open_editor(&mut self) {
        if self.can_type && self.drawn.is_none() {
            self.open_editor_below("");
        }
    }

    /// The keyboard is ready before the question shows, so that no key that follows it is discarded.
    fn open_editor_below(&mut self, question: &str) {
        self.end_line();
        if self.drawn.is_some() {
            return self.print(question);
        }
        self.open_keyboard();
        if let Some(keyboard) = &self.keyboard {
            keyboard.expect_keys();
            if self.role == Role::Turn {
                keyboard.discard_typed();
            }
        }
        self.print(question);
        if self.keyboard.is_some() {
            self.drawn = Some(InlineEditor::default());
            self.draw();
        }
    }

    fn open_keyboard(&mut self) {
        if self.keyboard.is_none() {
            self.keyboard = Keyboard::open().inspect(Keyboard::expect_typing);
        }
        self.keyboard.iter_mut().for_each(|keyboard| keyboard.mark_pastes(true));
    }

    /// The host may follow an answer with a question of its own, such as for a password.
    fn make_way_for_the_host(&mut self) {
        self.close_editor();
        match &mut self.keyboard {
            // A terminal that reads whole lines meanwhile would swallow a Ctrl-D.
            Some(keyboard) if self.role == Role::Chat => {
                keyboard.mark_pastes(false);
                keyboard.expect_typing();
            }
            _ => self.keyboard = None,
        }
    }

    fn close_editor(&mut self) {
        let unfinished = self.drawn.take().map(InlineEditor::close).unwrap_or_default();
        self.print(&unfinished);
    }

    /// Lets the transcript stream again, unless there is more to type.
    fn resume_streaming(&mut self) {
        if self.editor.typing.asking().is_some() {
            return;
        }
        if self.role == Role::Turn {
            self.close_editor();
            self.keyboard = None;
        } else if self.editor.typing.field.is_empty() {
            self.close_editor();
            if let Some(keyboard) = &self.keyboard {
                keyboard.expect_typing();
            }
        }
    }

    /// Safe to cancel.
    pub async fn input(&mut self) -> Input {
        loop {
            if let Some(input) = self.inputs.pop_front() {
                if matches!(input, Input::Answer(_)) {
                    self.make_way_for_the_host();
                }
                return input;
            }
            if self.role == Role::Chat && self.can_type {
                self.open_keyboard();
            }
            let Some(keyboard) = &self.keyboard else { return std::future::pending().await };
            let presses = tokio::select! {
                typed = keyboard.read() => if typed.is_empty() { return Input::Leave } else { self.decoder.feed(&typed) },
                () = tokio::time::sleep(ESCAPE_WAIT), if self.decoder.holds_escape() => Vec::from_iter(self.decoder.take_escape()),
                () = self.editor.work() => Vec::new(),
            };
            let now = self.now();
            let outcomes: Vec<_> =
                presses.into_iter().filter_map(|press| self.editor.typing.press(press, now)).collect();
            self.editor.changed(&self.view);
            self.draw();
            self.open_editor();
            for outcome in outcomes {
                self.act_on(outcome);
            }
        }
    }

    fn act_on(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Answer { ask_id, decision } => {
                let terms = Terms { interactive: true, ..Terms::default() };
                self.inputs.push_back(Input::Answer(Answer { ask: ask_id, decision, terms }));
            }
            Outcome::Step => self.prompt(),
            Outcome::TooSoon(key) => {
                self.remark(&too_soon(&key));
                self.prompt();
            }
            Outcome::Text(text) if self.role == Role::Chat => {
                let is_prompt = matches!(slash::read(&text, &self.view), Ok(Entered::Prompt { .. }));
                self.inputs.push_back(Input::Line(text));
                if is_prompt && self.editor.typing.asking().is_some() {
                    self.remark("that goes to the agent as a prompt; the ask is still open, and takes one key");
                }
                self.prompt();
                self.resume_streaming();
            }
            Outcome::Text(text) => {
                self.remark(&format!("that is no answer, and was not sent: {text}"));
                self.prompt();
            }
            Outcome::Interrupt => self.inputs.push_back(Input::Interrupt),
            Outcome::EditOutside if self.role == Role::Chat => self.inputs.push_back(Input::EditOutside),
            Outcome::EditOutside => {}
            Outcome::Leave => self.inputs.push_back(Input::Leave),
            Outcome::ClearScreen => {
                super::write_codes("\x1b[H\x1b[2J");
                self.close_editor();
                let ask = self.editor.typing.asking().map(|asking| &asking.ask);
                let subject = ask.map(|ask| Transcript::new(&self.view.dir, false).subject_of(ask));
                self.print(&subject.unwrap_or_default());
                self.prompt();
                self.open_editor();
            }
        }
    }
}

impl Drop for SessionViewer {
    fn drop(&mut self) {
        // This saves the draft. It comes first, since output to a terminal that has closed ends the process.
        self.editor = Editor::for_asks();
        self.close_editor();
        self.end_line();
    }
}
