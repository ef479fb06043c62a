//! The host's life: it takes the home's lock, serves its socket, and ends.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use drover_protocol::format::json;
use drover_protocol::wire::command::{Done, Reply};
use drover_protocol::{Error, Result};
use drover_system::home::{HERE_SOCKET, Home};
use drover_system::log::{self, OrLog};
use drover_system::{clock, files, process, socket};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{JoinSet, LocalSet};

use super::host::{Ending, Host, has_left};
use super::laptop_wire::GATE_SOCKET;
use super::{connection, laptops, tool_calls};
use crate::machines::next_heartbeat;
use crate::store::placement::{self, Placement};

/// How often the lock is tried while another host is starting or ending.
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(5);
/// How long clients get to read their last lines.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

/// Prints one reply that says whether a host now serves this home, and then serves it until it is shut down.
pub async fn run(home: Home) {
    // A move back deletes a box's folder, perhaps while this waits. No new host may grow there.
    let has_been_placed = home.dir.join(placement::FILE).exists();
    let lock = match take_lock(&home).await {
        Ok(Some(lock)) => lock,
        other_host_or_error => return greet(other_host_or_error.map(drop)),
    };
    log::start("host", home.log_file());
    // The lock file is empty, unless a host runs or has died.
    if lock.metadata().is_ok_and(|file| file.len() > 0) {
        tracing::warn!("the last host did not end by itself: it was killed, or the machine went down");
    }
    lock.set_len(1).or_log("note that a host runs");
    let tasks = LocalSet::new();
    tasks
        .run_until(async {
            match start(home, has_been_placed) {
                Ok((host, listeners)) => {
                    greet(Ok(()));
                    serve(host, listeners, &lock).await;
                }
                Err(error) => {
                    tracing::error!("the host can't start: {error}");
                    greet(Err(error));
                }
            }
        })
        .await;
    // Dropping the tasks closes the database. The lock goes after that, with the process.
    drop(tasks);
    lock.set_len(0).or_log("note that the host has ended");
    std::mem::forget(lock);
}

fn greet(outcome: Result<()>) {
    let greeting = Reply::new("", outcome.map(|()| Done {}));
    // The client that has started the host may have left.
    let _ = std::io::stdout().write_all(&json::line(&greeting));
}

fn start_failed(cause: std::io::Error) -> Error {
    Error::io("start the host", cause)
}

/// None if another host serves the home.
async fn take_lock(home: &Home) -> Result<Option<File>> {
    loop {
        match files::try_lock(&home.lock()).map_err(start_failed)? {
            Some(lock) => return Ok(Some(lock)),
            None if socket::connect(&home.socket).await.is_ok() => return Ok(None),
            None => tokio::time::sleep(LOCK_RETRY_DELAY).await,
        }
    }
}

struct Listeners {
    clients: UnixListener,
    /// On a box, for the streams of laptops. On a laptop, for clients that want no host.
    side: Option<(PathBuf, UnixListener)>,
}

fn start(home: Home, has_been_placed: bool) -> Result<(Rc<Host>, Listeners)> {
    process::raise_file_limit();
    let placement =
        Placement::settle(&home.dir)?.or((!has_been_placed).then_some(Placement::Here)).ok_or_else(has_left)?;
    let side = match placement {
        Placement::OnBox { .. } => Some(home.side_socket(GATE_SOCKET)),
        Placement::Remote(_) => Some(home.side_socket(HERE_SOCKET)),
        _ => None,
    };
    placement::remove(&home.side_socket(HERE_SOCKET)).map_err(start_failed)?;
    let host = Rc::new(Host::start(home, placement)?);
    match &host.relay {
        Some(relay) => relay.start(&host),
        None => tool_calls::start(&host),
    }
    let side =
        side.map(|path| socket::listen(&path).map(|listener| (path, listener))).transpose().map_err(start_failed)?;
    let clients = socket::listen(&host.layers.home.socket).map_err(start_failed)?;
    Ok((host, Listeners { clients, side }))
}

async fn serve(host: Rc<Host>, mut listeners: Listeners, lock: &File) {
    let home = &host.layers.home;
    let mut connections = JoinSet::new();
    let mut ending = host.ending.subscribe();
    let mut terminated = signal(SignalKind::terminate()).or_log("handle SIGTERM");
    // The files are checked when the links send their heartbeats, so that an idle host wakes only once for both.
    let mut check_at = next_heartbeat(clock::now());
    loop {
        tokio::select! {
            stream = socket::accept(&listeners.clients) => drop(match &host.relay {
                Some(relay) => connections.spawn_local(Rc::clone(relay).serve(Rc::clone(&host), stream)),
                None => connections.spawn_local(connection::serve(Rc::clone(&host), stream)),
            }),
            Some(stream) = clock::maybe(listeners.side.as_ref().map(|(_, it)| socket::accept(it))) => drop(match host.relay {
                Some(_) => connections.spawn_local(connection::serve(Rc::clone(&host), stream)),
                None => connections.spawn_local(laptops::serve(Rc::clone(&host), stream)),
            }),
            Some(_) = connections.join_next() => {}
            _ = ending.changed() => break,
            _ = clock::maybe(terminated.as_mut().map(|signal| signal.recv())) => {
                host.end(Ending::Shutdown, "it got SIGTERM");
            }
            () = clock::sleep_until(Some(check_at.min(next_heartbeat(clock::now())))) => {
                check_at = next_heartbeat(clock::now());
                if let Some((path, listener)) = &mut listeners.side
                    && let Some(again) = socket::listen_if_gone(path)
                {
                    *listener = again;
                }
                // No client can find a host whose files were deleted or renamed.
                if !files::is_at(lock, &home.lock()) {
                    host.end(Ending::Handover, "its lock file is gone");
                } else if let Some(again) = socket::listen_if_gone(&home.socket) {
                    tracing::warn!("the host's socket was gone, and has been made again");
                    listeners.clients = again;
                } else if !home.socket.exists() {
                    host.end(Ending::Handover, "its socket is gone");
                }
            }
        }
    }
    drop(listeners);
    host.layers.machines.end_links();
    let _ = tokio::time::timeout(GOODBYE_TIMEOUT, async { while connections.join_next().await.is_some() {} }).await;
}
