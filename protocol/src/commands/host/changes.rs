//! What a client is told unasked: the host's state, its changes, and how a command is getting on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::machines::MachineView;
use super::sessions::SessionView;
use crate::config::workflow::RunView;
use crate::{Error, Millis};

/// What the host sends besides replies and events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a note is read or written once, and never stored")]
pub enum HostNote {
    /// The first line.
    Hello {
        protocol: u32,
        version: String,
        pid: u32,
        /// When the host's binary was written, so that a newer client can replace it.
        built_at: Millis,
    },
    /// Replaces all that the client holds. It comes again if the client falls behind.
    Snapshot(Snapshot),
    Delta {
        /// One more than that of the snapshot or delta before it.
        rev: u64,
        #[serde(flatten)]
        change: Change,
    },
    /// How the command with this `id` is getting on.
    Progress {
        id: String,
        #[serde(flatten)]
        progress: Progress,
    },
    /// The host was told to shut down.
    Bye,
    #[serde(other)]
    Later,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub rev: u64,
    pub machines: Vec<MachineView>,
    pub sessions: Vec<SessionView>,
    #[serde(default)]
    pub workflows: Vec<RunView>,
    /// What the user has to be told of the host itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Error>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "change", rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "nearly every change is the large one")]
pub enum Change {
    Session {
        session: SessionView,
    },
    SessionRemoved {
        session_id: String,
    },
    Workflow {
        run: RunView,
    },
    WorkflowRemoved {
        run_id: String,
    },
    Machine {
        machine: MachineView,
    },
    MachineRemoved {
        name: String,
    },
    /// They replace those of the snapshot.
    Warnings {
        warnings: Vec<Error>,
    },
    DevicePaired {
        name: String,
    },
    #[serde(other)]
    Later,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "progress", rename_all = "snake_case")]
pub enum Progress {
    Step {
        text: String,
    },
    Transfer {
        text: String,
        bytes: u64,
        total: u64,
    },
    /// Something that ssh printed for the user.
    Notice {
        text: String,
    },
    /// Connections are taken at this address from now on.
    Listening {
        address: String,
    },
    /// The command waits for the answer, which `tell_ssh` brings.
    Question {
        question_id: String,
        text: String,
        secret: bool,
    },
    #[serde(other)]
    Later,
}

/// Every machine and session, once links that are coming up have had a moment to.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct List {}

/// Sends a `snapshot`, and then a `delta` for each change.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Subscribe {
    /// Only these sessions, by id, and no machines.
    pub only: Option<Vec<String>>,
}
