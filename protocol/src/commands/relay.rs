//! How the host turns a client's command into the sidecar's. `table.rs` implements these for its `relayed` commands.

use super::{host, sidecar};
use crate::ids::{MachineName, SessionId};
use crate::wire::command::Command;

/// A command about one session.
pub trait SessionCommand: Command {
    type ForSidecar: Command;

    /// The session as the user typed it: a name, an id or a prefix.
    fn session(&self) -> &str;

    /// A `caller_env` is kept only if the session's `machine` is the local one.
    fn for_sidecar(self, session_id: &SessionId, machine: &MachineName) -> Self::ForSidecar;
}

/// A command about one agent on one machine.
pub trait AgentCommand: Command {
    type ForSidecar: Command<Output = Self::Output>;

    /// Returns the client's subject, and a function that builds the sidecar's command from the resolved subject.
    fn split(self) -> (host::Subject, impl FnOnce(sidecar::Subject) -> Self::ForSidecar + Send);
}

/// A command for one machine, which is the local one unless the client names another.
pub trait MachineCommand: Command {
    type ForSidecar: Command<Output = Self::Output>;

    fn split(self) -> (MachineName, Self::ForSidecar);
}
