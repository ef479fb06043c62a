//! What differs between Linux and the rest.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod current;

pub(crate) use current::*;

/// A process that has not ended.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ProcessEntry {
    pub pid: u32,
    pub parent: u32,
    /// In the unit of [`uptime`].
    pub started: u64,
}
