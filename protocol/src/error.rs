//! The one error type, with stable codes and their mapping to exit codes and to HTTP.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs. A code never changes its meaning.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The command line is wrong.
    Usage,
    /// A line or one of its fields can't be read.
    BadRequest,
    /// A scenario or a manifest can't be read.
    BadFile,
    /// Input is past a stated limit.
    TooLarge,
    UnknownCommand,
    UnknownSession,
    UnknownMachine,
    UnknownAgent,
    UnknownAsk,
    UnknownMode,
    UnknownAccount,
    UnknownRun,
    UnknownTarget,
    UnknownGrant,
    /// A prefix fits more than one session or ask.
    Ambiguous,
    AlreadyExists,
    AlreadyAnswered,
    /// Removing it would lose something.
    InUse,
    /// A capability flag rules the command out.
    Unsupported,
    NotInstalled,
    /// The agent has no login.
    SignedOut,
    NoSuchDir,
    /// The agent's process ended, or never came up.
    AgentDied,
    /// The agent refused a request.
    AgentError,
    /// The model's API failed.
    ModelError,
    RateLimited,
    /// The session's keeper was killed, or its machine went down.
    KeeperDied,
    Unreachable,
    /// ssh wants something that only the user can give.
    NeedsSignIn,
    HostKeyChanged,
    /// There is no sidecar binary that runs on the box.
    NoSidecar,
    /// The sidecar could not be put on the box.
    InstallFailed,
    /// The folder is in no git repository, or that has no commit or no base.
    NoRepo,
    /// The session has no lane.
    NoLane,
    /// The project's file has commands that the user has not trusted.
    Untrusted,
    /// Two changes to the same place can't both be kept.
    Conflict,
    /// One of the project's commands failed.
    CheckFailed,
    /// A step of a workflow failed.
    StepFailed,
    GitFailed,
    /// The session is sealed for a move.
    Moving,
    /// The policy, a cap or a token rules it out.
    Forbidden,
    /// An HTTP request lacks the token.
    Unauthorized,
    /// The user has refused.
    Denied,
    /// The sandbox can't be set up, so the agent was not started.
    NoSandbox,
    /// A row of the audit log has been changed or removed.
    AuditBroken,
    /// The host's database was lost, and the user has not accepted that yet.
    SettingsLost,
    DiskFull,
    NeedsYou,
    Timeout,
    Interrupted,
    /// The host can't be started, or was shut down.
    HostDown,
    /// Stored data was written by a later version.
    NewerFormat,
    Io,
    /// The session is archived.
    Archived,
    /// No queued prompt has that id.
    UnknownPrompt,
    /// The files have changed since they were shown.
    Outdated,
    /// A channel or a schedule has failed at its latest try.
    KeepsFailing,
    /// A code from a later version.
    #[serde(untagged)]
    Other(String),
}

impl Code {
    pub fn http_status(&self) -> u16 {
        use Code::*;
        match self {
            Usage | BadRequest | BadFile | UnknownMode | Ambiguous => 400,
            Unauthorized => 401,
            Forbidden | Denied | Untrusted => 403,
            UnknownCommand | UnknownSession | UnknownMachine | UnknownAgent | UnknownAsk | UnknownAccount
            | UnknownRun | UnknownTarget | UnknownGrant | UnknownPrompt => 404,
            AlreadyExists | AlreadyAnswered | InUse | Conflict | Moving | NeedsYou | Interrupted | Archived
            | Outdated => 409,
            TooLarge => 413,
            Unsupported | NotInstalled | SignedOut | NoSuchDir | NoRepo | NoLane | CheckFailed | StepFailed
            | NoSandbox => 422,
            RateLimited => 429,
            Unreachable | NeedsSignIn | HostKeyChanged | HostDown => 503,
            Timeout => 504,
            DiskFull => 507,
            _ => 500,
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Usage => 2,
            Self::NeedsYou => 3,
            Self::Unreachable | Self::NeedsSignIn | Self::HostKeyChanged => 4,
            Self::Timeout => 124,
            Self::Interrupted => 130,
            _ => 1,
        }
    }
}

/// A failure as the user sees it: the cause, and the next step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Error {
    pub code: Code,
    /// The first line is the cause. Further lines are detail.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// A failed system call. `action` completes "can't …".
    pub fn io(action: impl fmt::Display, cause: impl Into<std::io::Error>) -> Self {
        use std::io::ErrorKind::{QuotaExceeded, StorageFull};
        let cause = cause.into();
        let message = format!("can't {action}: {cause}");
        match cause.kind() {
            StorageFull | QuotaExceeded => Self::new(Code::DiskFull, message).hint("free some space on that disk"),
            _ => Self::new(Code::Io, message),
        }
    }
}

/// Code that doesn't know a session's name writes `SESSION` in its hint. This puts the name in.
pub fn name_session_in(hint: &mut Option<String>, name: &str) {
    if let Some(hint) = hint {
        *hint = hint.replace(" SESSION", &format!(" {name}"));
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_from_a_later_version_is_kept() {
        let code: Code = serde_json::from_str("\"out_of_cheese\"").unwrap();
        assert_eq!(serde_json::to_string(&code).unwrap(), "\"out_of_cheese\"");
        assert_eq!(code.exit_code(), 1);
    }
}
