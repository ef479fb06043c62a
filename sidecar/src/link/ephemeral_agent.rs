//! An agent's process that belongs to no session, and lasts for one query.

use std::collections::VecDeque;
use std::process::Stdio;
use std::time::Duration;

use drover_protocol::format::json;
use drover_protocol::format::lines::LineSplitter;
use drover_protocol::{Code, Error, Result};
use drover_providers::{Output, Settings, Translator};
use drover_system::clock::maybe;
use drover_system::process::{self, Group, SessionProcesses, Signal};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use crate::machine::detect;
use crate::session::Config;

const KEPT_STDERR_BYTES: usize = 1 << 20;
const SHOWN_STDERR_LINES: usize = 20;
const SAVING_TIME: Duration = Duration::from_secs(2);

pub struct EphemeralAgent {
    name: String,
    translator: Translator,
    child: Child,
    group: Option<Group>,
    processes: SessionProcesses,
    lines: LineSplitter,
    outputs: VecDeque<Output>,
    unwritten: VecDeque<u8>,
    has_all_input: bool,
    /// It has a conversation to save, which a signal could cut short.
    has_conversation: bool,
    stderr: Vec<u8>,
}

impl EphemeralAgent {
    pub fn start(settings: Settings, config: &Config) -> Result<Self> {
        let name = settings.manifest.name.clone();
        let program = detect::locate(&settings.manifest, &settings.env, &config.root)?;
        let mut command = program.command(&settings.env);
        command.args(settings.manifest_args()).current_dir(&settings.dir);
        let has_conversation = settings.errand.is_none();
        let mut translator = Translator::new(settings);
        translator.read_config(&detect::read_config);
        let spawn = translator.spawn();
        command.args(spawn.args).envs(spawn.env);
        process::detach(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
        process::end_with_parent(&mut command);
        let failed = |cause| Error::new(Code::AgentDied, format!("can't start {}: {cause}", program.path.display()));
        let child = tokio::process::Command::from(command).spawn().map_err(failed)?;
        let group = child.id().map(Group::led_by);
        let processes = SessionProcesses::orphans_of(&config.session_id);

        let mut agent = Self {
            name,
            translator,
            child,
            group,
            processes,
            lines: LineSplitter::default(),
            outputs: VecDeque::new(),
            unwritten: VecDeque::new(),
            has_all_input: false,
            has_conversation,
            stderr: Vec::new(),
        };
        agent.tell(|translator, out| translator.start(out));
        Ok(agent)
    }

    pub fn tell(&mut self, call: impl FnOnce(&mut Translator, &mut Vec<Output>)) {
        let mut out = Vec::new();
        call(&mut self.translator, &mut out);
        self.outputs.extend(out);
    }

    /// The translator's next output that is neither a line to write nor a failure. Safe to cancel.
    pub async fn next(&mut self) -> Result<Output> {
        loop {
            match self.outputs.pop_front() {
                Some(Output::Write(line)) => self.unwritten.extend(json::line(&line)),
                Some(Output::WriteLast(text)) => {
                    self.unwritten.extend(text.into_bytes());
                    self.has_all_input = true;
                }
                Some(Output::Failed(error)) => return Err(error),
                Some(output) => return Ok(output),
                None => self.pump().await?,
            }
        }
    }

    async fn pump(&mut self) -> Result<()> {
        self.child.stdin.take_if(|_| self.has_all_input && self.unwritten.is_empty());
        let Child { stdin, stdout: stdout @ Some(_), stderr, .. } = &mut self.child else {
            return Err(self.exit_error().await);
        };
        tokio::select! {
            Some(written) = maybe(stdin.as_mut().map(|stdin| stdin.write(self.unwritten.as_slices().0))), if !self.unwritten.is_empty() => {
                self.unwritten.drain(..written.unwrap_or(self.unwritten.len()));
            }
            () = read(stdout, self.lines.input()) => {}
            () = read(stderr, &mut self.stderr), if stderr.is_some() => {}
        }
        if self.stderr.len() > KEPT_STDERR_BYTES {
            // Only whole lines are dropped, since the mask would miss a secret that is cut in two.
            self.stderr.drain(..memchr::memrchr(b'\n', &self.stderr).unwrap_or(self.stderr.len()));
        }
        let mut out = Vec::new();
        while let Some(line) = self.lines.next_line() {
            self.translator.line(line?, &mut out);
        }
        self.outputs.extend(out);
        Ok(())
    }

    async fn exit_error(&mut self) -> Error {
        if let Some(stderr) = &mut self.child.stderr {
            let mut rest = stderr.take(KEPT_STDERR_BYTES as u64);
            let _ = tokio::time::timeout(Duration::from_millis(200), rest.read_to_end(&mut self.stderr)).await;
        }
        let name = &self.name;
        let stderr = String::from_utf8_lossy(&self.stderr);
        let lines: Vec<&str> = stderr.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = lines[lines.len().saturating_sub(SHOWN_STDERR_LINES)..].join("\n");
        Error::new(Code::AgentDied, format!("{name} ended before it answered\n{last}").trim_end())
            .hint(format!("check that {name} starts by hand on that machine, and is signed in"))
    }

    /// Ends the agent and all that it started.
    pub async fn end(mut self) {
        self.child.stdin = None;
        // This waits for the end of its output, since its group must not be reaped before it is signalled.
        if let Some(stdout) = self.child.stdout.as_mut().filter(|_| self.has_conversation) {
            let _ = tokio::time::timeout(SAVING_TIME, tokio::io::copy(stdout, &mut tokio::io::sink())).await;
        }
        self.processes.end(Duration::from_secs(2)).await;
        if let Some(group) = &self.group {
            group.signal(Signal::KILL);
        }
        let _ = self.child.wait().await;
    }
}

/// Reads once, and drops the pipe at its end.
async fn read(pipe: &mut Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) {
    into.reserve(64 << 10);
    if let Some(reader) = pipe
        && !reader.read_buf(into).await.is_ok_and(|read| read > 0)
    {
        *pipe = None;
    }
}
