//! Tells the user when a session needs them, finishes, fails or hits a limit. A notification is stored before it
//! is sent, so a restart neither loses it nor sends it again.

mod buttons;
mod causes;
mod channels;
mod delivery;
mod formats;
mod push;
mod watch;
mod web_push;

use std::cell::OnceCell;
use std::rc::Rc;

use drover_protocol::Result;
use drover_protocol::config::workflow::RunView;
use drover_protocol::domain::access::SecretStorage;
use tokio::sync::{Mutex, Notify};

pub use self::delivery::deliver_on_this_machine;
pub use self::watch::CursorCleanup;
use super::layers::Layers;
use super::warnings::Warnings;
use crate::authority::credentials::vault::Vault;
use crate::changes::ChangeFeed;
use crate::machines::Machines;
use crate::sessions::Sessions;
use crate::store::{HostId, Store};

pub struct Notifier {
    vault: Rc<Vault>,
    warnings: Rc<Warnings>,
    host_id: Rc<HostId>,
    store: Rc<Store>,
    changes: ChangeFeed,
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
    /// Gives the runs of workflows as they stand.
    all_runs: OnceCell<Box<dyn Fn() -> Vec<RunView>>>,
    /// Wakes the watch for a notification that no change has caused.
    announced: Notify,
    /// Held while the push key or a subscription is changed, which may wait for the keyring.
    push_lock: Mutex<()>,
}

impl Notifier {
    pub fn new(layers: &Layers) -> Self {
        Self {
            vault: Rc::clone(&layers.vault),
            warnings: Rc::clone(&layers.warnings),
            host_id: Rc::clone(&layers.host_id),
            store: Rc::clone(&layers.store),
            changes: layers.changes.clone(),
            machines: Rc::clone(&layers.machines),
            sessions: Rc::clone(&layers.sessions),
            all_runs: OnceCell::new(),
            announced: Notify::new(),
            push_lock: Mutex::default(),
        }
    }

    fn runs(&self) -> Vec<RunView> {
        self.all_runs.get().map(|all_runs| all_runs()).unwrap_or_default()
    }
}

/// The secrets that notifications need, by the name of their slot.
pub fn secrets(store: &Store) -> Result<Vec<(String, SecretStorage)>> {
    let of_channels =
        store.channels()?.into_iter().filter_map(|it| Some((delivery::slot_name(&it.name), it.way.address()?.kept_in)));
    Ok(of_channels.chain(push::stored_key(store)?.map(|key| (push::KEY_NAME.to_owned(), key.kept_in))).collect())
}
