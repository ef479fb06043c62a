//! A WebSocket whose messages are JSON.

use axum::extract::ws::{Message, WebSocketUpgrade};
use axum::response::Response;
use drover_protocol::format::json;
use serde::Serialize;
use tokio::sync::mpsc;

use crate::public::SOCKET_PROTOCOL;
use crate::visitor::Visitor;

pub struct ToPage(mpsc::Sender<String>);

impl ToPage {
    /// Waits while the page reads slowly. None once it has left.
    pub async fn send(&self, message: &impl Serialize) -> Option<()> {
        self.send_line(&json::line(message)).await
    }

    pub async fn send_line(&self, line: &[u8]) -> Option<()> {
        self.0.send(String::from_utf8_lossy(line).into_owned()).await.ok()
    }

    pub async fn closed(&self) {
        self.0.closed().await;
    }
}

/// Its messages end when the page has left.
pub type FromPage = mpsc::UnboundedReceiver<String>;

/// The socket closes when `work` has ended. If the page leaves first, `work` goes on, so that it can clean up.
pub fn respond<F: Future<Output = Option<()>> + Send + 'static>(
    upgrade: WebSocketUpgrade,
    visitor: Visitor,
    work: impl FnOnce(ToPage, FromPage) -> F + Send + 'static,
) -> Response {
    upgrade.protocols([SOCKET_PROTOCOL]).on_upgrade(async move |mut socket| {
        let mut removed = std::pin::pin!(visitor.removed());
        let (to_page, mut outgoing) = mpsc::channel(16);
        let (incoming, from_page) = mpsc::unbounded_channel();
        tokio::spawn(work(ToPage(to_page), from_page));
        loop {
            tokio::select! {
                () = &mut removed => return,
                message = socket.recv() => match message {
                    Some(Ok(Message::Text(text))) => drop(incoming.send(text.to_string())),
                    Some(Ok(_)) => {}
                    _ => return,
                },
                text = outgoing.recv() => {
                    let is_last = text.is_none();
                    if socket.send(text.map_or(Message::Close(None), Message::text)).await.is_err() || is_last {
                        return;
                    }
                }
            }
        }
    })
}
