//! The machines that the host knows: for each a link, a mirror of its journals, and the commands on their way to it.
//!
//! [`Machines`] is the registry. `state` is one machine's logic, with no I/O, and `link` gives it a connection and a
//! clock. `simulation` runs that logic under seeded faults.

mod commands;
mod laptops;
mod link;
mod mirrors;
mod on_demand;
mod packing;
mod registry;
#[cfg(test)]
mod simulation;
mod state;

pub use drover_protocol::domain::caller_env::env_for;

pub use self::commands::on_machine;
pub use self::laptops::{Laptop, LaptopRequest, PortStream, route_from_box};
pub use self::registry::{LinkRequest, Machines, MirrorListener};
pub use self::state::{PendingCommand, next_heartbeat};
