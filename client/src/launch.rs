//! Finds the host, and starts one if there is none or if this binary is newer.

use std::time::Duration;

use drover_protocol::host::{HostNote, Shutdown};
use drover_protocol::wire::command::Command;
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::duplex::Duplex;
use drover_system::home::Home;
use drover_system::{files, process, socket};
use tokio::time::timeout;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// The client that ended a host for an upgrade gets this long to start the next one first.
const HANDOVER_DELAY: Duration = Duration::from_millis(200);

pub struct Connection {
    pub link: Duplex,
    built_at: Millis,
}

/// Starts a host if there is none, and replaces one that is older than this binary.
pub async fn connect(home: &Home, has_lost_a_host: bool) -> Result<Connection> {
    let find = async {
        if has_lost_a_host {
            tokio::time::sleep(HANDOVER_DELAY).await;
        }
        loop {
            match try_to_connect(home).await {
                Some(Connection { link, built_at }) if built_at < process::built_at() => {
                    if let Some(link) = ask_to_hand_over(link).await {
                        return Ok(Connection { link, built_at });
                    }
                }
                Some(connection) => return Ok(connection),
                None => home.start_host().await?,
            }
        }
    };
    timeout(CONNECT_TIMEOUT, find).await.unwrap_or_else(|_| {
        let message = format!("the host has not answered in {} s", CONNECT_TIMEOUT.as_secs());
        Err(Error::new(Code::HostDown, message).hint("drover logs shows why"))
    })
}

/// Also waits for a host that has lost its socket, which it makes again at its next heartbeat.
pub async fn connect_if_running(home: &Home) -> Option<Connection> {
    let find = async {
        loop {
            let connection = try_to_connect(home).await;
            if connection.is_some() || !matches!(files::try_lock(&home.lock()), Ok(None)) {
                return connection;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(CONNECT_TIMEOUT, find).await.ok()?
}

async fn try_to_connect(home: &Home) -> Option<Connection> {
    let mut link = Duplex::over(socket::connect(&home.socket_for_clients()).await.ok()?);
    match link.next().await? {
        Frame::Note(HostNote::Hello { built_at, .. }) => Some(Connection { link, built_at }),
        _ => None,
    }
}

/// Gives the link back if the host refuses, as it does to a command from inside a session.
async fn ask_to_hand_over(mut link: Duplex) -> Option<Duplex> {
    link.mux.send("", Shutdown { all: false, upgrade: true }.line("upgrade"));
    while let Some(frame) = link.next::<HostNote>().await {
        if matches!(frame, Frame::Reply(reply) if !reply.ok) {
            return Some(link);
        }
    }
    None
}

/// The error for a connection that the host has ended with `bye`.
pub fn shut_down() -> Error {
    Error::new(Code::HostDown, "the host was shut down").hint("any drover command starts it again")
}
