//! The host's process: it starts the layers, takes clients' connections and agents' tool calls, and dispatches them.

mod admission;
mod command_rules;
mod command_span;
mod connection;
mod dispatch;
pub mod gate_link;
mod host;
pub mod laptop_wire;
mod laptops;
mod origin;
mod process;
mod relay;
mod renaming;
mod repeats;
mod session_actions;
mod tool_calls;
mod waking;

pub use self::process::run;
