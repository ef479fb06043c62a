//! The open session: its transcript, its ask, its queue and its editor.

mod draw;
mod keys;
mod loading;
mod local_command;

use std::collections::HashSet;

use drover_protocol::domain::queue::WaitingPrompt;
use drover_protocol::domain::screen::{Screen, ScreenStep};
use drover_protocol::host::{Link, ListQueue, SessionView, ViewScreen};

use self::local_command::LocalCommand;
use super::app::App;
use super::tasks::{Owned, Tasks};
use super::transcript::{Transcript, View};
use crate::editor::{Editor, Field};

pub struct Chat {
    pub session_id: String,
    pub editor: Editor,
    transcript: Transcript,
    view: View,
    /// The text to find in the transcript, while that has the keys.
    pub finding: Option<Field>,
    /// What is marked in the transcript.
    marked: String,
    pub queue: Vec<WaitingPrompt>,
    /// The session's counts and the latest event about its queue, when the queue was last asked for.
    queue_asked_at: (usize, usize, u64),
    queue_event_seq: u64,
    /// A terminal agent's last lines, and the event at which they were last asked for.
    screen: (String, Option<u64>),
    /// The asks whose answers are on their way.
    answered: HashSet<String>,
    /// The ask whose whole text has been put into the transcript.
    spelled_out: Option<String>,
    command: Option<LocalCommand>,
    /// The search hit to go to, once it is loaded.
    wanted_event: Option<u64>,
    _following: Owned,
    loading_earlier: Option<Owned>,
}

impl Chat {
    pub fn open(tasks: &Tasks, session: &SessionView) -> Self {
        Self {
            session_id: session.id.clone(),
            editor: Editor::open(&tasks.home, &session.id),
            transcript: Transcript::new(&session.dir),
            view: View::default(),
            finding: None,
            marked: String::new(),
            queue: Vec::new(),
            queue_asked_at: Default::default(),
            queue_event_seq: 0,
            screen: Default::default(),
            answered: HashSet::new(),
            spelled_out: None,
            command: None,
            wanted_event: None,
            _following: loading::follow(tasks, session),
            loading_earlier: None,
        }
    }

    pub fn go_to_event(&mut self, seq: u64, wanted: &str) {
        self.wanted_event = Some(seq);
        wanted.clone_into(&mut self.marked);
    }

    /// Puts the session's first ask that has no answer yet to the user.
    fn follow_asks(&mut self, session: &SessionView) {
        self.answered.retain(|id| session.asks.iter().any(|ask| ask.ask_id == *id));
        let next = session.asks.iter().find(|ask| !self.answered.contains(&ask.ask_id));
        let typing = &mut self.editor.typing;
        if typing.asking().map(|asking| &asking.ask) != next {
            typing.set_ask(next.cloned());
        }
    }
}

impl App {
    /// Fetches what the open session's view says has changed.
    pub fn follow_session(&mut self) {
        let Some(chat) = &mut self.chat else { return };
        let Some(session) = self.overview.sessions.get(&chat.session_id) else { return };
        chat.follow_asks(session);
        let id = session.id.clone();
        let queue_is_at = (session.queued, session.outbox, chat.queue_event_seq);
        if session.queued == 0 {
            chat.queue.clear();
        }
        let has_queue_changed =
            std::mem::replace(&mut chat.queue_asked_at, queue_is_at) != queue_is_at && session.queued > 0;
        if session.terminal
            && session.link == Link::Up
            && chat.screen.1.replace(session.last_seq) != Some(session.last_seq)
        {
            let id = id.clone();
            self.tasks.call(
                ViewScreen(Screen { session_id: id.clone(), step: ScreenStep::Text }),
                move |app, output| {
                    if let Some((chat, text)) = app.chat_of(&id).zip(output.ok().and_then(|output| output.text)) {
                        chat.screen.0 = text;
                    }
                },
            );
        }
        if has_queue_changed {
            self.load_queue(id);
        }
    }

    pub fn load_queue(&self, id: String) {
        self.tasks.call_in_order(ListQueue { session: id.clone() }, move |app, queue| {
            if let Some((chat, queue)) = app.chat_of(&id).zip(queue.ok()) {
                chat.queue = queue;
            }
        });
    }

    /// A terminal's text changes with no event, as while the user is in it.
    pub fn reload_screen(&mut self) {
        self.chat.iter_mut().for_each(|chat| chat.screen.1 = None);
    }
}
