//! The asks that the host makes itself. Each is stored with its words before it shows, and with its answer before
//! that is acted on. Its id is random and is used once, so no machine can show other words under it.

use drover_protocol::ask::{Ask, AskKind, AskRequest, Decision, already_answered};
use drover_protocol::broker::Delegation;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock;
use serde_json::Value;

use super::Host;
use super::state::State;
use crate::authority::{Question, Verdict};
use crate::store::{Entry, OwnAsk};

/// So many may be open at once for the sessions of one machine.
const OPEN_ASKS: usize = 64;

/// Nobody reads more than this before they allow it.
const SHOWN_BYTES: usize = 300 << 10;

/// One that the last host left is forgotten after this time.
const KEPT_MS: Millis = 7 * 24 * 60 * 60 * 1000;

/// Keeps an ask and its answer for as long as the request lasts. After that, the same request asks again.
pub struct HeldAsk<'a> {
    host: &'a Host,
    pub ask: Ask,
}

impl Drop for HeldAsk<'_> {
    fn drop(&mut self) {
        // The next host takes the request up again.
        if self.host.ending.borrow().is_none() {
            self.host.lock().forget_own_ask(&self.ask.ask_id);
        }
    }
}

impl HeldAsk<'_> {
    /// None while it is open. An error if the user has refused.
    pub fn outcome(&self) -> Option<Result<()>> {
        let decision = self.host.lock().own_asks.get(&self.ask.ask_id)?.decision.clone()?;
        Some(match decision {
            Decision::Allow { .. } => Ok(()),
            Decision::Deny { reason: Some(reason) } => {
                Err(Error::new(Code::Denied, format!("the user refused: {reason}")))
            }
            _ => Err(Error::new(Code::Denied, "the user refused")),
        })
    }
}

/// An ask whose `input` has a `description`. If it offers `always`, that opens the question's route.
pub fn permission(tool_name: &str, mut input: Value, question: &Question) -> AskRequest {
    let covers = question.route.as_ref().map(|(from, to)| {
        input["route"] = serde_json::json!([from, to]);
        format!("every agent on {from} to start and direct others on {to}, until you revoke that route")
    });
    AskRequest::permission(tool_name, input, None, false).with_always(covers)
}

/// Asks the user where that is the verdict, and then returns their approval. `judge` gives the verdict with the words
/// for the action. It is called again after the answer, since much may have changed by then.
pub async fn require_or_ask<'a, Asked: Future<Output = Result<HeldAsk<'a>>>>(
    judge: impl Fn() -> Result<(Verdict, String)>,
    ask: impl Fn(String, Question) -> Asked,
) -> Result<Option<HeldAsk<'a>>> {
    let mut approved: Option<(String, HeldAsk)> = None;
    loop {
        match judge()? {
            (Verdict::Deny(error), _) => return Err(error),
            (Verdict::Ask(question), words) if approved.as_ref().is_none_or(|(shown, _)| *shown != words) => {
                approved = Some((words.clone(), ask(words, question).await?));
            }
            _ => return Ok(approved.map(|(_, approval)| approval)),
        }
    }
}

impl Host {
    /// Takes up the ask that the last host left for this very request, or makes a new one.
    pub(super) fn hold_ask(
        &self,
        session_id: &str,
        request_id: &str,
        request: AskRequest,
        is_journalled: bool,
    ) -> Result<HeldAsk<'_>> {
        let mut state = self.lock();
        let is_earlier = |own: &&OwnAsk| {
            own.request_id == request_id && own.ask.request == request && !state.awaited_asks.contains(&own.ask.ask_id)
        };
        let ask = match state.own_asks.values().find(is_earlier) {
            Some(earlier) => earlier.ask.clone(),
            None => state.add_own_ask(OwnAsk {
                request_id: request_id.to_owned(),
                session_id: session_id.to_owned(),
                is_journalled,
                ask: Ask { ask_id: clock::new_id(), request },
                asked_at: clock::now(),
                decision: None,
            })?,
        };
        state.awaited_asks.insert(ask.ask_id.clone());
        state.republish(session_id);
        Ok(HeldAsk { host: self, ask })
    }
}

impl State {
    pub fn restore_own_asks(&mut self) -> Result<()> {
        for own in self.store.own_asks()? {
            if own.asked_at.saturating_add(KEPT_MS) < clock::now() {
                let _ = self.store.forget_own_ask(&own.ask.ask_id);
            } else {
                self.own_asks.insert(own.ask.ask_id.clone(), own);
            }
        }
        Ok(())
    }

    fn add_own_ask(&mut self, own: OwnAsk) -> Result<Ask> {
        let machine = self.owners.get(&own.session_id);
        let awaited = self.awaited_asks.iter().filter_map(|id| self.own_asks.get(id));
        if awaited.filter(|it| it.decision.is_none() && self.owners.get(&it.session_id) == machine).count() >= OPEN_ASKS
        {
            return Err(Error::new(
                Code::TooLarge,
                format!("the user has {OPEN_ASKS} requests from this machine to answer"),
            )
            .hint("try again when they have"));
        }
        if own.ask.request.input["description"].as_str().is_some_and(|text| text.len() > SHOWN_BYTES) {
            return Err(Error::new(Code::TooLarge, "the user has to approve this, and it is too long to show")
                .hint("put long text in a file, and name that"));
        }
        self.store.save_own_ask(&own, None)?;
        let ask = own.ask.clone();
        self.own_asks.insert(ask.ask_id.clone(), own);
        Ok(ask)
    }

    fn forget_own_ask(&mut self, ask_id: &str) {
        self.awaited_asks.remove(ask_id);
        if let Some(own) = self.own_asks.remove(ask_id) {
            let _ = self.store.forget_own_ask(ask_id);
            self.republish(&own.session_id);
        }
    }

    pub fn own_ask(&self, session_id: &str, ask_id: &str) -> Option<&OwnAsk> {
        self.own_asks.get(ask_id).filter(|own| own.session_id == session_id)
    }

    /// The open ones that no keeper knows of, oldest first.
    pub fn unjournalled_asks(&self, session_id: &str) -> Vec<Ask> {
        let awaited = self.awaited_asks.iter().filter_map(|ask_id| self.own_ask(session_id, ask_id));
        awaited.filter(|own| !own.is_journalled && own.decision.is_none()).map(|own| own.ask.clone()).collect()
    }

    /// Stores the user's answer. The same answer may come again.
    pub fn decide(&mut self, ask_id: &str, decision: &Decision) -> Result<()> {
        let mut own = self.own_asks.get(ask_id).cloned().ok_or_else(already_answered)?;
        if let Some(earlier) = own.decision.replace(decision.clone()) {
            return if earlier == *decision { Ok(()) } else { Err(already_answered()) };
        }
        let input = &own.ask.request.input;
        if *decision == (Decision::Allow { always: true }) {
            let allow = serde_json::from_value(input["route"].clone()).ok();
            self.change_delegation(Delegation { allow, ..Delegation::default() })?;
        }
        let entry = Entry {
            kind: if matches!(decision, Decision::Allow { .. }) { "approved" } else { "refused" },
            session_id: &own.session_id,
            detail: input["description"].as_str().unwrap_or_default(),
            ..Entry::default()
        };
        // A grant has rows of its own.
        self.store.save_own_ask(&own, Some(entry).filter(|_| own.ask.request.kind != AskKind::Grant))?;
        let session_id = own.session_id.clone();
        self.own_asks.insert(ask_id.to_owned(), own);
        self.republish(&session_id);
        Ok(())
    }
}
