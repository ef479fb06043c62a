//! Between which checkouts and machines the user has let commits travel.

use drover_protocol::domain::lane::Home;
use drover_protocol::ids::MachineName;
use drover_protocol::{Code, Error, Result};

use super::Authority;
use crate::store::Consent;

impl Authority {
    pub fn allow_exchange(&self, home: &Home, machine: &MachineName) -> Result<()> {
        if *machine == home.machine {
            return Ok(());
        }
        self.store.consents.give(&Consent::Exchange { home, machine })
    }

    /// A box could name any checkout as its lane's home. So one on another machine counts only if this host has sent
    /// it there.
    pub fn require_exchange(&self, home: &Home, machine: &MachineName) -> Result<()> {
        if *machine == home.machine || self.store.consents.has(&Consent::Exchange { home, machine }) {
            return Ok(());
        }
        Err(Error::new(Code::Untrusted, format!("this host has not sent {}:{} to {machine}", home.machine, home.dir))
            .hint("name the checkout yourself: drover land SESSION --into DIR"))
    }
}
