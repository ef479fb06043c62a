//! Each session's view, and how its changes are published.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use drover_protocol::domain::ask::Ask;
use drover_protocol::domain::state::State;
use drover_protocol::host::{Change, SessionView};
use drover_protocol::ids::{AskId, SessionId};
use drover_protocol::{Code, Error, Result};

use crate::changes::ChangeFeed;
use crate::machines::Machines;
use crate::store::{HostId, OwnAsk, Record, Store};

/// How a feature adds to the views of sessions, or keeps something for each.
pub trait SessionHook {
    /// Takes in a session as its machine shows it now. Returns the other sessions that look different for it.
    fn update(&self, _session: &SessionView) -> Vec<SessionId> {
        Vec::new()
    }

    /// Returns the other sessions that look different for it.
    fn remove(&self, session_id: &SessionId) -> Vec<SessionId>;

    fn add_to_view(&self, _session: &mut SessionView) {}

    fn before_publishing(&self, _session: &SessionView) {}
}

pub struct Sessions {
    pub(super) store: Rc<Store>,
    pub(super) machines: Rc<Machines>,
    pub(super) host_id: Rc<HostId>,
    changes: ChangeFeed,
    hooks: Vec<Rc<dyn SessionHook>>,
    pub(super) records: RefCell<HashMap<SessionId, Record>>,
    /// The names of the sessions that are being started.
    pub(super) starting: RefCell<HashMap<SessionId, String>>,
    pub(super) own_asks: RefCell<HashMap<AskId, OwnAsk>>,
    /// The host's own asks that a request is waiting for, or acting on.
    pub(super) awaited_asks: RefCell<BTreeSet<AskId>>,
    pub(super) is_host_ending: Cell<bool>,
    /// Set where only some of the user's sessions are known, since a prefix may then be another's whole name.
    pub needs_whole_names: Cell<bool>,
}

pub fn was_removed() -> Error {
    Error::new(Code::UnknownSession, "the session was removed")
}

impl Sessions {
    pub fn new(
        store: Rc<Store>,
        machines: Rc<Machines>,
        host_id: Rc<HostId>,
        changes: ChangeFeed,
        hooks: Vec<Rc<dyn SessionHook>>,
    ) -> Result<Self> {
        Ok(Self {
            records: RefCell::new(store.records()?),
            store,
            machines,
            host_id,
            changes,
            hooks,
            starting: RefCell::default(),
            own_asks: RefCell::default(),
            awaited_asks: RefCell::default(),
            is_host_ending: Cell::new(false),
            needs_whole_names: Cell::new(false),
        })
    }

    pub fn view(&self, session_id: &SessionId) -> Option<SessionView> {
        let mut session = self.machines.mirrored_view(session_id)?;
        // The words of the host's own asks are never taken from a machine.
        for ask in &mut session.asks {
            if let Some(own) = self.own_ask(session_id, &ask.ask_id) {
                *ask = own.ask;
                session.host_asks.push(ask.ask_id.clone());
            }
        }
        for ask in self.unjournalled_asks(session_id) {
            session.host_asks.push(ask.ask_id.clone());
            session.asks.push(ask);
            session.state = State::NeedsYou;
        }
        for hook in &self.hooks {
            hook.add_to_view(&mut session);
        }
        Some(session)
    }

    /// Oldest first.
    pub fn views(&self) -> Vec<SessionView> {
        let mut session_ids = self.machines.session_ids();
        session_ids.sort();
        session_ids.iter().filter_map(|id| self.view(id)).collect()
    }

    pub fn own_ask(&self, session_id: &SessionId, ask_id: &str) -> Option<OwnAsk> {
        self.own_asks.borrow().get(ask_id).filter(|own| own.session_id == *session_id).cloned()
    }

    /// The host's open asks for a session that its keeper doesn't know of, oldest first.
    pub(super) fn unjournalled_asks(&self, session_id: &SessionId) -> Vec<Ask> {
        let awaited = self.awaited_asks.borrow();
        let own = awaited.iter().filter_map(|ask_id| self.own_ask(session_id, ask_id));
        own.filter(|own| !own.is_journalled && own.decision.is_none()).map(|own| own.ask).collect()
    }

    /// Shows the hooks a session. Returns the other sessions that look different for it.
    pub(super) fn update_hooks(&self, session: &SessionView) -> Vec<SessionId> {
        self.hooks.iter().flat_map(|hook| hook.update(session)).collect()
    }

    /// Publishes a change that the host has made to a session, if that is still there.
    pub(super) fn republish(&self, session_id: &SessionId) {
        if self.machines.has_session(session_id) {
            self.publish(session_id);
        }
    }

    pub fn publish(&self, session_id: &SessionId) {
        self.changes.drop_large_view(session_id);
        let others = match self.machines.mirrored_view(session_id) {
            Some(session) => {
                self.machines.wake_followers(session_id);
                self.update_hooks(&session)
            }
            None => {
                self.changes.publish(Change::SessionRemoved { session_id: session_id.to_string() });
                self.hooks.iter().flat_map(|hook| hook.remove(session_id)).collect()
            }
        };
        let views: Vec<SessionView> = [session_id].into_iter().chain(&others).filter_map(|id| self.view(id)).collect();
        for session in views {
            for hook in &self.hooks {
                hook.before_publishing(&session);
            }
            self.changes.publish(Change::Session { session });
        }
    }
}
