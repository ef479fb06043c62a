//! The changes to what clients see. Subscribers get them as deltas, and the host's own tasks wait on them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use drover_protocol::host::Change;
use tokio::sync::broadcast;
use tokio::sync::broadcast::error::RecvError;

/// A receiver that falls this far behind gets an error, and has to look at everything again.
const BACKLOG: usize = 1024;

/// Of a session with more asks than this, the backlog holds only the latest view, since each view has them all.
const MANY_ASKS: usize = 16;

#[derive(Clone)]
enum Entry {
    Kept(Rc<Change>),
    UntilReplaced(Weak<Change>),
}

pub struct ChangeReceiver(broadcast::Receiver<Entry>);

impl ChangeReceiver {
    /// Safe to cancel.
    pub async fn recv(&mut self) -> Result<Rc<Change>, RecvError> {
        loop {
            let change = match self.0.recv().await? {
                Entry::Kept(change) => Some(change),
                Entry::UntilReplaced(change) => change.upgrade(),
            };
            if let Some(change) = change {
                return Ok(change);
            }
        }
    }
}

#[derive(Clone)]
pub struct ChangeFeed {
    sender: broadcast::Sender<Entry>,
    /// By session id.
    large_views: Rc<RefCell<HashMap<String, Rc<Change>>>>,
}

impl Default for ChangeFeed {
    fn default() -> Self {
        Self { sender: broadcast::Sender::new(BACKLOG), large_views: Rc::default() }
    }
}

impl ChangeFeed {
    pub fn publish(&self, change: Change) {
        let change = Rc::new(change);
        let mut large_views = self.large_views.borrow_mut();
        let mut entry = Entry::Kept(Rc::clone(&change));
        match &*change {
            Change::Session { session } if session.asks.len() > MANY_ASKS => {
                entry = Entry::UntilReplaced(Rc::downgrade(&change));
                large_views.insert(session.id.clone(), Rc::clone(&change));
            }
            Change::Session { session } => drop(large_views.remove(&session.id)),
            Change::SessionRemoved { session_id } => drop(large_views.remove(session_id)),
            _ => {}
        }
        // Nobody may be listening.
        let _ = self.sender.send(entry);
    }

    /// For one who is about to publish the session anew, so that two large views are not held at once.
    pub fn drop_large_view(&self, session_id: &str) {
        self.large_views.borrow_mut().remove(session_id);
    }

    pub fn subscribe(&self) -> ChangeReceiver {
        ChangeReceiver(self.sender.subscribe())
    }
}

/// Waits for the next change of any kind. Having missed some counts as one.
pub async fn any_change(changes: &mut ChangeReceiver) {
    let _ = changes.recv().await;
}
