//! Puts the layers and the features together.

use std::rc::{Rc, Weak};

use drover_protocol::domain::notify::{Notification, Occasion};
use drover_protocol::host::Route;
use drover_protocol::ids::MachineName;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::home::Home;
use drover_system::{clock, process};
use tokio::sync::watch;

use super::origin::OriginFinder;
use super::relay::{Relay, stand_in_warning};
use super::repeats::Repeats;
use crate::authority::Authority;
use crate::authority::credentials::vault::Vault;
use crate::changes::ChangeFeed;
use crate::features::Features;
use crate::features::layers::Layers;
use crate::features::warnings::Warnings;
use crate::machines::Machines;
use crate::sessions::Sessions;
use crate::store::placement::Placement;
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
    /// Set on a laptop whose host is on a box.
    pub relay: Option<Rc<Relay>>,
    pub repeats: Repeats,
}

impl Host {
    /// Opens the store, starts the links, and goes on with what the last host left.
    pub fn start(home: Home, placement: Placement) -> Result<Self> {
        let (of_host, remote) = match placement {
            Placement::Here => (None, None),
            Placement::OnBox { machine, .. } => (Some(MachineName::new(machine)), None),
            Placement::Remote(remote) => (None, Some(remote)),
            Placement::Left { .. } | Placement::Arriving { .. } => return Err(has_left()),
        };
        let store = Rc::new(Store::open(&home.dir)?);
        let known_machines = if remote.is_none() { store.machines()? } else { Vec::new() };
        let own_id = Rc::new(HostId::open(&home.dir, || {
            let never_moved = store.sessions_on(&MachineName::local())?.into_iter().filter(|(it, _)| it.epoch == 0);
            Ok(never_moved.filter_map(|(summary, _)| summary.owner).collect())
        })?);
        let joined = remote.as_ref().map(|remote| remote.host_id.clone()).filter(|id| *id != own_id.id);
        let vault = Rc::new(Vault::new(&home.dir, Rc::clone(&own_id), of_host.is_none(), joined.clone()));
        // The sessions that a stand-in starts belong to its host.
        let mut host_id = HostId::clone(&own_id);
        host_id.id = joined.unwrap_or(host_id.id);
        let host_id = Rc::new(host_id);
        let records = store.records()?;
        let origins = OriginFinder { home: &home, store: &store, is_known_session: &|id| records.contains_key(id) };
        let started_inside = origins.enclosing_ids(std::os::unix::process::parent_id());
        // A host that an agent's command has started has the agent's environment, and ends with its session. It says
        // that it is old, so that the user's next command replaces it.
        let built_at = if started_inside.is_empty() { process::built_at() } else { 0 };
        // A host on a box is replaced only when its user says so.
        let built_at = if of_host.is_some() { Millis::from(u32::MAX) * 1000 } else { built_at };

        let changes = ChangeFeed::default();
        let machines =
            Rc::new(Machines::new(Rc::clone(&store), changes.clone(), home.dir.clone(), started_inside, of_host));
        let hooks = Features::session_hooks(&store, &machines);
        let sessions =
            Sessions::new(Rc::clone(&store), Rc::clone(&machines), Rc::clone(&host_id), changes.clone(), hooks)?;
        sessions.needs_whole_names.set(remote.is_some());
        let sessions = Rc::new(sessions);
        let listener: Weak<Sessions> = Rc::downgrade(&sessions);
        machines.set_listener(listener);
        for machine in known_machines {
            machines.add(machine)?;
        }
        machines.add(KnownMachine { name: MachineName::local(), route: Route::Local, sidecar: None })?;
        sessions.restore()?;
        let packed = Rc::clone(&machines);
        crate::tasks::supervise(tracing::info_span!("packing"), move || Rc::clone(&packed).keep_packing());

        let authority = Rc::new(Authority::new(Rc::clone(&store), Rc::clone(&machines), Rc::clone(&sessions)));
        let of_stand_in = remote.as_ref().map(|remote| stand_in_warning(&remote.machine));
        let warnings = Rc::new(Warnings::new(Rc::clone(&store), changes.clone(), of_stand_in));
        let is_stand_in = remote.is_some();
        let layers =
            Layers { home, host_id, store, changes, machines, sessions, authority, vault, warnings, is_stand_in };
        let features = Features::new(&layers);
        if !is_stand_in {
            features.start()?;
            for words in layers.warnings.take_dropped_waits() {
                let dropped =
                    Notification::of_host(clock::new_id(), Occasion::Failed, words, String::new(), clock::now());
                features.notify.announce(&dropped);
            }
        }
        let relay = remote.map(|remote| Rc::new(Relay::new(remote, own_id.id.clone())));
        Ok(Self { layers, features, built_at, ending: watch::Sender::new(None), relay, repeats: Repeats::default() })
    }

    pub fn end(&self, ending: Ending, reason: &str) {
        tracing::info!("the host ends, because {reason}");
        self.layers.sessions.leave_asks_to_next_host();
        self.features.devices.end_server();
        self.ending.send_replace(Some(ending));
    }
}

pub fn has_left() -> Error {
    Error::new(Code::HostDown, "the host has gone back to its laptop")
}
