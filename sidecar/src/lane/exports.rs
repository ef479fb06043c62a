//! The conversations of an agent that keeps them in a database. They travel through its own export and import.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use drover_capabilities::History;
use drover_capabilities::conversation_files::is_plain_id;
use drover_protocol::domain::lane::Lane;
use drover_protocol::text::clip;
use drover_protocol::{Code, Env, Error, Result};
use drover_system::{files, job};

use crate::machine::detect;
use crate::sandbox;
use crate::session::Config;

/// Their folder in a bundle.
const FOLDER: &str = "exports";
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Exports<'a> {
    pub history: &'a History,
    pub config: &'a Config,
    pub lane: Option<&'a Lane>,
    pub env: &'a Env,
    pub scratch: &'a Path,
}

impl Exports<'_> {
    /// An earlier conversation may have been deleted in the agent, so only the `current` one has to be there.
    pub fn bundle_entries(&self, native_ids: &[String], current: Option<&str>) -> Result<Vec<(PathBuf, PathBuf)>> {
        let mut entries = Vec::new();
        for id in native_ids.iter().filter(|id| is_plain_id(id) && !self.history.export_args.is_empty()) {
            match self.export(id) {
                Ok(file) => entries.push((Path::new(FOLDER).join(id), file)),
                Err(error) if current == Some(id) => return Err(error),
                Err(_) => {}
            }
        }
        Ok(entries)
    }

    pub fn import(&self, bundle: &Path, native_ids: &[String]) -> Result<()> {
        let History { import_args, delete_args, .. } = self.history;
        for id in native_ids.iter().filter(|id| is_plain_id(id) && !import_args.is_empty()) {
            let arrived = bundle.join(FOLDER).join(id);
            let Ok(input) = File::open(&arrived) else { continue };
            // With a shared home, the copy here is the source's own, and the source needs it if the move fails.
            let is_outdated = self.export(id).is_ok_and(|here| fs::read(here).ok() != fs::read(&arrived).ok());
            if is_outdated && !delete_args.is_empty() {
                self.run("delete its older copy of", delete_args, id, Stdio::null(), Stdio::null())?;
            }
            self.run("import", import_args, id, input.into(), Stdio::null())?;
        }
        Ok(())
    }

    /// The output goes to a file, since the agent may exit before a pipe has taken all of it.
    fn export(&self, id: &str) -> Result<PathBuf> {
        let path = self.scratch.join(format!("{id}.export"));
        let file = files::open_private(&path).map_err(|cause| Error::io("export the conversation", cause))?;
        self.run("export", &self.history.export_args, id, Stdio::null(), file.into())?;
        Ok(path)
    }

    /// The agent reads the config in its folder, so it stays in the session's sandbox.
    fn run(&self, verb: &str, args: &[String], id: &str, input: Stdio, output: Stdio) -> Result<()> {
        let Self { config, lane, env, scratch, .. } = *self;
        let agent = &config.manifest.name;
        let program = detect::locate(&config.manifest, env, &config.root)?;
        let mut command = sandbox::command_beside(config, lane, &program, env, scratch)?;
        command.args(args.iter().map(|arg| arg.replace("{id}", id)));
        command.stdin(input).stdout(output).stderr(Stdio::piped());
        let why = match job::run(command, &[], TIMEOUT).map_err(|cause| Error::io(format!("start {agent}"), cause))? {
            Some(output) if output.status.success() => return Ok(()),
            Some(output) => clip(String::from_utf8_lossy(&output.stderr).trim(), 300),
            None => format!("it has not ended in {} s", TIMEOUT.as_secs()),
        };
        Err(Error::new(Code::AgentError, format!("{agent} can't {verb} the conversation {id}: {why}"))
            .hint("mend that and try again; drover handoff goes on without the conversation"))
    }
}
