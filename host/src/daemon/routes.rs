//! The routes and caps of delegation, as the user changes them.

use drover_protocol::broker::{Delegation, DelegationPolicy};
use drover_protocol::{Code, Error, Result};

use super::state::State;
use crate::authority::Record;
use crate::store::Entry;

const PREFERENCE: &str = "delegation";

impl State {
    pub fn delegation(&self) -> Result<DelegationPolicy> {
        self.store.preference(PREFERENCE)
    }

    pub fn change_delegation(&mut self, change: Delegation) -> Result<DelegationPolicy> {
        let old = self.delegation()?;
        let mut routes = old.routes.clone();
        routes.retain(|route| ![&change.allow, &change.revoke].iter().any(|named| named.as_ref() == Some(route)));
        if let Some(route) = change.allow {
            self.machine(&route.0)?;
            self.machine(&route.1)?;
            routes.push(route);
        }
        if change.usd.is_some_and(|usd| !usd.is_finite() || usd < 0.0) {
            return Err(Error::new(Code::Usage, "that is no amount of dollars").hint("name one such as 7.50"));
        }
        if let Some((from, to)) = &change.revoke {
            // A misspelt name would leave the route open.
            if routes.len() == old.routes.len() {
                self.machine(from)?;
                self.machine(to)?;
            }
            self.withdraw_approvals(|record| record.approved_from.as_ref() == Some(from) && record.machine == *to)?;
        }
        let new = DelegationPolicy {
            depth: change.depth.unwrap_or(old.depth),
            count: change.count.unwrap_or(old.count),
            usd: change.usd.unwrap_or(old.usd),
            tokens: change.tokens.unwrap_or(old.tokens),
            routes,
        };
        self.save_delegation(&old, &new).map(|()| new)
    }

    /// A route's audit row is stored before it opens, and after it has closed.
    fn save_delegation(&mut self, old: &DelegationPolicy, new: &DelegationPolicy) -> Result<()> {
        self.audit_routes("route_opened", new, old)?;
        if new != old {
            self.store.set_preference(PREFERENCE, new)?;
        }
        self.audit_routes("route_closed", old, new)
    }

    fn audit_routes(&mut self, kind: &str, with: &DelegationPolicy, without: &DelegationPolicy) -> Result<()> {
        for (from, to) in with.routes.iter().filter(|route| !without.routes.contains(route)) {
            self.store.audit(Entry { kind, detail: &format!("from {from} to {to}"), ..Entry::default() })?;
        }
        Ok(())
    }

    /// For a machine that is removed, so that the next one of its name inherits nothing.
    pub fn close_routes_of(&mut self, machine: &str) -> Result<()> {
        let old = self.delegation()?;
        let mut new = old.clone();
        new.routes.retain(|(from, to)| from != machine && to != machine);
        self.save_delegation(&old, &new)?;
        self.withdraw_approvals(|record| record.approved_from.as_deref() == Some(machine))
    }

    pub fn withdraw_approvals(&mut self, is_withdrawn: impl Fn(&Record) -> bool) -> Result<()> {
        let mut records = self.records.clone();
        records.retain(|_, record| is_withdrawn(record));
        for (session_id, mut record) in records {
            let Some(from) = record.approved_from.take() else { continue };
            self.save_record(&session_id, record)?;
            let detail = format!("its parent on {from} no longer directs it");
            self.store.audit(Entry {
                kind: "approval_ended",
                session_id: &session_id,
                detail: &detail,
                ..Entry::default()
            })?;
        }
        Ok(())
    }
}
