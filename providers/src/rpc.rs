//! JSON-RPC bookkeeping: our open calls, and what kind of message the agent sent.

use std::collections::BTreeMap;

pub use drover_protocol::format::json::text;
use drover_protocol::session::event::Body;
use serde_json::{Value, json};

use crate::Output;

pub const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;

/// `Pending` is what we remember of a request, to know what to do with its reply.
#[derive(Debug)]
pub struct Rpc<Pending> {
    last_id: u64,
    open: BTreeMap<u64, Pending>,
}

pub enum Incoming<Pending> {
    Reply(Pending, Result<Value, RpcError>),
    /// Its id is the agent's own, and may equal one of ours or one that it used before.
    Request(Value),
    Notification(Value),
    /// A reply to no call of ours, or no JSON-RPC at all.
    Stray(Value),
}

/// An error reply.
#[derive(Debug)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Value,
}

impl<Pending> Default for Rpc<Pending> {
    fn default() -> Self {
        Self { last_id: 0, open: BTreeMap::new() }
    }
}

impl<Pending> Rpc<Pending> {
    pub fn call(&mut self, call: Pending, method: &str, params: Value, out: &mut Vec<Output>) {
        self.last_id += 1;
        self.open.insert(self.last_id, call);
        let mut request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method});
        request["params"] = params;
        out.push(Output::Write(request));
    }

    pub fn awaits(&self, is_it: impl Fn(&Pending) -> bool) -> bool {
        self.open.values().any(is_it)
    }

    pub fn classify(&mut self, mut message: Value) -> Incoming<Pending> {
        if message["method"].is_string() {
            return if message["id"].is_null() { Incoming::Notification(message) } else { Incoming::Request(message) };
        }
        let Some(call) = message["id"].as_u64().and_then(|id| self.open.remove(&id)) else {
            return Incoming::Stray(message);
        };
        let mut reported = take(&mut message, "error");
        if reported.is_null() {
            return Incoming::Reply(call, Ok(take(&mut message, "result")));
        }
        let error = RpcError {
            code: reported["code"].as_i64().unwrap_or_default(),
            message: reported["message"].as_str().map_or_else(|| reported.to_string(), str::to_owned),
            data: take(&mut reported, "data"),
        };
        Incoming::Reply(call, Err(error))
    }
}

pub fn notify(method: &str, params: Value, out: &mut Vec<Output>) {
    out.push(Output::Write(json!({"jsonrpc": "2.0", "method": method, "params": params})));
}

pub fn reply(id: &Value, result: Value, out: &mut Vec<Output>) {
    out.push(Output::Write(json!({"jsonrpc": "2.0", "id": id, "result": result})));
}

/// Answers a request with an error, so that the agent doesn't wait for ever.
pub fn refuse(request: &Value, code: i64, out: &mut Vec<Output>) {
    let message = format!("drover can't serve {}", text(&request["method"]));
    out.push(Output::Write(
        json!({"jsonrpc": "2.0", "id": request["id"], "error": {"code": code, "message": message}}),
    ));
}

/// Refuses a request that has no translation, and keeps it in the journal.
pub fn refuse_unknown(request: Value, method_is_known: bool, out: &mut Vec<Output>) {
    refuse(&request, if method_is_known { INVALID_PARAMS } else { METHOD_NOT_FOUND }, out);
    out.push(Output::Event(Body::unknown(request)));
}

/// Moves a field out. Unlike `value[key].take()`, it doesn't panic on what is no object.
pub fn take(value: &mut Value, key: &str) -> Value {
    value.get_mut(key).map(Value::take).unwrap_or_default()
}

/// Moves a string field out, and leaves a field of any other type in place.
pub fn take_text(value: &mut Value, key: &str) -> Option<String> {
    match value.get_mut(key)? {
        Value::String(text) => Some(std::mem::take(text)),
        _ => None,
    }
}

/// The array's items, or none.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
