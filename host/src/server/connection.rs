//! One client's connection. Each command runs as a task, and waits if the client reads slowly.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use drover_protocol::format::json;
use drover_protocol::host::{AcceptLoss, HostNote};
use drover_protocol::ids::{CommandId, SessionId};
use drover_protocol::wire::command::{Command, Reply};
use drover_protocol::wire::frame::{Frame, NoNote};
use drover_protocol::{Code, Error, PROTOCOL_VERSION};
use drover_system::clock;
use drover_system::duplex::Duplex;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::{Semaphore, mpsc};

use super::dispatch;
use super::host::{Ending, Host};
use super::origin::{Origin, OriginFinder};
use crate::features::command_context::{CommandContext, Connection};
use crate::features::output::Output;
use crate::tasks;

/// Past this many commands at once, a connection's next one is refused.
const COMMANDS_AT_ONCE: usize = 1024;
/// How often a client that has closed its input is checked for having ended.
const PROBE_INTERVAL: Duration = Duration::from_millis(200);

pub async fn serve(host: Rc<Host>, mut stream: UnixStream) {
    let origin = origin_of(&host, &stream);
    // A client that has left may still have sent commands.
    let _ = greet(&host, &mut stream).await;
    serve_greeted(&host, stream, origin, None::<std::future::Pending<()>>).await;
}

pub async fn greet(host: &Host, stream: &mut UnixStream) -> std::io::Result<()> {
    let hello = HostNote::Hello {
        protocol: PROTOCOL_VERSION,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        pid: std::process::id(),
        built_at: host.built_at,
    };
    stream.write_all(&json::line(&hello)).await
}

/// On a laptop, `host_is_back` ends the connection, so that its client goes on with the host.
pub async fn serve_greeted(
    host: &Rc<Host>,
    stream: UnixStream,
    origin: Origin,
    host_is_back: Option<impl Future<Output = ()>>,
) {
    let (reader, writer) = stream.into_split();
    let (output, lines) = mpsc::channel::<Output>(4);
    let connection = if host_is_back.is_some() { Connection::awaiting_host() } else { Connection::new() };
    let read = async {
        let weak_output = output.downgrade();
        let mut input = Duplex::new(Box::new(reader), Box::new(tokio::io::sink()));
        let mut intake = Intake::new(host, output, origin, &connection);
        while let Some(frame) = input.next::<NoNote>().await {
            intake.take(frame).await;
        }
        drop(intake);
        connection.end_input();
        probe(weak_output).await;
    };
    let is_over = async {
        clock::maybe(host_is_back).await;
        drop(connection.acting.write().await);
        // The reply of the last such command is on its way.
        tokio::task::yield_now().await;
    };
    tokio::select! {
        // It fails when the client has left.
        _ = write_lines(host, writer, lines, std::convert::identity, is_over) => {}
        () = read => {}
    }
    // After a handover, the client gives its commands to the next host.
    if *host.ending.borrow() != Some(Ending::Handover) {
        connection.cancel_all();
    }
    connection.end_input();
}

/// Only a write tells a client that has ended from one that has closed its input. An empty one will do.
pub async fn probe(output: mpsc::WeakSender<Output>) {
    loop {
        if let Some(output) = output.upgrade() {
            let _ = output.send(Output::Lines(Vec::new())).await;
        }
        tokio::time::sleep(PROBE_INTERVAL).await;
    }
}

pub fn process_of(stream: &UnixStream) -> Option<u32> {
    stream.peer_cred().ok().and_then(|peer| peer.pid()).map(i32::cast_unsigned)
}

pub fn origin_of(host: &Host, stream: &UnixStream) -> Origin {
    let layers = &host.layers;
    let is_known_session =
        |id: &str| layers.machines.has_session(id) || layers.sessions.stored_record(&SessionId::new(id)).is_some();
    OriginFinder { home: &layers.home, store: &layers.store, is_known_session: &is_known_session }
        .origin_of(process_of(stream))
}

/// It ends with the lines, with the host, or once `is_over` has resolved and no line waits.
pub async fn write_lines(
    host: &Host,
    mut writer: OwnedWriteHalf,
    mut lines: mpsc::Receiver<Output>,
    rewrite: impl Fn(Vec<u8>) -> Vec<u8>,
    is_over: impl Future<Output = ()>,
) -> std::io::Result<()> {
    let mut ending = host.ending.subscribe();
    let mut is_over = std::pin::pin!(is_over);
    loop {
        tokio::select! {
            biased;
            line = lines.recv() => match line {
                Some(Output::Lines(line)) if line.is_empty() => match writer.try_write(&[]) {
                    Err(cause) if cause.kind() != std::io::ErrorKind::WouldBlock => return Err(cause),
                    _ => {}
                },
                Some(Output::Lines(line)) => writer.write_all(&rewrite(line)).await?,
                Some(Output::Parts(parts)) => write_parts(&mut writer, parts).await?,
                None => return Ok(()),
            },
            _ = async { ending.wait_for(Option::is_some).await.is_ok() } => break,
            () = &mut is_over => return Ok(()),
        }
    }
    // A host on a box starts again by itself, so its clients stay.
    if *ending.borrow() == Some(Ending::Shutdown) && host.layers.machines.of_host().is_none() {
        writer.write_all(&json::line(&HostNote::Bye)).await?;
    }
    // The connection ends with the process, which is how a client knows that it has.
    std::mem::forget(writer);
    Ok(())
}

/// A line whose command ends early gets its newline all the same, so that the next line can be read.
async fn write_parts(writer: &mut OwnedWriteHalf, mut parts: mpsc::Receiver<Vec<u8>>) -> std::io::Result<()> {
    let mut is_ended = true;
    while let Some(part) = parts.recv().await {
        writer.write_all(&part).await?;
        is_ended = part.ends_with(b"\n");
    }
    if is_ended { Ok(()) } else { writer.write_all(b"\n").await }
}

/// Starts a connection's commands.
pub struct Intake {
    host: Rc<Host>,
    output: mpsc::Sender<Output>,
    origin: Origin,
    connection: Rc<Connection>,
    /// The first command shows them.
    warnings: Vec<Error>,
    permits: Arc<Semaphore>,
}

impl Intake {
    pub fn new(host: &Rc<Host>, output: mpsc::Sender<Output>, origin: Origin, connection: &Rc<Connection>) -> Self {
        let warnings = if host.relay.is_none() { host.layers.store.warnings() } else { Vec::new() };
        let permits = Arc::new(Semaphore::new(COMMANDS_AT_ONCE));
        Self { host: Rc::clone(host), output, origin, connection: Rc::clone(connection), warnings, permits }
    }

    pub async fn take<N>(&mut self, frame: Frame<N>) {
        let refusal = match (frame, Arc::clone(&self.permits).try_acquire_owned()) {
            (Frame::Request(request), Ok(permit)) => {
                let context = CommandContext::new(CommandId::new(&request.id), &self.connection, self.output.clone());
                for warning in self.warnings.drain(..).filter(|_| request.command != AcceptLoss::NAME) {
                    context.warn(warning).await;
                }
                let command = dispatch::carry_out(Rc::clone(&self.host), context, self.origin.clone(), request);
                tasks::spawn(async move {
                    command.await;
                    drop(permit);
                });
                // So that commands which need no waiting take effect in the order that they came.
                return tokio::task::yield_now().await;
            }
            (Frame::Request(request), Err(_)) => {
                let message = format!("{COMMANDS_AT_ONCE} commands are running on this connection");
                Reply::refusal(Some(request.id), Error::new(Code::TooLarge, message).hint("wait for their replies"))
            }
            (Frame::Unreadable(refusal), _) => refusal,
            _ => Reply::refusal(None, Error::new(Code::BadRequest, "that line has no \"command\"")),
        };
        // If the client has left, its input ends too.
        let _ = self.output.send(Output::Lines(json::line(&refusal))).await;
    }
}
