//! The host's commands for targets, rules, grants and the audit log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::access::{Rule, Secret, Target};

/// Keeps the secret, once the service has taken it or could not be asked.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddTarget {
    pub target: Target,
    pub secret: Secret,
    /// A folder of its project, on the caller's machine.
    #[serde(default)]
    pub dir: Option<String>,
    #[serde(default)]
    pub skip_check: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddedTarget {
    #[serde(flatten)]
    pub target: Target,
    /// Who the service takes the credential for.
    pub identity: Option<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Targets {}

/// Also revokes its grants.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveTarget {
    pub name: String,
}

/// Changes what it names, and gives the user's rules.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rules {
    pub add: Option<Rule>,
    /// From 1.
    pub remove: Option<usize>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Grants {
    /// Leave out those that have ended.
    pub only_open: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Revoke {
    /// Its id, or a unique prefix.
    pub grant: String,
}

/// The next rows, up to 1,000.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Audit {
    pub after: u64,
    /// Start no earlier than so many rows from the end.
    pub tail: Option<u64>,
}

/// Fails at the first row that has been changed, or is missing.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct VerifyAudit {}
