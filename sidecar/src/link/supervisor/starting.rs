//! Starts a session's keeper, with the current variables of the login and of the session's folder.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use drover_protocol::domain::log::LogLevel;
use drover_protocol::format::json;
use drover_protocol::wire::command::{Done, Reply};
use drover_protocol::{Error, Result};
use drover_system::job::Cancel;
use drover_system::log::{self, OrLog};
use drover_system::{clock, process};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::ChildStdin;
use tokio::time::timeout;
use tracing::Instrument;

use super::{KEEPER_TIMEOUT, KeeperSupervisor, SupervisorEvent, SupervisorRequest};
use crate::link::{Context, lost_settings, mending};
use crate::machine::folder_env;
use crate::session::FolderEnv;
use crate::store::SessionFiles;
use crate::{keeper, lane};

impl KeeperSupervisor {
    /// The keeper stays for as long as the returned pipe is open.
    pub(super) async fn start_keeper(&mut self) -> Result<Option<ChildStdin>> {
        let failed = |cause| Error::io("start the session's keeper", cause);
        if !self.files.is_at_rest() {
            let how = if self.files.crash_mark().exists() { "has crashed" } else { "has died" };
            tracing::warn!("the keeper {how}, and is replaced");
        }
        if mending::is_check_due(&self.files).await {
            self.mend().await?;
        }
        if let Some(loss) = self.files.lost_settings()
            && lost_settings::close(&self.files, None).await.map_err(failed)?.is_some()
        {
            return Err(loss);
        }
        let folder_env = self.read_environment().await;
        let mut command = self.context.lasting_command(process::own_binary().map_err(failed)?).await;
        command.args(["sidecar", "keeper"]).arg(&self.context.store.root).arg(&self.files.id).current_dir("/");
        command.envs(folder_env.to_variables()).env_remove(process::SESSION_MARKER);
        if log::level() != LogLevel::Info || self.context.env().contains_key(log::LEVEL_VARIABLE) {
            command.env(log::LEVEL_VARIABLE, log::level().name());
        }
        process::detach(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(self.files.log().stderr()));
        let mut child = tokio::process::Command::from(command).spawn().map_err(failed)?;
        let stdin = child.stdin.take();
        let stdout = child.stdout.take();
        let mut greeting = Vec::new();
        let pid = child.id().unwrap_or_default();
        tracing::info!("started the keeper {pid}");
        let reap = async move {
            if let Some(status) = child.wait().await.ok().filter(|status| !status.success()) {
                tracing::warn!("the keeper {pid} ended with {status}");
            }
        };
        // The keeper outlives the command that has started it.
        tokio::spawn(reap.instrument(tracing::info_span!(parent: None, "session", id = %self.files.id)));
        self.started_at = clock::now();
        if let Some(stdout) = stdout {
            let _ = timeout(KEEPER_TIMEOUT, BufReader::new(stdout).read_until(b'\n', &mut greeting)).await;
        }
        let died = |_| {
            // It may not have come far enough to put its own stderr in its log.
            keeper::learn_secrets_of(&self.files);
            self.files.log().collect_stderr("sidecar");
            self.keeper_failure("as it started")
        };
        json::parse::<Reply>(&greeting).map_err(died)?.into_result::<Done>()?;
        if !self.connect().await {
            self.look_again(true);
        }
        self.report(SupervisorEvent::KeeperStarted).await;
        Ok(stdin)
    }

    /// An `.envrc` may hang, so a `stop` cuts this short.
    async fn read_environment(&mut self) -> FolderEnv {
        if self.is_ending || self.postponed.iter().any(SupervisorRequest::ends_session) {
            return FolderEnv::default();
        }
        let cancel = Cancel::default();
        let mut reading = tokio::spawn(read(Arc::clone(&self.context), self.files.clone(), cancel.clone()));
        loop {
            tokio::select! {
                read = &mut reading => return read.unwrap_or_default(),
                Some(request) = self.requests.recv() => {
                    if request.ends_session() || matches!(request, SupervisorRequest::EndScripts) {
                        cancel.set();
                    }
                    self.postponed.push_back(request);
                }
            }
        }
    }
}

async fn read(context: Arc<Context>, files: SessionFiles, cancel: Cancel) -> FolderEnv {
    context.login.refresh().await;
    let inherited = context.env();
    let load = move || {
        let stored = files.load()?.stored;
        let config = stored.config;
        // The tools would run the agent's files outside its sandbox.
        if config.sandbox.is_some() {
            return Ok(FolderEnv::default());
        }
        let env = config.agent_env(&inherited, None);
        Ok(folder_env::load(Path::new(&config.dir), stored.ledger.summary.lane.as_ref(), &env, &cancel))
    };
    lane::in_thread(&context, move |_| load()).await.or_log("read the folder's variables").unwrap_or_default()
}
