//! The host: one process per home, started on demand. It gives stations their sockets and clock.

mod access;
mod broker;
mod client;
mod commands;
mod link;
mod lookup;
mod notify;
mod origin;
mod overlaps;
mod own_asks;
mod records;
mod routes;
mod state;
mod workflows;

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use drover_protocol::command::{Done, Reply};
use drover_protocol::host::{LOCAL, Route};
use drover_protocol::{Error, Millis, Result, json};
use drover_system::{clock, files, process, socket};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::state::State;
use crate::station::next_beat;
use crate::store::{HostId, KnownMachine, Store};
use drover_system::home::Home;

/// How long a command that reads waits for a link that is coming up.
const SETTLE_MS: Millis = 2_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ending {
    /// Clients leave too.
    Shutdown,
    /// Clients carry on with the next host.
    Handover,
}

pub struct Host {
    home: Home,
    built_at: Millis,
    /// The sessions and jobs that it descends from, unless it is their own.
    started_inside: Vec<String>,
    state: Mutex<State>,
    id: HostId,
    turnstiles: commands::Turnstiles,
    moves: commands::lanes::Moves,
    grants_changed: watch::Sender<()>,
    ending: watch::Sender<Option<Ending>>,
}

/// Prints one reply that says whether a host now serves this home, and then serves it.
pub async fn run(home: Home) {
    let opened = open(home).await;
    let greeting = Reply::new("", opened.as_ref().map(|_| Done {}).map_err(Clone::clone));
    let _ = std::io::stdout().write_all(&json::line(&greeting));
    if let Ok(Some((host, listener, lock))) = opened {
        host.serve(listener, &lock).await;
        // The lock goes with the process, after the database is closed.
        std::mem::forget(lock);
    }
}

/// None if another host has the home.
async fn open(home: Home) -> Result<Option<(Arc<Host>, UnixListener, std::fs::File)>> {
    let failed = |cause| Error::io("start the host", cause);
    let lock = loop {
        match files::try_lock(&home.lock()).map_err(failed)? {
            Some(lock) => break lock,
            None if socket::connect(&home.socket).await.is_ok() => return Ok(None),
            // The other host is on its way in or out.
            None => tokio::time::sleep(Duration::from_millis(5)).await,
        }
    };
    process::raise_file_limit();
    let mut store = Store::open(&home.dir)?;
    let machines = store.machines()?;
    let id = HostId::open(&home.dir, || {
        let never_moved = store.sessions_on(LOCAL)?.into_iter().filter(|(summary, _)| summary.epoch == 0);
        Ok(never_moved.filter_map(|(summary, _)| summary.owner).collect())
    })?;
    let (state, ending) = (Mutex::new(State::new(store)?), watch::Sender::new(None));
    let mut host = Host {
        home,
        built_at: process::built_at(),
        started_inside: Vec::new(),
        state,
        id,
        turnstiles: commands::Turnstiles::default(),
        moves: commands::lanes::Moves::default(),
        grants_changed: watch::Sender::new(()),
        ending,
    };
    // A host that an agent's command starts has the agent's environment, and ends with its session. It passes for
    // an old one, so that the user's next command replaces it.
    host.started_inside = origin::enclosing_ids(&host, std::os::unix::process::parent_id());
    if !host.started_inside.is_empty() {
        host.built_at = 0;
    }
    let host = Arc::new(host);
    tokio::spawn(commands::finish_moves(Arc::clone(&host)));
    let local = KnownMachine { name: LOCAL.to_owned(), route: Route::Local, sidecar: None };
    for machine in machines.into_iter().chain([local]) {
        host.lock().add(&host, machine)?;
    }
    restore_rights(&host)?;
    tokio::spawn(broker::serve(Arc::clone(&host)));
    workflows::pick_up(&host)?;
    tokio::spawn(access::grants::watch(Arc::clone(&host)));
    tokio::spawn(notify::watch(Arc::clone(&host)));
    let listener = socket::listen(&host.home.socket).map_err(failed)?;
    Ok(Some((host, listener, lock)))
}

fn restore_rights(host: &Host) -> Result<()> {
    let mut state = host.lock();
    state.make_first_records(&host.id)?;
    // A summary is held against these asks too, so they come first.
    state.restore_own_asks()?;
    for (session_id, machine) in state.owners.clone() {
        state.correct(&machine, &session_id);
    }
    Ok(())
}

impl Host {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn serve(self: Arc<Self>, mut listener: UnixListener, lock: &std::fs::File) {
        let (mut clients, mut ending) = (JoinSet::new(), self.ending.subscribe());
        let mut terminated = signal(SignalKind::terminate()).ok();
        let mut look_at = next_beat(clock::now());
        loop {
            tokio::select! {
                stream = socket::accept(&listener) => drop(clients.spawn(client::serve(Arc::clone(&self), stream))),
                Some(_) = clients.join_next() => {}
                _ = ending.changed() => break,
                _ = clock::maybe(terminated.as_mut().map(|signal| signal.recv())) => self.end(Ending::Shutdown),
                () = clock::sleep_until(Some(look_at.min(next_beat(clock::now())))) => {
                    look_at = next_beat(clock::now());
                    // No client can find a host whose files were deleted or renamed.
                    if !files::is_at(lock, &self.home.lock()) {
                        self.end(Ending::Handover);
                    } else if let Some(again) = socket::listen_if_gone(&self.home.socket) {
                        listener = again;
                    } else if !self.home.socket.exists() {
                        self.end(Ending::Handover);
                    }
                }
            }
        }
        drop(listener);
        let links: Vec<_> = self.lock().machines.values().map(|machine| machine.task.clone()).collect();
        links.iter().for_each(tokio::task::AbortHandle::abort);
        let _ = tokio::time::timeout(Duration::from_secs(1), clients.join_all()).await;
    }

    fn end(&self, ending: Ending) {
        self.ending.send_replace(Some(ending));
    }

    /// Gives links that are coming up a moment, so that what is read next is fresh. A link that
    /// keeps failing is not waited for.
    async fn settle(&self, machine: Option<&str>) {
        let (mut changes, began) = (self.lock().link_changes.subscribe(), clock::now());
        loop {
            let now = clock::now();
            let until = {
                let state = self.lock();
                let machines = state.machines.iter().filter(|(name, _)| machine.is_none_or(|wanted| wanted == *name));
                let kept = machines.filter(|(_, machine)| !machine.is_on_trial);
                kept.filter_map(|(_, machine)| machine.station.link.hopeful_since(now)).max()
            };
            let Some(until) = until.map(|since| since.min(began) + SETTLE_MS).filter(|&until| until > now) else {
                return;
            };
            tokio::select! {
                _ = changes.changed() => {}
                () = clock::sleep_until(Some(until)) => return,
            }
        }
    }
}
