//! Many byte streams over one link, each with its own flow control. A new stream costs no round trip.

use std::future::poll_fn;
use std::task::Poll;

use drover_system::duplex::{Reader, Writer};
use tokio::sync::{mpsc, oneshot};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};
use yamux::{Config, Mode};

/// One task has to do both its reading and its writing, since the two share a waker. Dropping it ends it for the peer.
pub type Stream = Compat<yamux::Stream>;

/// The library's own default, 512, would end the whole link at a busy moment.
const MOST_STREAMS: usize = 4000;

/// Opens streams, from the end that has dialled.
#[derive(Clone)]
pub struct Opener(mpsc::UnboundedSender<oneshot::Sender<Stream>>);

impl Opener {
    /// None once the link has ended.
    pub async fn open(&self) -> Option<Stream> {
        let (sender, opened) = oneshot::channel();
        self.0.send(sender).ok()?;
        opened.await.ok()
    }
}

fn connection(
    reader: Reader,
    writer: Writer,
    mode: Mode,
) -> yamux::Connection<Compat<tokio::io::Join<Reader, Writer>>> {
    let mut config = Config::default();
    config.set_max_num_streams(MOST_STREAMS);
    yamux::Connection::new(tokio::io::join(reader, writer).compat(), config, mode)
}

/// The future moves the bytes, until the link ends.
pub fn dial(reader: Reader, writer: Writer) -> (Opener, impl Future<Output = ()>) {
    let mut connection = connection(reader, writer, Mode::Client);
    let (opener, mut requests) = mpsc::unbounded_channel::<oneshot::Sender<Stream>>();
    let mut waiting = None;
    let driver = poll_fn(move |context| {
        loop {
            if waiting.is_none()
                && let Poll::Ready(request) = requests.poll_recv(context)
            {
                waiting = request;
            }
            if waiting.is_some()
                && let Poll::Ready(opened) = connection.poll_new_outbound(context)
            {
                let Some((stream, sender)) = opened.ok().zip(waiting.take()) else { return Poll::Ready(()) };
                // Whoever asked may have given up.
                let _ = sender.send(stream.compat());
                continue;
            }
            // The other end opens no stream, but this call is what reads and writes.
            match connection.poll_next_inbound(context) {
                Poll::Ready(Some(Ok(_))) => {}
                Poll::Ready(_) => return Poll::Ready(()),
                Poll::Pending => return Poll::Pending,
            }
        }
    });
    (Opener(opener), driver)
}

/// Gives `take` each stream that the other end opens, until the link ends.
pub async fn serve(reader: Reader, writer: Writer, mut take: impl FnMut(Stream)) {
    let mut connection = connection(reader, writer, Mode::Server);
    while let Some(Ok(stream)) = poll_fn(|context| connection.poll_next_inbound(context)).await {
        take(stream.compat());
    }
}
