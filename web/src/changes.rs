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
use tokio::sync::{Notify, watch};

use super::{Shared, streams};
use drover_system::home::Home;

/// After so many, a new snapshot takes their place.
const KEPT_DELTAS: usize = 1024;

/// A snapshot and the deltas after it. Its name and a line's index are that line's id.
#[derive(Default)]
struct Run {
    name: String,
    lines: Vec<Arc<[u8]>>,
}

pub struct Hub {
    run: watch::Sender<Run>,
    wanted: Notify,
}

impl Hub {
    pub fn start(home: Home) -> Arc<Self> {
        let hub = Arc::new(Self { run: watch::Sender::default(), wanted: Notify::new() });
        tokio::spawn(Arc::clone(&hub).follow(home));
        hub
    }

    /// It starts a host only while someone reads.
    async fn follow(self: Arc<Self>, home: Home) {
        loop {
            while self.run.receiver_count() == 0 {
                self.wanted.notified().await;
            }
            if let Ok(drover_client::Greeted { mut link, .. }) = drover_client::connect(&home, true).await {
                link.mux.send("", Subscribe::default().line("subscribe"));
                while let Some(frame) =
                    link.next::<HostNote>().await.filter(|_| self.run.borrow().lines.len() <= KEPT_DELTAS)
                {
                    match frame {
                        Frame::Note(note @ HostNote::Snapshot(_)) => drop(
                            self.run.send_replace(Run { name: clock::new_id(), lines: vec![json::line(&note).into()] }),
                        ),
                        Frame::Note(note @ HostNote::Delta { .. }) => {
                            self.run.send_modify(|run| run.lines.push(json::line(&note).into()))
                        }
                        _ => {}
                    }
                }
            }
            let was_full = self.run.send_replace(Run::default()).lines.len() > KEPT_DELTAS;
            tokio::time::sleep(std::time::Duration::from_millis(if was_full { 0 } else { 500 })).await;
        }
    }
}

pub async fn stream(State(Shared { hub, .. }): State<Shared>, headers: HeaderMap) -> Response {
    let resumed = streams::last_event_id(&headers).and_then(|id| id.split_once('.'));
    let (mut name, mut next) = resumed
        .and_then(|(name, index)| Some((name.to_owned(), index.parse::<usize>().ok()?.checked_add(1)?)))
        .unwrap_or_default();
    let mut run = hub.run.subscribe();
    hub.wanted.notify_one();
    streams::respond(async move |events| {
        loop {
            let unsent = {
                let run = run.borrow_and_update();
                if run.name != name || next > run.lines.len() {
                    (name, next) = (run.name.clone(), 0);
                }
                run.lines[next..].to_vec()
            };
            for line in unsent {
                events.send(format!("{name}.{next}"), &line).await?;
                next += 1;
            }
            run.changed().await.ok()?;
        }
    })
}
