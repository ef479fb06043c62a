//! What keys do in the chat.

use drover_protocol::domain::access::Terms;
use drover_protocol::domain::ask::Decision;
use drover_protocol::host::{Answer, Interrupt, Link, Send};
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::{Code, Result};
use drover_system::{clock, identity};
use ratatui::layout::Position;

use crate::editor::slash::{self, Entered};
use crate::editor::{Field, Key, Outcome, Press, too_soon};
use crate::show::queue::IN_OUTBOX;
use crate::ui::app::{App, Focus, Outside, Overlay};
use crate::ui::help::Help;

impl App {
    pub fn press_in_chat(&mut self, press: Press) {
        let Some(chat) = &mut self.chat else { return };
        let typing = &mut chat.editor.typing;
        match press.key {
            Key::Escape if !typing.has_open_menu() => return self.leave_chat(),
            Key::BackTab if !typing.has_open_menu() => return self.focus = Focus::List,
            Key::Letter('?') if typing.field.is_empty() && press.is_alone => {
                return self.overlay = Some(Overlay::Help(Help::default()));
            }
            _ => {}
        }
        let had_text = !typing.field.is_empty();
        let outcome = typing.press(press, clock::now());
        match outcome {
            Some(Outcome::Answer { ask_id, decision }) => self.answer(ask_id, decision),
            Some(Outcome::TooSoon(key)) => self.banner.warn(&too_soon(&key)),
            Some(Outcome::Text(line)) => self.enter_line(&line),
            Some(Outcome::Interrupt) => self.interrupt(had_text),
            Some(Outcome::Leave) => self.quit(),
            Some(Outcome::EditOutside) => self.outside = Some(Outside::Editor),
            Some(Outcome::Step | Outcome::ClearScreen) | None => {}
        }
        self.editor_changed();
    }

    /// The first Escape after a search goes back to the end.
    fn leave_chat(&mut self) {
        match self.chat.as_mut().filter(|chat| !chat.view.is_at_end() || !chat.marked.is_empty()) {
            Some(chat) => {
                chat.view.go_to_end();
                chat.marked.clear();
            }
            None => self.focus = Focus::List,
        }
    }

    fn answer(&mut self, ask_id: String, decision: Decision) {
        let Some(chat) = &mut self.chat else { return };
        chat.answered.insert(ask_id.clone());
        chat.view.go_to_end();
        self.banner.clear();
        let session_id = chat.session_id.clone();
        let answer = Answer { ask: ask_id.clone(), decision, terms: Terms { interactive: true, ..Terms::default() } };
        self.tasks.call(answer, move |app, receipt| match receipt {
            Ok(receipt) if receipt.in_outbox => app.banner.warn(IN_OUTBOX),
            Ok(_) => {}
            Err(error) => {
                app.banner.fail(&error);
                if let Some(chat) = app.chat_of(&session_id).filter(|_| error.code != Code::AlreadyAnswered) {
                    chat.answered.remove(&ask_id);
                }
            }
        });
    }

    /// A line that fails goes back into the editor.
    fn enter_line(&mut self, line: &str) {
        self.banner.clear();
        if let Err(error) = self.carry_out(line) {
            self.banner.fail(&error);
            self.chat.iter_mut().for_each(|chat| chat.editor.typing.give_back(line));
        }
    }

    fn carry_out(&mut self, line: &str) -> Result<()> {
        let Some(entered) = self.session().map(|session| slash::read(line, session)).transpose()? else {
            return Ok(());
        };
        let Some(chat) = &mut self.chat else { return Ok(()) };
        chat.view.go_to_end();
        chat.marked.clear();
        let args = match entered {
            Entered::Drover(args) => args,
            Entered::Prompt { text, now } => {
                if chat.editor.typing.asking().is_some() {
                    self.banner.warn("that is queued as a prompt; the ask is still open, and takes one key");
                }
                let session_id = chat.session_id.clone();
                self.send(session_id, text, now);
                return Ok(());
            }
            Entered::Help => {
                self.overlay = Some(Overlay::Help(Help::default()));
                return Ok(());
            }
            Entered::Quit => {
                self.quit();
                return Ok(());
            }
        };
        match (args.first().map(String::as_str), args.len() == 2) {
            (Some("diff"), true) => self.open_review(),
            (Some("queue"), true) => self.open_queue(),
            (Some("land"), true) => self.land(),
            (Some("publish"), true) => self.publish(),
            (Some("archive"), true) => self.offer_archive(),
            (Some("shell" | "open"), _) => self.outside = Some(Outside::Drover(args)),
            _ => chat.run_command(&self.tasks, line, &args)?,
        }
        Ok(())
    }

    pub fn send(&mut self, session_id: String, text: String, now: bool) {
        let words = PromptInput { text: text.clone(), attachments: Vec::new() };
        let send =
            Send { session: session_id.clone(), words, now, until_delivered: false, caller_env: Some(identity::env()) };
        self.tasks.call_in_order(send, move |app, receipt| {
            if let Err(error) = receipt {
                app.banner.fail(&error);
                app.give_back(&session_id, &text);
            }
        });
    }

    /// Ends the first of these that runs: a command of the user's, a job, or the session's turn.
    fn interrupt(&mut self, has_cleared_line: bool) {
        if let Some(command) = self.chat.as_ref().and_then(|chat| chat.command.as_ref()) {
            return command.interrupt();
        }
        if self.cancel_job() {
            return;
        }
        match self.session() {
            Some(session) if session.in_turn && session.link == Link::Up => {
                self.tasks.call(Interrupt { session: session.id.clone() }, |app, done| {
                    done.err().iter().for_each(|error| app.banner.fail(error))
                });
            }
            Some(session) if session.in_turn => {
                self.banner.warn(&format!("{} can't be reached, so its turn goes on", session.machine))
            }
            _ if has_cleared_line => self.banner.say("Up brings that text back"),
            _ => self.banner.say("no turn is running; Ctrl-D leaves"),
        }
    }

    /// The keys for the transcript, which work from the list too. Returns whether this was one.
    pub fn press_for_transcript(&mut self, key: &Key) -> bool {
        let Some(chat) = &mut self.chat else { return false };
        let page = chat.view.page();
        match key {
            Key::PageUp => self.scroll_transcript(-page),
            Key::PageDown => self.scroll_transcript(page),
            Key::Control('o') => {
                chat.view.shows_whole_outputs ^= true;
                self.banner.say(if chat.view.shows_whole_outputs {
                    "outputs are shown whole"
                } else {
                    "outputs are shortened"
                });
            }
            Key::Control('f') => {
                chat.finding = Some(Field::default());
                self.load_earlier(|_| {});
            }
            _ => return false,
        }
        true
    }

    pub fn scroll_transcript(&mut self, by: isize) {
        let Some(chat) = &mut self.chat else { return };
        chat.view.scroll(&mut chat.transcript, by);
        chat.view.forget_match();
        if by < 0 && chat.view.is_at_start(&mut chat.transcript) {
            self.load_earlier(|_| {});
        }
    }

    pub fn click_in_chat(&mut self, position: Position) {
        self.chat.iter_mut().for_each(|chat| chat.view.click(&mut chat.transcript, position));
        self.focus_chat();
    }

    pub(super) fn load_earlier(&mut self, then: fn(&mut App)) {
        let dir = self.session().map(|session| session.dir.clone()).unwrap_or_default();
        self.chat.iter_mut().for_each(|chat| chat.load_earlier(&self.tasks, &dir, then));
    }

    pub fn press_in_find(&mut self, key: &Key) {
        let Some(chat) = &mut self.chat else { return };
        let Some(field) = &mut chat.finding else { return };
        match key {
            Key::Escape | Key::Control('c') => chat.finding = None,
            Key::Enter | Key::Up | Key::Control('f') => self.find_next(true),
            Key::Down => self.find_next(false),
            key if field.press_in_line(key) => {
                field.text().clone_into(&mut chat.marked);
                chat.view.forget_match();
            }
            key => drop(self.press_for_transcript(key)),
        }
    }

    fn find_next(&mut self, is_backwards: bool) {
        let Some(chat) = self.chat.as_mut().filter(|chat| !chat.marked.is_empty()) else { return };
        self.banner.clear();
        if chat.view.find(&mut chat.transcript, &chat.marked, is_backwards) {
            return;
        }
        if is_backwards && chat.earlier_events() > 0 {
            // It is started anew, so that the search goes on when it has ended.
            chat.loading_earlier = None;
            return self.load_earlier(|app| app.find_next(true));
        }
        self.banner.say(if is_backwards { "no earlier match" } else { "no later match" });
    }
}
