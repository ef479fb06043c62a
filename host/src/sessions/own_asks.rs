//! The asks that the host makes itself. Each is stored with its words before it shows, and with its answer before
//! that is acted on. Its id is random and is used once, so no machine can show other words under it.

use drover_protocol::domain::ask::{Ask, AskRequest, Decision};
use drover_protocol::ids::{AskId, SessionId};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock;
use drover_system::log::OrLog;

use super::registry::Sessions;
use crate::store::{Entry, OwnAsk};

/// So many may be open at once for the sessions of one machine.
const MOST_OPEN: usize = 64;
/// Nobody reads more than this before they allow it.
const MOST_SHOWN_BYTES: usize = 300 << 10;
/// An ask that the last host left is forgotten after this time.
const KEPT_MS: Millis = 7 * 24 * 60 * 60 * 1000;

/// Keeps an ask and its answer for as long as the request lasts. After that, the same request asks again.
pub struct HeldAsk<'a> {
    sessions: &'a Sessions,
    pub ask: Ask,
}

impl Drop for HeldAsk<'_> {
    fn drop(&mut self) {
        if !self.sessions.is_host_ending.get() {
            self.sessions.forget_own_ask(&AskId::new(&self.ask.ask_id));
        }
    }
}

impl HeldAsk<'_> {
    /// None while it is open. An error if the user has refused.
    pub fn outcome(&self) -> Option<Result<()>> {
        let decision = self.sessions.own_asks.borrow().get(self.ask.ask_id.as_str())?.decision.clone()?;
        Some(match decision {
            Decision::Allow { .. } => Ok(()),
            Decision::Deny { reason: Some(reason) } => {
                Err(Error::new(Code::Denied, format!("the user refused: {reason}")))
            }
            _ => Err(Error::new(Code::Denied, "the user refused")),
        })
    }
}

impl Sessions {
    /// Takes up the ask that the last host left for this very request, or makes a new one.
    pub fn hold_ask(
        &self,
        session_id: &SessionId,
        request_id: &str,
        request: AskRequest,
        is_journalled: bool,
    ) -> Result<HeldAsk<'_>> {
        let ask = match self.unawaited_ask(request_id, &request) {
            Some(earlier) => earlier,
            None => self.add_own_ask(OwnAsk {
                request_id: request_id.to_owned(),
                session_id: session_id.clone(),
                is_journalled,
                ask: Ask { ask_id: clock::new_id(), request },
                asked_at: clock::now(),
                decision: None,
            })?,
        };
        self.awaited_asks.borrow_mut().insert(AskId::new(&ask.ask_id));
        self.republish(session_id);
        Ok(HeldAsk { sessions: self, ask })
    }

    /// Stores an ask that has its answer now, together with that answer's audit row.
    pub fn save_answered(&self, own: OwnAsk, entry: Option<Entry>) -> Result<()> {
        self.store.save_own_ask(&own, entry)?;
        let session_id = own.session_id.clone();
        self.own_asks.borrow_mut().insert(AskId::new(&own.ask.ask_id), own);
        self.republish(&session_id);
        Ok(())
    }

    /// From now on an ask stays stored when its request ends, since the next host takes that request up again.
    pub fn leave_asks_to_next_host(&self) {
        self.is_host_ending.set(true);
    }

    pub(super) fn restore_own_asks(&self) -> Result<()> {
        for own in self.store.own_asks()? {
            if own.asked_at.saturating_add(KEPT_MS) < clock::now() {
                self.store.forget_own_ask(&own.ask.ask_id).or_log("forget an old ask");
            } else {
                self.own_asks.borrow_mut().insert(AskId::new(&own.ask.ask_id), own);
            }
        }
        Ok(())
    }

    fn unawaited_ask(&self, request_id: &str, request: &AskRequest) -> Option<Ask> {
        let own_asks = self.own_asks.borrow();
        let awaited = self.awaited_asks.borrow();
        let mut unawaited = own_asks.iter().filter(|(id, _)| !awaited.contains(*id)).map(|(_, own)| own);
        unawaited.find(|own| own.request_id == request_id && own.ask.request == *request).map(|own| own.ask.clone())
    }

    fn add_own_ask(&self, own: OwnAsk) -> Result<Ask> {
        if self.open_asks_on_machine_of(&own.session_id) >= MOST_OPEN {
            let message = format!("the user has {MOST_OPEN} requests from this machine to answer");
            return Err(Error::new(Code::TooLarge, message).hint("try again when they have answered some"));
        }
        if own.ask.request.input["description"].as_str().is_some_and(|text| text.len() > MOST_SHOWN_BYTES) {
            return Err(Error::new(Code::TooLarge, "the user has to approve this, and it is too long to show")
                .hint("put long text in a file, and name that"));
        }
        self.store.save_own_ask(&own, None)?;
        let ask = own.ask.clone();
        self.own_asks.borrow_mut().insert(AskId::new(&ask.ask_id), own);
        Ok(ask)
    }

    fn open_asks_on_machine_of(&self, session_id: &SessionId) -> usize {
        let machine = self.machines.machine_of(session_id);
        let own_asks = self.own_asks.borrow();
        let awaited = self.awaited_asks.borrow();
        let open = awaited.iter().filter_map(|id| own_asks.get(id)).filter(|own| own.decision.is_none());
        open.filter(|own| self.machines.machine_of(&own.session_id) == machine).count()
    }

    fn forget_own_ask(&self, ask_id: &AskId) {
        self.awaited_asks.borrow_mut().remove(ask_id);
        let Some(own) = self.own_asks.borrow_mut().remove(ask_id) else { return };
        self.store.forget_own_ask(ask_id).or_log("forget an ask that has ended");
        self.republish(&own.session_id);
    }
}
