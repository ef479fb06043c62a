//! A session's launch settings, and the environment that they give its agent.

use std::path::PathBuf;

use drover_capabilities::{Manifest, require};
use drover_protocol::broker::{PASS_VARIABLE, SOCKET_VARIABLE};
use drover_protocol::config::scenario::Scenario;
use drover_protocol::domain::access::{GuardedTool, SHIMS_VARIABLE};
use drover_protocol::domain::account::{DEFAULT_ACCOUNT, FAIL, WAIT, check_folder_name};
use drover_protocol::domain::agent::Flag;
pub use drover_protocol::domain::caller_env::CallerEnv;
use drover_protocol::domain::mcp::McpServers;
use drover_protocol::domain::sandbox::Sandbox;
use drover_protocol::domain::setup::TerminalSize;
use drover_protocol::session::client_settings::ClientSettings;
use drover_protocol::{Code, Env, Error, Millis, Result};
use drover_system::process::{APART_MARKER, SESSION_MARKER};
use serde::{Deserialize, Serialize};

use super::FolderEnv;

const DEFAULT_IDLE_MS: Millis = 30 * 60 * 1000;

/// An account exists once its folder holds this file.
pub const ACCOUNT_MARK: &str = ".drover-account";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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
    #[serde(default)]
    pub account: Option<String>,
    #[serde(default)]
    pub on_limit: Vec<String>,
    #[serde(default)]
    pub memory_mib: Option<u64>,
    #[serde(default)]
    pub parent: Option<String>,
    #[serde(default)]
    pub owner: Option<String>,
    #[serde(default)]
    pub size: Option<TerminalSize>,
    #[serde(default)]
    pub sandbox: Option<Sandbox>,
    /// The guarded tools that the session started with.
    #[serde(default)]
    pub guarded: Vec<GuardedTool>,
    #[serde(default)]
    pub client: ClientSettings,
    /// The machine's state folder, where its accounts and programs are.
    #[serde(skip)]
    pub root: PathBuf,
}

/// An agent's name may hold `/` and `.`, which mean something in a path.
pub fn folder_name(agent: &str) -> String {
    agent.replace('/', "%2F").replace('.', "%2E")
}

impl Config {
    /// `inherited` is the keeper's own environment, and `latest_caller` that of the latest prompt.
    pub fn agent_env(&self, inherited: &Env, latest_caller: Option<&Env>) -> Env {
        self.env_under(self.account.as_deref(), inherited, latest_caller)
    }

    pub fn env_under(&self, account: Option<&str>, inherited: &Env, latest_caller: Option<&Env>) -> Env {
        let mut env = match &self.caller {
            Some(caller) => caller.restore(inherited),
            None => inherited.clone(),
        };
        env.extend(latest_caller.cloned().unwrap_or_default());
        FolderEnv::from_variables(inherited).apply_to(&mut env);
        // A caller that is itself in a session must not pass that one's token on.
        env.retain(|name, _| ![PASS_VARIABLE, SOCKET_VARIABLE, SHIMS_VARIABLE].contains(&name.as_str()));
        env.remove(APART_MARKER);
        env.retain(|name, _| !self.manifest.launch.strip_env.contains(name));
        env.extend(self.manifest.launch.env.clone());
        let folder = account.and_then(|account| self.account_folder(account));
        // A key in the environment would outrank the account's login.
        env.retain(|name, _| folder.is_none() || !self.manifest.sign_in.env.contains(name));
        env.extend(self.env.clone());
        env.extend(
            folder.map(|folder| (self.manifest.account.variable.clone(), folder.to_string_lossy().into_owned())),
        );
        if self.manifest.launch.calls_loopback {
            keep_loopback_from_proxy(&mut env);
        }
        env.insert("PWD".to_owned(), self.dir.clone());
        env.insert(SESSION_MARKER.to_owned(), self.session_id.clone());
        env
    }

    pub fn accounts_dir(&self) -> PathBuf {
        self.root.join("accounts").join(folder_name(&self.manifest.name))
    }

    /// None for the agent's own login.
    pub fn account_folder(&self, account: &str) -> Option<PathBuf> {
        (account != DEFAULT_ACCOUNT).then(|| self.accounts_dir().join(account))
    }

    /// `read` gives the text of a file.
    pub fn check_account(&self, account: &str, read: fn(&str) -> Option<String>) -> Result<()> {
        let Some(folder) = self.account_folder(account) else { return Ok(()) };
        require(&self.manifest, Flag::HasAccounts, "keep accounts apart")?;
        check_folder_name("an account", account)?;
        let agent = &self.manifest.name;
        read(&folder.join(ACCOUNT_MARK).to_string_lossy()).map(drop).ok_or_else(|| {
            Error::new(Code::UnknownAccount, format!("{agent} has no account \"{account}\""))
                .hint(format!("drover account add {agent} {account}"))
        })
    }

    pub fn check_on_limit(&self, steps: &[String], read: fn(&str) -> Option<String>) -> Result<()> {
        steps.iter().try_for_each(|step| match step.as_str() {
            FAIL => Ok(()),
            WAIT => require(&self.manifest, Flag::HasPlanLimits, "tell when a limit resets"),
            account => require(&self.manifest, Flag::CanSwitchAccounts, "switch accounts")
                .and_then(|()| self.check_account(account, read)),
        })
    }
}

/// Programs differ in which spelling they read first, so both get the address.
fn keep_loopback_from_proxy(env: &mut Env) {
    if !env.keys().any(|name| ["http_proxy", "all_proxy"].contains(&name.to_lowercase().as_str())) {
        return;
    }
    let lists = [["no_proxy", "NO_PROXY"], ["NO_PROXY", "no_proxy"]].map(|[name, other]| {
        let list = match env.get(name).or(env.get(other)).map_or("", |list| list.trim()) {
            "*" => "*".to_owned(),
            "" => "127.0.0.1,localhost".to_owned(),
            list => format!("{list},127.0.0.1,localhost"),
        };
        (name.to_owned(), list)
    });
    env.extend(lists);
}

/// How long an agent with this environment may sit idle before it is ended.
pub fn idle_limit(env: &Env) -> Millis {
    let seconds = env.get("DROVER_IDLE_SECONDS").and_then(|seconds| seconds.parse::<f64>().ok());
    seconds.map_or(DEFAULT_IDLE_MS, |seconds| (seconds * 1000.0) as Millis)
}
