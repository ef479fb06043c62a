//! Asks that the host makes itself. They show in the session like any other, but their words and their
//! answers are never taken from its machine.

use std::time::Duration;

use drover_protocol::ask::{Ask, AskRequest, Decision};
use drover_protocol::broker::{Call, Raise};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result};
use tokio::sync::oneshot;

use super::{Errand, Host, derived_id};

pub struct OwnAsk {
    pub session_id: String,
    pub ask: Ask,
    /// Taken by the command that answers it.
    pub answerer: Option<oneshot::Sender<Decision>>,
}

/// Forgets an ask, however the wait for it ends.
struct OnShow<'a> {
    host: &'a Host,
    ask_id: &'a str,
}

impl Drop for OnShow<'_> {
    fn drop(&mut self) {
        self.host.lock().own_asks.remove(self.ask_id);
    }
}

/// A host that has just started takes a moment to come to an ask that the last one left on show.
pub async fn await_own_ask(host: &Host, session_id: &str, ask_id: &str) {
    let is_it = |call: &Call| (0..8).any(|nth| derived_id(session_id, &call.call_id, &format!("ask {nth}")) == ask_id);
    let is_awaited = || {
        let state = host.lock();
        let is_ours = |it: &Summary| it.owner.as_ref() == Some(&host.mark) && it.calls.iter().any(is_it);
        !state.own_asks.contains_key(ask_id) && state.summary_if(session_id, is_ours).is_some()
    };
    let raised = async {
        while is_awaited() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let _ = tokio::time::timeout(Duration::from_secs(3), raised).await;
}

impl Errand<'_> {
    /// Returns the decision if it allows.
    pub(super) async fn ask(&self, request: AskRequest) -> Result<Decision> {
        let decision = loop {
            if let Some(decision) = self.ask_once(request.clone()).await? {
                break decision;
            }
        };
        match decision {
            allowed @ Decision::Allow { .. } => Ok(allowed),
            Decision::Deny { reason: Some(reason) } => {
                Err(Error::new(Code::Denied, format!("the user refused: {reason}")))
            }
            _ => Err(Error::new(Code::Denied, "the user refused")),
        }
    }

    /// None if the session shows an answer that this host has not taken.
    async fn ask_once(&self, request: AskRequest) -> Result<Option<Decision>> {
        let (session_id, call_id, host) = (&self.caller.id, self.call.call_id.clone(), self.host);
        let is_resolved = |ask_id: &str| host.lock().store.resolved_ask(ask_id).is_ok_and(|found| found.is_some());
        // The next host comes to the same id, so an ask that is on show stays good.
        let ask_id =
            (0..).map(|nth| self.own_id(&format!("ask {nth}"))).find(|id| !is_resolved(id)).unwrap_or_default();
        let (ask, (answerer, answer)) = (Ask { ask_id: ask_id.clone(), request }, oneshot::channel());
        host.lock().own_asks.insert(
            ask_id.clone(),
            OwnAsk { session_id: session_id.clone(), ask: ask.clone(), answerer: Some(answerer) },
        );
        let _on_show = OnShow { host, ask_id: &ask_id };
        self.tell_keeper(&Raise { session_id: session_id.clone(), call_id, ask }).await;
        let is_untaken = || host.lock().own_asks.get(&ask_id).is_some_and(|own| own.answerer.is_some());
        let decision = tokio::select! {
            biased;
            taken = answer => Ok(taken.ok()),
            is_open = self.while_open(|| is_untaken() && is_resolved(&ask_id)) => if is_open { Ok(None) } else { Err(self.withdrawn().await) },
        };
        decision
    }
}
