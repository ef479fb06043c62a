//! Access: the targets whose credentials the host keeps, and the grants under which it lends them.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Env, Millis};

/// The program on a session's `PATH` that runs any command with a target's credential.
pub const WITH: &str = "drover-with";

/// The programs that a target can be for.
pub const TOOLS: [&str; 6] = ["aws", "gcloud", "gh", "ssh", "supabase", "vercel"];

pub fn unknown_tool(tool: &str) -> crate::Error {
    crate::Error::new(crate::Code::Usage, format!("drover has no shim for {tool:?}"))
        .hint(format!("use one of: {}", TOOLS.join(", ")))
}

/// In an agent's environment: the folder of its shims.
pub const SHIMS_VARIABLE: &str = "DROVER_SHIMS";
/// In an agent's environment: the target to use, where a tool has several.
pub const TARGET_VARIABLE: &str = "DROVER_TARGET";

/// None of these includes another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Read,
    Write,
    Deploy,
    Delete,
}

pub type Scopes = BTreeSet<Scope>;

impl Scope {
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Deploy, Self::Delete];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Deploy => "deploy",
            Self::Delete => "delete",
        }
    }

    pub fn list(scopes: &Scopes) -> String {
        scopes.iter().map(|scope| scope.name()).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Target {
    pub name: String,
    pub tool: String,
    pub prod: bool,
    /// The user vouches that the credential can do little.
    pub narrow: bool,
    /// Its repository's first commit. Without one, it holds for every session.
    pub project_id: Option<String>,
    /// Where it was added, to show which project that is.
    pub project: Option<String>,
    /// Instead of the service's own address.
    pub api_url: Option<String>,
    /// For AWS: the role that is assumed for each command.
    pub role_arn: Option<String>,
    /// For ssh: patterns of the hosts that the key is for. Without any, it is for all.
    pub hosts: Vec<String>,
    /// The host fills this in.
    pub kept_in: SecretStorage,
    /// Its secret goes with the host to a box, and is lent while the laptop is away.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub on_host: bool,
    /// Otherwise, the laptop that keeps the secret, if that has been added to a host on a box. The host fills this in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Keeping")]
pub enum SecretStorage {
    #[default]
    Keyring,
    File,
}

/// It never shows in a debug print.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(crate::format::mask::MASK)
    }
}

/// What it leaves out fits anything.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule<V = Verdict> {
    pub verdict: V,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(default, skip_serializing_if = "Scopes::is_empty")]
    pub scopes: Scopes,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
}

impl Rule<ProjectVerdict> {
    /// Stands in for the rules of a project file that can't be read.
    pub fn always_ask() -> Self {
        Self { verdict: ProjectVerdict::Ask, target: None, scopes: Scopes::new(), agent: None, machine: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

/// All that a project's file can say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Tightening")]
pub enum ProjectVerdict {
    Ask,
    Deny,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GrantState {
    Requested,
    Active,
    Denied,
    Revoked,
    Expired,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub id: String,
    pub state: GrantState,
    pub session_id: String,
    pub session: String,
    pub machine: String,
    /// The session's last event when it asked. A later `stop` ends the grant.
    pub since_seq: u64,
    pub target: String,
    pub scopes: Scopes,
    pub duration_ms: Millis,
    /// The command, or the agent's reason.
    pub purpose: String,
    pub requested_at: Millis,
    pub expires_at: Option<Millis>,
    /// Or when it became active.
    pub used_at: Option<Millis>,
}

/// How the user narrows a request as they allow it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Terms {
    pub for_ms: Option<Millis>,
    pub scopes: Scopes,
    /// The client answers `question` progress, so it can be asked for the user's password.
    pub interactive: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AuditRow {
    pub seq: u64,
    pub at: Millis,
    /// `requested`, `allowed`, `denied`, `used`, `finished`, `expired`, `revoked`, and changes of targets, rules and routes.
    /// `approved` and `refused` are the user's answers to the host's other asks, and `database_lost` follows a gap.
    pub kind: String,
    pub target: String,
    pub session_id: String,
    pub grant_id: String,
    pub detail: String,
    pub previous_hash: String,
    pub hash: String,
}

/// A tool that has a shim in a session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GuardedTool {
    pub tool: String,
    /// These are taken out of the agent's environment.
    pub variables: Vec<String>,
}

/// A credential, for one command.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loan {
    pub loan_id: String,
    pub env: Env,
    /// These are masked in the command's output and in the journal.
    pub secrets: Vec<Secret>,
    /// The host signs for the command, as an ssh agent.
    pub signs: bool,
    /// The target's tool.
    #[serde(default)]
    pub tool: String,
    /// Variables that could carry another credential. The command runs without them, unless `env` sets them.
    #[serde(default)]
    pub unset: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AuditHead {
    pub rows: u64,
    pub hash: String,
}
