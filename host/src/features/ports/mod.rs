//! Port forwarding in both directions. The bytes go over the machine's link, of whatever kind that is.

mod callers;

use std::net::Ipv4Addr;
use std::rc::Rc;

use drover_protocol::host::{Forward, LendPort, Progress};
use drover_protocol::ids::MachineName;
use drover_protocol::sidecar::{AcceptPort, Bytes, ClosePort, ListenPort, OpenPort, ReadPort, WritePort};
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use drover_system::log::{Cause, OrLog};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use self::callers::{ByteStream, CallersListener, connect_to_caller};
pub use self::callers::{connect_on_loopback, listen_on_loopback, without_delay};
use super::command_context::CommandContext;
use super::layers::Layers;
use crate::machines::Machines;
use crate::sessions::Sessions;

const WRITE_BYTES: usize = 256 << 10;

pub struct Ports {
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
}

impl Ports {
    pub fn new(layers: &Layers) -> Self {
        Self { machines: Rc::clone(&layers.machines), sessions: Rc::clone(&layers.sessions) }
    }

    /// Serves a port of a session's machine on the caller's loopback.
    pub async fn forward(
        &self,
        context: &CommandContext,
        Forward { session, port, local_port }: Forward,
    ) -> Result<Done> {
        let session = self.sessions.find_current(&session).await?;
        let is_local = context.caller == session.machine;
        if port == 0 || is_local && local_port == Some(port) {
            return Err(Error::new(Code::Usage, format!("port {port} can't be forwarded like that"))
                .hint("name the server's port, and another local one"));
        }
        // On its own machine the server needs the port itself.
        let wanted = local_port.unwrap_or(if is_local { 0 } else { port });
        let (mut listener, own_port) = CallersListener::open(context, wanted, local_port.is_some()).await?;
        context.progress(Progress::Listening { address: format!("{}:{own_port}", Ipv4Addr::LOCALHOST) }).await;
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(stream) = listener.accept() => {
                    // The session may have moved here, and then the listener would connect to itself.
                    let machine = self.sessions.find(&session.id)?.machine_name();
                    if machine != context.caller || own_port != port {
                        connections.push(RemoteSocket::new(&self.machines, machine).connect_and_relay(port, stream));
                    }
                }
                Some(outcome) = connections.next() => if let Err(error) = outcome {
                    context.step(error.message).await;
                },
                () = context.input_ended() => return Ok(Done {}),
            }
        }
    }

    /// Serves a port of the caller's loopback on a machine.
    pub async fn lend(&self, context: &CommandContext, LendPort { machine, port }: LendPort) -> Result<Done> {
        let machine = MachineName::new(machine);
        let listener = RemoteSocket::new(&self.machines, machine.clone());
        let remote_port = self.machines.query(&machine, &ListenPort { listener: listener.id.clone() }).await?;
        context.progress(Progress::Listening { address: format!("{}:{remote_port}", Ipv4Addr::LOCALHOST) }).await;
        let mut connections = FuturesUnordered::new();
        loop {
            let remote = RemoteSocket::new(&self.machines, machine.clone());
            let accept = AcceptPort { listener: listener.id.clone(), connection: remote.id.clone() };
            let mut accepted = std::pin::pin!(self.machines.query(&machine, &accept));
            loop {
                tokio::select! {
                    accepted = &mut accepted => {
                        accepted?;
                        break;
                    }
                    Some(()) = connections.next() => {}
                    () = context.input_ended() => return Ok(Done {}),
                }
            }
            connections.push(async move {
                if let Some(stream) = connect_to_caller(context, port).await.or_log("connect to a lent port") {
                    remote.relay(stream).await;
                }
            });
        }
    }
}

/// A connection or a listener on a machine. It is closed there when this is dropped.
struct RemoteSocket<'a> {
    machines: &'a Machines,
    machine: MachineName,
    id: String,
}

impl Drop for RemoteSocket<'_> {
    fn drop(&mut self) {
        self.machines.send_and_forget(&self.machine, None, &ClosePort { connection: self.id.clone() });
    }
}

impl<'a> RemoteSocket<'a> {
    fn new(machines: &'a Machines, machine: MachineName) -> Self {
        Self { machines, machine, id: clock::new_id() }
    }

    /// Fails only if the connection can't be made.
    async fn connect_and_relay(self, port: u16, stream: Box<dyn ByteStream>) -> Result<()> {
        self.machines.query(&self.machine, &OpenPort { connection: self.id.clone(), port }).await?;
        self.relay(stream).await;
        Ok(())
    }

    /// Copies bytes both ways until both have ended, or one fails.
    async fn relay(self, stream: Box<dyn ByteStream>) {
        let (mut reader, mut writer) = tokio::io::split(stream);
        let broken = |cause| Error::io("use the connection", cause);
        let outward = async {
            loop {
                let mut bytes = Vec::with_capacity(WRITE_BYTES);
                reader.read_buf(&mut bytes).await.map_err(broken)?;
                let write = WritePort { connection: self.id.clone(), bytes: Bytes::new(&bytes) };
                self.machines.query(&self.machine, &write).await?;
                if bytes.is_empty() {
                    return Result::Ok(());
                }
            }
        };
        let inward = async {
            loop {
                let read = ReadPort { connection: self.id.clone() };
                match &self.machines.query(&self.machine, &read).await?.decode()?[..] {
                    [] => return writer.shutdown().await.map_err(broken),
                    bytes => writer.write_all(bytes).await.map_err(broken)?,
                }
            }
        };
        if let Err(error) = tokio::try_join!(outward, inward) {
            tracing::debug!("a forwarded connection has broken: {}", error.for_log());
        }
    }
}
