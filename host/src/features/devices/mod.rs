//! The phones and browsers that use the page at its public address.

mod pairing;
mod public_web;

use std::cell::RefCell;
use std::rc::Rc;

use drover_protocol::domain::access::Secret;
use drover_protocol::domain::device::Device;
use drover_protocol::host::SetPush;
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::home::Home;
use drover_system::log::OrLog;
use drover_system::{clock, hash};
use tokio::sync::{Mutex, watch};

use self::pairing::Codes;
use self::public_web::RunningServer;
use super::command_context::CommandContext;
use super::layers::Layers;
use super::notify::Notifier;
use crate::changes::ChangeFeed;
use crate::store::{Entry, Store};

/// A device's `seen_at` is stored no more often than this.
const SEEN_STEP_MS: Millis = 5 * 60 * 1000;

pub struct Devices {
    home: Home,
    store: Rc<Store>,
    changes: ChangeFeed,
    notify: Rc<Notifier>,
    codes: RefCell<Codes>,
    removals: watch::Sender<()>,
    server: Mutex<Option<RunningServer>>,
}

pub fn not_paired() -> Error {
    Error::new(Code::Unauthorized, "this device is not paired, or has been removed")
        .hint("drover device add NAME shows a code that pairs it")
}

impl Devices {
    pub fn new(layers: &Layers, notify: &Rc<Notifier>) -> Self {
        Self {
            home: layers.home.clone(),
            store: Rc::clone(&layers.store),
            changes: layers.changes.clone(),
            notify: Rc::clone(notify),
            codes: RefCell::default(),
            removals: watch::Sender::new(()),
            server: Mutex::default(),
        }
    }

    pub fn list(&self) -> Result<Vec<Device>> {
        self.store.devices()
    }

    pub fn check(&self, Secret(credential): &Secret) -> Result<Device> {
        let mut device = self.store.device_with(&hash::of_bytes(credential.as_bytes()))?.ok_or_else(not_paired)?;
        if clock::now().abs_diff(device.seen_at) > SEEN_STEP_MS {
            device.seen_at = clock::now();
            self.store.update_device(&device).or_log("note that a device was seen");
        }
        Ok(device)
    }

    /// Its pushes go first, so that no failure leaves it with buttons that work.
    pub async fn remove(&self, name: &str) -> Result<Done> {
        let had_code = self.codes.borrow_mut().withdraw(name);
        let Some(device) = self.list()?.into_iter().find(|device| device.name == name) else {
            let unknown = Error::new(Code::Usage, format!("no device is called \"{name}\""));
            return if had_code { Ok(Done {}) } else { Err(unknown.hint("drover device ls lists them")) };
        };
        self.notify.set_push(&device, None).await?;
        self.store.remove_device(&device.id, Entry { kind: "device_removed", detail: name, ..Entry::default() })?;
        self.removals.send_replace(());
        // It may have subscribed again meanwhile.
        self.notify.set_push(&device, None).await.map(|()| Done {})
    }

    pub async fn await_removal(&self, context: &CommandContext, device_id: &str) -> Result<Done> {
        let mut removals = self.removals.subscribe();
        while self.store.device(device_id)?.is_some() {
            let _ = context.unless_cancelled(removals.changed()).await?;
        }
        Ok(Done {})
    }

    pub async fn set_push(&self, context: &CommandContext, SetPush { subscription }: SetPush) -> Result<Done> {
        let device = context.device.as_ref().ok_or_else(not_paired)?;
        self.notify.set_push(device, subscription).await.map(|()| Done {})
    }
}
