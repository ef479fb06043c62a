//! One end of an NDJSON connection: a [`Mux`] over a reader and a writer.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use drover_protocol::format::json;
use drover_protocol::format::lines::LineSplitter;
use drover_protocol::wire::frame::Frame;
use drover_protocol::wire::mux::Mux;
use rustix::fs::FileType;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use crate::compression::{Deflater, Inflater};

pub type Reader = Box<dyn AsyncRead + Send + Sync + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Sync + Unpin>;

const READ_BYTES: usize = 64 << 10;

/// The last line that a side sends as it is. All that follows it is compressed.
const COMPRESSED: &[u8] = br#"{"type":"compressed"}"#;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pumped {
    /// Bytes came in, so there may be frames to take.
    Read,
    Wrote,
    /// The peer has closed its side. There may be a last frame, and writing may still work.
    Ended,
}

pub struct Duplex {
    pub mux: Mux,
    reader: Option<Reader>,
    writer: Writer,
    lines: LineSplitter,
    outgoing: Vec<u8>,
    needs_flush: bool,
    deflater: Option<Box<Deflater>>,
    inflater: Option<Box<Inflater>>,
    expects_compression: bool,
}

impl Duplex {
    pub fn new(reader: Reader, writer: Writer) -> Self {
        let mux = Mux::default();
        let lines = LineSplitter::default();
        Self {
            mux,
            reader: Some(reader),
            writer,
            lines,
            outgoing: Vec::new(),
            needs_flush: false,
            deflater: None,
            inflater: None,
            expects_compression: false,
        }
    }

    /// Compresses all that has not been transmitted yet. Only for a peer that has asked for it.
    pub fn compress(&mut self) {
        if self.deflater.is_none() {
            self.outgoing.extend([COMPRESSED, b"\n"].concat());
            self.deflater = Some(Box::new(Deflater::new()));
        }
    }

    /// Lets the peer begin to compress.
    pub fn expect_compression(&mut self) {
        self.expects_compression = self.inflater.is_none();
    }

    pub fn over(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        Self::new(Box::new(reader), Box::new(writer))
    }

    pub fn over_stdio() -> io::Result<Self> {
        Ok(Self::new(stdin()?, stdout()?))
    }

    /// Queues a reply or a note behind the others on `stream`.
    pub fn send(&mut self, stream: &str, message: &impl Serialize) {
        self.mux.send(stream, json::line(message));
    }

    /// How many bytes wait to be written.
    pub fn backlog(&self) -> usize {
        self.mux.queued_bytes() + self.outgoing.len() + usize::from(self.needs_flush)
    }

    pub fn has_ended(&self) -> bool {
        self.reader.is_none()
    }

    /// The next frame among the bytes read so far.
    pub fn take<N: DeserializeOwned>(&mut self) -> Option<Frame<N>> {
        loop {
            let frame = match self.lines.next_line()? {
                Ok(COMPRESSED) if self.expects_compression => {
                    self.expects_compression = false;
                    self.inflater = Some(Box::new(Inflater::new(std::mem::take(self.lines.input()))));
                    return None;
                }
                Ok(line) => self.mux.receive(line),
                Err(too_long) => Some(Frame::refuse(None, &too_long)),
            };
            if frame.is_some() {
                return frame;
            }
        }
    }

    /// Does one read or one write, whichever can be done first. Safe to cancel.
    pub async fn pump(&mut self) -> io::Result<Pumped> {
        self.step(true).await
    }

    /// Writes all that the peer has given credit for, and reads nothing.
    pub async fn flush(&mut self) -> io::Result<()> {
        loop {
            self.transmit()?;
            if self.outgoing.is_empty() && !self.needs_flush {
                return Ok(());
            }
            self.step(false).await?;
        }
    }

    fn transmit(&mut self) -> io::Result<()> {
        match &mut self.deflater {
            None => self.mux.transmit(&mut self.outgoing),
            // What is compressed ahead can no longer be overtaken by another stream.
            Some(deflater) if self.outgoing.is_empty() => {
                self.mux.transmit(&mut deflater.plain);
                deflater.flush_into(&mut self.outgoing)?;
            }
            Some(_) => {}
        }
        Ok(())
    }

    async fn step(&mut self, may_read: bool) -> io::Result<Pumped> {
        self.transmit()?;
        let has_output = !self.outgoing.is_empty() || self.needs_flush;
        let write = async {
            if !self.outgoing.is_empty() {
                let written = self.writer.write(&self.outgoing).await?;
                if written == 0 {
                    return Err(io::ErrorKind::WriteZero.into());
                }
                self.outgoing.drain(..written);
                self.outgoing.shrink_to(4 * READ_BYTES.max(self.outgoing.len()));
                self.needs_flush = true;
            }
            self.writer.flush().await?;
            self.needs_flush = false;
            Ok(Pumped::Wrote)
        };
        let read = async {
            let Some(reader) = self.reader.as_mut().filter(|_| may_read) else { return std::future::pending().await };
            let is_open = match &mut self.inflater {
                None => read_some(reader, self.lines.input()).await?,
                Some(inflater) if inflater.has_more => {
                    tokio::task::yield_now().await;
                    true
                }
                Some(inflater) => read_some(reader, &mut inflater.input).await?,
            };
            if is_open {
                if let Some(inflater) = &mut self.inflater {
                    inflater.inflate_into(self.lines.input(), READ_BYTES)?;
                }
                return Ok(Pumped::Read);
            }
            self.lines.finish();
            self.reader = None;
            Ok(Pumped::Ended)
        };
        tokio::select! {
            pumped = write, if has_output => pumped,
            pumped = read => pumped,
        }
    }

    /// Waits for the next frame, writing meanwhile. None when the connection is over. Safe to cancel.
    pub async fn next<N: DeserializeOwned>(&mut self) -> Option<Frame<N>> {
        loop {
            if let Some(frame) = self.take() {
                return Some(frame);
            }
            if self.has_ended() {
                return None;
            }
            // What the peer wrote before it closed can still be read.
            if self.pump().await.is_err() && !self.give_up_writing() {
                return None;
            }
        }
    }

    fn give_up_writing(&mut self) -> bool {
        let was_writing = self.backlog() > 0;
        self.writer = Box::new(tokio::io::sink());
        was_writing
    }
}

/// Returns false at the end of the input.
async fn read_some(reader: &mut Reader, input: &mut Vec<u8>) -> io::Result<bool> {
    input.reserve(READ_BYTES);
    Ok(reader.read_buf(input).await? > 0)
}

/// Standard input. Pipes and sockets are polled, so that no thread is needed to read them.
pub fn stdin() -> io::Result<Reader> {
    let fd = io::stdin().as_fd().try_clone_to_owned()?;
    Ok(match kind(&fd)? {
        FileType::Fifo => Box::new(pipe::Receiver::from_owned_fd(fd)?),
        FileType::Socket => Box::new(polled_socket(fd)?),
        _ => Box::new(tokio::io::stdin()),
    })
}

/// Standard output, likewise.
pub fn stdout() -> io::Result<Writer> {
    let fd = io::stdout().as_fd().try_clone_to_owned()?;
    Ok(match kind(&fd)? {
        FileType::Fifo => Box::new(pipe::Sender::from_owned_fd(fd)?),
        FileType::Socket => Box::new(polled_socket(fd)?),
        _ => Box::new(tokio::io::stdout()),
    })
}

fn kind(fd: &OwnedFd) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(fd)?.st_mode))
}

fn polled_socket(fd: OwnedFd) -> io::Result<UnixStream> {
    let stream = std::os::unix::net::UnixStream::from(fd);
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream)
}
