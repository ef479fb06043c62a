//! One session in the editor. It follows the journal, so a cut link or a new host only makes it wait.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use drover_client::{Feed, Item};
use drover_protocol::domain::ask::{Ask, Decision};
use drover_protocol::domain::turn::{Outcome, TurnResult};
use drover_protocol::host::{Answer, Interrupt, Link, Send, SessionView};
use drover_protocol::ids::CommandId;
use drover_protocol::session::event::{Body, System};
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, spawn_local};

use super::updates::{self, Updates};
use super::{Editor, update};

struct Prompt {
    id: String,
    has_begun: bool,
    ended: oneshot::Sender<Result<TurnResult>>,
}

pub struct Conversation {
    pub session_id: String,
    /// What the editor calls it.
    name: String,
    prompts: RefCell<Vec<Prompt>>,
    /// The editor's request for each open ask.
    asks: RefCell<HashMap<String, u64>>,
    following: Cell<Option<AbortHandle>>,
}

impl Conversation {
    pub async fn open(editor: &Rc<Editor>, name: &str, session: &SessionView) -> Result<Rc<Self>> {
        let conversation = Rc::new(Self {
            session_id: session.id.clone(),
            name: name.to_owned(),
            prompts: RefCell::default(),
            asks: RefCell::default(),
            following: Cell::default(),
        });
        let (caught_up, history) = oneshot::channel();
        let task = spawn_local(Rc::clone(&conversation).follow(Rc::clone(editor), session.clone(), caught_up));
        conversation.following.set(Some(task.abort_handle()));
        history
            .await
            .map_err(|_| Error::new(Code::UnknownSession, "the session can't be followed"))
            .map(|()| conversation)
    }

    pub fn close(&self) {
        if let Some(following) = self.following.take() {
            following.abort();
        }
    }

    async fn follow(self: Rc<Self>, editor: Rc<Editor>, mut session: SessionView, caught_up: oneshot::Sender<()>) {
        let (mut updates, mut caught_up, history_end, mut seen) =
            (Updates::default(), Some(caught_up), session.last_seq, 0);
        let mut feed = Feed::after(&editor.home, &self.session_id, 0);
        loop {
            match feed.next().await {
                Ok(Item::Event(raw)) => {
                    seen = raw.seq;
                    if let Ok(event) = raw.parse() {
                        self.event(&editor, &event.body, seen <= history_end, &mut updates);
                    }
                }
                Ok(Item::View(view)) => {
                    if view.link != session.link && !self.prompts.borrow().is_empty() {
                        let how = if view.link == Link::Up { "is back" } else { "is down; the turn goes on there" };
                        let text = format!("\n[The link to {} {how}.]\n", view.machine);
                        update(&self.name, &updates::chunk("agent_thought_chunk", &text));
                    }
                    session = *view;
                }
                Ok(Item::End) => {}
                Err(Error { code: Code::HostDown, .. }) => {
                    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                    feed = Feed::after(&editor.home, &self.session_id, seen);
                }
                Err(error) => {
                    for prompt in self.prompts.take() {
                        let _ = prompt.ended.send(Err(error.clone()));
                    }
                    return;
                }
            }
            if let Some(caught_up) = caught_up.take_if(|_| seen >= history_end || session.link == Link::Down) {
                let _ = caught_up.send(());
            }
            // The view has the host's own words for an ask. It is shown once its tool call has been.
            if caught_up.is_none() && seen >= session.last_seq {
                for ask in &session.asks {
                    self.ask(&editor, ask);
                }
            }
        }
    }

    fn event(&self, editor: &Editor, body: &Body, is_history: bool, updates: &mut Updates) {
        match body {
            Body::User { prompt_id: Some(id), .. } => {
                // The editor shows its own prompts already.
                if let Some(own) = self.prompts.borrow_mut().iter_mut().find(|prompt| prompt.id == *id) {
                    own.has_begun = true;
                    return;
                }
            }
            Body::System(System::AskResolved { ask_id, .. }) => {
                editor.withdraw(self.asks.borrow_mut().insert(ask_id.clone(), 0).unwrap_or(0))
            }
            _ => {}
        }
        for change in &updates.of(body, is_history) {
            update(&self.name, change);
        }
        if let Body::Result(result) = body {
            for prompt in self.prompts.borrow_mut().extract_if(.., |prompt| prompt.has_begun) {
                let _ = prompt.ended.send(Ok(result.clone()));
            }
        }
    }

    fn ask(&self, editor: &Rc<Editor>, ask: &Ask) {
        if self.asks.borrow().contains_key(&ask.ask_id) {
            return;
        }
        let (id, answer) = editor.request("session/request_permission", updates::permission(&self.name, ask));
        self.asks.borrow_mut().insert(ask.ask_id.clone(), id);
        let (editor, ask, name) = (Rc::clone(editor), ask.ask_id.clone(), self.name.clone());
        spawn_local(async move {
            // Without a choice it stays open, for the cancel that follows or for another face.
            let Some(choice) = answer.await.unwrap_or_default()["outcome"]["optionId"].as_str().map(str::to_owned)
            else {
                return;
            };
            let decision = match choice.strip_prefix(updates::ANSWER) {
                Some(text) => Decision::Answer { text: text.to_owned() },
                None if choice == "allow" || choice == "always" => Decision::Allow { always: choice == "always" },
                None => Decision::Deny { reason: None },
            };
            if let Err(error) =
                editor.client().call(&Answer { ask: ask.clone(), decision, terms: Default::default() }).await
                && error.code != Code::AlreadyAnswered
            {
                let text = format!("\n[{error}. In a terminal: drover allow {ask}]\n");
                update(&name, &updates::chunk("agent_message_chunk", &text));
            }
        });
    }

    pub async fn prompt(&self, editor: &Editor, words: PromptInput) -> Result<Value> {
        let (id, (ended, mut end)) = (clock::new_id(), oneshot::channel());
        self.prompts.borrow_mut().push(Prompt { id: id.clone(), has_begun: false, ended });
        let send = Send {
            session: self.session_id.clone(),
            words,
            now: false,
            until_delivered: true,
            caller_env: editor.subject.caller_env.clone(),
        };
        let mut client = editor.client();
        let result = tokio::select! {
            result = &mut end => result.unwrap_or_else(|_| Ok(TurnResult::interrupted())),
            Err(error) = async { client.call_as(&CommandId::new(&id), &send).await } => Err(error),
        };
        self.prompts.borrow_mut().retain(|prompt| prompt.id != id);
        match result.map(|result| (result.error(), result.subtype))? {
            (Some(error), _) => Err(error),
            (None, Outcome::Interrupted) => Ok(json!({"stopReason": "cancelled"})),
            (None, _) => Ok(json!({"stopReason": "end_turn"})),
        }
    }

    /// With the link down it keeps trying for as long as the turn is open.
    pub async fn cancel(&self, editor: &Editor) -> Result<()> {
        let open: Vec<String> = self.prompts.borrow().iter().map(|prompt| prompt.id.clone()).collect();
        let is_open = || self.prompts.borrow().iter().any(|prompt| open.contains(&prompt.id));
        while let Err(error) = editor.client().call(&Interrupt { session: self.session_id.clone() }).await {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            if error.code.exit_code() != Code::Unreachable.exit_code() || !is_open() {
                return Err(error);
            }
        }
        // One that waits in the queue gets no result of its own yet.
        self.prompts.borrow_mut().retain(|prompt| prompt.has_begun || !open.contains(&prompt.id));
        Ok(())
    }
}
