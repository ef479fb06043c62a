//! Agents apart from any session: which there are, what each machine has of them, and their accounts and profiles.

mod accounts;
mod catalog;
mod queries;

use std::rc::Rc;

use super::layers::Layers;
use crate::machines::Machines;
use crate::store::{HostId, Store};

pub struct AgentSetup {
    host_id: Rc<HostId>,
    store: Rc<Store>,
    machines: Rc<Machines>,
}

impl AgentSetup {
    pub fn new(layers: &Layers) -> Self {
        Self {
            host_id: Rc::clone(&layers.host_id),
            store: Rc::clone(&layers.store),
            machines: Rc::clone(&layers.machines),
        }
    }
}
