//! Workflows. `run` is the logic of one run, with no I/O. A change to a run is stored before anything acts on it.

mod actions;
mod commands;
mod driver;
mod preflight;
mod run;
mod runs;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use drover_protocol::Env;
use drover_protocol::config::workflow::RunView;
use drover_protocol::ids::{RunId, SessionId};
use tokio::sync::Notify;

use self::run::Run;
use super::agents::AgentSetup;
use super::control::SessionControl;
use super::lanes::Lanes;
use super::layers::Layers;
use crate::authority::Authority;
use crate::changes::ChangeFeed;
use crate::keyed_mutex::KeyedMutex;
use crate::machines::Machines;
use crate::sessions::Sessions;
use crate::store::Store;

struct KnownRun {
    run: Run,
    caller_env: Option<Env>,
    /// The view that clients were last sent.
    published: RunView,
    /// Wakes the run's driver.
    wake: Rc<Notify>,
    has_driver: bool,
}

pub struct Workflows {
    store: Rc<Store>,
    changes: ChangeFeed,
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
    authority: Rc<Authority>,
    agents: Rc<AgentSetup>,
    lanes: Rc<Lanes>,
    control: Rc<SessionControl>,
    runs: RefCell<BTreeMap<RunId, KnownRun>>,
    /// So that a command that comes twice starts one run.
    starting_runs: KeyedMutex<RunId>,
    /// Held while a step's session is started or landed, so that its stop and its next try come afterwards.
    busy_sessions: KeyedMutex<SessionId>,
}

impl Workflows {
    pub fn new(layers: &Layers, agents: &Rc<AgentSetup>, lanes: &Rc<Lanes>, control: &Rc<SessionControl>) -> Self {
        Self {
            store: Rc::clone(&layers.store),
            changes: layers.changes.clone(),
            machines: Rc::clone(&layers.machines),
            sessions: Rc::clone(&layers.sessions),
            authority: Rc::clone(&layers.authority),
            agents: Rc::clone(agents),
            lanes: Rc::clone(lanes),
            control: Rc::clone(control),
            runs: RefCell::default(),
            starting_runs: KeyedMutex::default(),
            busy_sessions: KeyedMutex::default(),
        }
    }
}
