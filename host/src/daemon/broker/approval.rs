//! How a call is authorized, and how it waits for the user.

use drover_protocol::ask::AskRequest;
use drover_protocol::broker::Raise;
use drover_protocol::{Code, Error, Result};
use serde_json::json;

use super::Errand;
use crate::authority::{Action, Channel, Verdict, authorize};
use crate::daemon::own_asks::{self, HeldAsk};
use crate::daemon::state::State;

impl<'a> Errand<'a> {
    /// By the records and the policy as they are now.
    pub(super) fn verdict(&self, state: &State, action: &Action) -> Result<Verdict> {
        Ok(authorize(&state.member(&self.caller.id)?, Channel::Tool, action, &state.policy()?))
    }

    /// For an action that never asks.
    pub(super) fn require(&self, state: &State, action: &Action) -> Result<()> {
        match self.verdict(state, action)? {
            Verdict::Allow => Ok(()),
            Verdict::Ask(question) => Err(Error::new(Code::Forbidden, question.reason)),
            Verdict::Deny(error) => Err(error),
        }
    }

    /// `judge` gives the action with the words for it. Returns the approval, if it took one.
    pub(super) async fn require_or_ask(
        &self,
        tool_name: &str,
        judge: impl Fn(&State) -> Result<(Action<'static>, String)>,
    ) -> Result<Option<HeldAsk<'a>>> {
        let verdict = || {
            let state = self.host.lock();
            let (action, words) = judge(&state)?;
            Ok((self.verdict(&state, &action)?, words))
        };
        own_asks::require_or_ask(verdict, |words, question| {
            let input = json!({"description": format!("{words}\nYou are asked because {}.", question.reason)});
            self.ask(own_asks::permission(tool_name, input, &question))
        })
        .await
    }

    /// Fails unless the user allows it.
    pub(super) async fn ask(&self, request: AskRequest) -> Result<HeldAsk<'a>> {
        let session_id = &self.caller.id;
        loop {
            let held = self.host.hold_ask(session_id, &self.own_id("ask"), request.clone(), true)?;
            if held.outcome().is_none() {
                let call_id = self.call.call_id.clone();
                self.tell_keeper(&Raise { session_id: session_id.clone(), call_id, ask: held.ask.clone() }).await;
            }
            // An answer that this host has not taken is only the machine's word, so the user is asked anew.
            let is_resolved = || self.host.lock().store.is_resolved(session_id, &held.ask.ask_id).unwrap_or(false);
            if !self.while_open(|| held.outcome().is_some() || is_resolved()).await {
                return Err(super::withdrawn());
            }
            if let Some(outcome) = held.outcome() {
                return outcome.map(|()| held);
            }
        }
    }
}
