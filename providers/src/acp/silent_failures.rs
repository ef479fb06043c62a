//! Some agents end a turn whose model call has failed like any other. Their manifests say what gives that away.

use drover_capabilities::Manifest;
use drover_protocol::{Code, Error};
use serde_json::Value;

use crate::failure;

/// What the running turn has shown so far.
#[derive(Debug, Default)]
pub struct TurnSigns {
    pub is_slash_command: bool,
    /// Text has come since the latest tool call.
    pub has_answered: bool,
    /// The latest tool call was denied, which ends the turn of some agents.
    pub was_denied: bool,
    is_marked_failed: bool,
}

impl TurnSigns {
    pub fn new(is_slash_command: bool) -> Self {
        Self { is_slash_command, ..Self::default() }
    }

    pub fn look_for_mark(&mut self, agent: &Manifest, update: &Value) {
        let is_there = |(at, value): (&String, &String)| update.pointer(at).is_some_and(|found| found == value);
        self.is_marked_failed |= agent.acp.failure_marks.iter().any(is_there);
    }

    /// `reply` is that to the prompt.
    pub fn failure(&self, agent: &Manifest, reply: &Value, final_text: &str) -> Option<Error> {
        if reply["stopReason"] != "end_turn" {
            return None;
        }
        let lacks_usage = agent.acp.fails_without_usage && reply["usage"].is_null() && !self.is_slash_command;
        // Text from before the latest tool call is the model's, and no error.
        if lacks_usage && self.has_answered || self.is_marked_failed {
            return Some(failure::model_failed(agent, None, final_text.trim()));
        }
        let lacks_answer = !(self.has_answered || self.was_denied || self.is_slash_command);
        (lacks_usage || agent.acp.fails_without_answer && lacks_answer).then(|| {
            let name = &agent.name;
            let message = format!("{name} ended the turn without an answer, as it does when its model fails");
            Error::new(Code::ModelError, message)
                .hint(format!("send the prompt again; {name} names the cause only in its own terminal UI"))
        })
    }
}
