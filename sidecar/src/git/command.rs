//! One run of the `git` program.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::process::{Command, Output, Stdio};

use drover_protocol::{Code, Error, Result};
use drover_system::job;

use super::{Git, hints, lossy, output_tail};

pub struct GitCommand<'a> {
    git: &'a Git,
    verb: String,
    args: Vec<OsString>,
    input: &'a [u8],
    stdin: Option<File>,
    stdout: Option<File>,
}

impl Git {
    pub fn call(&self, args: &[&str]) -> GitCommand<'_> {
        let verb = args.iter().find(|arg| !arg.starts_with('-') && !arg.contains('='));
        let verb = verb.map(|&verb| verb.to_owned()).unwrap_or_default();
        GitCommand { git: self, verb, args: Vec::new(), input: &[], stdin: None, stdout: None }.args(args)
    }

    pub(super) fn failure(&self, verb: &str, output: &Output) -> Error {
        let said = output_tail(if output.stderr.is_empty() { &output.stdout } else { &output.stderr }, &self.env);
        let hint =
            hints::for_failure(&said).unwrap_or("git's message above has the cause; try again when that is fixed");
        Error::new(Code::GitFailed, format!("git {verb} failed in {}\n{said}", self.dir.display())).hint(hint)
    }

    /// Fails if the work has been cancelled. Long work between two git commands calls this.
    pub fn require_wanted(&self) -> Result<()> {
        if self.cancel.is_set() { Err(stopped()) } else { Ok(()) }
    }

    fn command(&self) -> Result<Command> {
        let mut command = match &self.confinement {
            Some(confinement) => confinement.command(&self.dir, &self.lent)?,
            None => Command::new(&self.program),
        };
        // git's automatic maintenance would go on in the background, as a process that nobody owns.
        command.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.safecrlf=false"]);
        if !self.has_hooks {
            command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor="]);
        }
        if self.is_confined() {
            // The user's signing key is not in the sandbox, and a file monitor would not outlive it.
            command.args(["-c", "commit.gpgSign=false", "-c", "core.fsmonitor="]);
        }
        command.current_dir(&self.dir).env_clear().envs(&self.env);
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0"), ("LANGUAGE", "en")]);
        Ok(command)
    }
}

fn stopped() -> Error {
    Error::new(Code::Interrupted, "the session was stopped meanwhile")
}

impl<'a> GitCommand<'a> {
    #[must_use]
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    #[must_use]
    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(OsString::from));
        self
    }

    #[must_use]
    pub fn input(self, input: &'a [u8]) -> Self {
        Self { input, ..self }
    }

    #[must_use]
    pub fn reading(mut self, file: File) -> Self {
        self.stdin = Some(file);
        self
    }

    #[must_use]
    pub fn writing(mut self, file: File) -> Self {
        self.stdout = Some(file);
        self
    }

    /// A git that exits with one of `also_fine` has not failed.
    pub fn output(self, also_fine: &[i32]) -> Result<Output> {
        let git = self.git;
        git.exchange()?;
        let output = self.run(also_fine);
        let exchanged = git.exchange();
        output.and_then(|output| exchanged.map(|()| output))
    }

    /// Without an [exchange](Git::exchange) around it.
    pub(super) fn run(self, also_fine: &[i32]) -> Result<Output> {
        let Self { git, verb, args, input, stdin, stdout } = self;
        let mut command = git.command()?;
        command.args(args).stderr(Stdio::piped());
        command
            .stdin(stdin.map_or_else(Stdio::piped, Stdio::from))
            .stdout(stdout.map_or_else(Stdio::piped, Stdio::from));
        let output = match job::run_unless(&git.cancel, command, input, git.limit) {
            Ok(Some(output)) => output,
            Ok(None) if git.cancel.is_set() => return Err(stopped()),
            Ok(None) => {
                let message = format!("git {verb} took more than {} s in {}", git.limit.as_secs(), git.dir.display());
                return Err(Error::new(Code::Timeout, message));
            }
            Err(_) if !git.dir.is_dir() => {
                return Err(Error::new(Code::NoSuchDir, format!("{} is gone", git.dir.display())));
            }
            Err(cause) => {
                return Err(Error::new(Code::NotInstalled, format!("can't run git: {cause}")).hint("install git there"));
            }
        };
        if output.status.success() || output.status.code().is_some_and(|code| also_fine.contains(&code)) {
            return Ok(output);
        }
        Err(git.failure(&verb, &output))
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        self.output(&[]).map(|output| output.stdout)
    }

    /// Without its last newline.
    pub fn text(self) -> Result<String> {
        self.bytes().map(|bytes| lossy(bytes.strip_suffix(b"\n").unwrap_or(&bytes)))
    }
}
