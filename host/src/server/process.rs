//! The host's life: it takes the home's lock, serves its socket, and ends.

use std::fs::File;
use std::io::Write;
use std::rc::Rc;
use std::time::Duration;

use drover_protocol::format::json;
use drover_protocol::wire::command::{Done, Reply};
use drover_protocol::{Error, Result};
use drover_system::home::Home;
use drover_system::log::{self, OrLog};
use drover_system::{clock, files, process, socket};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{JoinSet, LocalSet};

use super::host::{Ending, Host};
use super::{connection, tool_calls};
use crate::machines::next_heartbeat;

/// How often the lock is tried while another host is starting or ending.
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(5);
/// How long clients get to read their last lines.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

/// Prints one reply that says whether a host now serves this home, and then serves it until it is shut down.
pub async fn run(home: Home) {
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
            match start(home) {
                Ok((host, listener)) => {
                    greet(Ok(()));
                    serve(host, listener, &lock).await;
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

fn start(home: Home) -> Result<(Rc<Host>, UnixListener)> {
    process::raise_file_limit();
    let host = Rc::new(Host::start(home)?);
    tool_calls::start(&host);
    let listener = socket::listen(&host.layers.home.socket).map_err(start_failed)?;
    Ok((host, listener))
}

async fn serve(host: Rc<Host>, mut listener: UnixListener, lock: &File) {
    let home = &host.layers.home;
    let mut connections = JoinSet::new();
    let mut ending = host.ending.subscribe();
    let mut terminated = signal(SignalKind::terminate()).or_log("handle SIGTERM");
    // The files are checked when the links send their heartbeats, so that an idle host wakes only once for both.
    let mut check_at = next_heartbeat(clock::now());
    loop {
        tokio::select! {
            stream = socket::accept(&listener) => {
                connections.spawn_local(connection::serve(Rc::clone(&host), stream));
            }
            Some(_) = connections.join_next() => {}
            _ = ending.changed() => break,
            _ = clock::maybe(terminated.as_mut().map(|signal| signal.recv())) => {
                host.end(Ending::Shutdown, "it got SIGTERM");
            }
            () = clock::sleep_until(Some(check_at.min(next_heartbeat(clock::now())))) => {
                check_at = next_heartbeat(clock::now());
                // No client can find a host whose files were deleted or renamed.
                if !files::is_at(lock, &home.lock()) {
                    host.end(Ending::Handover, "its lock file is gone");
                } else if let Some(again) = socket::listen_if_gone(&home.socket) {
                    tracing::warn!("the host's socket was gone, and has been made again");
                    listener = again;
                } else if !home.socket.exists() {
                    host.end(Ending::Handover, "its socket is gone");
                }
            }
        }
    }
    drop(listener);
    host.layers.machines.end_links();
    let _ = tokio::time::timeout(GOODBYE_TIMEOUT, async { while connections.join_next().await.is_some() {} }).await;
}
