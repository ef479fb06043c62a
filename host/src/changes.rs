//! The changes to what clients see. Subscribers get them as deltas, and the host's own tasks wait on them.

use std::rc::Rc;

use drover_protocol::host::Change;
use tokio::sync::broadcast;

/// A receiver that falls this far behind gets an error, and has to look at everything again.
const BACKLOG: usize = 1024;

pub type ChangeReceiver = broadcast::Receiver<Rc<Change>>;

#[derive(Clone)]
pub struct ChangeFeed(broadcast::Sender<Rc<Change>>);

impl Default for ChangeFeed {
    fn default() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }
}

impl ChangeFeed {
    pub fn publish(&self, change: Change) {
        // Nobody may be listening.
        let _ = self.0.send(Rc::new(change));
    }

    pub fn subscribe(&self) -> ChangeReceiver {
        self.0.subscribe()
    }
}

/// Waits for the next change of any kind. Having missed some counts as one.
pub async fn any_change(changes: &mut ChangeReceiver) {
    let _ = changes.recv().await;
}
