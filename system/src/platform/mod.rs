//! What differs between Linux and the rest. The feature `portable` switches the rest's code on under Linux, to test it.

#[cfg_attr(all(target_os = "linux", not(feature = "portable")), path = "linux.rs")]
#[cfg_attr(any(not(target_os = "linux"), feature = "portable"), path = "portable.rs")]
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
