//! The agent's process, its pipes, and the steps that end it with all that it started.

use std::future::pending;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::Pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use drover_protocol::domain::access::SHIMS_VARIABLE;
use drover_protocol::domain::lane::Lane;
use drover_protocol::domain::setup::TerminalSize;
use drover_protocol::format::lines::LineSplitter;
use drover_protocol::{Code, Env, Error, Result};
use drover_system::clock::maybe;
use drover_system::limits::Limits;
use drover_system::log::OrLog;
use drover_system::process::{self, Group, SessionProcesses, Signal, Uptime};
use drover_system::pty::Pty;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep_until};

use super::memory::MemoryCap;
use super::unread::Unread;
use crate::machine::detect;
use crate::sandbox;
use crate::session::Config;

/// How long an agent has to leave by itself once its stdin is closed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
/// How long processes have between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long the keeper waits for its own SIGTERM after the agent has had one from outside. A shutdown or a scheduler
/// signals one process after the other, and a queued prompt that began in between would be lost.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(2);
/// Once this many typed bytes are unread, further ones are dropped.
const UNREAD_KEYS_BYTES: u64 = 64 << 20;
/// With this much unread, an agent's output stays in its pipe, since each of its requests would add a reply.
const MOST_UNREAD_BYTES: u64 = 256 << 20;
const KEPT_STDERR_BYTES: usize = 16 << 10;
const SHOWN_STDERR_LINES: usize = 20;

enum Stage {
    Running,
    Leaving {
        until: Instant,
    },
    Terminating(Pin<Box<dyn Future<Output = ()>>>),
    /// All have ended, and what is left in the pipes is being read.
    Draining,
}

pub enum ProcessEvent {
    /// There may be lines to take.
    Output,
    Gone(Error),
}

pub struct AgentProcess {
    pub lines: LineSplitter,
    /// The output of an agent that runs in a terminal.
    pub drawn: Vec<u8>,
    pty: Option<Pty>,
    has_closed_pty: bool,
    name: String,
    pid: u32,
    group: Group,
    processes: SessionProcesses,
    settled_at: Option<Uptime>,
    status: Option<ExitStatus>,
    /// Its end is not reported before then.
    shutdown_wait_until: Option<Instant>,
    stage: Stage,
    stdin: Option<ChildStdin>,
    unread: Unread,
    has_all_input: bool,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    stderr_tail: Vec<u8>,
    memory: MemoryCap,
}

impl AgentProcess {
    pub fn spawn(config: &Config, lane: Option<&Lane>, session_dir: &Path, args: &[String], env: &Env) -> Result<Self> {
        let name = config.manifest.name.clone();
        detect::check_dir(config.dir.as_ref())?;
        let mut program = detect::locate(&config.manifest, env, &config.root)?;
        if let Some(shims) = env.get(SHIMS_VARIABLE) {
            program.search_path.insert_str(0, &format!("{shims}:"));
        }
        let mut command = sandbox::command(config, lane, &program, env)?;
        command.args(args);
        Limits::apply_stored(env, &mut command);
        process::mark_as_kept_in(&mut command, session_dir);
        let size = config.size.filter(|_| config.manifest.is_terminal());
        if size.is_some() {
            // A host that was started in the background ignores these signals, and the agent would inherit that.
            // With a handler here, the agent gets their default action.
            for kind in [SignalKind::interrupt(), SignalKind::quit(), SignalKind::hangup()] {
                signal(kind).or_log("reset a signal for the agent");
            }
        }
        let open = if config.sandbox.is_some() { Pty::offer } else { Pty::attach };
        let pty = size
            .map(|size| open(&mut command, size))
            .transpose()
            .map_err(|cause| Error::io("open a terminal", cause))?;
        if pty.is_none() {
            process::detach(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
        } else if config.sandbox.is_some() {
            process::detach(&mut command);
        }
        process::end_with_parent(&mut command);
        let failed = |cause| Error::new(Code::AgentDied, format!("can't start {}: {cause}", program.path.display()));
        // The keeper reaps all its children itself, since orphans come to it as well.
        let mut child = command.spawn().map_err(failed)?;
        tracing::info!("started the agent {name} as process {}", child.id());
        Ok(Self {
            lines: LineSplitter::default(),
            drawn: Vec::new(),
            pty,
            has_closed_pty: false,
            name,
            pid: child.id(),
            group: Group::led_by(child.id()),
            processes: SessionProcesses::of_this_keeper(&config.session_id).kept_in(session_dir),
            settled_at: None,
            status: None,
            shutdown_wait_until: None,
            stage: Stage::Running,
            stdin: child.stdin.take().map(ChildStdin::from_std).transpose().map_err(failed)?,
            unread: Unread::new(session_dir),
            has_all_input: false,
            stdout: child.stdout.take().map(ChildStdout::from_std).transpose().map_err(failed)?,
            stderr: child.stderr.take().map(ChildStderr::from_std).transpose().map_err(failed)?,
            stderr_tail: Vec::new(),
            memory: MemoryCap::new(config.memory_mib),
        })
    }

    pub fn write(&mut self, line: &[u8]) {
        if self.pty.is_none() || self.unread.len() < UNREAD_KEYS_BYTES {
            self.unread.push(line);
        }
        self.has_all_input |= line.is_empty();
    }

    pub fn resize(&self, size: TerminalSize) {
        if let Some(pty) = &self.pty {
            pty.resize(size).or_log("resize the agent's terminal");
        }
    }

    /// How it has ended, unless that was with status 0.
    pub fn failure(&mut self) -> Option<String> {
        let exit_error = self.exit_error();
        (self.memory.is_passed || !self.status.is_some_and(|status| status.success())).then_some(exit_error.message)
    }

    pub fn settle(&mut self) {
        self.settled_at = Some(Uptime::now());
    }

    pub fn has_work_running(&self) -> bool {
        self.settled_at.is_some_and(|settled| self.processes.has_member_started_after(settled))
    }

    pub fn end(&mut self) {
        if matches!(self.stage, Stage::Running) {
            // Closing the terminal asks the program to exit, as closing stdin does.
            self.pty = None;
            self.stage = Stage::Leaving { until: Instant::now() + EXIT_TIMEOUT };
        }
    }

    pub fn reaped(&mut self, pid: u32, status: ExitStatus) {
        if pid == self.pid {
            self.status = Some(status);
            // A program that handles the signal exits with 128 plus its number.
            let term = Signal::TERM.as_raw();
            let had_sigterm = status.signal() == Some(term) || status.code() == Some(128 + term);
            if had_sigterm && matches!(self.stage, Stage::Running | Stage::Leaving { .. }) {
                self.shutdown_wait_until = Some(Instant::now() + SHUTDOWN_WAIT);
            }
            self.terminate();
        }
    }

    /// Signals the processes now, without waiting for the agent to exit by itself.
    pub fn terminate(&mut self) {
        if matches!(self.stage, Stage::Running | Stage::Leaving { .. }) {
            let processes = self.processes.clone();
            let group = self.group;
            self.stage = Stage::Terminating(Box::pin(async move {
                processes.end(GRACE).await;
                // Where no process table can be read, the group is all that there is to go by.
                if !processes.can_be_seen() {
                    group.signal(Signal::KILL);
                }
            }));
        }
    }

    /// Whether no process is left, though output may be.
    pub fn has_no_process_left(&self) -> bool {
        matches!(self.stage, Stage::Draining)
    }

    /// Reads and writes the pipes, and takes the next step of an ending. With `may_read` off, the agent's output stays in its
    /// pipe, which holds the agent back. Safe to cancel.
    pub async fn next(&mut self, may_read: bool) -> ProcessEvent {
        loop {
            if self.unread.is_empty() && (self.has_all_input || !matches!(self.stage, Stage::Running)) {
                self.stdin = None;
            }
            let is_drained =
                self.stdout.is_none() && self.stderr.is_none() && (self.pty.is_none() || self.has_closed_pty);
            let is_held_back = self.unread.len() > MOST_UNREAD_BYTES && matches!(self.stage, Stage::Running);
            let mut drawn = [0; 8 << 10];
            let stage = async {
                match &mut self.stage {
                    Stage::Running => self.memory.until_passed(&self.processes).await,
                    Stage::Leaving { until } => sleep_until(*until).await,
                    Stage::Terminating(terminate) => terminate.await,
                    Stage::Draining if !may_read => pending().await,
                    Stage::Draining => {
                        if let Some(until) = self.shutdown_wait_until {
                            sleep_until(until).await;
                        }
                        // A process beyond our reach may hold a pipe open.
                        tokio::time::sleep(Duration::from_millis(if is_drained { 0 } else { 200 })).await
                    }
                }
            };
            let write = async {
                match (&mut self.stdin, &self.pty, self.unread.next_bytes()) {
                    (Some(stdin), _, bytes @ [_, ..]) => stdin.write(bytes).await,
                    (_, Some(pty), keys @ [_, ..]) => pty.write(keys).await,
                    _ => pending().await,
                }
            };
            tokio::select! {
                open = read(&mut self.stdout, self.lines.input(), 64 << 10), if may_read && !is_held_back => {
                    if !open {
                        self.lines.finish();
                        // An agent that has closed its stdout can't answer any more.
                        self.end();
                    }
                    return ProcessEvent::Output;
                }
                Some(read) = maybe(self.pty.as_ref().map(|pty| pty.read(&mut drawn))), if may_read && !self.has_closed_pty => {
                    let read = read.unwrap_or(0);
                    self.drawn.extend(&drawn[..read]);
                    // A hang-up now would race with its exit, and change its status.
                    self.has_closed_pty = read == 0;
                    return ProcessEvent::Output;
                }
                _ = read(&mut self.stderr, &mut self.stderr_tail, 4 << 10) => self.trim_stderr(),
                written = write => if written.and_then(|count| self.unread.consume(count)).is_err() {
                    self.unread.clear();
                },
                () = stage => match self.stage {
                    Stage::Terminating(_) => {
                        self.stage = Stage::Draining;
                        return ProcessEvent::Output;
                    }
                    Stage::Draining => return ProcessEvent::Gone(self.exit_error()),
                    _ => self.terminate(),
                },
            }
        }
    }

    /// Drops whole lines, so that no secret is cut where its mask would miss it.
    fn trim_stderr(&mut self) {
        if let Some(excess) = self.stderr_tail.len().checked_sub(KEPT_STDERR_BYTES) {
            let rest = &self.stderr_tail[excess..];
            let boundary = memchr::memchr(b'\n', rest).or_else(|| memchr::memchr(b' ', rest));
            self.stderr_tail.drain(..excess + boundary.unwrap_or(0));
        }
    }

    fn exit_error(&mut self) -> Error {
        while let Some((pid, status)) = process::reap() {
            self.reaped(pid, status);
        }
        let how = match self.status.map(|status| (status.code(), status.signal())) {
            _ if self.memory.is_passed => "was ended, since it went past its memory cap".to_owned(),
            Some((Some(code), _)) => format!("exited with status {code}"),
            Some((_, Some(signal))) => format!("was killed by signal {signal}"),
            _ => "ended".to_owned(),
        };
        let stderr = String::from_utf8_lossy(&self.stderr_tail);
        let lines: Vec<&str> = stderr.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = lines[lines.len().saturating_sub(SHOWN_STDERR_LINES)..].join("\n");
        Error::new(Code::AgentDied, format!("{} {how}\n{last}", self.name).trim_end())
    }
}

/// Reads once. Returns false at the pipe's end, and waits for ever after that.
async fn read(pipe: &mut Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>, room: usize) -> bool {
    let Some(reader) = pipe else { return pending().await };
    into.reserve(room);
    let open = reader.read_buf(into).await.is_ok_and(|read| read > 0);
    if !open {
        *pipe = None;
    }
    open
}
