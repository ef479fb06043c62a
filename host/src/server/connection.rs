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
use drover_system::duplex::Duplex;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::{Semaphore, mpsc};

use super::dispatch;
use super::host::{Ending, Host};
use super::origin::{Origin, OriginFinder};
use crate::features::command_context::{CommandContext, Connection};
use crate::tasks;

/// Past this many commands at once, a connection's next one is refused.
const COMMANDS_AT_ONCE: usize = 1024;
/// How often a client that has closed its input is checked for having ended.
const PROBE_INTERVAL: Duration = Duration::from_millis(200);

pub async fn serve(host: Rc<Host>, stream: UnixStream) {
    let origin = origin_of(&host, &stream);
    let (reader, writer) = stream.into_split();
    let (output, lines) = mpsc::channel::<Vec<u8>>(4);
    let connection = Connection::new();
    let read = async {
        let probe = output.downgrade();
        let input = Duplex::new(Box::new(reader), Box::new(tokio::io::sink()));
        read_commands(&host, input, output, origin, &connection).await;
        connection.end_input();
        // Only a write tells a client that has ended from one that has closed its input. An empty one will do.
        loop {
            if let Some(output) = probe.upgrade() {
                let _ = output.send(Vec::new()).await;
            }
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    };
    tokio::select! {
        // It fails when the client has left.
        _ = write_lines(&host, writer, lines) => {}
        () = read => {}
    }
    // After a handover, the client gives its commands to the next host.
    if *host.ending.borrow() != Some(Ending::Handover) {
        connection.cancel_all();
    }
}

fn origin_of(host: &Host, stream: &UnixStream) -> Origin {
    let layers = &host.layers;
    let is_known_session =
        |id: &str| layers.machines.has_session(id) || layers.sessions.stored_record(&SessionId::new(id)).is_some();
    let client_pid = stream.peer_cred().ok().and_then(|peer| peer.pid()).map(i32::cast_unsigned);
    OriginFinder { home: &layers.home, store: &layers.store, is_known_session: &is_known_session }.origin_of(client_pid)
}

async fn write_lines(
    host: &Host,
    mut writer: OwnedWriteHalf,
    mut lines: mpsc::Receiver<Vec<u8>>,
) -> std::io::Result<()> {
    let mut ending = host.ending.subscribe();
    let hello = HostNote::Hello {
        protocol: PROTOCOL_VERSION,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        pid: std::process::id(),
        built_at: host.built_at,
    };
    writer.write_all(&json::line(&hello)).await?;
    loop {
        tokio::select! {
            biased;
            line = lines.recv() => match line {
                Some(line) if line.is_empty() => match writer.try_write(&[]) {
                    Err(cause) if cause.kind() != std::io::ErrorKind::WouldBlock => return Err(cause),
                    _ => {}
                },
                Some(line) => writer.write_all(&line).await?,
                None => return Ok(()),
            },
            _ = ending.changed() => break,
        }
    }
    if *ending.borrow() == Some(Ending::Shutdown) {
        writer.write_all(&json::line(&HostNote::Bye)).await?;
    }
    // The connection ends with the process, which is how a client knows that it has.
    std::mem::forget(writer);
    Ok(())
}

async fn read_commands(
    host: &Rc<Host>,
    mut input: Duplex,
    output: mpsc::Sender<Vec<u8>>,
    origin: Origin,
    connection: &Rc<Connection>,
) {
    let mut warnings = host.layers.store.warnings();
    let permits = Arc::new(Semaphore::new(COMMANDS_AT_ONCE));
    while let Some(frame) = input.next::<NoNote>().await {
        let refusal = match (frame, Arc::clone(&permits).try_acquire_owned()) {
            (Frame::Request(request), Ok(permit)) => {
                let context = CommandContext::new(CommandId::new(&request.id), connection, output.clone());
                for warning in warnings.drain(..).filter(|_| request.command != AcceptLoss::NAME) {
                    context
                        .notice(format!("warning: {}\n  hint: {}", warning.message, warning.hint.unwrap_or_default()))
                        .await;
                }
                let command = dispatch::carry_out(Rc::clone(host), context, origin.clone(), request);
                tasks::spawn(async move {
                    command.await;
                    drop(permit);
                });
                // So that commands which need no waiting take effect in the order that they came.
                tokio::task::yield_now().await;
                continue;
            }
            (Frame::Request(request), Err(_)) => {
                let message = format!("{COMMANDS_AT_ONCE} commands are running on this connection");
                Reply::refusal(Some(request.id), Error::new(Code::TooLarge, message).hint("wait for their replies"))
            }
            (Frame::Unreadable(refusal), _) => refusal,
            _ => Reply::refusal(None, Error::new(Code::BadRequest, "that line has no \"command\"")),
        };
        // If the client has left, its input ends too.
        let _ = output.send(json::line(&refusal)).await;
    }
}
