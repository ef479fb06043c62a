//! The environment that the user would have after logging in, which ssh does not give a command.

mod probe;
mod shell;
mod ssh_agent;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use drover_protocol::Env;
use drover_protocol::sidecar::Check;
use drover_system::{identity, limits, log};

pub use self::probe::print_env;
use self::shell::{Reading, Shell};
pub use self::ssh_agent::mend_ssh_agent;

/// The environment that a sidecar gives to what it starts.
pub struct Login {
    env: Mutex<Arc<Env>>,
    /// None if that is the sidecar's own.
    source: Option<tokio::sync::Mutex<Source>>,
}

struct Source {
    shell: Shell,
    /// Where the link to the forwarded ssh agent is kept.
    sockets: PathBuf,
    /// When each startup file had last changed, at the latest reading.
    read_files: Option<Vec<(PathBuf, SystemTime)>>,
}

impl Login {
    pub fn inherited() -> Self {
        Self { env: Mutex::new(Arc::new(identity::env())), source: None }
    }

    pub async fn from_shell(sockets: &Path) -> Self {
        let source = Source { shell: Shell::of_user(), sockets: sockets.to_owned(), read_files: None };
        let login = Self { source: Some(source.into()), ..Self::inherited() };
        login.refresh().await;
        log::take_level_from(&login.env());
        login
    }

    pub fn env(&self) -> Arc<Env> {
        Arc::clone(&self.env.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Asks the shell again if one of its files has changed. Not more often: each login may leave an ssh-agent behind.
    pub async fn refresh(&self) {
        let Some(source) = &self.source else { return };
        let mut source = source.lock().await;
        if source.read_files != Some(source.shell.files_with_times()) {
            self.read(&mut source).await;
        }
    }

    /// For `doctor`. It always asks the shell again.
    pub async fn check(&self) -> Option<Check> {
        Some(self.read(&mut *self.source.as_ref()?.lock().await).await)
    }

    async fn read(&self, source: &mut Source) -> Check {
        let Reading { report, check } = source.shell.read().await;
        let own = identity::env();
        let mut env = own.clone();
        if let Some(report) = report {
            env = with_own_path(report.env, &own);
            // The sidecar makes the files of a lane, so it takes the mask too. A limit could stop it from working.
            limits::set_umask(report.limits.umask);
            report.limits.store_in(&mut env);
        }
        ssh_agent::steady_ssh_agent(&mut env, own.get("SSH_AUTH_SOCK"), &source.sockets);
        log::learn_env(&env);
        *self.env.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(env);
        // Taken afterwards, since a startup file may write to a file that it names.
        source.read_files = Some(source.shell.files_with_times());
        check
    }
}

/// `/etc/profile` may have dropped what sshd or a container had put on the `PATH`.
fn with_own_path(mut env: Env, own: &Env) -> Env {
    let mut folders = Vec::new();
    for folder in [&env, own].into_iter().filter_map(|env| env.get("PATH")).flat_map(|path| path.split(':')) {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    let search_path = folders.join(":");
    if !search_path.is_empty() {
        env.insert("PATH".to_owned(), search_path);
    }
    env
}
