//! The roles that run inside a session, and call its keeper.

pub mod hook;
pub mod mcp;
mod own_credentials;
mod redactor;
pub mod shim;

use std::io;
use std::path::Path;
use std::time::Duration;

use drover_protocol::broker::{CallTool, PASS_VARIABLE, SOCKET_VARIABLE};
use drover_protocol::wire::command::Command;
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Code, Error, Result};
use drover_system::duplex::Duplex;
use drover_system::{detached, socket};
use serde_json::Value;
use tokio::net::UnixStream;

use crate::keeper::KeeperNote;

/// Dropping the future withdraws the call.
pub async fn call(tool: &str, input: Value) -> Result<Value> {
    let ended = || Error::new(Code::Forbidden, "this is not a process of a running drover session");
    let [Ok(socket), Ok(pass)] = [SOCKET_VARIABLE, PASS_VARIABLE].map(std::env::var) else { return Err(ended()) };
    let stream = connect(socket.as_ref())
        .await
        .map_err(|cause| Error { message: format!("{}: {cause}", ended()), ..ended() })?;
    let mut keeper = Duplex::over(stream);
    keeper.mux.send("", CallTool { pass, tool: tool.to_owned(), input }.line("call"));
    while let Some(frame) = keeper.next::<KeeperNote>().await {
        if let Frame::Reply(reply) = frame {
            return reply.into_result();
        }
    }
    Err(Error::new(Code::KeeperDied, "the session's keeper has ended"))
}

/// A keeper whose socket has been cleaned away is asked to make it again. The socket has the name of its session.
async fn connect(path: &Path) -> io::Result<UnixStream> {
    let is_own = |keeper: &detached::DetachedProcess| path.file_stem().is_some_and(|id| *id == *keeper.id);
    for _ in 0..100 {
        match socket::connect(path).await {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && detached::ask_to_listen(is_own) => {}
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    socket::connect(path).await
}
