//! The commands of the host and of the sidecar. `crate::host` and `crate::sidecar` export them.

pub mod host;
pub mod sidecar;
pub mod table;
