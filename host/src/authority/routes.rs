//! The routes and caps of delegation, as the user changes them.

use drover_protocol::broker::{Delegation, DelegationPolicy};
use drover_protocol::ids::MachineName;
use drover_protocol::{Code, Error, Result};

use super::Authority;
use crate::store::Entry;

const PREFERENCE: &str = "delegation";

impl Authority {
    pub fn delegation(&self) -> Result<DelegationPolicy> {
        self.store.preference(PREFERENCE)
    }

    pub fn change_delegation(&self, change: Delegation) -> Result<DelegationPolicy> {
        let old = self.delegation()?;
        let mut routes = old.routes.clone();
        routes.retain(|route| change.allow.as_ref() != Some(route) && change.revoke.as_ref() != Some(route));
        if let Some(route) = change.allow {
            self.require_both_ends(&route)?;
            routes.push(route);
        }
        if change.usd.is_some_and(|usd| !usd.is_finite() || usd < 0.0) {
            return Err(Error::new(Code::Usage, "that is not an amount of dollars").hint("name one such as 7.50"));
        }
        if let Some(route @ (from, to)) = &change.revoke {
            // A misspelt name would leave the route open.
            if routes.len() == old.routes.len() {
                self.require_both_ends(route)?;
            }
            self.sessions.withdraw_approvals(|record| {
                record.approved_from.as_deref() == Some(from.as_str()) && record.machine == *to
            })?;
        }
        let new = DelegationPolicy {
            depth: change.depth.unwrap_or(old.depth),
            count: change.count.unwrap_or(old.count),
            usd: change.usd.unwrap_or(old.usd),
            tokens: change.tokens.unwrap_or(old.tokens),
            routes,
        };
        self.save_delegation(&old, &new)?;
        Ok(new)
    }

    /// For a machine that is removed, so that the next one of its name inherits nothing.
    pub fn close_routes_of(&self, machine: &MachineName) -> Result<()> {
        let old = self.delegation()?;
        let mut new = old.clone();
        new.routes.retain(|(from, to)| machine != from && machine != to);
        self.save_delegation(&old, &new)?;
        self.sessions.withdraw_approvals(|record| record.approved_from.as_ref() == Some(machine))
    }

    fn require_both_ends(&self, (from, to): &(String, String)) -> Result<()> {
        self.machines.require(&MachineName::new(from))?;
        self.machines.require(&MachineName::new(to))
    }

    /// A route's audit row is stored before it opens, and after it has closed.
    fn save_delegation(&self, old: &DelegationPolicy, new: &DelegationPolicy) -> Result<()> {
        self.audit_routes("route_opened", new, old)?;
        if new != old {
            self.store.set_preference(PREFERENCE, new)?;
        }
        self.audit_routes("route_closed", old, new)
    }

    fn audit_routes(&self, kind: &str, with: &DelegationPolicy, without: &DelegationPolicy) -> Result<()> {
        for (from, to) in with.routes.iter().filter(|route| !without.routes.contains(route)) {
            self.store.audit(Entry { kind, detail: &format!("from {from} to {to}"), ..Entry::default() })?;
        }
        Ok(())
    }
}
