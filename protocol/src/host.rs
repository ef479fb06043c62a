//! The wire between a client and the host: named commands in; a snapshot, then numbered deltas out.

pub use crate::commands::host::*;
pub use crate::commands::relay::*;
pub use crate::commands::table::for_host::*;
pub use crate::ids::LOCAL;
