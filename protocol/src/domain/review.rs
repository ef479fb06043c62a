//! A session's changes file by file, for a review of any size.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::lane::LeftOut;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    /// It differs whenever a change does. `land` and `publish` take it as `reviewed`.
    pub version: String,
    pub files: Vec<FileChange>,
    #[serde(flatten)]
    pub left_out: LeftOut,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    /// A hash of its names, modes and contents.
    pub id: String,
    /// From the top of the repository.
    pub path: String,
    /// Set for a rename.
    pub old_path: Option<String>,
    /// As git writes it, such as `100644`. Null for a new file.
    pub old_mode: Option<String>,
    /// Null for a deleted file.
    pub new_mode: Option<String>,
    /// Null for a binary file, and for one of more than 10 MiB.
    pub lines: Option<LineCounts>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LineCounts {
    pub added: u64,
    pub removed: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PatchPiece {
    /// With secrets masked. It may end within a line.
    pub text: String,
    /// The `offset` of the next piece. Null after the last.
    pub next: Option<u64>,
}
