//! What the user has to be told of the host itself, such as of a channel that fails.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use drover_protocol::Millis;
use drover_protocol::host::Change;
use drover_protocol::ids::SessionId;
use drover_protocol::{Code, Error};
use drover_system::clock;
use drover_system::log::OrLog;

use crate::changes::ChangeFeed;
use crate::store::Store;

const WAITS: &str = "waits of devices";
const DROPPED_WAIT_SHOWN_MS: Millis = 24 * 60 * 60 * 1000;

/// For each session, what to say if its wait ends with the host.
type Waits = BTreeMap<SessionId, String>;

pub struct Warnings {
    store: Rc<Store>,
    changes: ChangeFeed,
    /// Set on a laptop that stands in for its host. Its own settings are then out of date, and warn of nothing.
    of_stand_in: Option<Error>,
    published: RefCell<Vec<Error>>,
    /// The waits that ended with the last host.
    dropped_waits: RefCell<Waits>,
    started_at: Millis,
}

impl Warnings {
    pub fn new(store: Rc<Store>, changes: ChangeFeed, of_stand_in: Option<Error>) -> Self {
        let warnings = Self {
            store,
            changes,
            of_stand_in,
            published: RefCell::default(),
            dropped_waits: RefCell::default(),
            started_at: clock::now(),
        };
        warnings.published.replace(warnings.all());
        warnings
    }

    pub fn all(&self) -> Vec<Error> {
        if let Some(warning) = &self.of_stand_in {
            return vec![warning.clone()];
        }
        let mut all = self.store.warnings();
        for channel in self.store.channels().or_log("read the channels").unwrap_or_default() {
            let Some(cause) = channel.last_error else { continue };
            let name = channel.name;
            all.push(
                Error::new(Code::KeepsFailing, format!("notifications through {name} fail: {cause}"))
                    .hint(format!("drover notify test {name} tries again, and drover notify rm {name} gives it up")),
            );
        }
        for schedule in self.store.schedules().or_log("read the schedules").unwrap_or_default() {
            let Some(cause) = schedule.view.last_error else { continue };
            let message = format!("the schedule {} could not start its run: {cause}", schedule.view.name);
            all.push(Error { code: Code::KeepsFailing, message, hint: cause.hint });
        }
        if clock::now() < self.started_at + DROPPED_WAIT_SHOWN_MS {
            all.extend(
                self.dropped_waits
                    .borrow()
                    .values()
                    .map(|words| Error::new(Code::KeepsFailing, words).hint("try it again")),
            );
        }
        all
    }

    /// A device's command begins to wait for a laptop, or with None no longer does.
    pub fn note_wait(&self, session_id: &SessionId, if_dropped: Option<String>) {
        let mut waits: Waits = self.store.preference(WAITS).or_log("read what waits").unwrap_or_default();
        if waits.remove(session_id).is_some() || if_dropped.is_some() {
            waits.extend(if_dropped.map(|words| (session_id.clone(), words)));
            self.store.set_preference(WAITS, &waits).or_log("store what waits");
        }
        if self.dropped_waits.borrow_mut().remove(session_id).is_some() {
            self.publish();
        }
    }

    /// For a host that has just started. They are warnings from now on.
    pub fn take_dropped_waits(&self) -> Vec<String> {
        let waits: Waits = self.store.preference(WAITS).or_log("read what waited").unwrap_or_default();
        if !waits.is_empty() {
            self.store.set_preference(WAITS, &Waits::new()).or_log("store what waits");
            self.dropped_waits.replace(waits.clone());
            self.publish();
        }
        waits.into_values().collect()
    }

    /// Tells the subscribers, if they have changed.
    pub fn publish(&self) {
        let warnings = self.all();
        if self.published.replace(warnings.clone()) != warnings {
            self.changes.publish(Change::Warnings { warnings });
        }
    }
}
