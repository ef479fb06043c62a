//! Calls that the session's own processes make to drover. The keeper answers what it can, and
//! journals the rest for the host.

use std::collections::HashMap;

use drover_protocol::broker::{BrokerCommand, MAX_CALL_BYTES, MAX_OPEN_CALLS, Raise, Return, Tool};
use drover_protocol::domain::ask::{Ask, AskRequest, Decision};
use drover_protocol::domain::screen::HOOK_CALL;
use drover_protocol::ids::AskId;
use drover_protocol::session::event::{Body, BrokerCall, System};
use drover_protocol::wire::command::{Reply, Request};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::hash::of_bytes as sha256;
use serde_json::{Value, json};

use super::{ClientId, Effect, Session};

const STATUS_LETTERS: usize = 200;

pub(super) struct Caller {
    client: ClientId,
    request_id: String,
    /// The ask that the call waits on.
    ask_id: Option<String>,
    is_for_host: bool,
}

/// By the id of their call.
pub(super) type Callers = HashMap<String, Caller>;

impl Session {
    pub fn call(&mut self, now: Millis, client: ClientId, request: &Request) {
        self.encoder.now = now;
        if let Some(outcome) = self.open_call(client, request).transpose() {
            self.then(Effect::Reply(client, Reply::new(&request.id, outcome)));
        }
        self.announce();
    }

    /// None if the answer comes later.
    fn open_call(&mut self, client: ClientId, request: &Request) -> Result<Option<Value>> {
        if request.line.len() > MAX_CALL_BYTES || self.callers.len().max(self.summary().calls.len()) >= MAX_OPEN_CALLS {
            let message =
                format!("a session may have {MAX_OPEN_CALLS} open calls, of {} KiB each", MAX_CALL_BYTES >> 10);
            return Err(Error::new(Code::TooLarge, message).hint("put long text in a file, and name that"));
        }
        let BrokerCommand::CallTool(call) = BrokerCommand::parse(request)? else { return Err(request.unknown()) };
        let pass = self.agent.as_ref().filter(|agent| agent.is_alive()).and_then(|agent| agent.pass_hash.as_ref());
        if pass != Some(&sha256(call.pass.as_bytes())) {
            return Err(Error::new(Code::Forbidden, "that token is not this session's, or its agent has ended"));
        }
        if call.tool == HOOK_CALL {
            self.hook(&call.input);
            return Ok(Some(json!({})));
        }
        let call_id = self.new_id();
        let mut caller = Caller { client, request_id: request.id.clone(), ask_id: None, is_for_host: false };
        let tool = Tool::parse(&call.tool, &call.input)?;
        if let Tool::ClientMcp { server, message } = &tool
            && let Some(response) = self.answer_for_client(server, message)?
        {
            return Ok(Some(response));
        }
        match tool {
            Tool::ReportStatus { status } => {
                let text = status.split_whitespace().collect::<Vec<_>>().join(" ");
                // It is masked before it is cut, which could hide a secret from the mask.
                let text = self.encoder.masker.mask(&text).chars().take(STATUS_LETTERS).collect();
                self.encoder.write(Body::System(System::Status { text }));
                return Ok(Some("Noted.".into()));
            }
            Tool::AskUser { question, options } => {
                let labels: Vec<Value> = options.iter().map(|label| json!({"label": label})).collect();
                let input = json!({"questions": [{"question": question, "options": labels}]});
                let request = AskRequest::question(input, options, None);
                caller.ask_id = Some(call_id.clone());
                self.encoder.write(Body::System(System::Ask(Ask { ask_id: call_id.clone(), request })));
            }
            tool => {
                let scenario = self.config.scenario.clone().filter(|_| matches!(tool, Tool::Delegate(_)));
                caller.is_for_host = true;
                self.encoder.write(Body::System(System::Call(BrokerCall {
                    call_id: call_id.clone(),
                    tool: call.tool,
                    input: call.input,
                    scenario,
                })));
                self.then(Effect::Sync);
                if matches!(tool, Tool::GiveBack { .. }) {
                    return Ok(Some(Value::Null));
                }
            }
        }
        self.callers.insert(call_id, caller);
        Ok(None)
    }

    pub fn caller_left(&mut self, now: Millis, client: ClientId) {
        self.encoder.now = now;
        self.withdraw_calls(|caller| caller.client == client);
        self.announce();
    }

    pub(super) fn withdraw_all_calls(&mut self) {
        self.withdraw_calls(|_| true);
        // Those of a keeper that died have no caller.
        let is_report = |call: &BrokerCall| matches!(Tool::parse(&call.tool, &call.input), Ok(Tool::GiveBack { .. }));
        for BrokerCall { call_id, .. } in self.summary().calls.clone().into_iter().filter(|call| !is_report(call)) {
            self.encoder.write(Body::System(System::CallEnded { call_id, error: Some(withdrawn()) }));
        }
    }

    fn withdraw_calls(&mut self, is_gone: impl Fn(&Caller) -> bool) {
        let mut gone: Vec<String> =
            self.callers.iter().filter(|(_, caller)| is_gone(caller)).map(|(id, _)| id.clone()).collect();
        gone.sort();
        for call_id in &gone {
            self.end_call(call_id, Err(withdrawn()));
        }
    }

    pub(super) fn end_call(&mut self, call_id: &str, outcome: Result<Value>) {
        let Some(Caller { client, request_id, ask_id, is_for_host }) = self.callers.remove(call_id) else { return };
        if let Some(ask_id) = &ask_id {
            self.resolve(AskId::new(ask_id), Decision::Cancelled, None);
        }
        if is_for_host {
            let call_id = call_id.to_owned();
            let error = outcome.as_ref().err().cloned();
            self.encoder.write(Body::System(System::CallEnded { call_id, error }));
        }
        self.then(Effect::Reply(client, Reply::new(&request_id, outcome)));
    }

    pub(super) fn returned(&mut self, Return { call_id, output, error, secrets, .. }: Return) {
        for secret in &secrets {
            self.encoder.masker.learn(&secret.0);
        }
        match self.callers.get(&call_id) {
            Some(caller) if caller.is_for_host => self.end_call(&call_id, error.map_or(Ok(output), Err)),
            None if self.summary().calls.iter().any(|call| call.call_id == call_id) => {
                self.encoder.write(Body::System(System::CallEnded { call_id, error }));
            }
            _ => {}
        }
    }

    pub(super) fn raise(&mut self, Raise { call_id, ask, .. }: Raise) {
        let is_new = |caller: &&mut Caller| caller.is_for_host && caller.ask_id.as_ref() != Some(&ask.ask_id);
        let Some(caller) = self.callers.get_mut(&call_id).filter(is_new) else { return };
        if let Some(earlier) = caller.ask_id.replace(ask.ask_id.clone()) {
            self.resolve(AskId::new(earlier), Decision::Cancelled, None);
        }
        self.encoder.write(Body::System(System::Ask(ask)));
    }

    /// An ask has been resolved, which may be what a call waits for.
    pub(super) fn go_on_with_call(&mut self, ask_id: &str, decision: Decision) {
        let waiting = self.callers.iter_mut().find(|(_, caller)| caller.ask_id.as_deref() == Some(ask_id));
        let Some((call_id, caller)) = waiting else { return };
        caller.ask_id = None;
        let outcome = match decision {
            Decision::Cancelled => Err(withdrawn()),
            _ if caller.is_for_host => return,
            Decision::Answer { text } => Ok(text.into()),
            Decision::Deny { reason: Some(reason) } => {
                Err(Error::new(Code::Denied, format!("the user declined: {reason}")))
            }
            _ => Err(Error::new(Code::Denied, "the user declined to answer")),
        };
        let call_id = call_id.clone();
        self.end_call(&call_id, outcome);
    }
}

fn withdrawn() -> Error {
    Error::new(Code::Interrupted, "the call was withdrawn")
}
