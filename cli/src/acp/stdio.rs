//! The lines to and from the editor. ACP's library has a reader of its own, but that one has no limit on a line.

use std::io;

use agent_client_protocol::{Agent, ConnectTo, Lines};
use futures_util::{sink, stream};
use serde_json::json;

use super::omitted_fields;
use crate::console::{self, JsonInput};

pub fn transport() -> impl ConnectTo<Agent> {
    let outgoing = sink::unfold((), async |(), line: String| {
        console::print_json_lines(format!("{line}\n").as_bytes());
        io::Result::Ok(())
    });
    let incoming =
        stream::unfold(JsonInput::new(), async |mut input| Some((Ok(next_message(&mut input).await?), input)));
    Lines::new(outgoing, incoming)
}

/// `None` when the editor hangs up.
async fn next_message(input: &mut JsonInput) -> Option<String> {
    loop {
        match input.next().await? {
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
}
