//! Lines of JSON on stdin, from a program that drives drover.

use drover_protocol::Result;
use drover_protocol::format::json;
use drover_protocol::format::lines::LineSplitter;
use serde_json::Value;
use tokio::io::{AsyncReadExt, Stdin};

pub struct JsonInput {
    stdin: Stdin,
    lines: LineSplitter,
}

impl JsonInput {
    pub fn new() -> Self {
        Self { stdin: tokio::io::stdin(), lines: LineSplitter::default() }
    }

    /// `None` when the program hangs up. Safe to cancel.
    pub async fn next(&mut self) -> Option<Result<Value>> {
        loop {
            if let Some(line) = self.lines.next_line() {
                return Some(line.and_then(json::parse_outside));
            }
            self.lines.input().reserve(64 << 10);
            self.stdin.read_buf(self.lines.input()).await.ok().filter(|&read| read > 0)?;
        }
    }
}
