//! The lines to and from the editor. ACP's library has a reader of its own, but that one has no limit on a line.

use std::io;

use agent_client_protocol::{Agent, ConnectTo, Lines};
use drover_protocol::format::json;
use drover_protocol::format::lines::LineSplitter;
use futures_util::{sink, stream};
use serde_json::json;
use tokio::io::{AsyncReadExt, Stdin};

use super::omitted_fields;
use crate::console;

pub fn transport() -> impl ConnectTo<Agent> {
    let outgoing = sink::unfold((), async |(), line: String| {
        console::print_json_lines(format!("{line}\n").as_bytes());
        io::Result::Ok(())
    });
    let input = Input { stdin: tokio::io::stdin(), lines: LineSplitter::default() };
    let incoming = stream::unfold(input, async |mut input| Some((Ok(input.next_message().await?), input)));
    Lines::new(outgoing, incoming)
}

struct Input {
    stdin: Stdin,
    lines: LineSplitter,
}

impl Input {
    /// `None` when the editor hangs up.
    async fn next_message(&mut self) -> Option<String> {
        loop {
            while let Some(line) = self.lines.next_line() {
                match line.and_then(json::parse_outside) {
                    Ok(mut message) => {
                        omitted_fields::fill(&mut message);
                        return Some(message.to_string());
                    }
                    Err(error) => {
                        let error = agent_client_protocol::Error::new(-32700, error.message);
                        console::print_json(&json!({"jsonrpc": "2.0", "id": null, "error": error}));
                    }
                }
            }
            self.lines.input().reserve(64 << 10);
            self.stdin.read_buf(self.lines.input()).await.ok().filter(|&read| read > 0)?;
        }
    }
}
