//! The commands that start, drive and end a session.

mod answers;
mod archive;
mod conversations;
mod ending;
mod log;
mod prompts;
mod queue;

use std::rc::Rc;

pub use self::conversations::mode_after_handoff;
use super::access::TargetAccess;
use super::agents::AgentSetup;
use super::lanes::Lanes;
use super::launch::Launcher;
use super::layers::Layers;
use crate::authority::Authority;
use crate::machines::Machines;
use crate::sessions::Sessions;
use crate::store::Store;

pub struct SessionControl {
    store: Rc<Store>,
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
    authority: Rc<Authority>,
    agents: Rc<AgentSetup>,
    access: Rc<TargetAccess>,
    launcher: Rc<Launcher>,
    lanes: Rc<Lanes>,
}

impl SessionControl {
    pub fn new(
        layers: &Layers,
        agents: &Rc<AgentSetup>,
        access: &Rc<TargetAccess>,
        launcher: &Rc<Launcher>,
        lanes: &Rc<Lanes>,
    ) -> Self {
        Self {
            store: Rc::clone(&layers.store),
            machines: Rc::clone(&layers.machines),
            sessions: Rc::clone(&layers.sessions),
            authority: Rc::clone(&layers.authority),
            agents: Rc::clone(agents),
            access: Rc::clone(access),
            launcher: Rc::clone(launcher),
            lanes: Rc::clone(lanes),
        }
    }
}
