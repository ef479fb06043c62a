//! The loopback of the machine that a command came from: the host's own, or that of a laptop which has dialled in.

use std::net::Ipv4Addr;
use std::rc::Rc;

use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use crate::features::command_context::{CommandContext, Relayed};
use crate::machines::{Laptop, LaptopRequest, PortStream};

pub trait ByteStream: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> ByteStream for T {}

/// Unless `is_fixed`, a port that is taken gives way to any free one.
pub async fn listen_on_loopback(port: u16, is_fixed: bool) -> Result<(TcpListener, u16)> {
    let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
        Err(_) if !is_fixed => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await,
        bound => bound,
    };
    let failed = |cause| Error::io(format!("listen on port {port}"), cause).hint("name another with --local-port");
    let listener = listener.map_err(failed)?;
    let port = listener.local_addr().map_err(failed)?.port();
    Ok((listener, port))
}

pub async fn connect_on_loopback(port: u16) -> Result<TcpStream> {
    let connected = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await;
    connected.map(without_delay).map_err(|cause| Error::io(format!("connect to port {port}"), cause))
}

pub fn without_delay(stream: TcpStream) -> TcpStream {
    // Without this it is only slower.
    let _ = stream.set_nodelay(true);
    stream
}

pub enum CallersListener {
    Own(TcpListener),
    OnLaptop { laptop: Rc<Laptop>, token: String, streams: mpsc::UnboundedReceiver<PortStream> },
}

impl CallersListener {
    /// Also gives the port.
    pub async fn open(context: &CommandContext, port: u16, is_fixed: bool) -> Result<(Self, u16)> {
        let Some(Relayed { laptop, client }) = context.connection.relayed.clone() else {
            return listen_on_loopback(port, is_fixed).await.map(|(listener, port)| (Self::Own(listener), port));
        };
        let token = clock::new_id();
        let streams = laptop.expect_streams(&token);
        let port = laptop.ask(LaptopRequest::Listen { client, token: token.clone(), port, is_fixed }).await?;
        Ok((Self::OnLaptop { laptop, token, streams }, port))
    }

    /// None if this try has failed.
    pub async fn accept(&mut self) -> Option<Box<dyn ByteStream>> {
        match self {
            Self::Own(listener) => Some(Box::new(without_delay(listener.accept().await.ok()?.0))),
            Self::OnLaptop { streams, .. } => Some(Box::new(streams.recv().await?)),
        }
    }
}

impl Drop for CallersListener {
    fn drop(&mut self) {
        if let Self::OnLaptop { laptop, token, .. } = self {
            drop(laptop.tell(LaptopRequest::StopListening { token: token.clone() }));
        }
    }
}

pub async fn connect_to_caller(context: &CommandContext, port: u16) -> Result<Box<dyn ByteStream>> {
    let Some(Relayed { laptop, client }) = context.connection.relayed.clone() else {
        return Ok(Box::new(connect_on_loopback(port).await?));
    };
    let token = clock::new_id();
    let mut streams = laptop.expect_streams(&token);
    laptop.ask::<()>(LaptopRequest::Connect { client, token, port }).await?;
    let stream = streams.recv().await.ok_or_else(|| Error::new(Code::Unreachable, "the laptop has gone"))?;
    Ok(Box::new(stream))
}
