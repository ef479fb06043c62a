//! A cap on the memory of a session's processes. A resource limit won't do: it holds for one process,
//! and counts the address space that JavaScript engines reserve and never use.

use std::time::Duration;

use drover_system::process::SessionProcesses;
use tokio::time::{Instant, sleep_until};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct MemoryCap {
    pub is_passed: bool,
    mib: Option<u64>,
    look_at: Instant,
}

impl MemoryCap {
    pub fn new(mib: Option<u64>) -> Self {
        Self { is_passed: false, mib, look_at: Instant::now() + LOOK_EVERY }
    }

    /// Safe to cancel.
    pub async fn until_passed(&mut self, processes: &SessionProcesses) {
        let Some(cap) = self.mib else { return std::future::pending().await };
        while !self.is_passed {
            sleep_until(self.look_at).await;
            self.is_passed = processes.memory_mib() > cap;
            self.look_at = Instant::now() + LOOK_EVERY;
        }
    }
}
