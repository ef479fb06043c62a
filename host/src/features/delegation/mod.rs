//! The tools with which an agent starts other agents, directs them, and lands their work.

mod children;
mod start;

use std::rc::Rc;

use drover_protocol::ids::SessionId;

use super::agents::AgentSetup;
use super::control::SessionControl;
use super::lanes::Lanes;
use super::layers::Layers;
use crate::authority::Authority;
use crate::keyed_mutex::KeyedMutex;
use crate::machines::Machines;
use crate::sessions::Sessions;
use crate::store::Store;

pub struct Delegator {
    store: Rc<Store>,
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
    authority: Rc<Authority>,
    agents: Rc<AgentSetup>,
    lanes: Rc<Lanes>,
    control: Rc<SessionControl>,
    /// By a family's root. Children start one at a time, so that each is counted against the caps.
    starts: KeyedMutex<SessionId>,
}

impl Delegator {
    pub fn new(layers: &Layers, agents: &Rc<AgentSetup>, lanes: &Rc<Lanes>, control: &Rc<SessionControl>) -> Self {
        Self {
            store: Rc::clone(&layers.store),
            machines: Rc::clone(&layers.machines),
            sessions: Rc::clone(&layers.sessions),
            authority: Rc::clone(&layers.authority),
            agents: Rc::clone(agents),
            lanes: Rc::clone(lanes),
            control: Rc::clone(control),
            starts: KeyedMutex::default(),
        }
    }
}
