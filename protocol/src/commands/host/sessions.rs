//! A session as clients see it, and the host's commands that start, drive and end one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::machines::Link;
use crate::config::workflow::RunView;
use crate::domain::access::Terms;
use crate::domain::account::LOGIN_FLAGS_NOTE;
use crate::domain::ask::{Ask, Decision, StandingApproval};
use crate::domain::lane::{Landing, Lane, Overlap, PullRequest};
use crate::domain::queue::QueueChange;
use crate::domain::screen::Screen;
use crate::domain::state::{State, archived};
use crate::domain::turn::{ContextUse, Outcome, TurnResult};
use crate::ids::{MachineName, SessionId};
use crate::session::launch::Launch;
use crate::session::prompt::PromptInput;
use crate::{Env, Error, Millis, Result};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SessionView {
    pub id: String,
    pub name: String,
    pub agent: String,
    pub machine: String,
    /// The last known, while the link is down.
    pub state: State,
    pub dir: String,
    pub link: Link,
    /// Prompts that have not started, those in the outbox included.
    pub queued: usize,
    /// Prompts and answers that wait for the machine.
    pub outbox: usize,
    pub asks: Vec<Ask>,
    /// The ids of those asks that the host makes itself, such as for a grant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_asks: Vec<String>,
    pub mode: String,
    pub model: Option<String>,
    /// As it was last set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    pub native_id: Option<String>,
    /// Absent for the agent's own login.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    pub turn: u64,
    /// That turn has not ended. A terminal agent may also need you outside one.
    #[serde(default)]
    pub in_turn: bool,
    pub last_outcome: Option<Outcome>,
    /// Streamed text moves this on without a delta.
    pub last_seq: u64,
    pub created_at: Millis,
    pub updated_at: Millis,
    /// What keeps the session from going on, such as a full disk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trouble: Option<Error>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lane: Option<Lane>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overlaps: Vec<Overlap>,
    /// The machine of a move that has not ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moving_to: Option<String>,
    /// The id of the session that delegated to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// What its agent last said that it is doing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// Its agent runs in a terminal, and has no structured events.
    #[serde(default)]
    pub terminal: bool,
    #[serde(default)]
    pub sandboxed: bool,
    /// What is allowed without an ask, by an `always` of the user's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub always: Vec<StandingApproval>,
    /// Its lane's latest landing. `lane.files` has what has changed since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landed: Option<Landing>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequest>,
    /// The agent's own, else the start of the first prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<ContextUse>,
    /// Of all its turns, where the agent reports a cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// Its lane differs from the base. Without a lane: a turn has changed files, and was not undone.
    #[serde(default)]
    pub has_changes: bool,
    /// It has no process and no lane, and takes no prompt until it is restored.
    #[serde(default)]
    pub archived: bool,
    /// Work of the host's for this session that needs a laptop, which is away.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<LaptopWait>,
    /// That of its machine, if that is on demand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allocation: Option<super::machines::Allocation>,
    /// The last turn that the host's backup holds whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backed_up_turn: Option<u64>,
    /// Why the last backup has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup_error: Option<Error>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_copy: Option<OldCopy>,
}

/// What a machine that has come back keeps of a session that was rescued from it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OldCopy {
    pub machine: String,
    pub dir: String,
    pub journal: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaptopWait {
    pub machine: String,
    /// Words that complete "it waits for that laptop, to …".
    pub to: String,
}

impl SessionView {
    /// No turn runs, and no prompt waits.
    pub fn is_at_rest(&self) -> bool {
        matches!(self.state, State::Idle | State::Paused | State::Done) && self.queued == 0 && self.outbox == 0
    }

    /// A held queue counts, since only the user can let it go on.
    pub fn needs_user(&self) -> bool {
        let is_held = matches!(self.state, State::Paused | State::Done) && self.queued > 0;
        self.state == State::NeedsYou || (is_held && self.outbox == 0 && self.link == Link::Up)
    }

    pub fn require_unarchived(&self) -> Result<()> {
        if self.archived { Err(archived(&self.name)) } else { Ok(()) }
    }

    pub fn session_id(&self) -> SessionId {
        SessionId::new(&self.id)
    }

    pub fn machine_name(&self) -> MachineName {
        MachineName::new(&self.machine)
    }

    /// A keeper doesn't know what the user calls its machine, so its hint to sign in ends in [`LOGIN_FLAGS_NOTE`].
    /// This replaces the note with the session's flags.
    #[must_use]
    pub fn with_login_flags(&self, result: TurnResult) -> TurnResult {
        let Some(command) = result.hint.as_ref().and_then(|hint| hint.strip_suffix(LOGIN_FLAGS_NOTE)) else {
            return result;
        };
        let mut command = command.to_owned();
        if !self.machine_name().is_local() {
            command += &format!(" --on {}", self.machine);
        }
        if let Some(account) = &self.account {
            command += &format!(" --account {account}");
        }
        TurnResult { hint: Some(command), ..result }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub session_id: String,
    /// The `prompt_id` of a prompt's events.
    pub command_id: String,
    /// It waits in the outbox, and will take effect once when its machine is back.
    pub in_outbox: bool,
}

/// Wherever a command takes a `session`, that is a name, an id or a unique prefix.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Find {
    pub session: String,
}

/// Sends a session's events, and replies after the last.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Log {
    pub session: String,
    #[serde(default)]
    pub after: u64,
    /// At most so many of the events that exist now.
    #[serde(default)]
    pub tail: Option<u64>,
    /// Go on with new events, until the session is removed.
    #[serde(default)]
    pub follow: bool,
}

/// Makes `run` start the session in a worktree of its own.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NewLane {
    /// Instead of the project's base.
    pub base: Option<String>,
    /// A folder on the caller's machine, whose repository is sent to a machine that lacks it.
    pub send_from: Option<String>,
    /// The client answers `question` progress, so it can be asked to trust the project.
    pub interactive: bool,
}

/// Starts a session. A command id that is a ULID becomes the session's id.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub agent: String,
    #[serde(default)]
    pub machine: Option<String>,
    #[serde(default)]
    pub name: Option<String>,
    #[serde(flatten)]
    pub launch: Launch,
    #[serde(default)]
    pub prompt: Option<PromptInput>,
    #[serde(default)]
    pub lane: Option<NewLane>,
    /// The environment for a local agent. It never goes to another machine.
    #[serde(default)]
    pub caller_env: Option<Env>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Send {
    pub session: String,
    #[serde(flatten)]
    pub words: PromptInput,
    /// Steer the running turn.
    #[serde(default)]
    pub now: bool,
    /// Reply only once the machine has the prompt, however long it waits in the outbox.
    #[serde(default)]
    pub until_delivered: bool,
    #[serde(default)]
    pub caller_env: Option<Env>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    /// An ask's id, a unique prefix of one, or a session that has one open ask.
    pub ask: String,
    #[serde(flatten)]
    pub decision: Decision,
    /// For an ask of the kind `grant`.
    #[serde(flatten)]
    pub terms: Terms,
}

/// Takes back an `always`, so that what it covered asks again.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TakeBack {
    pub session: String,
    /// The id of the ask that it answered, or a unique prefix. Without it, all of the session's are taken back.
    #[serde(default)]
    pub ask: Option<String>,
}

/// Its `session_id` may also be a name or a prefix.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ViewScreen(pub Screen);

/// The prompts that wait, in the order that they will run. It needs no link.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListQueue {
    pub session: String,
}

/// A prompt's id may be a unique prefix. If the change has to wait in the outbox, the machine may start the prompt first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChangeQueue {
    pub session: String,
    #[serde(flatten)]
    pub change: QueueChange,
}

/// The slash commands that the session's agent last offered.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionCommands {
    pub session: String,
}

/// Finds the prompts, answers, tool calls and outputs that hold every word of the text, the newest first. It needs no link.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Search {
    /// Words between double quotes have to stand together.
    pub text: String,
    #[serde(default)]
    pub session: Option<String>,
    /// Without one, 1,000.
    #[serde(default)]
    pub limit: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hit {
    pub session_id: String,
    pub name: String,
    pub turn: Option<u64>,
    pub seq: u64,
    /// The part around the first word, on one line.
    pub text: String,
}

/// Replies once all of these are at rest or have ended, or one needs the user.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    /// Sessions, and runs of workflows.
    pub names: Vec<String>,
    /// It then fails with `timeout`.
    #[serde(default)]
    pub timeout_ms: Option<Millis>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Waited {
    pub sessions: Vec<SessionView>,
    pub runs: Vec<RunView>,
    pub needs_you: bool,
}

/// Stops a session and takes its lane away, as `remove` does. Its transcript stays, and `restore` brings it back.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Archive {
    pub session: String,
    /// Even if its lane holds work that has not landed or been pushed.
    #[serde(default)]
    pub force: bool,
    /// Refuse if it or one of its children is at work, or has a prompt waiting.
    #[serde(default)]
    pub only_at_rest: bool,
    /// Delete its lane for good, with the ignored files.
    #[serde(default)]
    pub discard: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Archived {
    #[serde(flatten)]
    pub session: SessionView,
    /// What its lane took on disk.
    pub bytes: u64,
}

/// The sessions at rest that meet every condition. With no condition: those that have landed or are stopped.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Prunable {
    pub landed: bool,
    /// Since its last event.
    pub older_than_ms: Option<Millis>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PruneCandidate {
    pub session_id: String,
    pub name: String,
    pub machine: String,
    /// What its lane takes on disk.
    pub bytes: u64,
    /// Why it can't be archived.
    pub refusal: Option<Error>,
}
