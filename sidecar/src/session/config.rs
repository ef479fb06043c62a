//! A session's launch settings, and the environment that they give its agent.

use drover_capabilities::Manifest;
use drover_protocol::Millis;
use drover_protocol::mask::{Masker, is_secret_name};
use drover_protocol::mcp::McpServers;
use drover_protocol::scenario::Scenario;
use drover_protocol::sidecar::Env;
use drover_system::process::SESSION_MARKER;
use serde::{Deserialize, Serialize};

const DEFAULT_IDLE_MS: Millis = 30 * 60 * 1000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub session_id: String,
    pub name: String,
    pub manifest: Manifest,
    pub dir: String,
    pub mode: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// What the user added with `--env`.
    pub env: Env,
    /// For a local session, the environment of the command that started it.
    pub caller: Option<CallerEnv>,
    pub scenario: Option<Scenario>,
    /// With their variables not yet filled in.
    #[serde(default)]
    pub mcp_servers: McpServers,
    #[serde(default)]
    pub dump_wire: bool,
}

/// An environment without its secrets, which may be an agent's login and so are never stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CallerEnv {
    kept: Env,
    withheld: Vec<String>,
}

impl CallerEnv {
    pub fn new(env: &Env) -> Self {
        let (masker, mut stored) = (Masker::default(), Self::default());
        for (name, value) in env {
            let has_password = value.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
            if is_secret_name(name) || has_password || masker.mask(value) != *value {
                stored.withheld.push(name.clone());
            } else {
                stored.kept.insert(name.clone(), value.clone());
            }
        }
        stored
    }
}

impl Config {
    /// `inherited` is the keeper's own environment, and `latest_caller` that of the latest prompt.
    pub fn agent_env(&self, inherited: &Env, latest_caller: Option<&Env>) -> Env {
        let mut env = match &self.caller {
            Some(CallerEnv { kept, withheld }) => {
                let secrets = inherited.iter().filter(|(name, _)| withheld.contains(name));
                kept.iter().chain(secrets).map(|(name, value)| (name.clone(), value.clone())).collect()
            }
            None => inherited.clone(),
        };
        env.extend(latest_caller.cloned().unwrap_or_default());
        env.retain(|name, _| !self.manifest.launch.strip_env.contains(name));
        env.extend(self.manifest.launch.env.clone());
        env.extend(self.env.clone());
        env.insert("PWD".to_owned(), self.dir.clone());
        env.insert(SESSION_MARKER.to_owned(), self.session_id.clone());
        env
    }
}

/// How long an agent with this environment may sit idle before it is ended.
pub fn idle_limit(env: &Env) -> Millis {
    let seconds = env.get("DROVER_IDLE_SECONDS").and_then(|seconds| seconds.parse::<f64>().ok());
    seconds.map_or(DEFAULT_IDLE_MS, |seconds| (seconds * 1000.0) as Millis)
}
