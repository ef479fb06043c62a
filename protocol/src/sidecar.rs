//! The wire between a host and a sidecar. A sidecar passes session commands on to their keeper.

pub use crate::commands::sidecar::*;
pub use crate::commands::table::for_sidecar::*;
pub use crate::deprecated::in_sidecar::*;
