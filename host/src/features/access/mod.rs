//! Access to the user's services: targets, rules, grants, and the credentials that agents borrow.

mod grant_requests;
mod grants;
mod lending;
mod rules;
mod secrets;
mod session_targets;
mod targets;

use std::cell::RefCell;
use std::rc::Rc;

use drover_protocol::sidecar::Tell;
use tokio::sync::{Mutex, watch};

use super::layers::Layers;
use crate::authority::Authority;
use crate::authority::credentials::vault::Vault;
use crate::changes::ChangeFeed;
use crate::machines::Machines;
use crate::sessions::Sessions;
use crate::store::Store;

pub struct TargetAccess {
    vault: Rc<Vault>,
    is_stand_in: bool,
    store: Rc<Store>,
    changes: ChangeFeed,
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
    authority: Rc<Authority>,
    /// Held while a target is added or removed, which may wait for the keyring.
    targets_lock: Mutex<()>,
    grants_changed: watch::Sender<()>,
    /// Ends of grants that their sessions have yet to hear of.
    unsent_notes: RefCell<Vec<Tell>>,
}

impl TargetAccess {
    pub fn new(layers: &Layers) -> Self {
        Self {
            vault: Rc::clone(&layers.vault),
            is_stand_in: layers.is_stand_in,
            store: Rc::clone(&layers.store),
            changes: layers.changes.clone(),
            machines: Rc::clone(&layers.machines),
            sessions: Rc::clone(&layers.sessions),
            authority: Rc::clone(&layers.authority),
            targets_lock: Mutex::default(),
            grants_changed: watch::Sender::new(()),
            unsent_notes: RefCell::default(),
        }
    }
}
