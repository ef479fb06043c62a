//! Serves the calls that agents make to drover's tools. An open call is part of its session's summary, so a new host
//! finds it there and carries it out again. Each tool is made so that this does no harm.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use drover_protocol::broker::{CLIENT_MCP, MAX_CALL_BYTES, Return, Tool};
use drover_protocol::domain::access::Loan;
use drover_protocol::format::json;
use drover_protocol::host::Change;
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::event::BrokerCall;
use drover_protocol::session::summary::Summary;
use drover_protocol::text::clip;
use drover_protocol::{Code, Error, Result};
use drover_system::log::Cause;
use serde::Deserialize;
use serde_json::Value;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::host::Host;
use crate::features::tool_call::{RETRY_DELAY, ToolCall};
use crate::tasks;

/// So many of one machine's calls are served at once. The others wait their turn.
const CALLS_OF_A_MACHINE: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
struct CallKey {
    session_id: SessionId,
    call_id: String,
}

struct Scheduler {
    host: Rc<Host>,
    /// The calls that have a task.
    served: HashMap<MachineName, HashSet<CallKey>>,
    tasks: JoinSet<(MachineName, CallKey)>,
    /// The sessions with a call that waits for a free place.
    postponed: HashSet<SessionId>,
}

pub fn start(host: &Rc<Host>) {
    let host = Rc::clone(host);
    tasks::supervise(tracing::info_span!("tools"), move || {
        Scheduler { host: Rc::clone(&host), served: HashMap::new(), tasks: JoinSet::new(), postponed: HashSet::new() }
            .run()
    });
}

impl Scheduler {
    async fn run(mut self) {
        let machines = Rc::clone(&self.host.layers.machines);
        let mut changes = self.host.layers.changes.subscribe();
        let mut changed: HashSet<SessionId> = machines.session_ids().into_iter().collect();
        loop {
            for session_id in changed.drain() {
                machines.with_summary(&session_id, |machine, caller| self.start_new_calls(machine, caller));
            }
            tokio::select! {
                change = changes.recv() => match change.as_deref() {
                    Ok(Change::Session { session }) => {
                        changed.insert(session.session_id());
                    }
                    Ok(_) => {}
                    Err(_) => changed.extend(machines.session_ids()),
                },
                Some(Ok((machine, key))) = self.tasks.join_next() => {
                    self.served.entry(machine).or_default().remove(&key);
                    changed.extend(self.postponed.drain());
                    // The session may have opened another call under the same id meanwhile.
                    changed.insert(key.session_id);
                }
            }
        }
    }

    fn start_new_calls(&mut self, machine: &MachineName, caller: &Summary) {
        // A box may name this host as a session's owner. Its calls are then served, but it gains no rights by that.
        if caller.owner.as_ref().is_some_and(|owner| !self.host.layers.host_id.is_own(owner)) {
            return;
        }
        let served = self.served.entry(machine.clone()).or_default();
        for request in caller.calls.iter().filter(|call| call.tool != CLIENT_MCP) {
            let key = CallKey { session_id: SessionId::new(&caller.id), call_id: request.call_id.clone() };
            if served.len() >= CALLS_OF_A_MACHINE {
                self.postponed.insert(key.session_id);
            } else if served.insert(key.clone()) {
                let span = tracing::info_span!("call", tool = %clip(&request.tool, 40), session = %caller.id);
                let caller = Summary { calls: Vec::new(), asks: Vec::new(), ..caller.clone() };
                let work = serve(Rc::clone(&self.host), machine.clone(), caller, request.clone());
                let machine = machine.clone();
                self.tasks.spawn_local(async move {
                    work.instrument(span).await;
                    (machine, key)
                });
            }
        }
    }
}

/// Returns once the call is no longer open.
async fn serve(host: Rc<Host>, machine: MachineName, caller: Summary, request: BrokerCall) {
    let call = ToolCall::new(&host.layers, machine, caller, request);
    // The mirror may be stale until the link is up.
    while call.await_link().await {
        let outcome = tasks::catch_panic(carry_out(&host, &call)).await;
        match &outcome {
            Ok(_) => tracing::debug!("done"),
            Err(error) => tracing::info!("failed: {}", error.for_log()),
        }
        if outcome.as_ref().is_err_and(|error| error.code == Code::Unreachable) && !call.is_link_up() {
            continue;
        }
        if !call.is_open() {
            return;
        }
        let loan = outcome.as_ref().ok().and_then(|output| Loan::deserialize(output).ok());
        let answer = Return {
            session_id: call.caller.id.clone(),
            call_id: call.request.call_id.clone(),
            error: outcome.as_ref().err().cloned(),
            output: outcome.unwrap_or_default(),
            secrets: loan.map(|loan| loan.secrets).unwrap_or_default(),
        };
        if answer.secrets.is_empty() {
            call.tell_keeper(&answer).await;
        } else if !call.try_to_tell_keeper(&answer).await {
            // A credential is not sent again: its grant may have ended by the time that the link is back.
            tokio::time::sleep(RETRY_DELAY).await;
            continue;
        }
        call.await_end().await;
    }
}

/// Each tool that shows or changes more than the caller's own state passes `authorize` first.
async fn carry_out(host: &Host, call: &ToolCall<'_>) -> Result<Value> {
    if json::line(&call.request.input).len() > MAX_CALL_BYTES {
        return Err(Error::new(Code::TooLarge, format!("a call may have {} KiB", MAX_CALL_BYTES >> 10)));
    }
    let delegation = &host.features.delegation;
    let access = &host.features.access;
    match Tool::parse(&call.request.tool, &call.request.input)? {
        Tool::ListAgents {} => delegation.list_agents(call).await,
        Tool::Delegate(delegate) => delegation.delegate(call, delegate).await,
        Tool::Send { session, prompt } => delegation.send(call, &session, prompt).await,
        Tool::Wait { sessions, timeout_seconds } => delegation.wait(call, &sessions, timeout_seconds).await,
        Tool::Read { session } => delegation.read(call, &session).await,
        Tool::Cancel { session } => delegation.cancel(call, &session).await,
        Tool::Land { session, message } => delegation.land(call, session, message).await,
        Tool::RequestAccess { target, scopes, minutes, reason } => {
            access.request_access(call, &target, &scopes, minutes, &reason).await
        }
        Tool::CheckGrant { target } => access.check_grant(call, target.as_deref()).await,
        Tool::GetCredential { target, reason } => access.get_credential(call, &target, &reason).await,
        Tool::Borrow { tool, args, target } => access.lend(call, &tool, &args, target.as_deref()).await,
        Tool::Sign { loan_id, message } => access.sign(call, &loan_id, &message).await,
        Tool::GiveBack { loan_id, exit_code } => access.give_back(call, &loan_id, exit_code),
        Tool::AskUser { .. } | Tool::ReportStatus { .. } | Tool::ClientMcp { .. } => {
            Err(Error::new(Code::BadRequest, "the host doesn't serve that tool"))
        }
    }
}
