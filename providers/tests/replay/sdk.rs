//! The official Python SDK takes each event that a keeper would write for a recording.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use drover_protocol::domain::ask::Ask;
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::session::sdk_fields::SdkFields;
use drover_providers::{Found, Output};

use crate::recording::Recording;

fn bodies_of(output: Output) -> Vec<Body> {
    match output {
        Output::Event(body) => vec![body],
        Output::Streamed(block) => vec![Body::assistant(block)],
        Output::TurnEnded(result) => vec![Body::Result(result)],
        Output::Ask { key, request } => vec![Body::System(System::Ask(Ask { ask_id: key.to_string(), request }))],
        Output::Found(Found::History(turns)) => turns.into_iter().flat_map(|turn| turn.events).collect(),
        _ => Vec::new(),
    }
}

#[test]
#[ignore = "needs the SDKs"]
fn the_python_sdk_parses_every_event_of_every_recording() {
    let mut lines = Vec::new();
    for recording in Recording::all() {
        let mut fields = SdkFields::default();
        let bodies = recording.replay().into_iter().flat_map(|(_, outputs)| outputs).flat_map(bodies_of);
        for (body, seq) in bodies.zip(1..) {
            let mut event = Event { body, session_id: recording.name.clone(), seq, at: seq, turn: Some(1) };
            lines.push(fields.line(&mut event));
            fields.apply(&event);
        }
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut parser = Command::new("python3");
    parser.arg(root.join("tests/replay/parse_events.py")).env("PYTHONPATH", root.join("../target/sdks/python"));
    let mut parser = parser.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    parser.stdin.take().unwrap().write_all(&lines.concat()).unwrap();
    let parsed = String::from_utf8(parser.wait_with_output().unwrap().stdout).unwrap();
    assert!(lines.len() > 1_000 && parsed.trim() == lines.len().to_string(), "{parsed} of {}", lines.len());
}
