//! Serves the calls that agents make to drover. An open call is part of its session's summary, so a new
//! host finds it there and does it again; each tool is made so that this does no harm.

mod delegation;
mod family;
mod granting;
mod inbox;
mod lending;
mod setting;

use std::collections::HashSet;
use std::sync::Arc;

use drover_protocol::access::Loan;
use drover_protocol::broker::{Call, Return, Tool};
use drover_protocol::host::{Change, Link};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use serde::Deserialize;
use serde_json::Value;
use tokio::task::JoinSet;

pub use self::delegation::configure;
pub use self::family::descendants;
pub use self::inbox::{OwnAsk, await_own_ask};
use super::Host;

const RETRY: std::time::Duration = std::time::Duration::from_secs(1);

/// One call, with its session as that was when the call was taken up.
pub struct Errand<'a> {
    host: &'a Host,
    /// Which mirror holds the session, and so no word of the session's own.
    machine: String,
    caller: Summary,
    call: Call,
}

pub async fn serve(host: Arc<Host>) {
    let (mut changes, mut served, mut tasks) = (host.lock().changes.subscribe(), HashSet::new(), JoinSet::new());
    let mut changed: Vec<String> = host.lock().owners.keys().cloned().collect();
    loop {
        for (machine, caller) in
            changed.drain(..).filter_map(|id| host.lock().summary_if(&id, |it| !it.calls.is_empty()))
        {
            let is_ours = caller.owner.as_ref().is_none_or(|owner| *owner == host.mark);
            for call in
                caller.calls.iter().filter(|call| is_ours && served.insert((caller.id.clone(), call.call_id.clone())))
            {
                let (host, machine, caller, call) = (Arc::clone(&host), machine.clone(), caller.clone(), call.clone());
                tasks.spawn(async move {
                    let key = (caller.id.clone(), call.call_id.clone());
                    Errand { host: &host, machine, caller, call }.serve().await;
                    key
                });
            }
        }
        tokio::select! {
            change = changes.recv() => match change.as_deref() {
                Ok(Change::Session { session }) => changed.push(session.id.clone()),
                Ok(_) => {}
                Err(_) => changed.extend(host.lock().owners.keys().cloned()),
            },
            Some(Ok(key)) = tasks.join_next() => drop(served.remove(&key)),
        }
    }
}

impl Errand<'_> {
    /// Returns once the call is no longer open.
    async fn serve(&self) {
        // The mirror may be stale until the link is up.
        while self.link_is_up().await {
            let outcome = self.carry_out().await;
            if outcome.as_ref().is_err_and(|error| error.code == Code::Unreachable) && !self.is_linked() {
                continue;
            }
            let (session_id, call_id) = (self.caller.id.clone(), self.call.call_id.clone());
            let secrets =
                outcome.as_ref().ok().and_then(|output| Loan::deserialize(output).ok()).unwrap_or_default().secrets;
            let is_loan = !secrets.is_empty();
            let answer = Return {
                session_id,
                call_id,
                error: outcome.as_ref().err().cloned(),
                output: outcome.unwrap_or_default(),
                secrets,
            };
            if !is_loan {
                self.tell_keeper(&answer).await;
            } else if self.host.command(&self.machine, &clock::new_id(), &self.caller.id, &answer).await.is_err() {
                // Its grant may have ended by the time that the link is back, so it is judged anew.
                tokio::time::sleep(RETRY).await;
                continue;
            }
            self.withdrawn().await;
        }
    }

    async fn carry_out(&self) -> Result<Value> {
        match Tool::parse(&self.call.tool, &self.call.input)? {
            Tool::ListAgents {} => self.list_agents().await,
            Tool::Delegate(delegate) => self.delegate(delegate).await,
            Tool::Send { session, prompt } => self.send(&session, prompt).await,
            Tool::Wait { sessions, timeout_seconds } => self.wait(&sessions, timeout_seconds).await,
            Tool::Read { session } => self.read(&session).await,
            Tool::Cancel { session } => self.cancel(&session).await,
            Tool::Land { session, message } => self.land(session, message).await,
            Tool::RequestAccess { target, scopes, minutes, reason } => {
                self.request_access(&target, scopes, minutes, &reason).await
            }
            Tool::CheckGrant { target } => self.check_grant(target.as_deref()).await,
            Tool::GetCredential { target, reason } => self.get_credential(&target, &reason).await,
            Tool::Borrow { tool, args, target } => self.borrow(&tool, &args, target.as_deref()).await,
            Tool::Sign { loan_id, message } => self.sign(&loan_id, &message).await,
            Tool::GiveBack { loan_id, exit_code } => self.give_back(&loan_id, exit_code),
            Tool::AskUser { .. } | Tool::ReportStatus { .. } => {
                Err(Error::new(Code::BadRequest, "that tool is the keeper's"))
            }
        }
    }

    /// Keeps trying for as long as the call is open.
    async fn tell_keeper(&self, command: &impl drover_protocol::command::Command) {
        while self.link_is_up().await
            && self.host.command(&self.machine, &clock::new_id(), &self.caller.id, command).await.is_err()
        {
            tokio::time::sleep(RETRY).await;
        }
    }

    fn is_open(&self) -> bool {
        let has_it = |caller: &Summary| caller.calls.iter().any(|call| call.call_id == self.call.call_id);
        self.host.lock().summary_if(&self.caller.id, has_it).is_some()
    }

    /// Waits for that. False if the call ends first.
    async fn link_is_up(&self) -> bool {
        self.while_open(|| self.is_linked()).await
    }

    fn is_linked(&self) -> bool {
        self.host.lock().view(&self.caller.id).is_some_and(|caller| caller.link == Link::Up)
    }

    async fn withdrawn(&self) -> Error {
        self.while_open(|| false).await;
        Error::new(Code::Interrupted, "the call was withdrawn")
    }

    async fn while_open(&self, is_so: impl Fn() -> bool) -> bool {
        let mut changes = self.host.lock().changes.subscribe();
        while self.is_open() {
            if is_so() {
                return true;
            }
            let _ = changes.recv().await;
        }
        false
    }

    /// An id for what the call starts. It is the same on each try, and a machine can't aim it at another session.
    fn own_id(&self, purpose: &str) -> String {
        derived_id(&self.caller.id, &self.call.call_id, purpose)
    }
}

fn derived_id(session_id: &str, call_id: &str, purpose: &str) -> String {
    let time = ulid::Ulid::from_string(call_id).map_or(0, |id| id.timestamp_ms());
    clock::derived_id(time, &format!("{session_id} {call_id} {purpose}"))
}
