//! What a sidecar says of itself and its machine, and how a host follows the journals there.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::agent::AgentInfo;
use crate::session::summary::Summary;
use crate::{Error, Millis};

/// Each side of a watched link says something at least this often.
pub const HEARTBEAT_MS: Millis = 4_000;

/// A host gives up on a link that has been silent for this long.
pub const SILENCE_MS: Millis = 12_000;

/// In a sidecar's environment: the machine id that the host last saw on this link. With the next variable, it tells a
/// renamed box from another box that shares its home folder.
pub const KNOWN_ID_VARIABLE: &str = "DROVER_KNOWN_ID";
/// In a sidecar's environment: the ids of the host's other machines, separated by spaces.
pub const OTHER_IDS_VARIABLE: &str = "DROVER_OTHER_IDS";

/// The one `compression` of a `watch` that there is.
pub const DEFLATE: &str = "deflate";

/// What a sidecar sends besides replies and events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a note is read or written once, and never stored")]
pub enum SidecarNote {
    /// The first line.
    Hello(Hello),
    /// A session's events follow, from the one after `after`. That is less than the cursor asked
    /// for when the machine lost power before its last deltas reached the disk.
    Session {
        summary: Summary,
        after: u64,
    },
    Removed {
        session_id: String,
    },
    /// Something keeps the session from going on, and from saying so in its journal. No `error`
    /// means that it is over.
    Trouble {
        session_id: String,
        error: Option<Error>,
    },
    /// The journal is damaged from the event `first_seq` on. A host that watches with a `window` answers with `mend`.
    Damaged {
        session_id: String,
        first_seq: u64,
    },
    #[serde(other)]
    Later,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hello {
    pub protocol: u32,
    pub version: String,
    pub pid: u32,
    pub machine: Machine,
    pub agents: Vec<AgentInfo>,
    /// How many bytes of a stream it takes before it has given credit.
    pub window: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Machine {
    pub id: String,
    pub hostname: String,
    pub os: String,
    pub arch: String,
    pub home: String,
}

/// The last event of a session that a host holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cursor {
    pub seq: u64,
    /// That event's time, to check that the journal still holds the same one.
    #[serde(default)]
    pub at: Option<Millis>,
}

/// Relays every session's journal from now on, those that appear later too. Once per link.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Watch {
    /// By session id. Any other session is relayed from its start.
    pub after: BTreeMap<String, Cursor>,
    /// These are announced even if their journal ends at the cursor.
    pub announce: BTreeSet<String>,
    /// Switches on chunks, credit and heartbeats.
    pub window: Option<usize>,
    /// An epoch by session id. Each is carried out as a `fence`, before any keeper starts.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fences: BTreeMap<String, u64>,
    /// With `deflate`, the sidecar sends the line `{"type":"compressed"}`, and from then on one raw deflate stream.
    /// A sidecar that doesn't know the name goes on as it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Watching {
    /// All sessions on the machine, each with its last `seq`.
    pub sessions: BTreeMap<String, u64>,
}

/// The last events of a journal, for a host that is still catching up.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Tail {
    pub session_id: String,
    pub count: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Lines {
    pub lines: String,
}

/// The host's copy of what a `damaged` note asks for.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Mend {
    pub session_id: String,
    /// Some whole lines, from that note's `first_seq` on. Empty if the host has none.
    pub lines: String,
}

/// The host has met a gap in a journal. The sidecar mends that, and announces the session again.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CheckJournal {
    pub session_id: String,
    pub after: Cursor,
}

/// Deletes all that drover keeps on the machine, with the sidecar itself. Refuses while it has a session.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Purge {}

/// Checks that the machine can keep sessions.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Inspect {}

/// The `detail` of the check of an agent that a machine lacks.
pub const NOT_INSTALLED: &str = "not installed";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub check: String,
    pub status: CheckStatus,
    pub detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(check: &str, detail: impl Into<String>) -> Self {
        Self { check: check.to_owned(), status: CheckStatus::Ok, detail: detail.into(), fix: None }
    }

    pub fn warning(check: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: CheckStatus::Warning, fix: Some(fix.into()), ..Self::ok(check, detail) }
    }

    pub fn failed(check: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: CheckStatus::Failed, ..Self::warning(check, detail, fix) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Ok,
    Warning,
    Failed,
}
