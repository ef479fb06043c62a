//! The user's own programs in a session's folder, for `exec`, `shell` and `open`. Each ends with this sidecar.

mod running;

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use drover_protocol::domain::folder::{ProgramOutput, ProgramStep};
use drover_protocol::sidecar::{OpenProgram, Program};
use drover_protocol::{Code, Error, Result};
use drover_system::process::SESSION_MARKER;
use drover_system::{clock, identity};
use tokio::sync::Notify;

use self::running::{Prepared, Running};
use super::{Context, start};
use crate::machine::folder_env;

const IDLE_TIMEOUT: Duration = Duration::from_secs(300);

enum Stage {
    Prepared(Box<Prepared>),
    Running(Arc<Running>),
}

struct Entry {
    stage: Stage,
    /// Notified at each step.
    used: Arc<Notify>,
}

#[derive(Default)]
pub struct Programs(Mutex<HashMap<String, Entry>>);

pub async fn open(wanted: OpenProgram, context: Arc<Context>) -> Result<()> {
    let id = wanted.program_id.clone();
    if !clock::is_id(&id) {
        return Err(Error::new(Code::BadRequest, "a program's id is a ULID, in capitals"));
    }
    let shared = Arc::clone(&context);
    let prepared = tokio::task::spawn_blocking(move || prepare(wanted, &shared)).await;
    let stage = Stage::Prepared(Box::new(prepared.map_err(|cause| Error::io("prepare the program", cause))??));
    let used =
        Arc::clone(&context.programs.lock().entry(id.clone()).or_insert(Entry { stage, used: Arc::default() }).used);
    tokio::spawn(async move {
        while tokio::time::timeout(IDLE_TIMEOUT, used.notified()).await.is_ok() {}
        context.programs.end(&id).await;
    });
    Ok(())
}

/// This blocks while direnv or mise runs.
fn prepare(
    OpenProgram { session_id, program_id, words, terminal, caller_env }: OpenProgram,
    context: &Context,
) -> Result<Prepared> {
    let summary = context.store.existing(&session_id)?.load()?.stored.ledger.summary;
    let dir = start::folder(Some(summary.dir))?;
    let mut env = context.env_or(caller_env.as_ref());
    env.insert(SESSION_MARKER.to_owned(), program_id.clone());
    let mut warnings = String::new();
    // The tools would run a sandboxed agent's files outside its sandbox.
    if !summary.sandboxed {
        warnings = folder_env::add_to(&mut env, Path::new(&dir), summary.lane.as_ref());
    }
    if terminal.is_some() && caller_env.is_none() {
        // A box may lack the description of the user's own terminal.
        env.insert("TERM".to_owned(), "xterm-256color".to_owned());
    }
    let shell = env.get("SHELL").map_or_else(identity::shell, Into::into);
    let mut command = Command::new(words.first().map_or(shell, Into::into));
    command.args(words.iter().skip(1)).current_dir(&dir).env_clear().envs(&env).env("PWD", &dir);
    Ok(Prepared { marker: program_id, command, terminal, warnings })
}

impl Programs {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn step(&self, Program { program_id, step }: Program) -> Result<ProgramOutput> {
        match step {
            ProgramStep::Read => {
                let output = self.started(&program_id)?.read().await;
                if output.exit_code.is_some() {
                    // What it has left in the background stays, as after a command in a shell.
                    self.lock().remove(&program_id);
                }
                return Ok(output);
            }
            ProgramStep::KeepAlive => drop(self.started(&program_id)?),
            ProgramStep::Write { input } => self.started(&program_id)?.write(&input).await?,
            ProgramStep::Resize { size } => self.started(&program_id)?.resize(size),
            ProgramStep::End => self.end(&program_id).await,
        }
        Ok(ProgramOutput::default())
    }

    fn started(&self, id: &str) -> Result<Arc<Running>> {
        let mut open = self.lock();
        let Entry { stage, used } = open.remove(id).ok_or_else(|| {
            Error::new(Code::Unreachable, "the program was cut short, since the link to its machine was lost")
                .hint("see how far it came before you run it again")
        })?;
        let running = match stage {
            Stage::Prepared(prepared) => Arc::new(prepared.start()),
            Stage::Running(running) => running,
        };
        used.notify_one();
        open.insert(id.to_owned(), Entry { stage: Stage::Running(Arc::clone(&running)), used });
        Ok(running)
    }

    async fn end(&self, id: &str) {
        let entry = self.lock().remove(id);
        if let Some(Entry { stage: Stage::Running(running), .. }) = entry {
            running.end().await;
        }
    }

    pub async fn end_all(&self) {
        let ids: Vec<String> = self.lock().keys().cloned().collect();
        for id in ids {
            self.end(&id).await;
        }
    }
}
