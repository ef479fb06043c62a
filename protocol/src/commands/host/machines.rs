//! A machine as clients see it, and the host's commands for reaching one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::commands::sidecar::Machine;
use crate::config::recipe::MachineRecipe;
use crate::{Env, Error, Millis};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MachineView {
    pub name: String,
    #[serde(flatten)]
    pub route: Route,
    pub link: Link,
    pub status: LinkStatus,
    /// Why the link is down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// The program that carries the link, on the host's machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link_pid: Option<u32>,
    /// As it last greeted the host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sidecar: Option<SidecarView>,
    /// For a machine on demand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allocation: Option<Allocation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Up,
    Down,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LinkStatus {
    Connecting,
    Up,
    /// Another try is coming.
    Down,
    /// No try is coming until the user acts.
    NeedsSignIn,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SidecarView {
    pub version: String,
    pub pid: u32,
    pub machine: Machine,
}

/// The way to a machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "transport", rename_all = "snake_case")]
pub enum Route {
    Local,
    /// The system's `ssh` program.
    Openssh(SshTarget),
    /// The built-in client.
    Russh(SshTarget),
    /// A prefix that runs a program on the machine.
    Via {
        via: Vec<String>,
    },
    /// Another of the user's laptops, which dials in to a host on a box.
    Laptop,
    /// A recipe creates it when it is needed.
    OnDemand(Box<OnDemand>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SshTarget {
    pub dest: String,
    /// An absolute path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ssh_config: Option<String>,
}

/// How to get a machine, and when to give it back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OnDemand {
    /// `slurm`, `kubernetes` or `docker`. With `own_recipe`, any name.
    pub recipe: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_recipe: Option<MachineRecipe>,
    /// What the scheduler calls it. It also names the machine's folder in `~/.drover`.
    pub instance: String,
    /// For each of the recipe's commands, as are the variables.
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub variables: Env,
    /// Where those commands run, if not on the host's machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub login: Option<SshTarget>,
    /// The user says that the home folder lasts, whatever the recipe says.
    #[serde(default)]
    pub disk_lasts: bool,
    /// It is released after so long without work.
    pub idle_ms: Millis,
    /// So long before its time limit, no more turns start on it.
    pub wind_down_ms: Millis,
    /// A workflow may use so many such machines at once.
    pub most: u32,
    /// Set on the further machines that a workflow has used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
}

/// What the scheduler last said of a machine on demand.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Allocation {
    Released,
    Pending { reason: String },
    Running { ends_at: Option<Millis>, limit_ms: Option<Millis> },
}

/// Gives a machine on demand back now, unless it is at work.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseMachine {
    pub name: String,
    /// Even if that ends a turn, or loses what has no backup.
    #[serde(default)]
    pub force: bool,
}

/// Who waits for a connection.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Caller {
    /// The client answers `question` progress.
    pub interactive: bool,
    /// For the link's program, so that it finds the caller's ssh agent and tools.
    pub caller_env: Option<Env>,
}

/// Connects, installs the sidecar, and only then keeps the machine. Sends `progress`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddMachine {
    pub name: String,
    #[serde(flatten)]
    pub route: Route,
    #[serde(flatten)]
    pub caller: Caller,
}

/// Brings the link up now, if it is not. Sends `progress`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ConnectMachine {
    pub name: String,
    /// Replace a link that is up, too, and so its sidecar.
    #[serde(default)]
    pub fresh: bool,
    #[serde(flatten)]
    pub caller: Caller,
}

/// Forgets a machine. Its sessions stay on it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveMachine {
    pub name: String,
    /// Even if its outbox is not empty.
    #[serde(default)]
    pub force: bool,
}

/// Removes a machine's sessions, deletes all that drover keeps there, and forgets the machine. Sends `progress`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PurgeMachine {
    pub name: String,
    /// Even if a lane there holds work that has not landed or been pushed.
    #[serde(default)]
    pub force: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TellSsh {
    pub question_id: String,
    /// Null declines.
    pub text: Option<String>,
}

/// Checks each step from the link to the agents' sign-in.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Doctor {
    pub machine: Option<String>,
    #[serde(flatten)]
    pub caller: Caller,
}
