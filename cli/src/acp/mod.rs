//! `drover acp`: serves any agent on any machine to an editor, as an ACP agent on stdio.

mod conversation;
mod omitted_fields;
mod prompt;
mod requests;
mod stdio;
mod tool_calls;
mod updates;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use agent_client_protocol::v1::schema::{SessionId, SessionNotification, SessionUpdate};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{self as acp, Agent, ErrorCode, UntypedMessage};
use drover_client::Client;
use drover_protocol::host::Subject;
use drover_protocol::{Code, Error, Result};
use drover_system::home::Home;
use tokio::sync::mpsc;
use tokio::task::{LocalSet, spawn_local};

use self::conversation::Conversation;

struct Editor {
    connection: ConnectionTo<acp::Client>,
    home: Home,
    subject: Subject,
    conversations: RefCell<HashMap<SessionId, Rc<Conversation>>>,
}

/// A request, or without a responder a notification.
struct Incoming {
    message: UntypedMessage,
    responder: Option<Responder>,
}

/// Serves until the editor hangs up. Its sessions go on.
pub async fn serve(home: Home, subject: Subject) -> Result<()> {
    // The library's handlers have to be `Send`, and hold up later messages. So they only pass each message on.
    let (requests, mut incoming) = mpsc::unbounded_channel();
    let notifications = requests.clone();
    let serving = Agent
        .v1()
        .on_receive_request(
            async move |message: UntypedMessage, responder, _| {
                requests
                    .send(Incoming { message, responder: Some(responder) })
                    .map_err(|_| acp::Error::internal_error())
            },
            acp::on_receive_request!(),
        )
        .on_receive_notification(
            async move |message: UntypedMessage, _| {
                notifications.send(Incoming { message, responder: None }).map_err(|_| acp::Error::internal_error())
            },
            acp::on_receive_notification!(),
        )
        .connect_with(stdio::transport(), async |connection: ConnectionTo<acp::Client>| {
            let editor = Rc::new(Editor { connection, home, subject, conversations: RefCell::default() });
            loop {
                tokio::select! {
                    biased;
                    Some(next) = incoming.recv() => spawn_local(Rc::clone(&editor).receive(next)),
                    () = editor.connection.incoming_closed() => return Ok(()),
                };
                // A request that needs no host is answered even if the editor hangs up right after it.
                tokio::task::yield_now().await;
            }
        });
    let served = LocalSet::new().run_until(serving).await;
    served.map_err(|cause| Error::new(Code::Io, format!("the connection to the editor failed: {cause}")))
}

impl Editor {
    async fn receive(self: Rc<Self>, Incoming { message, responder }: Incoming) {
        let outcome = self.carry_out(&message).await;
        if let Some(responder) = responder {
            // This fails only once the editor has hung up.
            let _ = responder.respond_with_result(outcome.map_err(|error| refusal(&error)));
        }
    }

    fn update(&self, session: &SessionId, update: SessionUpdate) {
        // This fails only once the editor has hung up.
        let _ = self.connection.send_notification(SessionNotification::new(session.clone(), update));
    }

    fn client(&self) -> Client {
        Client::new(self.home.clone())
    }

    fn conversation(&self, session: &SessionId) -> Result<Rc<Conversation>> {
        let found = self.conversations.borrow().get(session).cloned();
        found.ok_or_else(|| Error::new(Code::UnknownSession, "that session is not open here").hint("load it first"))
    }
}

fn refusal(error: &Error) -> acp::Error {
    let code = match error.code {
        Code::UnknownCommand => ErrorCode::METHOD_NOT_FOUND,
        Code::BadRequest | Code::Usage | Code::UnknownMode => ErrorCode::INVALID_PARAMS,
        Code::UnknownSession => ErrorCode::RESOURCE_NOT_FOUND,
        _ => ErrorCode::INTERNAL_ERROR,
    };
    let hint = error.hint.as_ref().map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
    acp::Error::new(code, format!("{error}{hint}")).data(serde_json::json!({"code": error.code}))
}
