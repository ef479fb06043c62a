//! The system's `ssh`, as a ControlMaster of our own, so that its prompts and notices reach the user.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use drover_protocol::host::{Progress, SshTarget};
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use drover_system::{files, process, socket};
use openssh::{Session, Stdio};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::time::{Instant, timeout};

use super::askpass::Prompts;
use super::output_tail::{DRAIN_TIMEOUT, Tail, TailReader};
use super::program::{self, Program};
use super::sign_in::{self, SignIn};
use super::{Attempt, Connection};

/// These undo what a config may say for the sake of interactive use.
const OVERRIDES: [&str; 8] = [
    "ClearAllForwardings=yes",
    "ControlPersist=no",
    "ForwardX11=no",
    "LogLevel=INFO",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "RequestTTY=no",
    "Tunnel=no",
];

/// Likewise, but an older ssh refuses them, so they are passed only if it lists them.
const NEWER_OVERRIDES: [(&str, &str); 3] =
    [("forkafterauthentication", "no"), ("sessiontype", "default"), ("stdinnull", "no")];

/// Room for the folder's name, the socket's, and the 17 bytes that ssh adds while it sets it up.
const SOCKET_NAME_LENGTH: usize = 44;
const CONTROL_SOCKET: &str = "ctl";

/// What ssh says just before it ends belongs in the error, and is not also a notice.
const NOTICE_DELAY: Duration = Duration::from_millis(150);

struct Ssh<'a> {
    target: &'a SshTarget,
    attempt: &'a Attempt,
    /// What the user's config comes to for this destination.
    settings: HashMap<String, String>,
}

pub async fn open_shell(target: &SshTarget, attempt: &Attempt) -> Result<Connection> {
    let mut ssh = Ssh { target, attempt, settings: HashMap::new() };
    ssh.read_settings().await;
    let home = attempt.home.clone();
    let dir = tokio::task::spawn_blocking(move || control_dir(&home)).await.unwrap_or_else(|cause| Err(cause.into()));
    let dir = dir.map_err(|cause| Error::io("make a folder for ssh's socket", cause))?;
    let control = dir.path().join(CONTROL_SOCKET);
    let batch: &[&str] = if attempt.user.can_answer() { &[] } else { &["-oBatchMode=yes"] };
    let mut command = ssh.command(Some(&control), &[&["-N", "-oControlMaster=yes"], batch].concat());
    // Before version 8.4, ssh uses askpass only where there is a display.
    if !ssh.settings.contains_key("stdinnull") && !attempt.env.contains_key("DISPLAY") {
        command.env("DISPLAY", "none");
    }
    // Also in batch mode, which a jump host's ssh doesn't inherit.
    let prompts =
        Prompts::of(&mut command, dir.path()).map_err(|cause| Error::io("listen for ssh's prompts", cause))?;
    let (mut master, _, _, mut stderr) = Program::start(command)?;
    tracing::debug!(pid = master.pid(), "started the ssh master");
    ssh.log_in(&mut master, &mut stderr, &prompts, &control).await?;
    tracing::debug!("ssh has logged in");

    let pid = master.pid();
    let stderr_tail = TailReader::of(stderr);
    let name = attempt.name.clone();
    let shell = timeout(attempt.step_timeout(), ssh.run_sh(&control)).await;
    let shell = shell.map_err(|_| Error::new(Code::Unreachable, format!("{name} doesn't start a shell")))??;
    let ended = Box::pin(async move {
        let _dir = dir;
        let mut error = tokio::select! {
            biased;
            status = master.wait() => Error::new(Code::Unreachable, format!("the link to {name} ended ({status})")),
            error = shell.ended => error,
        };
        drop(master);
        error.message = stderr_tail.finish().await.append_to(&error.message);
        error
    });
    Ok(Connection { reader: shell.reader, writer: shell.writer, pid, ended })
}

impl Ssh<'_> {
    fn command(&self, control: Option<&Path>, flags: &[&str]) -> Command {
        let mut command = self.attempt.command("ssh");
        if let Some(config) = &self.target.ssh_config {
            command.args(["-F", config]);
        }
        command.args(flags);
        if let Some(control) = control {
            command.arg("-S").arg(as_control_path(control));
        }
        command.args(OVERRIDES.map(|option| format!("-o{option}")));
        let known = NEWER_OVERRIDES.iter().filter(|(name, _)| self.settings.contains_key(*name));
        command.args(known.map(|(name, value)| format!("-o{name}={value}"))).arg("--").arg(&self.target.dest);
        command
    }

    /// A failure is only logged: the master will fail in the same way, and its error says why.
    async fn read_settings(&mut self) {
        let Some(output) = process::output_within(self.command(None, &["-G", "-N"]), self.attempt.step_timeout()).await
        else {
            tracing::debug!("can't read the ssh settings with ssh -G");
            return;
        };
        let text = String::from_utf8_lossy(&output.stdout);
        let pairs = text.lines().filter_map(|line| line.split_once(' '));
        self.settings = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    }

    async fn log_in(
        &self,
        master: &mut Program,
        stderr: &mut ChildStderr,
        prompts: &Prompts,
        control: &Path,
    ) -> Result<()> {
        let connect_timeout = self.settings.get("connecttimeout").and_then(|seconds| seconds.parse().ok());
        let sign_in =
            SignIn::new(&self.attempt.name, &self.attempt.user, self.attempt.step_timeout_with(connect_timeout));
        let mut timed_out = std::pin::pin!(sign_in.timed_out());
        let mut unshown = Tail::default();
        let mut heard_at = Instant::now();
        let mut buffer = [0; 1 << 10];
        // The master makes its socket once the server has let it in.
        while !control.exists() {
            tokio::select! {
                biased;
                error = &mut timed_out => return Err(error),
                Ok(read @ 1..) = stderr.read(&mut buffer) => {
                    sign_in.record_output(&buffer[..read]);
                    unshown.push(&buffer[..read]);
                    heard_at = Instant::now();
                }
                prompt = prompts.next() => {
                    self.tell(&mut unshown);
                    tokio::select! {
                        passed_on = prompt.pass_on(&sign_in) => passed_on?,
                        _ = master.wait() => {}
                    }
                }
                _ = master.wait() => {
                    let mut rest = Vec::new();
                    let _ = timeout(DRAIN_TIMEOUT, stderr.take(1 << 16).read_to_end(&mut rest)).await;
                    sign_in.record_output(&rest);
                    return Err(self.failure(&sign_in.output()));
                }
                () = tokio::time::sleep(Duration::from_millis(5)) => {}
            }
            if heard_at.elapsed() > NOTICE_DELAY {
                self.tell(&mut unshown);
            }
        }
        self.tell(&mut unshown);
        Ok(())
    }

    fn tell(&self, unshown: &mut Tail) {
        let text = std::mem::take(unshown).text();
        if !text.is_empty() {
            self.attempt.user.tell(Progress::Notice { text });
        }
    }

    fn failure(&self, output: &Tail) -> Error {
        let name = &self.attempt.name;
        let text = output.text();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        if says(&["IDENTIFICATION HAS CHANGED", "has changed and you have requested", "REVOKED HOST KEY"]) {
            let facts = text
                .lines()
                .filter(|line| ["SHA256:", "Offending", "ssh-keygen"].iter().any(|fact| line.contains(fact)));
            sign_in::host_key_changed(name, &facts.map(str::trim).collect::<Vec<_>>().join("\n"))
        } else if says(&["Host key verification failed"]) {
            sign_in::needed(name, &format!("its host key is not known yet\n{text}"))
        } else if says(&["Permission denied (", sign_in::TOO_MANY_TRIES]) {
            sign_in::refused(name, &text)
        } else {
            let config = self.target.ssh_config.iter().flat_map(|config| ["-F", config]);
            let check = shlex::try_join(config.chain([self.target.dest.as_str()])).unwrap_or_default();
            Error::new(Code::Unreachable, output.append_to(&format!("can't reach {name}")))
                .hint(format!("check that `ssh {check}` works"))
        }
    }

    async fn run_sh(&self, control: &Path) -> Result<Connection> {
        let name = self.attempt.name.clone();
        // The library can't ask for these two, but a second ssh can, through the same master.
        if self.settings.get("forwardagent").is_some_and(|agent| agent != "no") || self.settings.contains_key("setenv")
        {
            let mut command = self.command(Some(control), &["-oControlMaster=no", "-oProxyCommand=false"]);
            command.arg("sh");
            return program::spawn(command, &name);
        }
        let mut command = Arc::new(Session::resume_mux(control.into(), None)).arc_raw_command("sh");
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().await;
        let mut sh = spawned
            .map_err(|cause| Error::new(Code::Unreachable, format!("can't start a shell on {name}: {cause}")))?;
        let (Some(writer), Some(reader), Some(stderr)) = (sh.stdin().take(), sh.stdout().take(), sh.stderr().take())
        else {
            unreachable!("all three were piped")
        };
        let stderr_tail = TailReader::of(stderr);
        let ended = Box::pin(async move {
            let status = sh.wait().await.map(|status| format!(" ({status})")).unwrap_or_default();
            Error::new(
                Code::Unreachable,
                stderr_tail.finish().await.append_to(&format!("the link to {name} ended{status}")),
            )
        });
        Ok(Connection { reader: Box::new(reader), writer: Box::new(writer), pid: None, ended })
    }
}

/// ssh expands `%` in it.
fn as_control_path(path: &Path) -> String {
    path.to_string_lossy().replace('%', "%%")
}

/// Also removes those that a killed host left, and ends its masters, whose sockets may be gone.
fn control_dir(home: &Path) -> io::Result<TempDir> {
    let sockets = socket::dir_for(home, SOCKET_NAME_LENGTH)?;
    let is_dead_hosts = |name: &str| {
        let owner = name.strip_prefix("ssh-").and_then(|rest| rest.split('-').next()?.parse().ok());
        owner.is_some_and(|owner| !process::exists(owner))
    };
    let start = format!("{}/", as_control_path(&sockets));
    let names_their_socket =
        |pair: &[String]| pair[0] == "-S" && pair[1].strip_prefix(&start).is_some_and(is_dead_hosts);
    process::end_survivors(|arguments| arguments.windows(2).any(names_their_socket));
    for name in files::names_in(&sockets).into_iter().filter(|name| is_dead_hosts(name)) {
        fs::remove_dir_all(sockets.join(name)).or_log("remove the ssh socket of a dead host");
    }
    tempfile::Builder::new().prefix(&format!("ssh-{}-", std::process::id())).tempdir_in(sockets)
}
