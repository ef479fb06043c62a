//! Streams one prompt's turn, for `run` and `send`.

use std::pin::pin;

use drover_client::{Feed, Item};
use drover_protocol::domain::queue::dropped;
use drover_protocol::domain::state::State;
use drover_protocol::domain::turn::{Outcome, TurnResult};
use drover_protocol::host::{Answer, Interrupt, Link, Send, SessionView};
use drover_protocol::ids::CommandId;
use drover_protocol::session::event::{Body, System};
use drover_protocol::wire::frame::RawEvent;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use tokio::signal::unix::{SignalKind, signal};

use super::{Context, Exit};
use crate::client::Client;
use crate::console::{Input, Role, SessionViewer};
use crate::show;
use crate::show::queue::IN_OUTBOX;

/// A new session is shown from its first event.
pub async fn follow_first(context: &mut Context, session: SessionView, prompt_id: String) -> Exit {
    let viewer = SessionViewer::new(session, Role::Turn, context.json);
    Turn { viewer, prompt_id, is_json: context.json, has_begun: true, is_ending: false }
        .follow(context, std::future::pending())
        .await
}

pub async fn send_and_follow(context: &mut Context, session: SessionView, send: Send) -> Exit {
    let prompt_id = clock::new_id();
    let mut sender = Client::new(context.client.home.clone());
    let mut viewer = SessionViewer::new(session, Role::Turn, context.json);
    viewer.seen = viewer.view.last_seq;
    if viewer.view.link == Link::Down {
        viewer.catch_up();
        viewer.remark(IN_OUTBOX);
    }
    let send = Send { session: viewer.view.id.clone(), until_delivered: true, ..send };
    let refused = async {
        match sender.call_as(&CommandId::new(&prompt_id), &send).await {
            Ok(_) => std::future::pending().await,
            Err(refusal) => refusal,
        }
    };
    Turn { viewer, prompt_id: prompt_id.clone(), is_json: context.json, has_begun: false, is_ending: false }
        .follow(context, refused)
        .await
}

struct Turn {
    viewer: SessionViewer,
    prompt_id: String,
    is_json: bool,
    has_begun: bool,
    /// The user has pressed Ctrl-C once.
    is_ending: bool,
}

impl Turn {
    async fn follow(mut self, context: &mut Context, refused: impl Future<Output = Error>) -> Exit {
        let mut feed = Feed::after(&context.client.home, &self.viewer.view.id, self.viewer.seen);
        let mut control_c = signal(SignalKind::interrupt()).map_err(|cause| Error::io("handle Ctrl-C", cause))?;
        let mut refused = pin!(refused);
        loop {
            self.viewer.catch_up();
            let input = tokio::select! {
                refusal = &mut refused => return Err(refusal),
                item = feed.next() => match self.take(item?)? {
                    Some(result) => return exit_for(&result, context.json),
                    None => continue,
                },
                input = self.viewer.input() => input,
                _ = control_c.recv() => Input::Interrupt,
            };
            match input {
                Input::Answer(decision) => answer(&mut context.client, &mut self.viewer, &decision).await,
                Input::Interrupt if self.has_begun && !self.is_ending && self.viewer.view.link == Link::Up => {
                    self.is_ending = true;
                    interrupt(&context.client, &self.viewer);
                }
                _ => return Err(self.left()),
            }
        }
    }

    fn take(&mut self, item: Item) -> Result<Option<TurnResult>> {
        match item {
            Item::Event(raw) => return self.event(&raw),
            Item::View(view) => {
                if let Some(gone) = view.trouble.as_ref().filter(|trouble| trouble.code == Code::UnknownSession) {
                    return Err(gone.clone());
                }
                let is_held = |view: &SessionView| view.queued > 0 && matches!(view.state, State::Paused | State::Done);
                if !self.has_begun && view.state == State::Paused && is_held(&view) && !is_held(&self.viewer.view) {
                    self.viewer.remark(&format!("the queue is held; drover resume {} lets it go on", view.name));
                }
                self.viewer.view = *view;
            }
            Item::End => {}
        }
        Ok(None)
    }

    fn event(&mut self, raw: &RawEvent) -> Result<Option<TurnResult>> {
        self.viewer.seen = raw.seq;
        let event = if raw.is_stream && self.is_json { None } else { raw.parse().ok() };
        match event.as_ref().map(|event| &event.body) {
            Some(Body::User { prompt_id: Some(id), .. }) if *id == self.prompt_id => self.has_begun = true,
            Some(Body::System(System::Queued { prompt_id, .. })) if *prompt_id == self.prompt_id => {
                self.viewer.remark("queued")
            }
            Some(Body::System(System::Dequeued { prompt_ids, .. })) if prompt_ids.contains(&self.prompt_id) => {
                return Err(dropped());
            }
            _ => {}
        }
        if !self.has_begun {
            return Ok(None);
        }
        self.viewer.show(raw, event.as_ref());
        Ok(match event.map(|event| event.body) {
            Some(Body::Result(result)) => Some(self.viewer.view.with_login_flags(result)),
            _ => None,
        })
    }

    fn left(&self) -> Error {
        let name = &self.viewer.view.name;
        Error::new(
            Code::Interrupted,
            if self.has_begun { "left while the turn runs" } else { "left while the prompt waits; it will still run" },
        )
        .hint(format!("drover attach {name} shows it, and drover stop {name} ends it"))
    }
}

/// With `--json`, the `result` event is the last line, and carries any error.
fn exit_for(result: &TurnResult, json: bool) -> Exit {
    match (result.error(), result.subtype) {
        (Some(error), _) if !json => Err(error),
        (Some(error), _) => Ok(error.code.exit_code()),
        (None, Outcome::Interrupted) => Ok(Code::Interrupted.exit_code()),
        (None, _) => Ok(0),
    }
}

pub async fn answer(client: &mut Client, viewer: &mut SessionViewer, answer: &Answer) {
    match client.call(answer).await {
        Ok(receipt) if receipt.in_outbox => viewer.remark(IN_OUTBOX),
        Ok(_) => {}
        Err(error) => {
            viewer.tell(&show::error(&error));
            if error.code != Code::AlreadyAnswered {
                viewer.ask_again(&answer.ask);
            }
        }
    }
}

/// The transcript goes on meanwhile, and shows the outcome.
pub fn interrupt(client: &Client, viewer: &SessionViewer) {
    let mut client = Client::new(client.home.clone());
    let session = viewer.view.id.clone();
    tokio::spawn(async move { client.call(&Interrupt { session }).await });
}
