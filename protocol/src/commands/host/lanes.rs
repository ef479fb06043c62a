//! The host's commands for lanes, and for work that goes between machines.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::machines::Caller;
use super::sessions::SessionView;
use crate::Env;
use crate::config::project::Project;
use crate::domain::lane::{LeftOut, Unpushed};
use crate::session::prompt::PromptInput;

/// Lets a project's commands run, as its file has them now.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Trust {
    pub machine: Option<String>,
    pub dir: Option<String>,
    pub revoke: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Trusted {
    pub dir: String,
    pub project: Project,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Undone {
    pub of_turn: u64,
    pub redo: bool,
    pub files: Vec<String>,
    #[serde(flatten)]
    pub left_out: LeftOut,
}

/// Commits a lane's work, and merges its base into it. Sends `progress`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SyncLane {
    pub session: String,
    /// For the commit of what is not committed.
    #[serde(default)]
    pub message: Option<String>,
    #[serde(flatten)]
    pub caller: Caller,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Synced {
    pub base: String,
    pub commit: String,
    pub files: Vec<String>,
}

/// Syncs a lane, runs the project's checks in it, and merges it into the base. Sends `progress`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Land {
    #[serde(flatten)]
    pub sync: SyncLane,
    /// A checkout on the host's machine, instead of the lane's home.
    #[serde(default)]
    pub into: Option<String>,
    #[serde(default)]
    pub skip_checks: bool,
    /// Land the lane's work as one commit. Without it, the project decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub squash: Option<bool>,
    /// A `version` of `list_changes`. If the lane holds anything else, this fails with `outdated`. So it does if the
    /// base lacks commits from before those changes, unless `interactive` lets it ask about them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewed: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Landed {
    pub machine: String,
    pub dir: String,
    pub base: String,
    /// The base's new commit. Null if the lane held nothing new.
    pub commit: Option<String>,
}

/// Commits a lane, pushes it from its home, and opens a pull request. Sends `progress`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Publish {
    pub session: String,
    /// Without one, the agent drafts it.
    #[serde(default)]
    pub message: Option<String>,
    #[serde(default)]
    pub draft: bool,
    /// If the pull request would hold commits of the base that the remote lacks.
    #[serde(default)]
    pub if_unpushed: IfUnpushed,
    /// A `version` of `list_changes`. If the lane holds anything else, this fails with `outdated`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewed: Option<String>,
    #[serde(default)]
    pub caller_env: Option<Env>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IfUnpushed {
    /// Name them in a `notice`, and go on.
    #[default]
    Warn,
    /// Name them in a `question`.
    Ask,
    /// Name them in a `denied` error.
    Refuse,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Published {
    pub branch: String,
    pub commit: String,
    pub url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unpushed: Option<Unpushed>,
}

/// Takes a session to another machine, once its turn has ended. Sends `progress`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    pub session: String,
    pub to: String,
    /// There: the repository to put the lane in, or the folder for a session that has no repository.
    #[serde(default)]
    pub dir: Option<String>,
    /// Give up an unfinished move without hearing from its destination.
    #[serde(default)]
    pub force: bool,
    #[serde(flatten)]
    pub caller: Caller,
}

/// Brings a removed lane back with its session, or an archived session.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Restore {
    /// The name that its session had, which means the newest of that name; or its id, or a prefix of that.
    pub removed: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Restored {
    pub machine: String,
    /// The top of the worktree.
    pub dir: String,
    /// Empty for an archived session that has no lane.
    pub branch: String,
    /// Null for a lane that a move had left behind.
    pub session: Option<SessionView>,
    /// The ignored files and folders that the cap on disk had no room for.
    pub left_out: Vec<String>,
}

/// Deletes a removed lane for good.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DiscardLane {
    /// As for `restore`.
    pub removed: String,
}

/// Stops a session, and starts another agent in its folder, with a digest of its turns.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Handoff {
    pub session: String,
    pub agent: String,
    #[serde(default)]
    pub name: Option<String>,
    #[serde(default)]
    pub mode: Option<String>,
    #[serde(default)]
    pub model: Option<String>,
    pub prompt: PromptInput,
    #[serde(default)]
    pub caller_env: Option<Env>,
}

/// Serves a port of the session's machine on the host's loopback, until the client leaves. The
/// first `progress` is `listening`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Forward {
    pub session: String,
    pub port: u16,
    /// Without one: the same port if it is free, else any.
    #[serde(default)]
    pub local_port: Option<u16>,
}

/// Makes a port of the host's loopback reachable on a machine's. Sends `listening`, and lasts as long as its client.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LendPort {
    pub machine: String,
    pub port: u16,
}
