//! One session in the editor. It follows the journal, so a cut link or a new host only makes it wait.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use agent_client_protocol::RequestCancellationHandle;
use agent_client_protocol::v1::schema::{RequestPermissionOutcome, SessionId, StopReason};
use drover_client::{Feed, Item};
use drover_protocol::domain::ask::Ask;
use drover_protocol::domain::turn::{Outcome, TurnResult};
use drover_protocol::host::{Answer, Interrupt, Link, Send, SessionView};
use drover_protocol::ids::CommandId;
use drover_protocol::session::event::{Body, System};
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, spawn_local};

use super::updates::{ChunkKind, Updates};
use super::{Editor, tool_calls};

struct Prompt {
    id: String,
    has_begun: bool,
    ended: oneshot::Sender<Result<TurnResult>>,
}

pub struct Conversation {
    pub session_id: String,
    /// What the editor calls it.
    name: SessionId,
    prompts: RefCell<Vec<Prompt>>,
    /// By id, the asks that the editor must not be sent again. An open one has the handle that takes it back.
    asks: RefCell<HashMap<String, Option<RequestCancellationHandle>>>,
    following: Cell<Option<AbortHandle>>,
}

impl Conversation {
    pub async fn open(editor: &Rc<Editor>, name: &SessionId, session: &SessionView) -> Result<Rc<Self>> {
        let conversation = Rc::new(Self {
            session_id: session.id.clone(),
            name: name.clone(),
            prompts: RefCell::default(),
            asks: RefCell::default(),
            following: Cell::default(),
        });
        let (caught_up, history) = oneshot::channel();
        let task = spawn_local(Rc::clone(&conversation).follow(Rc::clone(editor), session.clone(), caught_up));
        conversation.following.set(Some(task.abort_handle()));
        history.await.map_err(|_| Error::new(Code::UnknownSession, "the session can't be followed"))?;
        Ok(conversation)
    }

    pub fn close(&self) {
        if let Some(following) = self.following.take() {
            following.abort();
        }
    }

    async fn follow(self: Rc<Self>, editor: Rc<Editor>, mut session: SessionView, caught_up: oneshot::Sender<()>) {
        let mut updates = Updates::default();
        let mut caught_up = Some(caught_up);
        let history_end = session.last_seq;
        let mut seen = 0;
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
                        editor.update(&self.name, ChunkKind::Thought.update(text));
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
            Body::System(System::Dequeued { prompt_ids, .. }) => {
                for prompt in self.prompts.borrow_mut().extract_if(.., |prompt| prompt_ids.contains(&prompt.id)) {
                    let _ = prompt.ended.send(Ok(TurnResult::interrupted()));
                }
            }
            Body::System(System::AskResolved { ask_id, .. }) => {
                if let Some(Some(request)) = self.asks.borrow_mut().insert(ask_id.clone(), None) {
                    // This fails only once the editor has hung up.
                    let _ = request.cancel();
                }
            }
            _ => {}
        }
        for change in updates.of(body, is_history) {
            editor.update(&self.name, change);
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
        let request = editor.connection.send_request(tool_calls::permission_request(&self.name, ask));
        self.asks.borrow_mut().insert(ask.ask_id.clone(), Some(request.cancellation_handle()));
        let editor = Rc::clone(editor);
        let ask = ask.ask_id.clone();
        let name = self.name.clone();
        spawn_local(async move {
            // Without a choice the ask stays open, for the cancel that follows or for another client.
            let Ok(response) = request.block_task().await else { return };
            let RequestPermissionOutcome::Selected(choice) = response.outcome else { return };
            let decision = tool_calls::decision(&choice.option_id.0);
            if let Err(error) =
                editor.client().call(&Answer { ask: ask.clone(), decision, terms: Default::default() }).await
                && error.code != Code::AlreadyAnswered
            {
                let text = format!("\n[{error}. In a terminal: drover allow {ask}]\n");
                editor.update(&name, ChunkKind::Message.update(text));
            }
        });
    }

    pub async fn prompt(&self, editor: &Editor, words: PromptInput) -> Result<StopReason> {
        let id = clock::new_id();
        let (ended, mut end) = oneshot::channel();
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
        let result = result?;
        if let Some(error) = result.error() {
            return Err(error);
        }
        Ok(if result.subtype == Outcome::Interrupted { StopReason::Cancelled } else { StopReason::EndTurn })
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
        // A prompt that waits in the queue gets no result, so dropping it here ends its request.
        self.prompts.borrow_mut().retain(|prompt| prompt.has_begun || !open.contains(&prompt.id));
        Ok(())
    }
}
