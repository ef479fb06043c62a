//! The host's state and the tasks, with a pulse that tells the page whether they are current.

use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::extract::ws::WebSocketUpgrade;
use axum::response::Response;
use drover_client::{Client, Subscription};
use drover_protocol::Error;
use drover_protocol::domain::device::Device;
use drover_protocol::host::{Cancel, HostNote};
use drover_system::home::Home;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::{sleep, timeout};

use super::socket::{self, ToPage};
use super::tasks::{Task, Tasks};
use crate::Shared;
use crate::visitor::Visitor;

const PULSE_INTERVAL: Duration = Duration::from_secs(3);
const PULSE_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_DELAY: Duration = Duration::from_millis(500);

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum StateNote {
    /// The first.
    Hello {
        /// Where `drover web` was started.
        dir: Option<String>,
        /// Set at the public address.
        device: Option<Device>,
    },
    Host {
        note: Box<HostNote>,
    },
    /// What the page holds is out of date until the next snapshot.
    HostLost {
        error: Option<Error>,
    },
    /// One comes every few seconds.
    Pulse {
        has_host_answered: bool,
    },
    Tasks {
        tasks: Vec<Task>,
    },
}

pub async fn serve(
    State(Shared { home, tasks, .. }): State<Shared>,
    Extension(visitor): Extension<Visitor>,
    upgrade: WebSocketUpgrade,
) -> Response {
    socket::respond(upgrade, visitor.clone(), async move |page, _| {
        let device = visitor.device().cloned();
        let dir = std::env::current_dir().ok().filter(|_| device.is_none()).map(|dir| dir.display().to_string());
        page.send(&StateNote::Hello { dir, device }).await?;
        tokio::select! {
            _ = follow_host(&home, &page) => None,
            _ = follow_tasks(&tasks, &page) => None,
            _ = send_pulses(&home, &page) => None,
            () = page.closed() => None,
        }
    })
}

async fn follow_host(home: &Home, page: &ToPage) -> Option<()> {
    let mut subscription = Subscription::new(home);
    loop {
        match subscription.next().await {
            Ok(Some(note)) => page.send(&StateNote::Host { note: Box::new(note) }).await?,
            lost => {
                page.send(&StateNote::HostLost { error: lost.err() }).await?;
                sleep(RETRY_DELAY).await;
                subscription = Subscription::new(home);
            }
        }
    }
}

async fn follow_tasks(tasks: &Tasks, page: &ToPage) -> Option<()> {
    let mut listed = tasks.subscribe();
    loop {
        let tasks = listed.borrow_and_update().clone();
        page.send(&StateNote::Tasks { tasks }).await?;
        listed.changed().await.ok()?;
    }
}

async fn send_pulses(home: &Home, page: &ToPage) -> Option<()> {
    let mut client = Client::new(home.clone());
    // The cheapest command: it names nothing to cancel, and asks no machine.
    let probe = Cancel { command_id: String::new() };
    loop {
        let has_host_answered = matches!(timeout(PULSE_TIMEOUT, client.call(&probe)).await, Ok(Ok(_)));
        page.send(&StateNote::Pulse { has_host_answered }).await?;
        sleep(if has_host_answered { PULSE_INTERVAL } else { RETRY_DELAY }).await;
    }
}
