//! Sessions as the host knows them: what the mirrors say, corrected by the host's own records.
//!
//! [`Sessions`] finds and shows them. It also keeps a record of the rights that each was started with, and the asks
//! that the host makes itself.

mod lookup;
mod own_asks;
mod records;
mod registry;
mod rights;

pub use self::own_asks::HeldAsk;
pub use self::registry::{SessionHook, Sessions, was_removed};
pub use self::rights::{looser, scenario_hash, tighter};
