//! The laptops that dial in to a host on a box.

use drover_protocol::Result;
use drover_protocol::domain::access::Target;
use serde::{Deserialize, Serialize};

use super::Store;

const LAPTOPS: &str = "laptops";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownLaptop {
    /// The id in its own `host.id`. That of the laptop which has moved the host is the host's.
    pub id: String,
    /// What the other laptops call it.
    pub name: String,
}

impl Store {
    pub fn laptops(&self) -> Result<Vec<KnownLaptop>> {
        self.preference(LAPTOPS)
    }

    pub fn set_laptops(&self, laptops: &[KnownLaptop]) -> Result<()> {
        self.set_preference(LAPTOPS, &laptops)
    }

    /// On a laptop that has joined another's host: the targets whose secrets it keeps for that host.
    pub fn targets_kept_for(&self, host_id: &str) -> Result<Vec<Target>> {
        self.preference(&format!("targets of {host_id}"))
    }

    pub fn set_targets_kept_for(&self, host_id: &str, targets: &[Target]) -> Result<()> {
        self.set_preference(&format!("targets of {host_id}"), &targets)
    }

    /// For a copy that a move has left behind: the host on the box has gone on with all of this since.
    pub fn forget_work_under_way(&self) -> Result<()> {
        let forget = "DELETE FROM workflow_runs; DELETE FROM notices; DELETE FROM own_asks; DELETE FROM devices;";
        self.db.durably(|db| db.execute_batch(forget))?;
        self.outbox.entries().iter().for_each(|entry| self.outbox.discard(&entry.id));
        Ok(())
    }
}
