//! All that the client holds, and how it follows the host.

use std::collections::{HashMap, VecDeque};

use drover_client::Overview;
use drover_protocol::Result;
use drover_protocol::host::{HostNote, SessionView};

use super::banner::Banner;
use super::chat::Chat;
use super::dialog::Dialog;
use super::help::Help;
use super::list::SessionList;
use super::prose::Prose;
use super::queue::QueueView;
use super::review::{Comment, Review, as_prompt};
use super::search::SearchView;
use super::start::StartForm;
use super::tasks::{Job, Tasks};
use super::theme::Theme;
use crate::editor::{Editor, Field};

/// The id under which the start form's task is kept as a draft.
const NEW_SESSION: &str = "00000000000000000000000000";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Focus {
    List,
    Filter,
    Chat,
}

/// What covers the list and the chat, and has the keys.
pub enum Overlay {
    Help(Help),
    Start,
    Queue(QueueView),
    Search(SearchView),
    Review(Box<Review>),
}

/// What needs the terminal for a while.
pub enum Outside {
    /// All is drawn anew afterwards.
    Nothing,
    Suspend,
    Editor,
    Drover(Vec<String>),
}

pub struct App {
    pub tasks: Tasks,
    pub overview: Overview,
    pub list: SessionList,
    /// That of the selected session.
    pub chat: Option<Chat>,
    pub focus: Focus,
    pub hides_list: bool,
    pub overlay: Option<Overlay>,
    /// The first one is shown.
    pub dialogs: VecDeque<Dialog>,
    pub banner: Banner,
    pub prose: Prose,
    pub jobs: Vec<Job>,
    /// It keeps its values from one start to the next.
    pub start_form: StartForm,
    /// Those that have not been sent, by session id.
    pub comments: HashMap<String, Vec<Comment>>,
    /// The id of a session that is to be opened once the host shows it.
    pub awaited: Option<String>,
    pub theme: Theme,
    pub has_colours: bool,
    pub outside: Option<Outside>,
    pub exit: Option<Result<()>>,
}

impl App {
    pub fn new(tasks: Tasks, awaited: Option<String>, theme: Option<Theme>) -> Self {
        tasks.follow_host();
        let start_form = StartForm::new(&Editor::open(&tasks.home, NEW_SESSION).typing.field.take());
        Self {
            tasks,
            overview: Overview::default(),
            list: SessionList::default(),
            chat: None,
            focus: Focus::List,
            hides_list: false,
            overlay: None,
            dialogs: VecDeque::new(),
            banner: Banner::default(),
            prose: Prose::default(),
            jobs: Vec::new(),
            start_form,
            comments: HashMap::new(),
            awaited,
            theme: theme.unwrap_or_default(),
            has_colours: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            outside: None,
            exit: None,
        }
    }

    pub fn take_note(&mut self, note: Option<HostNote>) {
        let known = self.overview.warnings.clone();
        self.overview.apply(note);
        for warning in self.overview.warnings.iter().filter(|warning| !known.contains(warning)) {
            self.banner.warn(&warning.message);
        }
        for ended in known.iter().filter(|warning| !self.overview.warnings.contains(warning)) {
            self.banner.withdraw(&ended.message);
        }
        self.list.sessions_changed();
    }

    /// The open session.
    pub fn session(&self) -> Option<&SessionView> {
        self.overview.sessions.get(&self.chat.as_ref()?.session_id)
    }

    /// The chat, if it is still that session's.
    pub fn chat_of(&mut self, session_id: &str) -> Option<&mut Chat> {
        self.chat.as_mut().filter(|chat| chat.session_id == session_id)
    }

    /// Brings the list and the chat in line with the host and with the selection.
    pub fn settle(&mut self) {
        if let Some(id) = self.awaited.take_if(|id| self.overview.sessions.contains_key(id)) {
            self.open(&id);
        }
        self.list.refresh(&self.overview);
        if self.list.selected.as_ref() != self.chat.as_ref().map(|chat| &chat.session_id) {
            self.change_chat();
        }
        self.follow_session();
        self.follow_in_review();
    }

    fn change_chat(&mut self) {
        // The keys were meant for the session that has gone.
        if self.focus == Focus::Chat {
            self.focus = Focus::List;
        }
        self.overlay.take_if(|overlay| matches!(overlay, Overlay::Queue(_) | Overlay::Review(_)));
        let session = self.list.selected.as_ref().and_then(|id| self.overview.sessions.get(id));
        self.chat = session.map(|session| Chat::open(&self.tasks, session));
    }

    /// Selects a session, and gives its editor the keys.
    pub fn open(&mut self, session_id: &str) {
        let Some(session) = self.overview.sessions.get(session_id) else { return };
        self.list.reveal(session);
        self.settle();
        self.focus_chat();
    }

    /// A terminal agent has an editor of its own, and an archived session takes no prompt.
    pub fn focus_chat(&mut self) {
        let takes_prompts = self.session().is_some_and(|session| !session.terminal && !session.archived);
        self.focus = if takes_prompts { Focus::Chat } else { Focus::List };
        if let Some(chat) = self.chat.as_mut().filter(|_| takes_prompts) {
            chat.editor.load_history();
        }
    }

    pub fn editor_changed(&mut self) {
        if let Some(chat) = &mut self.chat
            && let Some(session) = self.overview.sessions.get(&chat.session_id)
        {
            chat.editor.changed(session);
        }
    }

    /// The text that Ctrl-G is about.
    pub fn field_for_editor(&mut self) -> Option<&mut Field> {
        match &mut self.overlay {
            Some(Overlay::Start) => Some(&mut self.start_form.prompt),
            Some(Overlay::Queue(queue)) => queue.editing.as_mut().map(|(_, field)| field),
            Some(Overlay::Review(review)) => review.writing.as_mut(),
            _ => self.chat.as_mut().map(|chat| &mut chat.editor.typing.field),
        }
    }

    /// Puts a text that has not been sent into its session's draft.
    pub fn give_back(&mut self, session_id: &str, text: &str) {
        match self.chat_of(session_id) {
            Some(chat) => chat.editor.typing.give_back(text),
            None => Editor::open(&self.tasks.home, session_id).typing.give_back(text),
        }
    }

    pub async fn finish(mut self) -> Result<()> {
        self.keep_comment();
        let task = self.start_form.prompt.take();
        if !task.is_empty() {
            self.give_back(NEW_SESSION, &task);
        }
        for (session_id, comments) in std::mem::take(&mut self.comments).into_iter().filter(|(_, it)| !it.is_empty()) {
            self.give_back(&session_id, &as_prompt(&comments));
        }
        self.chat = None;
        self.tasks.finish_calls_in_order().await;
        self.exit.take().unwrap_or(Ok(()))
    }
}
