//! `forward`: a port of a session's machine, on the host's loopback. It rides the link, of whatever kind.

use std::net::Ipv4Addr;

use drover_protocol::command::Done;
use drover_protocol::host::{Forward, LOCAL, LendPort, Progress};
use drover_protocol::sidecar::{AcceptPort, Bytes, ClosePort, ListenPort, OpenPort, ReadPort, WritePort};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::{Call, Host, step};
use crate::station::Parcel;

const WRITE_BYTES: usize = 256 << 10;

pub async fn forward(host: &Host, call: &Call, Forward { session, port, local_port }: Forward) -> Result<Done> {
    let session = host.session(&session).await?;
    if port == 0 || session.machine == LOCAL && local_port == Some(port) {
        return Err(Error::new(Code::Usage, format!("port {port} can't be forwarded like that"))
            .hint("name the server's port, and another local one"));
    }
    // On its own machine the server needs the port itself.
    let wanted = local_port.unwrap_or(if session.machine == LOCAL { 0 } else { port });
    let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, wanted)).await {
        Err(_) if local_port.is_none() => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await,
        bound => bound,
    };
    let failed = |cause| Error::io(format!("listen on port {wanted}"), cause).hint("name another with --local-port");
    let listener = listener.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    call.progress(Progress::Listening { address: address.to_string() }).await;
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            Ok((stream, _)) = listener.accept() => {
                // It may have moved, and on this machine the listener would connect to itself.
                let machine = host.lock().find(&session.id)?.machine;
                if machine != LOCAL || address.port() != port {
                    connections.push(carry(host, machine, port, stream));
                }
            }
            Some(outcome) = connections.next() => if let Err(error) = outcome {
                step(call, error.message).await;
            },
            () = call.input_ended() => return Ok(Done {}),
        }
    }
}

/// The other way round.
pub async fn lend_port(host: &Host, call: &Call, LendPort { machine, port }: LendPort) -> Result<Done> {
    let far_end = || FarEnd { host, machine: machine.clone(), connection: clock::new_id() };
    let listener = far_end();
    let far_port = host.query(&machine, &ListenPort { listener: listener.connection.clone() }).await?;
    call.progress(Progress::Listening { address: format!("{}:{far_port}", Ipv4Addr::LOCALHOST) }).await;
    let mut connections = FuturesUnordered::new();
    loop {
        let far = far_end();
        let accept = AcceptPort { listener: listener.connection.clone(), connection: far.connection.clone() };
        let mut accepted = std::pin::pin!(host.query(&machine, &accept));
        loop {
            tokio::select! {
                accepted = &mut accepted => {
                    accepted?;
                    break;
                }
                Some(()) = connections.next() => {}
                () = call.input_ended() => return Ok(Done {}),
            }
        }
        connections.push(async move {
            if let Ok(stream) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await {
                join(far, stream).await;
            }
        });
    }
}

/// Closes the far end, however the near one ends.
struct FarEnd<'a> {
    host: &'a Host,
    machine: String,
    connection: String,
}

impl Drop for FarEnd<'_> {
    fn drop(&mut self) {
        let close = Parcel::command(&clock::new_id(), "", &ClosePort { connection: self.connection.clone() });
        let _ = self.host.lock().post(&self.machine, close);
    }
}

/// Fails only if the connection can't be made.
async fn carry(host: &Host, machine: String, port: u16, stream: TcpStream) -> Result<()> {
    let far = FarEnd { host, machine, connection: clock::new_id() };
    host.query(&far.machine, &OpenPort { connection: far.connection.clone(), port }).await?;
    join(far, stream).await;
    Ok(())
}

async fn join(far: FarEnd<'_>, mut stream: TcpStream) {
    let (host, machine, connection) = (far.host, &far.machine, || far.connection.clone());
    let _ = stream.set_nodelay(true);
    let (mut reader, mut writer) = stream.split();
    let broken = |cause| Error::io("use the connection", cause);
    let outward = async {
        loop {
            let mut bytes = Vec::with_capacity(WRITE_BYTES);
            reader.read_buf(&mut bytes).await.map_err(broken)?;
            host.query(machine, &WritePort { connection: connection(), bytes: Bytes::new(&bytes) }).await?;
            if bytes.is_empty() {
                return Result::Ok(());
            }
        }
    };
    let inward = async {
        loop {
            match &host.query(machine, &ReadPort { connection: connection() }).await?.decode()?[..] {
                [] => return writer.shutdown().await.map_err(broken),
                bytes => writer.write_all(bytes).await.map_err(broken)?,
            }
        }
    };
    let _ = tokio::try_join!(outward, inward);
}
