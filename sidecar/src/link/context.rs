//! What all of a sidecar's tasks share.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use drover_protocol::Env;
use tokio::sync::OnceCell;

use super::programs::Programs;
use super::terminals::Terminals;
use crate::lane::Runners;
use crate::machine::login::Login;
use crate::machine::logout::Logout;
use crate::store::Store;

pub struct Context {
    pub store: Store,
    /// What keepers, and so agents, inherit.
    pub login: Login,
    pub terminals: Terminals,
    pub programs: Programs,
    pub runners: Runners,
    /// Drover's files are gone from this machine, and must not be made again.
    pub is_purged: AtomicBool,
    logout: OnceCell<Logout>,
}

impl Context {
    pub fn new(store: Store, login: Login) -> Self {
        Self {
            store,
            login,
            terminals: Terminals::default(),
            programs: Programs::default(),
            runners: Runners::default(),
            is_purged: AtomicBool::new(false),
            logout: OnceCell::new(),
        }
    }

    pub fn env(&self) -> Arc<Env> {
        self.login.env()
    }

    pub async fn logout(&self) -> Logout {
        *self.logout.get_or_init(async || Logout::detect(&self.env()).await).await
    }

    /// The environment of a local caller, or else that of the login.
    pub fn env_or(&self, caller_env: Option<&Env>) -> Env {
        caller_env.unwrap_or(&self.env()).clone()
    }

    /// A command for a process that should outlive this login.
    pub async fn lasting_command(&self, program: PathBuf) -> Command {
        let mut command = self.logout().await.command(program);
        command.env_clear().envs(&*self.env());
        command
    }
}
