//! Every translator, on recordings that have been changed. An input has the form of a recording.

#![no_main]

mod mutation;
#[expect(dead_code)]
#[path = "../../../../providers/tests/replay/recording.rs"]
mod recording;

use std::collections::BTreeMap;

use drover_capabilities::Wire;
use drover_protocol::domain::ask::{Ask, Decision};
use drover_protocol::format::json;
use drover_protocol::session::event::{Body, System};
use drover_providers::{Output, Translator, dump};
use recording::{Entry, Header};
use serde_json::Value;

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutation::mutate(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut lines = input.split(|&byte| byte == b'\n');
    let header = lines.next().and_then(|line| serde_json::from_slice::<Header>(line).ok());
    let Some(settings) = header.and_then(Header::settings) else { return };
    let mut keeper = Keeper {
        wire: settings.manifest.wire,
        may_allow: settings.mode.access.name() != "ask",
        translator: Translator::new(settings),
        state: State::default(),
    };
    keeper.translator.spawn();
    keeper.call(|translator, out| translator.start(out));
    for line in lines {
        match serde_json::from_slice(line) {
            _ if keeper.state.has_ended => return,
            Ok(Entry::From(Value::String(line))) => keeper.hear(line.as_bytes()),
            Ok(Entry::From(message)) => keeper.hear(&json::line(&message)),
            Ok(command) => keeper.command(command),
            Err(_) => keeper.hear(line),
        }
    }
    keeper.finish();
});

/// Keeps to the keeper's side of the contract, and holds the translator to the other.
struct Keeper {
    wire: Wire,
    /// The mode or the user has allowed something.
    may_allow: bool,
    translator: Translator,
    state: State,
}

#[derive(Default)]
struct State {
    is_ready: bool,
    was_ready: bool,
    in_turn: bool,
    has_ended: bool,
    last_key: u64,
    asks: BTreeMap<u64, Ask>,
    requests: usize,
    replies: usize,
    withdrawn: usize,
}

impl Keeper {
    fn hear(&mut self, line: &[u8]) {
        dump::line(line);
        let message = json::parse_outside::<Value>(line).unwrap_or_default();
        self.state.requests += usize::from(match self.wire {
            Wire::Claude => message["type"] == "control_request" && message.get("request_id").is_some(),
            Wire::Codex | Wire::Acp => message["method"].is_string() && !message["id"].is_null(),
            Wire::Antigravity | Wire::CursorPrint | Wire::Terminal | Wire::Fake => false,
        });
        let outputs = self.call(|translator, out| translator.line(line, out));
        assert!(message.is_object() || line.trim_ascii().is_empty() || outputs > 0, "a stray line was dropped");
    }

    fn command(&mut self, mut command: Entry) {
        let state = &mut self.state;
        match &mut command {
            Entry::Prompt { .. } if state.is_ready && !state.in_turn => state.in_turn = true,
            Entry::Choose { .. } if state.is_ready && !state.in_turn => {
                state.is_ready = false;
                state.was_ready = true;
            }
            Entry::Steer { .. } | Entry::Interrupt {} if state.in_turn => {}
            Entry::Answer { key, decision } => {
                let Some(Ok(accepted)) = state.asks.get(key).map(|ask| ask.accept(decision.clone())) else { return };
                state.asks.remove(key);
                self.may_allow |= !matches!(accepted, Decision::Deny { .. });
                *decision = accepted;
            }
            Entry::Close {} => state.has_ended = true,
            _ => return,
        }
        self.call(|translator, out| *out = command.play(translator));
    }

    /// Once the user has dealt with everything, the agent waits for nothing.
    fn finish(&mut self) {
        while let Some(&key) = self.state.asks.keys().next() {
            self.command(Entry::Answer { key, decision: Decision::Deny { reason: None } });
        }
        self.command(Entry::Interrupt {});
        let State { requests, replies, withdrawn, has_ended, .. } = self.state;
        assert!(has_ended || replies + withdrawn >= requests, "a request got no reply");
        self.command(Entry::Close {});
    }

    fn call(&mut self, call: impl FnOnce(&mut Translator, &mut Vec<Output>)) -> usize {
        let mut outputs = Vec::new();
        call(&mut self.translator, &mut outputs);
        let count = outputs.len();
        outputs.into_iter().for_each(|output| self.check(output));
        count
    }

    fn check(&mut self, output: Output) {
        let state = &mut self.state;
        match output {
            Output::Write(line) => {
                let is_reply = line["type"] == "control_response" || line.get("result").or(line.get("error")).is_some();
                state.replies += usize::from(is_reply);
                assert!(state.replies <= state.requests, "a request got two replies");
                let allows =
                    line["response"]["response"]["behavior"] == "allow" || line["result"]["decision"] == "accept";
                assert!(self.may_allow || !allows, "allowed without the user");
            }
            Output::Event(body) => {
                let is_the_keepers = matches!(
                    body,
                    Body::Result(_) | Body::System(System::Ask(_) | System::AskResolved { .. } | System::State { .. })
                );
                assert!(!is_the_keepers, "{body:?}");
                json::parse::<Body>(&json::line(&body)).unwrap();
            }
            Output::Ready(_) => assert!(!std::mem::replace(&mut state.is_ready, true), "ready twice"),
            Output::TurnBegan => {
                let is_up = state.is_ready || state.was_ready;
                assert!(is_up && !std::mem::replace(&mut state.in_turn, true), "a turn out of place");
            }
            Output::TurnEnded(result) => {
                assert!(std::mem::take(&mut state.in_turn), "a turn ended twice");
                json::parse::<Body>(&json::line(&Body::Result(result))).unwrap();
                state.asks.clear();
            }
            Output::Ask { key, request } => {
                assert!(state.in_turn, "an ask between turns");
                assert!(std::mem::replace(&mut state.last_key, key) < key, "a key was used twice");
                state.asks.insert(key, Ask { ask_id: String::new(), request });
            }
            Output::AskWithdrawn { key } => {
                assert!(state.asks.remove(&key).is_some(), "withdrew an ask that is not open");
                state.withdrawn += 1;
            }
            Output::Spent | Output::Failed(_) | Output::Found(_) | Output::ConversationLost => state.has_ended = true,
            _ => {}
        }
    }
}
