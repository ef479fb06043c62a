//! Runs the commands of a project that the user has trusted.

use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Command, Stdio};
use std::time::Duration;

use drover_protocol::project::Script;
use drover_protocol::{Code, Error, Result};
use drover_system::process::{Family, SESSION_MARKER};
use drover_system::{clock, files, job};

use super::Yard;
use crate::git::{Git, last_words};

const READ_OUTPUT_BYTES: u64 = 64 << 10;

impl Yard<'_> {
    /// Stops at the first command that fails. Nothing that a command started outlives it.
    pub(super) fn run_script(&self, kind: &str, script: &Script, place: &Git) -> Result<()> {
        for line in &script.commands {
            let (scratch, marker) = (self.scratch()?, clock::new_id());
            let run = || {
                // A file, since a pipe would stay open for as long as any daemon that the command starts.
                let mut log = files::open_private(&scratch.path().join("output"))?;
                let mut command = Command::new("sh");
                command.args(["-c", line]).current_dir(&place.dir).env_clear().envs(&place.env);
                command.env(SESSION_MARKER, &marker).env("PWD", &place.dir);
                command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
                let ended = job::run(command, &[], Duration::from_secs(script.timeout_seconds))?;
                let waiting = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
                waiting.block_on(Family::orphans_of(&marker).end(Duration::from_secs(1)));
                let mut output = Vec::new();
                log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(READ_OUTPUT_BYTES)))?;
                log.read_to_end(&mut output)?;
                io::Result::Ok((ended.map(|ended| ended.status), output))
            };
            let (status, output) = run().map_err(|cause| Error::io(format!("run the {kind} `{line}`"), cause))?;
            let how = match status {
                Some(status) if status.success() => continue,
                Some(status) => format!("failed ({status})"),
                None => format!("took more than {} s", script.timeout_seconds),
            };
            let message = format!("the {kind} `{line}` {how}\n{}", last_words(&output, &place.env));
            return Err(Error::new(Code::CheckFailed, message.trim_end()).hint("mend it in .drover/project.toml"));
        }
        Ok(())
    }
}
