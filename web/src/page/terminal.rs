//! A terminal on the page: its keys and its size come in, and output goes out.

use axum::Extension;
use axum::extract::State;
use axum::extract::ws::WebSocketUpgrade;
use axum::response::Response;
use drover_client::Client;
use drover_protocol::domain::setup::TerminalSize;
use drover_protocol::format::json;
use drover_protocol::{Error, Result};
use drover_system::home::Home;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::socket::{self, FromPage, ToPage};
use super::terminal_peer::{Output, Peer, TerminalSource};
use crate::Shared;
use crate::visitor::Visitor;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TerminalRequest {
    /// The first message.
    Open {
        source: TerminalSource,
        size: TerminalSize,
    },
    /// In base64.
    Keys {
        keys: String,
    },
    Resize {
        size: TerminalSize,
    },
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TerminalNote {
    /// In base64.
    Output {
        output: String,
    },
    Ended {
        exit_code: Option<i32>,
    },
    Failed {
        error: Error,
    },
}

pub async fn serve(
    State(Shared { home, .. }): State<Shared>,
    Extension(visitor): Extension<Visitor>,
    upgrade: WebSocketUpgrade,
) -> Response {
    socket::respond(upgrade, visitor.clone(), async move |page, mut requests| {
        let TerminalRequest::Open { source, size } = next_request(&mut requests).await? else { return None };
        let may_act = visitor.require_to_act();
        if let (Err(error), TerminalSource::Shell { .. } | TerminalSource::Setup { .. }) = (may_act.clone(), &source) {
            return page.send(&TerminalNote::Failed { error }).await;
        }
        let mut client = Client::new(home.clone());
        let peer = match Peer::open(&mut client, source, size, may_act.is_ok()).await {
            Ok(peer) => peer,
            Err(error) => return page.send(&TerminalNote::Failed { error }).await,
        };
        tokio::select! {
            outcome = show(&peer, &mut client, &page) => {
                page.send(&outcome.unwrap_or_else(|error| TerminalNote::Failed { error })).await;
            }
            () = pass_input(&peer, &home, requests, size), if may_act.is_ok() => {}
            () = page.closed() => {}
        }
        drop(page);
        peer.close(&mut client).await.ok()
    })
}

async fn next_request(requests: &mut FromPage) -> Option<TerminalRequest> {
    json::parse(requests.recv().await?.as_bytes()).ok()
}

/// Returns the last note.
async fn show(peer: &Peer, client: &mut Client, page: &ToPage) -> Result<TerminalNote> {
    let mut seen = None;
    loop {
        let Output { codes, has_ended, exit_code } = peer.read(client, &mut seen).await?;
        if page.send(&TerminalNote::Output { output: codes }).await.is_none() || has_ended {
            return Ok(TerminalNote::Ended { exit_code });
        }
    }
}

/// Returns when the page has left.
async fn pass_input(peer: &Peer, home: &Home, mut requests: FromPage, mut size: TerminalSize) {
    let mut client = Client::new(home.clone());
    while let Some(request) = next_request(&mut requests).await {
        // If a step fails, so does the read of the output, which reports it.
        let _ = match request {
            TerminalRequest::Keys { keys } if !keys.is_empty() => peer.type_keys(&mut client, keys, size).await,
            TerminalRequest::Resize { size: new } => {
                size = new;
                peer.resize(&mut client, size).await
            }
            _ => Ok(()),
        };
    }
}
