//! The sidecar's commands for a session's backup, and for its rescue from that.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lanes::Arrive;

pub const BACKUP_CHUNK_BYTES: u64 = 64 << 10;

/// Packs what `move` would carry, without stopping the session. The cargo is the chunks that the host lacks, in order.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PackBackup {
    pub session_id: String,
    pub cargo: String,
    /// The hashes of the last backup's `current` chunks.
    pub have: Vec<String>,
    /// The last backup's `objects`.
    pub objects: Vec<String>,
    /// It rises with each backup.
    pub number: u64,
    /// The lane's home is on another machine, and has the history behind the lane's base.
    pub leaves_out_base: bool,
}

/// The `added` chunks of all backups, and then the `current` ones of the last, make the cargo of a rescue.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PackedBackup {
    /// The last turn that has ended, and the last event.
    pub turn: u64,
    pub last_seq: u64,
    pub added: Vec<BackupChunk>,
    pub current: Vec<BackupChunk>,
    /// Git's ids for what all backups hold by now. Empty for a folder outside git.
    pub objects: Vec<String>,
    /// The commit whose history is left out.
    pub base: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BackupChunk {
    pub hash: String,
    pub bytes: u64,
}

/// As `arrive`, for the cargo of a backup.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ArriveFromBackup {
    #[serde(flatten)]
    pub arrive: Arrive,
    /// Higher than that of any other copy.
    pub epoch: u64,
}

/// Ends for good this machine's copy of a session, if it is from before this epoch, and keeps its files.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Fence {
    pub session_id: String,
    pub epoch: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FencedCopy {
    pub dir: String,
    pub journal: String,
}

/// Refuses if the lane of a fenced copy has work that has not landed or been pushed.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CheckOldCopies {}
