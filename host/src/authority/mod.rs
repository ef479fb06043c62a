//! Who may do what.
//!
//! `logic` and `access` decide, with no I/O. [`Authority`] gives them their inputs from the host's own records, and
//! keeps the routes and consents that the user has given. `credentials` keeps and exchanges secrets.

pub mod access;
mod approval;
mod consents;
pub mod credentials;
mod logic;
mod requesters;
mod routes;

use std::rc::Rc;

pub use self::approval::{permission_ask, require_or_ask};
pub use self::logic::{
    Action, Channel, Landing, NewSession, Question, Relation, Requester, TargetSession, Verdict, family, no_such_child,
};
use crate::machines::Machines;
use crate::sessions::Sessions;
use crate::store::Store;

pub struct Authority {
    store: Rc<Store>,
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
}

impl Authority {
    pub fn new(store: Rc<Store>, machines: Rc<Machines>, sessions: Rc<Sessions>) -> Self {
        Self { store, machines, sessions }
    }
}
