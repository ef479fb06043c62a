//! How a session's agent is started, and the profiles that fill that in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Env;
use crate::config::scenario::Scenario;
use crate::domain::access::GuardedTool;
use crate::domain::mcp::McpServers;
use crate::domain::sandbox::Sandbox;
use crate::domain::setup::TerminalSize;

/// How a session's agent is started.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Launch {
    /// Relative to the home folder, which is also the default.
    pub dir: Option<String>,
    pub mode: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub account: Option<String>,
    /// What to do when a plan limit is hit: accounts to go on under, `wait`, or `fail`.
    pub on_limit: Vec<String>,
    /// Added to the agent's command line.
    pub args: Vec<String>,
    /// The agent is ended when it holds more than this, with all that it has started.
    pub memory_mib: Option<u64>,
    /// Added to the agent's environment.
    pub env: Env,
    /// For the fake agent.
    pub scenario: Option<Scenario>,
    /// Besides those of the project.
    pub mcp_servers: McpServers,
    /// Journal every line to and from the agent.
    pub dump_wire: bool,
    /// The host keeps a backup after each turn, for `rescue`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub backup: bool,
    /// Run the agent in its own terminal UI.
    pub terminal: bool,
    /// That of a terminal, until a viewer brings its own.
    pub terminal_size: Option<TerminalSize>,
    pub sandbox: Option<Sandbox>,
    /// A version that `agent upgrade` installs beside the one in use. An install with this doesn't switch to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial_version: Option<String>,
    /// The session that delegates to this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// The host that serves its calls. The host fills this in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The tools that get shims. The host fills this in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub guarded: Vec<GuardedTool>,
}

/// The profile that stands for the default agent.
pub const DEFAULT_PROFILE: &str = "default";

/// An agent with settings, under a name that goes wherever an agent's does.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Profile {
    pub name: String,
    /// That of the default profile may be another profile.
    pub agent: String,
    pub mode: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub account: Option<String>,
    pub args: Vec<String>,
    pub memory_mib: Option<u64>,
}

impl Profile {
    /// Fills in the settings that `launch` leaves open.
    pub fn fill_in(self, launch: Launch) -> Launch {
        Launch {
            mode: launch.mode.or(self.mode),
            model: launch.model.or(self.model),
            effort: launch.effort.or(self.effort),
            account: launch.account.or(self.account),
            args: [self.args, launch.args].concat(),
            memory_mib: launch.memory_mib.or(self.memory_mib),
            ..launch
        }
    }
}
