//! What all of a sidecar's tasks share.

use std::path::PathBuf;
use std::process::Command;

use drover_protocol::Env;
use tokio::sync::OnceCell;

use super::terminals::Terminals;
use crate::lane::Runners;
use crate::machine::logout::Logout;
use crate::store::Store;

pub struct Context {
    pub store: Store,
    /// What keepers, and so agents, inherit.
    pub env: Env,
    pub terminals: Terminals,
    pub runners: Runners,
    logout: OnceCell<Logout>,
}

impl Context {
    pub fn new(store: Store, env: Env) -> Self {
        Self { store, env, terminals: Terminals::default(), runners: Runners::default(), logout: OnceCell::new() }
    }

    pub async fn logout(&self) -> Logout {
        *self.logout.get_or_init(|| Logout::detect(&self.env)).await
    }

    /// A command for a process that should outlive this login.
    pub async fn lasting_command(&self, program: PathBuf) -> Command {
        let mut command = self.logout().await.command(program);
        command.env_clear().envs(&self.env);
        command
    }
}
