//! Tells the user when a session needs them, finishes, fails or hits a limit. A notification is stored before it
//! is sent, so a restart neither loses it nor sends it again.

mod causes;
mod channels;
mod delivery;
mod watch;

use std::rc::Rc;

use drover_system::home::Home;

pub use self::watch::CursorCleanup;
use super::layers::Layers;
use crate::changes::ChangeFeed;
use crate::machines::Machines;
use crate::sessions::Sessions;
use crate::store::{HostId, Store};

pub struct Notifier {
    home: Home,
    host_id: Rc<HostId>,
    store: Rc<Store>,
    changes: ChangeFeed,
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
}

impl Notifier {
    pub fn new(layers: &Layers) -> Self {
        Self {
            home: layers.home.clone(),
            host_id: Rc::clone(&layers.host_id),
            store: Rc::clone(&layers.store),
            changes: layers.changes.clone(),
            machines: Rc::clone(&layers.machines),
            sessions: Rc::clone(&layers.sessions),
        }
    }
}
