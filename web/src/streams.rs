//! Server-sent events, and `GET /api/sessions/SESSION/events`.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use drover_client::{Client, Feed, Item};
use drover_protocol::host::{Find, Log};
use serde::Deserialize;
use tokio::sync::mpsc;

use super::{Refusal, Shared, bad_request};

/// Only a write shows that a reader has left.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub struct Events(mpsc::Sender<Vec<u8>>);

impl Events {
    /// `line` is one line of JSON.
    pub async fn send(&self, id: impl std::fmt::Display, line: &[u8]) -> Option<()> {
        // In JSON a CR can only be white space, and here it would end the field.
        let data = line.trim_ascii_end().iter().filter(|&&byte| byte != b'\r');
        self.0.send(format!("id: {id}\ndata: ").bytes().chain(data.copied()).chain(*b"\n\n").collect()).await.ok()
    }
}

/// Runs `produce` for as long as someone reads, and no faster.
pub fn respond<F: Future<Output = Option<()>> + Send + 'static>(produce: impl FnOnce(Events) -> F) -> Response {
    let (sender, receiver) = mpsc::channel(64);
    let _ = sender.try_send(b"retry: 500\n\n".to_vec());
    let producing = produce(Events(sender.clone()));
    tokio::spawn(async move {
        tokio::select! {
            _ = producing => {}
            () = sender.closed() => {}
        }
    });
    let pieces = futures_util::stream::unfold(receiver, async |mut receiver| {
        let mut waiting = Vec::new();
        match tokio::time::timeout(KEEP_ALIVE, receiver.recv_many(&mut waiting, 64)).await {
            Ok(0) => None,
            Ok(_) => Some((Ok::<_, Infallible>(waiting.concat()), receiver)),
            Err(_) => Some((Ok(b":\n\n".to_vec()), receiver)),
        }
    });
    ([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(pieces)).into_response()
}

pub fn last_event_id(headers: &HeaderMap) -> Option<&str> {
    headers.get("last-event-id")?.to_str().ok()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Range {
    after: Option<u64>,
    tail: Option<u64>,
    until: Option<u64>,
    follow: Option<bool>,
}

pub async fn events(
    State(shared): State<Shared>,
    Path(session): Path<String>,
    range: Result<Query<Range>, QueryRejection>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let Query(Range { after, tail, until, follow }) = range.map_err(|cause| bad_request(cause.body_text()))?;
    let resumed = last_event_id(&headers)
        .map(str::parse::<u64>)
        .transpose()
        .map_err(|_| bad_request("Last-Event-ID is no event's seq"))?;
    let session = Client::new(shared.home.clone()).call(&Find { session }).await?.id;
    let log = Log {
        session,
        after: resumed.or(after).unwrap_or(0),
        tail: tail.filter(|_| resumed.is_none()),
        follow: follow.unwrap_or(true),
    };
    let mut feed = Feed::of_log(&shared.home, log.clone());
    let mut seq = log.after;
    Ok(respond(async move |events| {
        while until.is_none_or(|until| seq < until) {
            match feed.next().await.ok()? {
                Item::Event(event) => {
                    seq = event.seq;
                    events.send(seq, &event.line).await?;
                }
                Item::View(_) => {}
                Item::End => break,
            }
        }
        Some(())
    }))
}
