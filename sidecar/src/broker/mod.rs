//! The roles that run inside a session, and call its keeper.

pub mod hook;
pub mod mcp;
mod own_credentials;
mod redactor;
pub mod shim;

use drover_protocol::broker::{CallTool, PASS_VARIABLE, SOCKET_VARIABLE};
use drover_protocol::command::Command;
use drover_protocol::frame::Frame;
use drover_protocol::{Code, Error, Result};
use drover_system::duplex::Duplex;
use drover_system::socket;
use serde_json::Value;

use crate::keeper::KeeperNote;

/// Dropping the future withdraws the call.
pub async fn call(tool: &str, input: Value) -> Result<Value> {
    let ended = || Error::new(Code::Forbidden, "this is not a process of a running drover session");
    let [Ok(socket), Ok(pass)] = [SOCKET_VARIABLE, PASS_VARIABLE].map(std::env::var) else { return Err(ended()) };
    let stream = socket::connect(socket.as_ref())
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
