//! Where the host runs.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::devices::PublicWeb;
use super::machines::{Caller, MachineView, Route};
use crate::Error;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct DescribeHost {}

/// Has a laptop reach its host now. It sends `progress`, and fails if it can't.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ConnectHost {
    #[serde(flatten)]
    pub caller: Caller,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HostStatus {
    /// `local`, unless the host has been moved.
    pub machine: String,
    /// Why it can't be reached. What only the host knows is then left out.
    pub error: Option<Error>,
    pub version: Option<String>,
    pub pid: Option<u32>,
    /// Only for a host that has been moved.
    pub restart: Option<Restart>,
    /// Whether a host on a box may use the caller's machine.
    pub may_use_local: Option<bool>,
    pub public_web: Option<PublicWeb>,
}

/// What starts a moved host again, as its machine shows it now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Restart {
    pub through: Option<ServiceKind>,
    pub after_crash: bool,
    pub after_reboot: bool,
    /// What would make both true.
    pub fix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ServiceKind {
    Systemd,
    Cron,
}

/// A change of where a laptop's host is. It is no command, since no host runs while it is made.
#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "there is one for the whole process")]
pub enum Relocation {
    /// With `force`, also if the box can't reach all of the `others`.
    ToBox {
        to: MachineView,
        others: Vec<MachineView>,
        options: HostPlacement,
        force: bool,
    },
    /// With `force`, the laptop goes back to its earlier copy if the box can't be reached.
    Back {
        force: bool,
    },
    Join {
        name: String,
        route: Route,
        offers_sidecar: bool,
    },
    Leave,
    Upgrade {
        program: Option<PathBuf>,
    },
}

#[derive(Debug, Clone)]
pub struct HostPlacement {
    pub offers_sidecar: bool,
    /// A `drover` for the box, instead of this one.
    pub program: Option<PathBuf>,
}
