//! Where the host runs, and what starts it again.

use std::rc::Rc;

use drover_protocol::host::{HostStatus, LOCAL};
use drover_protocol::{Error, Result};
use drover_system::home::Home;

use super::command_context::CommandContext;
use super::layers::Layers;
use crate::machines::Machines;
use crate::service;
use crate::store::Store;

pub struct HostDescriber {
    home: Home,
    store: Rc<Store>,
    machines: Rc<Machines>,
}

impl HostDescriber {
    pub fn new(layers: &Layers) -> Self {
        Self { home: layers.home.clone(), store: Rc::clone(&layers.store), machines: Rc::clone(&layers.machines) }
    }

    pub async fn status(&self, context: &CommandContext) -> Result<HostStatus> {
        let mut restart = None;
        if self.machines.of_host().is_some() {
            let home = self.home.clone();
            let asked = tokio::task::spawn_blocking(move || service::restart(&home)).await;
            restart = Some(asked.map_err(|cause| Error::io("ask systemd and cron", cause))?);
        }
        Ok(HostStatus {
            machine: self.machines.of_host().map_or(LOCAL, |name| name.as_str()).to_owned(),
            error: None,
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            pid: Some(std::process::id()),
            restart,
            may_use_local: context.connection.relayed.as_ref().map(|relayed| relayed.laptop.offers_sidecar),
            public_web: self.store.public_web()?,
        })
    }
}
