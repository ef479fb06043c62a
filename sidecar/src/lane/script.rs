//! Runs the commands of a project that the user has trusted, and ends them early.
//!
//! While a session's script runs, `ROOT/scripts/ID` is locked. Removing that file cancels it, and needs no free space.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use drover_protocol::config::project::Script;
use drover_protocol::domain::lane::Lane;
use drover_protocol::format::json;
use drover_protocol::ids::SessionId;
use drover_protocol::{Code, Env, Error, Result};
use drover_system::process::{self, SESSION_MARKER, SessionProcesses};
use drover_system::{clock, files};

use super::LaneStore;
use super::script_runner::{GRACE, Outcome};
use crate::git::output_tail;
use crate::machine::folder_env;

const FOLDER: &str = "scripts";
const READ_OUTPUT_BYTES: u64 = 64 << 10;

/// A sidecar that is stopped or stuck may never let go of its lock.
const END_TIMEOUT: Duration = Duration::from_secs(8);

/// The id that marks a script's processes. It is not the session's own, since a script has none of the session's rights.
fn marker_of(session_id: &str) -> String {
    clock::derived_id(0, &format!("scripts of {session_id}"))
}

fn processes_of(root: &Path, session_id: &str) -> SessionProcesses {
    SessionProcesses::orphans_of(&marker_of(session_id)).kept_in(root)
}

/// Returns once the script of this session, or of every session, has no process left.
pub async fn end_scripts(root: &Path, session_id: Option<&str>) {
    let folder = root.join(FOLDER);
    for id in files::names_in(&folder).iter().filter(|id| session_id.is_none_or(|wanted| wanted == *id)) {
        let Ok(running) = File::open(folder.join(id)) else { continue };
        let _ = fs::remove_file(folder.join(id));
        let end = async {
            processes_of(root, id).end(GRACE).await;
            // The next command may have been starting just then.
            while running.try_lock().is_err() {
                tokio::time::sleep(Duration::from_millis(10)).await;
                processes_of(root, id).end(GRACE).await;
            }
        };
        if tokio::time::timeout(END_TIMEOUT, end).await.is_err() {
            tracing::warn!("the script of the session {id} has not ended in time");
        }
    }
}

/// For a session whose files were deleted, perhaps with the whole root.
pub async fn end_script_of_deleted(session_id: &str) {
    SessionProcesses::orphans_of(&marker_of(session_id)).end(GRACE).await;
}

/// The pipes to this sidecar's runners, by process id. A runner ends its command when its pipe closes.
pub struct Runners(Mutex<Option<HashMap<u32, ChildStdin>>>);

impl Default for Runners {
    fn default() -> Self {
        Self(Mutex::new(Some(HashMap::new())))
    }
}

impl Runners {
    fn pipes(&self) -> MutexGuard<'_, Option<HashMap<u32, ChildStdin>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the running commands, and any that start later.
    pub fn end_all(&self) {
        *self.pipes() = None;
    }

    fn wait_for(&self, mut runner: Child) -> io::Result<Output> {
        let pid = runner.id();
        let pipe = runner.stdin.take();
        if let Some((pipes, pipe)) = self.pipes().as_mut().zip(pipe) {
            pipes.insert(pid, pipe);
        }
        let output = runner.wait_with_output();
        if let Some(pipes) = self.pipes().as_mut() {
            pipes.remove(&pid);
        }
        output
    }
}

impl LaneStore<'_> {
    /// Stops at the first command that fails. Nothing that a command started outlives it.
    pub(super) fn run_script(
        &self,
        session_id: &SessionId,
        kind: &str,
        script: &Script,
        lane: &Lane,
        env: &Env,
    ) -> Result<()> {
        if script.commands.is_empty() {
            return Ok(());
        }
        let path = self.folder(FOLDER)?.join(session_id.as_str());
        let running = files::lock(&path).map_err(|cause| Error::io(format!("run the {kind}"), cause))?;
        let is_cancelled = || running.metadata().is_ok_and(|file| file.nlink() == 0);
        let mut env = env.clone();
        // With the marker, a cancel ends direnv too.
        env.insert(SESSION_MARKER.to_owned(), marker_of(session_id));
        let warnings = folder_env::add_to(&mut env, Path::new(&lane.root), Some(lane));
        let passed = (1..).zip(&script.commands).try_for_each(|(number, line)| {
            if is_cancelled() {
                return Err(ended(kind, line));
            }
            let (outcome, output) = self
                .run_command(session_id, line, script.timeout_seconds, &lane.root, &env)
                .map_err(|cause| Error::io(format!("run the {kind} `{line}`"), cause))?;
            let how = match outcome {
                // A command may answer SIGTERM with any status.
                _ if is_cancelled() => return Err(ended(kind, line)),
                Outcome::Ended => return Err(ended(kind, line)),
                Outcome::Passed => return Ok(()),
                Outcome::Failed(status) => format!("failed ({status})"),
                Outcome::TimedOut => format!("took more than {} s", script.timeout_seconds),
            };
            tracing::info!("command {number} of the {kind} of the session {session_id} {how}");
            let message = format!("the {kind} `{line}` {how}\n{warnings}{}", output_tail(&output, &env));
            Err(Error::new(Code::CheckFailed, message.trim_end())
                .hint("fix what the command reports, or change it in .drover/project.toml"))
        });
        if !is_cancelled() {
            let _ = fs::remove_file(path);
        }
        passed
    }

    fn end_leftovers(&self, session_id: &str) -> io::Result<()> {
        let waiting = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        waiting.block_on(processes_of(&self.store.root, session_id).end(GRACE));
        Ok(())
    }

    /// Also returns the end of its output.
    fn run_command(
        &self,
        session_id: &SessionId,
        line: &str,
        seconds: u64,
        dir: &str,
        env: &Env,
    ) -> io::Result<(Outcome, Vec<u8>)> {
        // A dead sidecar's runner may still be ending its command, and would take this one for part of that.
        self.end_leftovers(session_id)?;
        let scratch = self.scratch().map_err(io::Error::other)?;
        // A file, since a pipe would stay open for as long as any daemon that the command starts.
        let mut log = files::open_private(&scratch.path().join("output"))?;
        let mut command = Command::new(process::own_binary()?);
        command.args(["sidecar", "script", &seconds.to_string(), line]).arg(&self.store.root).current_dir(dir);
        command.env_clear().envs(env).env("PWD", dir);
        process::mark_as_kept_in(&mut command, &self.store.root);
        process::detach(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone()?));
        let outcome = match json::parse(&self.context.runners.wait_for(command.spawn()?)?.stdout) {
            Ok(outcome) => outcome,
            // The runner was killed, and has left the command behind.
            Err(_) => {
                tracing::warn!("a script's runner died without an outcome");
                self.end_leftovers(session_id)?;
                Outcome::Ended
            }
        };
        let mut output = Vec::new();
        log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(READ_OUTPUT_BYTES)))?;
        log.read_to_end(&mut output)?;
        Ok((outcome, output))
    }
}

fn ended(kind: &str, line: &str) -> Error {
    Error::new(Code::Interrupted, format!("the {kind} `{line}` was ended early")).hint("run the command again")
}
