//! The end of what a program printed, kept to explain its failure.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinSet;

const KEPT_BYTES: usize = 2 << 10;

/// How long to wait for the rest of the output, since a child of the program may hold the pipe open for ever.
pub const DRAIN_TIMEOUT: Duration = Duration::from_millis(300);

#[derive(Default, Clone)]
pub struct Tail(Vec<u8>);

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(KEPT_BYTES));
    }

    /// The lines that are not blank.
    pub fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.0);
        text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }

    /// An error's message: `cause`, then these lines as its detail.
    pub fn append_to(&self, cause: &str) -> String {
        format!("{cause}\n{}", self.text()).trim_end().to_owned()
    }
}

/// Drains a stream in the background, until it is dropped.
pub struct TailReader {
    tail: Arc<Mutex<Tail>>,
    reading: JoinSet<()>,
}

impl TailReader {
    pub fn of(mut stream: impl AsyncRead + Send + Unpin + 'static) -> Self {
        let mut reader = Self { tail: Arc::default(), reading: JoinSet::new() };
        let tail = reader.tail.clone();
        reader.reading.spawn(async move {
            let mut buffer = [0; 1 << 10];
            while let Ok(read @ 1..) = stream.read(&mut buffer).await {
                tail.lock().unwrap_or_else(PoisonError::into_inner).push(&buffer[..read]);
            }
        });
        reader
    }

    /// Call this once the program has ended.
    pub async fn finish(mut self) -> Tail {
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, self.reading.join_next()).await;
        self.tail.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
