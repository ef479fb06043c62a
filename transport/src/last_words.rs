//! The end of what a program printed, kept to explain its failure.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinSet;

const KEPT_BYTES: usize = 2 << 10;

/// A child of the program may hold the pipe open for ever.
pub const STRAGGLERS: Duration = Duration::from_millis(300);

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
    pub fn under(&self, cause: &str) -> String {
        format!("{cause}\n{}", self.text()).trim_end().to_owned()
    }
}

/// Drains a stream in the background, until it is dropped.
pub struct LastWords {
    tail: Arc<Mutex<Tail>>,
    reading: JoinSet<()>,
}

impl LastWords {
    pub fn of(mut stream: impl AsyncRead + Send + Unpin + 'static) -> Self {
        let mut words = Self { tail: Arc::default(), reading: JoinSet::new() };
        let tail = words.tail.clone();
        words.reading.spawn(async move {
            let mut buffer = [0; 1 << 10];
            while let Ok(read @ 1..) = stream.read(&mut buffer).await {
                tail.lock().unwrap_or_else(PoisonError::into_inner).push(&buffer[..read]);
            }
        });
        words
    }

    /// For when the program has ended.
    pub async fn finish(mut self) -> Tail {
        let _ = tokio::time::timeout(STRAGGLERS, self.reading.join_next()).await;
        self.tail.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
