//! A session's events, as they come.

use axum::Extension;
use axum::extract::ws::WebSocketUpgrade;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use drover_client::{Feed, Item};
use drover_protocol::host::Log;
use serde::Deserialize;

use super::socket;
use crate::Shared;
use crate::visitor::Visitor;

#[derive(Deserialize)]
pub struct Start {
    #[serde(default)]
    after: u64,
    tail: Option<u64>,
}

/// `session` is an id.
pub async fn serve(
    State(shared): State<Shared>,
    Path(session): Path<String>,
    Query(Start { after, tail }): Query<Start>,
    Extension(visitor): Extension<Visitor>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let mut feed = Feed::of_log(&shared.home, Log { session, after, tail, follow: true });
    socket::respond(upgrade, visitor, async move |page, _| {
        loop {
            tokio::select! {
                item = feed.next() => if let Item::Event(event) = item.ok()? {
                    page.send_line(&event.line).await?;
                },
                () = page.closed() => return None,
            }
        }
    })
}
