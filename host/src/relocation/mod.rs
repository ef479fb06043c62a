//! Moves the host to a box and back. [`relocate`] is the laptop's part, and [`gate`] the box's.
//!
//! Both hold their home's lock while they pack or unpack, so no host runs there meanwhile. `store::placement` says how
//! a move commits.

mod archive;
pub mod gate;
mod laptop;
pub mod watcher;

use std::fs::File;
use std::time::Duration;

use drover_protocol::host::{HostNote, Shutdown};
use drover_protocol::wire::command::{Command, Done};
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Code, Error, Result};
use drover_system::duplex::Duplex;
use drover_system::home::Home;
use drover_system::{files, socket};

pub use self::laptop::relocate;

const STOP_TIMEOUT: Duration = Duration::from_secs(60);
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(2);

/// Ends the home's host, and keeps the next from starting for as long as the file is open. Its clients wait for that.
async fn stop_host(home: &Home) -> Result<File> {
    let stop = async {
        loop {
            if let Some(lock) =
                files::try_lock(&home.lock()).map_err(|cause| Error::io("take the host's lock", cause))?
            {
                return Ok(lock);
            }
            if let Ok(stream) = socket::connect(&home.socket).await {
                let mut link = Duplex::over(stream);
                link.mux.send("", Shutdown { all: false, upgrade: true }.line("move"));
                while let Some(frame) = link.next::<HostNote>().await {
                    if let Frame::Reply(reply) = frame {
                        reply.into_result::<Done>()?;
                    }
                }
            }
            tokio::time::sleep(LOCK_RETRY_DELAY).await;
        }
    };
    tokio::time::timeout(STOP_TIMEOUT, stop).await.unwrap_or_else(|_| {
        Err(Error::new(Code::InUse, "the host doesn't end, or another move is under way").hint("try again in a minute"))
    })
}
