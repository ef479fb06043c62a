//! The sidecars that are connected to a keeper. A slow one never holds the keeper up: events reach
//! it through the journal, and it is only ever told that there are more.

use std::collections::HashMap;
use std::path::Path;

use drover_protocol::Error;
use drover_protocol::wire::command::{Reply, Request};
use drover_protocol::wire::frame::{Frame, NoNote};
use drover_system::clock::maybe;
use drover_system::duplex::Duplex;
use drover_system::socket;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::session::ClientId;
use crate::store::SessionFiles;

/// What a keeper sends besides replies.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum KeeperNote {
    /// The first line, and another whenever the journal has grown or the trouble has changed.
    Status { trouble: Option<Error> },
    #[serde(other)]
    Later,
}

/// Sends one request on a connection of its own. None if the session has no keeper now, or that ends meanwhile.
pub async fn ask_if_running<T: DeserializeOwned>(files: &SessionFiles, request: &Request) -> Option<Result<T, Error>> {
    let mut keeper = Duplex::over(socket::connect(&files.socket).await.ok()?);
    keeper.mux.send("", request.line.clone());
    loop {
        if let Frame::Reply(reply) = keeper.next::<KeeperNote>().await? {
            return Some(reply.into_result());
        }
    }
}

/// None when the client has hung up.
type Incoming = (ClientId, Option<Request>);

pub struct Clients {
    listener: UnixListener,
    /// The listener from when the agent started. A sandboxed agent still uses that socket after its file is deleted.
    former_listener: Option<UnixListener>,
    status: watch::Sender<Option<Error>>,
    replies: HashMap<ClientId, mpsc::UnboundedSender<Reply>>,
    requests: (mpsc::Sender<Incoming>, mpsc::Receiver<Incoming>),
    connections: JoinSet<ClientId>,
    accepted: ClientId,
}

impl Clients {
    /// Its connections are numbered from the one after `accepted`.
    pub fn new(listener: UnixListener, accepted: ClientId) -> Self {
        let status = watch::Sender::new(None);
        let requests = mpsc::channel(16);
        let replies = HashMap::new();
        let connections = JoinSet::new();
        Self { listener, former_listener: None, status, replies, requests, connections, accepted }
    }

    /// Makes the socket at `path` again, if it has been cleaned away.
    pub fn listen_again(&mut self, path: &Path) {
        if let Some(listener) = socket::listen_if_gone(path) {
            self.former_listener.get_or_insert(std::mem::replace(&mut self.listener, listener));
        }
    }

    /// Drops the former listener. Call it before an agent starts.
    pub fn listen_only_at(&mut self, path: &Path) {
        self.listen_again(path);
        self.former_listener = None;
    }

    /// Safe to cancel.
    pub async fn next_request(&mut self) -> Incoming {
        loop {
            tokio::select! {
                stream = accept_either(&self.listener, self.former_listener.as_ref()) => {
                    self.accepted += 1;
                    let (sender, replies) = mpsc::unbounded_channel();
                    self.replies.insert(self.accepted, sender);
                    self.connections.spawn(serve(self.accepted, stream, self.requests.0.clone(), replies, self.status.subscribe()));
                }
                Some(Ok(client)) = self.connections.join_next() => drop(self.replies.remove(&client)),
                Some(request) = self.requests.1.recv() => return request,
            }
        }
    }

    pub fn reply(&self, client: ClientId, reply: Reply) {
        if let Some(replies) = self.replies.get(&client) {
            let _ = replies.send(reply);
        }
    }

    pub fn journal_grew(&self) {
        self.status.send_modify(|_| {});
    }

    pub fn set_trouble(&self, trouble: Option<Error>) {
        self.status.send_if_modified(|known| std::mem::replace(known, trouble) != *known);
    }

    /// Writes the last replies. The sockets stay open, so that a client sees them close only when the process exits.
    pub async fn finish(&mut self) {
        self.replies.clear();
        self.requests.1.close();
        let all_written = async { while self.connections.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(std::time::Duration::from_secs(1), all_written).await;
    }
}

async fn accept_either(one: &UnixListener, other: Option<&UnixListener>) -> UnixStream {
    tokio::select! {
        stream = socket::accept(one) => stream,
        Some(stream) = maybe(other.map(socket::accept)) => stream,
    }
}

async fn serve(
    client: ClientId,
    stream: UnixStream,
    requests: mpsc::Sender<Incoming>,
    mut replies: mpsc::UnboundedReceiver<Reply>,
    mut status: watch::Receiver<Option<Error>>,
) -> ClientId {
    let mut link = Duplex::over(stream);
    status.mark_changed();
    while !link.has_ended() {
        let is_idle = link.backlog() == 0;
        tokio::select! {
            reply = replies.recv() => match reply {
                Some(reply) => link.send("", &reply),
                None => {
                    let _ = link.flush().await;
                    std::mem::forget(link);
                    break;
                }
            },
            Ok(()) = status.changed(), if is_idle => {
                link.send("", &KeeperNote::Status { trouble: status.borrow_and_update().clone() });
            }
            pumped = link.pump() => if pumped.is_err() { break },
        }
        while let Some(frame) = link.take::<NoNote>() {
            match frame {
                Frame::Request(request) => drop(requests.send((client, Some(request))).await),
                Frame::Unreadable(refusal) => link.send("", &refusal),
                _ => {}
            }
        }
    }
    let _ = requests.send((client, None)).await;
    client
}
