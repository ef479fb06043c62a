//! The sidecar's git work. Commits and files go between machines as a bundle: a file, named by a
//! ULID, that one sidecar packs and the host copies to another. On the wire a bundle is called `cargo`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::sessions::Start;
use crate::Env;
use crate::config::project::{Project, Script};
use crate::domain::lane::{Author, Departure, Home, Landing, Lane, PullRequest};

/// Describes the checkout that a folder is in.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Survey {
    pub dir: Option<String>,
    /// Instead of the project's.
    pub base: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checkout {
    pub root: String,
    /// From the top to the folder that was asked about.
    pub subfolder: String,
    pub project_id: String,
    pub base: String,
    /// The base's commit.
    pub tip: String,
    pub project: Project,
    /// Those under `agent/`, here and on its remotes.
    pub branches: Vec<String>,
    pub author: Option<Author>,
    /// The titles of the base's latest commits, whose style a drafted message follows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent_titles: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sparse: Option<SparseCheckout>,
    /// The ignore rules that are in no commit: the user's own, and those of `info/exclude`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub excludes: String,
    #[serde(default)]
    pub conversions: ConversionSettings,
}

/// What decides how git converts a checkout's files, and is in no commit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConversionSettings {
    /// `core.autocrlf`, if it is `true` or `input`.
    pub autocrlf: Option<String>,
    /// The content of git's `info/attributes`.
    pub attributes: String,
    /// The text of the user's `core.attributesFile`.
    pub global_attributes: String,
    /// The names of the filters that git has a command for, other than that of Git LFS.
    pub filters: Vec<String>,
    /// Those of `filters` whose failure stops git.
    pub required_filters: Vec<String>,
}

/// Which files a sparse checkout has on disk.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SparseCheckout {
    /// The content of git's `info/sparse-checkout`.
    pub patterns: String,
    pub is_cone: bool,
}

/// Makes a repository ready to take cargo, and says what it need not be sent.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct OpenRepo {
    pub project_id: String,
    /// It is made if it is missing. Without one, the machine keeps a copy of the project among its own files.
    pub dir: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Holdings")]
pub struct RepoContents {
    pub repo: String,
    pub commits: Vec<String>,
    /// Set if drover has made the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial: Option<PartialHistory>,
}

/// A repository that takes all commits, but may be sent the older ones without their files.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PartialHistory {
    /// Commits that it has with all their files.
    pub whole: Vec<String>,
    /// How many bytes of older files it wants. Without a limit: all that the sender has.
    pub history_bytes: Option<u64>,
    /// The SHA-256 of each Git LFS file that it has.
    pub lfs: Vec<String>,
}

/// Packs a commit, with its history and its submodules.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PackCommit {
    pub cargo: String,
    pub dir: String,
    pub commit: String,
    pub except: Vec<String>,
    /// With the files that `.worktreeinclude` names.
    pub with_included: bool,
    /// Without it, every commit goes with all its files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial: Option<PartialHistory>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Packed {
    pub bytes: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReadCargo {
    pub cargo: String,
    pub offset: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WriteCargo {
    pub cargo: String,
    pub offset: u64,
    #[serde(flatten)]
    pub bytes: Bytes,
}

/// How many bytes one `read_cargo` returns, except at the end of the bundle.
pub const CARGO_PIECE_BYTES: u64 = 512 << 10;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Bytes {
    /// Base64.
    pub data: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DropCargo {
    pub cargo: String,
}

/// Where a new worktree comes from.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LanePlan {
    pub repo: String,
    pub home: Home,
    pub checkout: Checkout,
    /// What the repository lacks.
    pub cargo: Option<String>,
    pub setup: Script,
    /// The lane's copies of these are allowed too.
    #[serde(default)]
    pub allowed_env_files: AllowedEnvFiles,
}

/// Asks direnv and mise which of their files the user has allowed, from a folder up to the top of its checkout.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FindAllowedEnvFiles {
    pub root: String,
    pub subfolder: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller_env: Option<Env>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AllowedEnvFiles {
    /// The files are in this folder of the checkout, or above it.
    pub subfolder: String,
    /// Each is a hash of the names and contents of one tool's files in one folder.
    pub fingerprints: Vec<String>,
}

/// Makes a session in a new lane, with no prompt yet.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct StartLane {
    pub start: Start,
    pub plan: LanePlan,
}

/// Gives the agent something to read before its next prompt, and has a lane count its files again.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Tell {
    pub session_id: String,
    /// A note replaces an unread one on its topic.
    pub topic: String,
    /// An empty one only withdraws.
    pub text: String,
}

/// Commits all that is in a lane.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CommitLane {
    pub session_id: String,
    /// Without one, it lists the files.
    pub message: Option<String>,
    pub caller_env: Option<Env>,
    /// The home's, which may have got attributes and filters since the lane began.
    #[serde(default)]
    pub conversions: Option<ConversionSettings>,
    /// A `version` of `list_changes`. If the lane holds anything else, this fails with `outdated`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewed: Option<String>,
}

/// What `commit_lane` would commit under its message. Nothing during a merge, which has a message of its own.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Uncommitted {
    pub session_id: String,
}

/// Commits a lane, and merges the base into it. A conflict stays in the lane, to be settled there.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct MergeBase {
    #[serde(flatten)]
    pub commit: CommitLane,
    pub tip: String,
    pub cargo: Option<String>,
    /// The base may bring new versions of these.
    #[serde(default)]
    pub allowed_env_files: AllowedEnvFiles,
    /// The commits of an earlier `unreviewed` that the user wants to land.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accepted: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LaneHead {
    pub commit: String,
    /// The files that the merge changed.
    pub merged: Vec<String>,
    /// The files that have to be settled first.
    pub conflicts: Vec<String>,
    /// Whether the lane has commits that the base lacks.
    pub is_ahead: bool,
    /// Set if the merge found that the base has got all of the lane's own commits since the last one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found_in_base: Option<CommitRange>,
    /// For the user.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Set by `merge_base` if the lane had nothing to commit under the message.
    pub is_message_unused: bool,
    /// Set by `merge_base` with `reviewed`: the version of those same changes on the new base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reviewed: Option<String>,
    /// Set by `merge_base` with `reviewed`, if more would land than that and `accepted`. It has then done nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreviewed: Option<Unreviewed>,
    /// Set by `commit_lane`: the commit from which `diff` shows the lane's changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fork_point: Option<String>,
}

/// What a review has taken for part of the base, and the base lacks.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Unreviewed {
    /// Each with its short id and its title.
    pub commits: Vec<String>,
    pub files: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CommitRange {
    /// The last commit that is not part of it.
    pub after: String,
    pub last: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CheckLane {
    pub session_id: String,
    pub checks: Script,
    pub caller_env: Option<Env>,
    /// The checks count only if the lane holds this commit, from their start to their end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// Ends the project's set-up or check that runs for this session, or those of all sessions.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct EndScripts {
    pub session_id: Option<String>,
}

/// Moves a base on to a commit that holds it. Gives nothing if the base has moved meanwhile.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Advance {
    pub dir: String,
    pub base: String,
    pub commit: String,
    pub branch: String,
    pub cargo: Option<String>,
    pub caller_env: Option<Env>,
}

/// Like `advance`, but a base that was reset counts as moved too. It would get back what it has dropped.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AdvanceFrom {
    #[serde(flatten)]
    pub work: Advance,
    /// The base's commit that the lane has merged.
    pub onto: String,
}

/// Takes a lane's commit into its home, and gives the commit to deliver in its place, which has the same files.
/// That is the same commit, unless it is squashed, or the home signs its commits. No ref moves.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Rewrite {
    #[serde(flatten)]
    pub work: Advance,
    /// For a landing: the base's commit that the lane has merged.
    pub onto: Option<String>,
    /// The message of the one commit that is to follow `onto`.
    pub squash: Option<String>,
}

/// Lets a lane go on from the commit that `rewrite` gave for `old`. Its files and its index stay as they are.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReplaceHead {
    pub session_id: String,
    pub old: String,
    pub new: String,
    pub cargo: Option<String>,
}

/// Asks the remote what else a push of this commit would bring it. Pushes nothing.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FindUnpushed {
    #[serde(flatten)]
    pub work: Advance,
    /// As `commit_lane` gives it. The base may have dropped commits up to there, which the push would bring all the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork_point: Option<String>,
}

/// Pushes a commit as a branch, and opens a pull request for it. Gives that one's URL.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Propose {
    #[serde(flatten)]
    pub work: Advance,
    /// Its first line is the title.
    pub message: String,
    pub draft: bool,
}

/// Notes that a lane's commit is held elsewhere, so that removing the lane loses nothing of it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct MarkKept {
    pub session_id: String,
    pub commit: String,
    /// It is part of the base now.
    pub has_landed: bool,
}

/// Puts into a session's journal where its lane's work has gone.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RecordDelivery {
    pub session_id: String,
    pub delivery: Delivery,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    Landed(Landing),
    Published(PullRequest),
}

/// Whether a checkout still holds the work that has landed in it, perhaps rebased or squashed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FindLanding {
    pub landing: Landing,
}

/// Puts a removed lane back where it was, with its session, which is stopped.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Restore {
    pub removed_id: String,
    /// For the session, since another may have taken its own.
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RestoredLane {
    /// The end of the session's journal. Absent if only the files have come back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
    pub lane: Lane,
}

/// Deletes a removed lane for good.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DiscardLane {
    pub removed_id: String,
}

/// Makes a session of another agent in the same folder, which starts from a digest of the other's turns.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Handoff {
    pub from_session: String,
    pub start: Start,
}

/// Ends the agent, and refuses all work until `unseal`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Seal {
    pub session_id: String,
    #[serde(flatten)]
    pub departure: Departure,
}

/// Only for a move that can no longer arrive.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Unseal {
    pub session_id: String,
    pub move_id: String,
}

/// Packs a sealed session. The cargo has the move's id.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PackSession {
    pub session_id: String,
    pub move_id: String,
    pub except: Vec<String>,
    /// Without it, only the conversation travels.
    pub with_worktree: bool,
    /// The lane's own commits go with all their files, also with this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial: Option<PartialHistory>,
}

/// Makes a session of the move's cargo. From the moment that it appears, the move has happened.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Arrive {
    pub session_id: String,
    pub move_id: String,
    /// The two machines, as the user calls them.
    pub from: String,
    pub to: String,
    pub place: Destination,
    pub agent: String,
    /// For an agent that is not built in. The one in the cargo is not trusted.
    pub manifest: Option<Value>,
    pub caller_env: Option<Env>,
    /// A session that comes with more than these is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rights: Option<Rights>,
}

/// What the host has on record for a session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rights {
    /// The portable modes that it may be in.
    pub modes: Vec<String>,
    pub sandboxed: bool,
    /// The SHA-256 of the only scenario that it may bring.
    pub scenario: Option<String>,
    /// For a session that is older than the host's records.
    #[serde(default)]
    pub takes_any_scenario: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    Lane(Box<LanePlan>),
    Folder(String),
}

/// Says whether a move has arrived, and sees to it that one that has not never will.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CloseMove {
    pub session_id: String,
    pub move_id: String,
}

/// Removes the copy that a move left behind, if it is sealed and from before this epoch.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Depart {
    pub session_id: String,
    pub epoch: u64,
}

/// Connects to a port on the machine's loopback, for as long as the link lasts.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct OpenPort {
    pub connection: String,
    pub port: u16,
}

/// Listens on a free port of the loopback, until `close_port` names the listener.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListenPort {
    pub listener: String,
}

/// Replies when a connection has come, which then has this name.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AcceptPort {
    pub listener: String,
    pub connection: String,
}

/// Replies when there are bytes, and with none at the end.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReadPort {
    pub connection: String,
}

/// Replies when the bytes are written. With none, it ends this direction.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WritePort {
    pub connection: String,
    #[serde(flatten)]
    pub bytes: Bytes,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ClosePort {
    pub connection: String,
}

impl Bytes {
    pub fn new(bytes: &[u8]) -> Self {
        Self { data: base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes) }
    }

    pub fn decode(&self) -> crate::Result<Vec<u8>> {
        base64::Engine::decode(&base64::prelude::BASE64_STANDARD, &self.data)
            .map_err(|_| crate::Error::new(crate::Code::BadRequest, "the data is not base64"))
    }
}
