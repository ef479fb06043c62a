//! The commands of the host and of the sidecar. `crate::host` and `crate::sidecar` export them.

mod declare;
pub mod host;
pub mod relay;
pub mod sidecar;
pub mod table;
#[cfg(test)]
mod tests;
