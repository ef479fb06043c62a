//! Puts the layers and the features together.

use std::rc::{Rc, Weak};

use drover_protocol::host::Route;
use drover_protocol::ids::MachineName;
use drover_protocol::{Millis, Result};
use drover_system::home::Home;
use drover_system::process;
use tokio::sync::watch;

use super::origin::OriginFinder;
use crate::authority::Authority;
use crate::changes::ChangeFeed;
use crate::features::Features;
use crate::features::layers::Layers;
use crate::machines::Machines;
use crate::sessions::Sessions;
use crate::store::{HostId, KnownMachine, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// Clients leave too.
    Shutdown,
    /// Clients carry on with the next host.
    Handover,
}

pub struct Host {
    pub layers: Layers,
    pub features: Features,
    /// A client whose binary is newer than this replaces the host.
    pub built_at: Millis,
    pub ending: watch::Sender<Option<Ending>>,
}

impl Host {
    /// Opens the store, starts the links, and goes on with what the last host left.
    pub fn start(home: Home) -> Result<Self> {
        let store = Rc::new(Store::open(&home.dir)?);
        let known_machines = store.machines()?;
        let host_id = Rc::new(HostId::open(&home.dir, || {
            let never_moved = store.sessions_on(&MachineName::local())?.into_iter().filter(|(it, _)| it.epoch == 0);
            Ok(never_moved.filter_map(|(summary, _)| summary.owner).collect())
        })?);
        let records = store.records()?;
        let origins = OriginFinder { home: &home, store: &store, is_known_session: &|id| records.contains_key(id) };
        let started_inside = origins.enclosing_ids(std::os::unix::process::parent_id());
        // A host that an agent's command has started has the agent's environment, and ends with its session. It says
        // that it is old, so that the user's next command replaces it.
        let built_at = if started_inside.is_empty() { process::built_at() } else { 0 };

        let changes = ChangeFeed::default();
        let machines = Rc::new(Machines::new(Rc::clone(&store), changes.clone(), home.dir.clone(), started_inside));
        let hooks = Features::session_hooks(&store, &machines);
        let sessions =
            Sessions::new(Rc::clone(&store), Rc::clone(&machines), Rc::clone(&host_id), changes.clone(), hooks)?;
        let sessions = Rc::new(sessions);
        let listener: Weak<Sessions> = Rc::downgrade(&sessions);
        machines.set_listener(listener);
        for machine in known_machines {
            machines.add(machine)?;
        }
        machines.add(KnownMachine { name: MachineName::local(), route: Route::Local, sidecar: None })?;
        sessions.restore()?;

        let authority = Rc::new(Authority::new(Rc::clone(&store), Rc::clone(&machines), Rc::clone(&sessions)));
        let layers = Layers { home, host_id, store, changes, machines, sessions, authority };
        let features = Features::new(&layers);
        features.start()?;
        Ok(Self { layers, features, built_at, ending: watch::Sender::new(None) })
    }

    pub fn end(&self, ending: Ending, reason: &str) {
        tracing::info!("the host ends, because {reason}");
        self.layers.sessions.leave_asks_to_next_host();
        self.ending.send_replace(Some(ending));
    }
}
