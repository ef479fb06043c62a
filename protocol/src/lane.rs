//! Lanes: a session's own worktree, and the changes that its turns make.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An event names at most so many files.
pub const MAX_LISTED_FILES: usize = 500;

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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// From the top of the repository.
    pub files: Vec<String>,
    /// As `git diff` writes it. Bytes that are not UTF-8 are replaced.
    pub patch: String,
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

/// A few names, and how many more there are.
pub fn name_some(files: &[String], most: usize) -> String {
    let named = files[..files.len().min(most)].join(", ");
    match files.len().saturating_sub(most) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
