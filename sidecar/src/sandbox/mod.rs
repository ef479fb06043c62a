//! Runs an agent under bubblewrap, in a file system that holds only what `mounts` lists.

mod mounts;
mod repository;

use std::path::Path;
use std::process::{Command, Stdio};

use drover_protocol::domain::lane::Lane;
use drover_protocol::domain::sandbox::Sandbox;
use drover_protocol::{Code, Env, Error, Result};
use drover_system::{process, pty};
use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::process::CommandExt;

pub use self::mounts::{Access, Mounts};
pub use self::repository::{Outgoing, Shared};
use crate::machine::detect::Program;
use crate::session::Config;

/// The network stays, since the agent needs its model.
const APART: &[&str] = &[
    "--unshare-user",
    "--unshare-pid",
    "--unshare-ipc",
    "--die-with-parent",
    "--cap-drop",
    "ALL",
    "--dev",
    "/dev",
    "--proc",
    "/proc",
    "--setenv",
    process::SANDBOX_MARKER,
    "1",
];

/// A command for the agent's program, in its folder and with its environment, and in the session's
/// sandbox if it has one.
pub fn command(config: &Config, lane: Option<&Lane>, program: &Program, env: &Env) -> Result<Command> {
    let mut command = match &config.sandbox {
        Some(_) => {
            let mut command = bubblewrap(config.dir.as_ref(), &Mounts::for_session(config, lane, program, env)?, env)?;
            if config.manifest.is_terminal() {
                command.arg(process::own_binary().map_err(|cause| Error::io("find drover's own binary", cause))?);
                command.args(["sidecar", "lead"]);
            }
            command.arg(&program.path);
            command
        }
        None => Command::new(&program.path),
    };
    command.current_dir(&config.dir).env_clear().envs(env).env("PATH", &program.search_path);
    Ok(command)
}

/// Like [`command`], for a short run beside the session. `folder` takes the place of the session's own.
pub fn command_beside(
    config: &Config,
    lane: Option<&Lane>,
    program: &Program,
    env: &Env,
    folder: &Path,
) -> Result<Command> {
    let mut command = Command::new(&program.path);
    if config.sandbox.is_some() {
        command = bubblewrap(config.dir.as_ref(), &Mounts::for_agent(config, lane, program, env, folder)?, env)?;
        command.arg(&program.path);
    }
    command.current_dir(&config.dir).env_clear().envs(env).env("PATH", &program.search_path);
    Ok(command)
}

/// A command for a job's program, in a sandbox around `dir`. `folder` is the job's own.
pub fn command_for_job(program: &str, folder: &Path, dir: &str, sandbox: Sandbox, env: &Env) -> Result<Command> {
    let root = folder.ancestors().nth(2).unwrap_or(folder).to_owned();
    let config = Config { dir: dir.to_owned(), sandbox: Some(sandbox), root, ..Config::default() };
    let mut command = bubblewrap(dir.as_ref(), &Mounts::for_job(&config, &Outgoing::of(folder), env)?, env)?;
    command.arg(program);
    Ok(command)
}

/// Runs inside the sandbox, and becomes the agent. The terminal is the agent's and not bubblewrap's,
/// so that Ctrl-C and job control work as they do outside.
pub fn lead(program: &OsString, args: &[OsString]) -> Error {
    if std::io::stdin().is_terminal()
        && let Err(cause) = pty::take_over()
    {
        return Error::io("take the terminal", cause);
    }
    Error::io(format!("start {}", program.display()), Command::new(program).args(args).exec())
}

/// Refuses a session whose sandbox can't be set up.
pub fn check(config: &Config, program: &Program, env: &Env) -> Result<()> {
    if config.sandbox.is_none() {
        return Ok(());
    }
    let mut trial = bubblewrap(config.dir.as_ref(), &Mounts::for_session(config, None, program, env)?, env)?;
    let tried = trial.args(["/bin/sh", "-c", ":"]).env_clear().stdin(Stdio::null()).output();
    let tried = tried.map_err(|cause| Error::io("start bubblewrap", cause))?;
    if tried.status.success() {
        return Ok(());
    }
    let message = format!("the sandbox can't be set up\n{}", String::from_utf8_lossy(&tried.stderr));
    Err(Error::new(Code::NoSandbox, message.trim_end())
        .hint("it needs unprivileged user namespaces; or add a container as a machine, with --via"))
}

/// The program to run, and its arguments, are still to be added.
pub fn bubblewrap(dir: &Path, mounts: &Mounts, env: &Env) -> Result<Command> {
    let missing = || {
        Error::new(Code::NoSandbox, "the sandbox needs bubblewrap, and bwrap is not on the PATH")
            .hint("install it on that machine, as with: apt install bubblewrap")
    };
    let mut command = Command::new(mounts.trusted_program("bwrap", env).ok_or_else(missing)?);
    command.args(APART);
    for (path, access) in mounts.in_order() {
        match access {
            Access::Empty => command.arg("--tmpfs").arg(path),
            Access::Read => command.arg("--ro-bind-try").args([path, path]),
            Access::Write => command.arg("--bind-try").args([path, path]),
            Access::ReadFrom(source) => command.arg("--ro-bind").args([source, path]),
            Access::WriteTo(source) => command.arg("--bind").args([source, path]),
        };
    }
    command.args(["--remount-ro", "/", "--chdir"]).arg(dir).arg("--");
    Ok(command)
}
