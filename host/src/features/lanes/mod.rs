//! Lanes. The machines do the git work; the host decides the steps, and transfers commits between them.

mod backups;
mod env_files;
mod land;
mod message;
mod move_pause;
mod move_plan;
mod moving;
mod operation;
mod overlaps;
mod publish;
mod removed;
mod rescue;
mod scripts;
mod sharing;
mod start;
mod transfer;
mod turns;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use drover_protocol::ids::SessionId;
use tokio::sync::watch;

pub use self::overlaps::OverlapTracker;
pub use self::sharing::lane_of;
pub use self::turns::shortened;
use super::access::TargetAccess;
use super::agents::AgentSetup;
use super::launch::Launcher;
use super::layers::Layers;
use super::warnings::Warnings;
use crate::authority::Authority;
use crate::changes::ChangeFeed;
use crate::keyed_mutex::KeyedMutex;
use crate::machines::Machines;
use crate::sessions::Sessions;
use crate::store::{HostId, Store};

pub struct Lanes {
    host_id: Rc<HostId>,
    store: Rc<Store>,
    changes: ChangeFeed,
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
    authority: Rc<Authority>,
    agents: Rc<AgentSetup>,
    access: Rc<TargetAccess>,
    launcher: Rc<Launcher>,
    warnings: Rc<Warnings>,
    /// One landing at a time for each base, or each would send the others back to their checks.
    landings: KeyedMutex<String>,
    /// Held for a whole move, with its wait for the running turn. Prompts don't wait for it.
    moves: KeyedMutex<SessionId>,
    /// Held while a move may have the session sealed. Prompts wait for it, and then follow the session.
    seals: KeyedMutex<SessionId>,
    /// Held while a backup is taken or used.
    backups: KeyedMutex<SessionId>,
    /// What cancels each move that is past its wait for the turn.
    move_cancellers: RefCell<HashMap<SessionId, watch::Sender<bool>>>,
}

impl Lanes {
    pub fn new(layers: &Layers, agents: &Rc<AgentSetup>, access: &Rc<TargetAccess>, launcher: &Rc<Launcher>) -> Self {
        Self {
            host_id: Rc::clone(&layers.host_id),
            store: Rc::clone(&layers.store),
            changes: layers.changes.clone(),
            machines: Rc::clone(&layers.machines),
            sessions: Rc::clone(&layers.sessions),
            authority: Rc::clone(&layers.authority),
            agents: Rc::clone(agents),
            access: Rc::clone(access),
            launcher: Rc::clone(launcher),
            warnings: Rc::clone(&layers.warnings),
            landings: KeyedMutex::default(),
            moves: KeyedMutex::default(),
            seals: KeyedMutex::default(),
            backups: KeyedMutex::default(),
            move_cancellers: RefCell::default(),
        }
    }
}
