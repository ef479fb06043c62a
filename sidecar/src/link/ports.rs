//! Connections to this machine's own ports. A read is answered only when it is asked for, so a slow
//! reader holds the server back.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};

use drover_protocol::sidecar::{AcceptPort, Bytes, OpenPort, WritePort};
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex as AsyncMutex, watch};

const READ_BYTES: usize = 512 << 10;

struct Connection {
    reader: AsyncMutex<OwnedReadHalf>,
    writer: AsyncMutex<OwnedWriteHalf>,
    is_closed: watch::Sender<bool>,
}

#[derive(Clone, Default)]
pub struct Ports {
    connections: Arc<Mutex<HashMap<String, Arc<Connection>>>>,
    listeners: Arc<AsyncMutex<HashMap<String, Listener>>>,
}

/// Dropping the sender ends the wait for a connection.
type Listener = (Arc<TcpListener>, watch::Sender<()>);

impl Ports {
    pub async fn read(&self, connection: &str) -> Result<Bytes> {
        self.find(connection)?.read().await
    }

    pub async fn write(&self, WritePort { connection, bytes }: WritePort) -> Result<()> {
        self.find(&connection)?.write(&bytes.decode()?).await
    }

    /// Closes the connection or the listener with this name.
    pub async fn close(&self, name: &str) -> Done {
        self.listeners.lock().await.remove(name);
        if let Some(connection) = self.all().remove(name) {
            connection.is_closed.send_replace(true);
        }
        Done {}
    }

    fn all(&self) -> std::sync::MutexGuard<'_, HashMap<String, Arc<Connection>>> {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, name: &str) -> Result<Arc<Connection>> {
        self.all().get(name).cloned().ok_or_else(|| Error::new(Code::Unreachable, "the connection ended with its link"))
    }

    pub async fn open(&self, OpenPort { connection, port }: OpenPort) -> Result<()> {
        // A server that binds `localhost` may have either.
        let loopbacks = [SocketAddr::from((Ipv6Addr::LOCALHOST, port)), SocketAddr::from((Ipv4Addr::LOCALHOST, port))];
        let stream = TcpStream::connect(&loopbacks[..])
            .await
            .map_err(|cause| Error::io(format!("connect to port {port}"), cause))?;
        self.keep(connection, stream);
        Ok(())
    }

    pub async fn listen(&self, name: String) -> Result<u16> {
        let failed = |cause| Error::io("listen on a port", cause);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
        let port = listener.local_addr().map_err(failed)?.port();
        self.listeners.lock().await.insert(name, (Arc::new(listener), watch::Sender::new(())));
        Ok(port)
    }

    pub async fn accept(&self, AcceptPort { listener, connection }: AcceptPort) -> Result<()> {
        let closed = || Error::new(Code::Unreachable, "the port was closed, or ended with its link");
        let found =
            self.listeners.lock().await.get(&listener).map(|(it, is_open)| (Arc::clone(it), is_open.subscribe()));
        let (listener, mut is_open) = found.ok_or_else(closed)?;
        tokio::select! {
            taken = listener.accept() => self.keep(connection, taken.map_err(|cause| Error::io("accept", cause))?.0),
            _ = is_open.changed() => return Err(closed()),
        }
        Ok(())
    }

    fn keep(&self, connection: String, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let (reader, writer) = stream.into_split();
        let opened = Connection { reader: reader.into(), writer: writer.into(), is_closed: watch::Sender::new(false) };
        self.all().insert(connection, Arc::new(opened));
    }
}

impl Connection {
    async fn unless_closed<T>(&self, work: impl Future<Output = std::io::Result<T>>) -> Result<T> {
        let mut is_closed = self.is_closed.subscribe();
        tokio::select! {
            done = work => done.map_err(|cause| Error::io("use the connection", cause)),
            _ = is_closed.wait_for(|&is_closed| is_closed) => Err(Error::new(Code::Interrupted, "the connection is closed")),
        }
    }

    async fn read(&self) -> Result<Bytes> {
        let mut bytes = Vec::with_capacity(READ_BYTES);
        self.unless_closed(async { self.reader.lock().await.read_buf(&mut bytes).await }).await?;
        Ok(Bytes::new(&bytes))
    }

    async fn write(&self, bytes: &[u8]) -> Result<()> {
        let mut writer = self.writer.lock().await;
        self.unless_closed(async {
            if bytes.is_empty() { writer.shutdown().await } else { writer.write_all(bytes).await }
        })
        .await
    }
}
