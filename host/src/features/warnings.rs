//! What the user has to be told of the host itself, such as of a channel that fails.

use std::cell::RefCell;
use std::rc::Rc;

use drover_protocol::host::Change;
use drover_protocol::{Code, Error};
use drover_system::log::OrLog;

use crate::changes::ChangeFeed;
use crate::store::Store;

pub struct Warnings {
    store: Rc<Store>,
    changes: ChangeFeed,
    /// Set on a laptop that stands in for its host. Its own settings are then out of date, and warn of nothing.
    of_stand_in: Option<Error>,
    published: RefCell<Vec<Error>>,
}

impl Warnings {
    pub fn new(store: Rc<Store>, changes: ChangeFeed, of_stand_in: Option<Error>) -> Self {
        let warnings = Self { store, changes, of_stand_in, published: RefCell::default() };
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
        all
    }

    /// Tells the subscribers, if they have changed.
    pub fn publish(&self) {
        let warnings = self.all();
        if self.published.replace(warnings.clone()) != warnings {
            self.changes.publish(Change::Warnings { warnings });
        }
    }
}
