//! Ctrl-C during a command that the host can cancel. The first one waits to hear what became of the command.

use drover_protocol::command::Command;
use drover_protocol::frame::Frame;
use drover_protocol::host::{Cancel, HostNote};
use drover_protocol::{Code, Error, Result};
use drover_system::clock::{self, maybe};
use drover_system::duplex::Duplex;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::console::remark;

/// The default one doesn't listen.
#[derive(Default)]
pub struct ControlC {
    signal: Option<Signal>,
    was_pressed: bool,
}

impl ControlC {
    pub fn listen() -> Result<Self> {
        let signal = signal(SignalKind::interrupt()).map_err(|cause| Error::io("handle Ctrl-C", cause))?;
        Ok(Self { signal: Some(signal), was_pressed: false })
    }

    pub fn was_pressed(&self) -> bool {
        self.was_pressed
    }

    pub async fn unless_pressed<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            output = work => Ok(output),
            _ = maybe(self.signal.as_mut().map(Signal::recv)) => Err(unknown_outcome()),
        }
    }

    /// None if the host has died. A command that was cancelled is not for the next host.
    pub async fn next_frame(&mut self, link: &mut Duplex, command_id: &str) -> Result<Option<Frame<HostNote>>> {
        loop {
            match self.unless_pressed(link.next()).await {
                Ok(None) | Err(_) if self.was_pressed => return Err(unknown_outcome()),
                Ok(frame) => return Ok(frame),
                Err(_) => {
                    self.was_pressed = true;
                    remark("cancelling; another Ctrl-C leaves without waiting for that");
                    link.mux.send("", Cancel { command_id: command_id.to_owned() }.line(&clock::new_id()));
                }
            }
        }
    }
}

fn unknown_outcome() -> Error {
    Error::new(Code::Interrupted, "interrupted; a last step that had begun may still take effect")
        .hint("drover ls shows how things stand")
}
