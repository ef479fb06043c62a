//! `GET /api/events`: the host's snapshot and deltas. One subscription serves every reader, and the deltas
//! since its snapshot are kept, so that a reader can resume among them.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use drover_protocol::format::json;
use drover_protocol::host::{HostNote, Subscribe};
use drover_protocol::wire::command::Command;
use drover_protocol::wire::frame::Frame;
use drover_system::clock;
use drover_system::home::Home;
use tokio::sync::{Notify, watch};

use super::{Shared, streams};

/// After so many deltas, a new snapshot takes their place.
const KEPT_DELTAS: usize = 1024;

/// A snapshot and the deltas after it. A line's event id is the series' name and the line's index.
#[derive(Default)]
struct Series {
    name: String,
    lines: Vec<Arc<[u8]>>,
}

pub struct SharedFeed {
    series: watch::Sender<Series>,
    wanted: Notify,
}

impl SharedFeed {
    pub fn start(home: Home) -> Arc<Self> {
        let feed = Arc::new(Self { series: watch::Sender::default(), wanted: Notify::new() });
        tokio::spawn(Arc::clone(&feed).follow(home));
        feed
    }

    /// It starts a host only while someone reads.
    async fn follow(self: Arc<Self>, home: Home) {
        loop {
            while self.series.receiver_count() == 0 {
                self.wanted.notified().await;
            }
            if let Ok(drover_client::Connection { mut link, .. }) = drover_client::connect(&home, true).await {
                link.mux.send("", Subscribe::default().line("subscribe"));
                while let Some(frame) =
                    link.next::<HostNote>().await.filter(|_| self.series.borrow().lines.len() <= KEPT_DELTAS)
                {
                    match frame {
                        Frame::Note(note @ HostNote::Snapshot(_)) => drop(
                            self.series
                                .send_replace(Series { name: clock::new_id(), lines: vec![json::line(&note).into()] }),
                        ),
                        Frame::Note(note @ HostNote::Delta { .. }) => {
                            self.series.send_modify(|series| series.lines.push(json::line(&note).into()))
                        }
                        _ => {}
                    }
                }
            }
            let was_full = self.series.send_replace(Series::default()).lines.len() > KEPT_DELTAS;
            tokio::time::sleep(std::time::Duration::from_millis(if was_full { 0 } else { 500 })).await;
        }
    }
}

pub async fn stream(State(Shared { feed, .. }): State<Shared>, headers: HeaderMap) -> Response {
    let resumed = streams::last_event_id(&headers).and_then(|id| id.split_once('.'));
    let (mut name, mut next) = resumed
        .and_then(|(name, index)| Some((name.to_owned(), index.parse::<usize>().ok()?.checked_add(1)?)))
        .unwrap_or_default();
    let mut series = feed.series.subscribe();
    feed.wanted.notify_one();
    streams::respond(async move |events| {
        loop {
            let unsent = {
                let series = series.borrow_and_update();
                if series.name != name || next > series.lines.len() {
                    name = series.name.clone();
                    next = 0;
                }
                series.lines[next..].to_vec()
            };
            for line in unsent {
                events.send(format!("{name}.{next}"), &line).await?;
                next += 1;
            }
            series.changed().await.ok()?;
        }
    })
}
