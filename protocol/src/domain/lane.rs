//! Lanes: a session's own worktree, and the changes that its turns make.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Millis;

/// An event names at most so many files.
pub const MAX_LISTED_FILES: usize = 500;

/// The largest file that a checkpoint stores. This limit and the next two count only content that git's index lacks.
pub const MAX_CHECKPOINT_FILE_BYTES: u64 = 10 << 20;

/// The total size of the files that a checkpoint stores.
pub const MAX_CHECKPOINT_BYTES: u64 = 100 << 20;

/// The most untracked files that a checkpoint stores.
pub const MAX_CHECKPOINT_UNTRACKED_FILES: usize = 5_000;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Lane {
    /// The repository's first commit, which names it on every machine.
    pub project_id: String,
    /// The top of the worktree.
    pub root: String,
    /// The repository that the worktree belongs to, on the same machine.
    pub repo: String,
    pub branch: String,
    pub base: String,
    /// The checkout that the base comes from, and that the lane lands in.
    pub home: Home,
    /// Who commits, on a machine where git has no identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<Author>,
    /// Those that differ from the base, committed or not.
    pub files: Vec<String>,
    /// The files in which a merge has met conflicts that are not settled yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
}

/// What checkpoints don't hold, so that `diff` doesn't show it and `undo` doesn't touch it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LeftOut {
    /// Files, and folders with a slash at their end, that are past the budget, can't be read, or are repositories.
    #[serde(rename = "left_out", skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// How many more there are than `left_out` names.
    #[serde(rename = "more_left_out", skip_serializing_if = "Option::is_none")]
    pub more: Option<usize>,
}

impl LeftOut {
    pub fn new(mut names: Vec<String>) -> Self {
        let more = names.len().checked_sub(MAX_LISTED_FILES).filter(|more| *more > 0);
        names.truncate(MAX_LISTED_FILES);
        Self { names, more }
    }

    /// Lists up to `most` names and counts the rest. `None` if nothing was left out.
    pub fn name_some(&self, most: usize) -> Option<String> {
        let named = name_some(self.names.get(..most).unwrap_or(&self.names), most);
        match self.names.len().saturating_sub(most).saturating_add(self.more.unwrap_or(0)) {
            _ if self.names.is_empty() => None,
            0 => Some(named),
            more => Some(format!("{named} and {more} more")),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Home {
    pub machine: String,
    pub dir: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Author {
    pub name: String,
    pub email: String,
}

/// Files that another lane of the same repository has changed too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Overlap {
    pub session_id: String,
    pub name: String,
    pub machine: String,
    pub files: Vec<String>,
}

/// In a patch, this starts the line that stands for a binary file's content.
pub const BINARY_MARK: &str = "\nBinary files ";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// From the top of the repository.
    pub files: Vec<String>,
    /// As `git diff` writes it. Secrets are masked, and bytes that are not UTF-8 are replaced.
    pub patch: String,
    /// In base64, the patch for `git apply`, where that differs: it is unmasked, and holds binary files too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact_patch: Option<String>,
    #[serde(flatten)]
    pub left_out: LeftOut,
}

/// Commits of a lane's base that its remote lacks, and that a pull request would hold beside the lane's own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unpushed {
    pub remote: String,
    pub count: u64,
    /// The newest, up to 500.
    pub commits: Vec<Commit>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    pub id: String,
    pub author: String,
    pub subject: String,
}

/// A move that has begun. The session takes no work until it has ended, one way or the other.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Departure {
    pub move_id: String,
    /// The machine, as the host that began the move calls it.
    pub to: String,
    /// Tells that host from others.
    pub host: String,
}

/// How long a removed lane can be restored.
pub const RESTORABLE_MS: Millis = 7 * 24 * 60 * 60 * 1000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Landing {
    /// The checkout that it landed in.
    pub home: Home,
    pub base: String,
    /// The base's commit after the landing.
    pub commit: String,
    /// The base's commit that the lane had before.
    pub previous: String,
    /// The last of the lane's own commits that landed.
    pub lane_commit: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullRequest {
    pub url: String,
    pub branch: String,
    /// The latest that was pushed to it.
    pub commit: String,
}

/// A lane that `rm` or `move` has taken away, and that its machine still keeps.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RemovedLane {
    /// The session's id, a dash, and how often it had moved.
    pub id: String,
    pub session_id: String,
    pub name: String,
    pub agent: String,
    /// As the host calls it. A sidecar leaves it empty.
    pub machine: String,
    pub branch: String,
    /// Where its files are meanwhile.
    pub dir: String,
    pub removed_at: Millis,
    pub expires_at: Millis,
    /// On disk.
    pub bytes: u64,
    /// The largest of its ignored files and folders.
    pub ignored: Vec<String>,
    /// The ignored files and folders that were deleted to stay within the cap.
    pub left_out: Vec<String>,
    /// Set for a lane that a move has left behind. Its session is there, and only its files come back.
    pub moved_to: Option<String>,
}

/// A few names, and how many more there are.
pub fn name_some(files: &[String], most: usize) -> String {
    let named = files[..files.len().min(most)].join(", ");
    match files.len().saturating_sub(most) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
