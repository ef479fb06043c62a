//! The layers below the features. Each feature takes from here those that it needs.

use std::rc::Rc;

use drover_system::home::Home;

use super::warnings::Warnings;
use crate::authority::Authority;
use crate::authority::credentials::vault::Vault;
use crate::changes::ChangeFeed;
use crate::machines::Machines;
use crate::sessions::Sessions;
use crate::store::{HostId, Store};

pub struct Layers {
    pub home: Home,
    pub host_id: Rc<HostId>,
    pub store: Rc<Store>,
    pub changes: ChangeFeed,
    pub machines: Rc<Machines>,
    pub sessions: Rc<Sessions>,
    pub authority: Rc<Authority>,
    pub vault: Rc<Vault>,
    pub warnings: Rc<Warnings>,
    /// This is a laptop whose host is on a box. It serves only its own sessions, and its settings are out of date.
    pub is_stand_in: bool,
}
