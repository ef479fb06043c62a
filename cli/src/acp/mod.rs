//! `drover acp`: an ACP agent on stdio, behind which is any agent on any machine.

mod conversation;
mod requests;
mod updates;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use drover_client::Client;
use drover_protocol::format::json;
use drover_protocol::format::lines::LineSplitter;
use drover_protocol::host::Subject;
use drover_protocol::{Code, Error, Result};
use drover_system::home::Home;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::sync::oneshot;
use tokio::task::{LocalSet, spawn_local};

use self::conversation::Conversation;
use crate::console;

struct Editor {
    home: Home,
    subject: Subject,
    conversations: RefCell<HashMap<String, Rc<Conversation>>>,
    /// Our requests that the editor has yet to answer.
    awaited: RefCell<HashMap<u64, oneshot::Sender<Value>>>,
    last_id: Cell<u64>,
}

/// Serves until the editor hangs up. Its sessions go on.
pub async fn serve(home: Home, subject: Subject) {
    let editor = Rc::new(Editor {
        home,
        subject,
        conversations: RefCell::default(),
        awaited: RefCell::default(),
        last_id: Cell::new(0),
    });
    let reading = async {
        let (mut stdin, mut lines) = (tokio::io::stdin(), LineSplitter::default());
        loop {
            lines.input().reserve(64 << 10);
            if !stdin.read_buf(lines.input()).await.is_ok_and(|read| read > 0) {
                return;
            }
            while let Some(line) = lines.next_line() {
                match line.and_then(json::parse_outside) {
                    Ok(message) => editor.receive(message),
                    Err(error) => send(json!({"id": null, "error": {"code": -32700, "message": error.message}})),
                }
            }
        }
    };
    LocalSet::new().run_until(reading).await;
}

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    console::print_json(&message);
}

fn update(session_id: &str, update: &Value) {
    send(json!({"method": "session/update", "params": {"sessionId": session_id, "update": update}}));
}

impl Editor {
    fn receive(self: &Rc<Self>, message: Value) {
        if !message["method"].is_string() {
            let awaited = message["id"].as_u64().and_then(|id| self.awaited.borrow_mut().remove(&id));
            if let Some(awaited) = awaited {
                let _ = awaited.send(message["result"].clone());
            }
            return;
        }
        let editor = Rc::clone(self);
        spawn_local(async move {
            let outcome = editor.carry_out(message["method"].as_str().unwrap_or_default(), &message["params"]).await;
            if let Some(id) = message.get("id") {
                send(outcome.map_or_else(
                    |error| json!({"id": id, "error": refusal(&error)}),
                    |result| json!({"id": id, "result": result}),
                ));
            }
        });
    }

    /// Returns the request's id too. Its answer is null if the editor refuses it.
    fn request(&self, method: &str, params: Value) -> (u64, oneshot::Receiver<Value>) {
        let (id, (answerer, answer)) = (self.last_id.get() + 1, oneshot::channel());
        self.last_id.set(id);
        self.awaited.borrow_mut().insert(id, answerer);
        send(json!({"id": id, "method": method, "params": params}));
        (id, answer)
    }

    fn withdraw(&self, id: u64) {
        if self.awaited.borrow_mut().remove(&id).is_some() {
            send(json!({"method": "$/cancel_request", "params": {"requestId": id}}));
        }
    }

    fn client(&self) -> Client {
        Client::new(self.home.clone())
    }

    fn conversation(&self, params: &Value) -> Result<Rc<Conversation>> {
        let found = params["sessionId"].as_str().and_then(|id| self.conversations.borrow().get(id).cloned());
        found.ok_or_else(|| Error::new(Code::UnknownSession, "that session is not open here").hint("load it first"))
    }
}

fn refusal(error: &Error) -> Value {
    let code = match error.code {
        Code::UnknownCommand => -32601,
        Code::BadRequest | Code::Usage | Code::UnknownMode => -32602,
        Code::UnknownSession => -32002,
        _ => -32603,
    };
    let hint = error.hint.as_ref().map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
    json!({"code": code, "message": format!("{error}{hint}"), "data": {"code": error.code}})
}
