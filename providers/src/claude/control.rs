//! Control requests and their responses, in both directions.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::Output;

/// Why we sent a request.
#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    Initialize,
    McpServers,
    Model,
    Effort,
    Settings,
    RestoreFiles,
    /// Setting the rules that the mode needs.
    ModeRules,
    /// Only a failure is of interest.
    Command,
}

#[derive(Debug, Default)]
pub struct Control {
    sent: u64,
    open: BTreeMap<String, Purpose>,
}

impl Control {
    pub fn send(&mut self, purpose: Purpose, request: Value, out: &mut Vec<Output>) {
        self.sent += 1;
        let id = self.sent.to_string();
        out.push(Output::Write(json!({"type": "control_request", "request_id": id, "request": request})));
        self.open.insert(id, purpose);
    }

    pub fn settle(&mut self, id: &str) -> Option<Purpose> {
        self.open.remove(id)
    }
}

pub fn respond(id: &Value, response: &Value) -> Output {
    let response = json!({"subtype": "success", "request_id": id, "response": response});
    Output::Write(json!({"type": "control_response", "response": response}))
}

pub fn refuse(id: &Value, error: &str) -> Output {
    let response = json!({"subtype": "error", "request_id": id, "error": error});
    Output::Write(json!({"type": "control_response", "response": response}))
}
