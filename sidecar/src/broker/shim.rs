//! A shim: it stands in for a tool, borrows the credential, and runs the real one with it.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use drover_protocol::broker::{PASS_VARIABLE, SOCKET_VARIABLE};
use drover_protocol::domain::access::{Loan, SHIMS_VARIABLE, TARGET_VARIABLE, WITH};
use drover_protocol::{Code, Error, Result};
use drover_system::clock::maybe;
use drover_system::files::{self, Scratch};
use drover_system::{hash, process, socket};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use super::own_credentials;
use super::redactor::Redactor;

const LONGEST_AGENT_MESSAGE: u32 = 32 << 10;

/// Returns the tool's exit code.
pub async fn run(tool: &str, args: &[OsString]) -> Result<u8> {
    let (program, target, rest) = match args {
        [target, program, rest @ ..] if tool == WITH => (program.as_os_str(), Some(target.clone()), rest),
        _ if tool == WITH => return Err(Error::new(Code::Usage, format!("usage: {WITH} TARGET COMMAND ARGUMENTS"))),
        _ => (tool.as_ref(), std::env::var_os(TARGET_VARIABLE), args),
    };
    let mut command = real_command(program.as_ref())?;
    let words: Vec<_> = args.iter().map(|arg| arg.to_string_lossy()).collect();
    let borrow = json!({"tool": tool, "args": words, "target": target.as_ref().map(|name| name.to_string_lossy())});
    let loan = Option::<Loan>::deserialize(super::call("borrow", borrow).await?);
    let failed = |cause| Error::io(format!("run {}", program.display()), cause);
    let Some(loan) = loan.map_err(|_| Error::new(Code::BadRequest, "can't read the host's answer"))? else {
        return Err(failed(command.args(rest).exec()));
    };
    let exit_code = run_with(command, rest, &loan).await.map_err(failed);
    let _ = super::call("give_back", json!({"loan_id": loan.loan_id, "exit_code": exit_code.as_ref().unwrap_or(&127)}))
        .await;
    exit_code
}

/// What the tool starts finds the real tools too, and has no way to borrow more.
fn real_command(program: &Path) -> Result<Command> {
    let shims = std::env::var_os(SHIMS_VARIABLE).map(PathBuf::from);
    let is_real = |folder: &PathBuf| Some(folder) != shims.as_ref() && !folder.join(WITH).exists();
    let folders: Vec<PathBuf> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).filter(is_real).collect();
    // A relative folder would hand the credential to a file in the project.
    let on_path = folders
        .iter()
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(program))
        .find(|path| files::is_executable(path));
    let path = if program.components().count() > 1 { Some(program.to_owned()) } else { on_path };
    let mut command = Command::new(path.ok_or_else(|| {
        Error::new(Code::NotInstalled, format!("{} is not installed on this machine", program.display()))
    })?);
    command
        .env("PATH", std::env::join_paths(folders).unwrap_or_default())
        .env_remove(PASS_VARIABLE)
        .env_remove(SOCKET_VARIABLE)
        .env_remove(SHIMS_VARIABLE);
    Ok(command)
}

async fn run_with(mut command: Command, args: &[OsString], loan: &Loan) -> io::Result<u8> {
    let needs_files = loan.signs || loan.tool == "aws";
    let scratch = needs_files.then(|| Scratch::new(Path::new("/tmp"))).transpose()?;
    let scratch = scratch.as_ref().map(Scratch::path);
    own_credentials::hide(&mut command, loan, scratch)?;
    let agent_socket = scratch.filter(|_| loan.signs).map(|scratch| scratch.join("agent"));
    let listener = agent_socket.as_deref().map(socket::listen).transpose()?;
    command.args(args).envs(&loan.env).envs(agent_socket.map(|path| ("SSH_AUTH_SOCK", path)));
    if !loan.secrets.is_empty() {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    process::end_with_parent(&mut command);
    let mut child = command.spawn()?;
    let secrets = loan.secrets.iter().map(|secret| secret.0.as_bytes().to_vec()).collect::<Vec<_>>();
    let waiting = tokio::task::spawn_blocking(move || {
        std::thread::scope(|threads| {
            let stdout = child.stdout.take();
            let stderr = child.stderr.take();
            threads.spawn(|| stdout.map(|pipe| pass_on(pipe, io::stdout(), &secrets)));
            threads.spawn(|| stderr.map(|pipe| pass_on(pipe, io::stderr(), &secrets)));
            child.wait()
        })
    });
    tokio::select! {
        status = waiting => status?.map(|status| status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8),
        _ = maybe(listener.map(|listener| serve_agent(listener, &loan.loan_id))) => Ok(1),
    }
}

fn pass_on(mut from: impl Read, mut to: impl Write, secrets: &[Vec<u8>]) -> io::Result<()> {
    let mut redactor = Redactor::new(secrets);
    let mut buffer = vec![0; 32 << 10];
    loop {
        match from.read(&mut buffer)? {
            0 => return to.write_all(&redactor.finish()).and_then(|()| to.flush()),
            read => to.write_all(&redactor.push(&buffer[..read])).and_then(|()| to.flush())?,
        }
    }
}

/// Each message goes to the host, which has the key.
async fn serve_agent(listener: UnixListener, loan_id: &str) {
    async fn relay(mut stream: UnixStream, loan_id: String) -> Option<()> {
        loop {
            let mut message =
                vec![0; stream.read_u32().await.ok().filter(|&length| length <= LONGEST_AGENT_MESSAGE)? as usize];
            stream.read_exact(&mut message).await.ok()?;
            let answer = super::call("sign", json!({"loan_id": loan_id, "message": hash::hex(&message)})).await.ok()?;
            let answer = hash::unhex(answer.as_str()?)?;
            stream.write_all(&[&(answer.len() as u32).to_be_bytes()[..], &answer].concat()).await.ok()?;
        }
    }
    loop {
        tokio::spawn(relay(socket::accept(&listener).await, loan_id.to_owned()));
    }
}
