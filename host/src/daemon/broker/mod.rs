//! Serves the calls that agents make to drover. An open call is part of its session's summary, so a new
//! host finds it there and does it again; each tool is made so that this does no harm.

mod approval;
mod children;
mod delegation;
mod granting;
mod lending;
mod setting;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use drover_protocol::access::Loan;
use drover_protocol::broker::{Call, MAX_CALL_BYTES, Return, Tool};
use drover_protocol::host::Change;
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result, json};
use drover_system::{clock, hash};
use serde::Deserialize;
use serde_json::Value;
use tokio::task::JoinSet;

use super::Host;

const RETRY: std::time::Duration = std::time::Duration::from_secs(1);

/// So many of one machine's calls are served at once. The others wait their turn.
const CALLS_OF_A_MACHINE: usize = 256;

/// One call, with its session as that was when the call was taken up.
pub struct Errand<'a> {
    host: &'a Host,
    /// Taken from the link that the call came on, so a box can't forge it.
    machine: String,
    caller: Summary,
    call: Call,
    /// Of the machine, the session and all that the call holds. A call id that is used again doesn't give the same.
    digest: String,
}

pub async fn serve(host: Arc<Host>) {
    let (mut changes, mut tasks) = (host.lock().changes.subscribe(), JoinSet::new());
    // By machine: the session id and the call id of each call that has a task.
    let mut served: HashMap<String, HashSet<(String, String)>> = HashMap::new();
    let mut changed: HashSet<String> = host.lock().owners.keys().cloned().collect();
    let mut put_off = HashSet::new();
    loop {
        for session_id in changed.drain() {
            let state = host.lock();
            let Some((machine, caller)) = state.summary(&session_id) else { continue };
            // A box that names this host as the owner is served, and gains no rights by it.
            if caller.owner.as_ref().is_some_and(|owner| !host.id.is_own(owner)) {
                continue;
            }
            let served = served.entry(machine.to_owned()).or_default();
            for call in &caller.calls {
                let key = (session_id.clone(), call.call_id.clone());
                if served.len() >= CALLS_OF_A_MACHINE {
                    put_off.insert(session_id.clone());
                } else if served.insert(key.clone()) {
                    let (host, machine, call) = (Arc::clone(&host), machine.to_owned(), call.clone());
                    let caller = Summary { calls: Vec::new(), asks: Vec::new(), ..caller.clone() };
                    tasks.spawn(async move {
                        let digest = hash::of_bytes(&json::line(&(&machine, &caller.id, &call)));
                        Errand { host: &host, machine: machine.clone(), caller, call, digest }.serve().await;
                        (machine, key)
                    });
                }
            }
        }
        tokio::select! {
            change = changes.recv() => match change.as_deref() {
                Ok(Change::Session { session }) => drop(changed.insert(session.id.clone())),
                Ok(_) => {}
                Err(_) => changed.extend(host.lock().owners.keys().cloned()),
            },
            Some(Ok((machine, key))) = tasks.join_next() => {
                served.entry(machine).or_default().remove(&key);
                // Its id may be that of another call by now.
                changed.extend(put_off.drain().chain([key.0]));
            }
        }
    }
}

fn withdrawn() -> Error {
    Error::new(Code::Interrupted, "the call was withdrawn")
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
            if !self.is_open() {
                return;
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

    /// Each tool that shows or changes more than the caller's own state passes `authorize` first.
    async fn carry_out(&self) -> Result<Value> {
        if json::line(&self.call.input).len() > MAX_CALL_BYTES {
            return Err(Error::new(Code::TooLarge, format!("a call may have {} KiB", MAX_CALL_BYTES >> 10)));
        }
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
        let state = self.host.lock();
        state
            .summary(&self.caller.id)
            .is_some_and(|(machine, it)| machine == self.machine && it.calls.contains(&self.call))
    }

    /// Waits for the link. False if the call ends first.
    async fn link_is_up(&self) -> bool {
        self.while_open(|| self.is_linked()).await
    }

    fn is_linked(&self) -> bool {
        self.host.lock().machines.get(&self.machine).is_some_and(|machine| machine.station.link.is_up())
    }

    /// Waits for the call's end.
    async fn withdrawn(&self) -> Error {
        self.while_open(|| false).await;
        withdrawn()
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

    /// An id for what the call starts. It is the same on each try, and no machine can foresee it.
    fn own_id(&self, purpose: &str) -> String {
        self.host.id.derive(&self.call.call_id, &format!("{} {purpose}", self.digest))
    }
}
