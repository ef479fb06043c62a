//! One program, in a terminal or behind pipes. Its output waits in its pipe until the user reads it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_protocol::domain::folder::ProgramOutput;
use drover_protocol::domain::setup::TerminalSize;
use drover_protocol::{Code, Error, Result};
use drover_system::process::{self, SessionProcesses};
use drover_system::pty::Pty;
use tokio::io::AsyncReadExt;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{Mutex, mpsc, watch};
use tokio::time::timeout;

const READ_TIMEOUT: Duration = Duration::from_secs(3);
const GRACE: Duration = Duration::from_secs(2);
/// A process that the program has left behind may keep its output open. So that ends after this much silence.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_millis(100);
const CHUNK_BYTES: usize = 64 << 10;
const WAITING_CHUNKS: usize = 16;

pub struct Prepared {
    /// The session id in its environment.
    pub marker: String,
    pub command: Command,
    pub terminal: Option<TerminalSize>,
    /// Why variables of the folder are missing.
    pub warnings: String,
}

enum Chunk {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Exit(i32),
}

enum Source {
    Terminal(Arc<Pty>),
    Stdout(ChildStdout),
    Stderr(ChildStderr),
}

pub struct Running {
    marker: String,
    chunks: Mutex<mpsc::Receiver<Chunk>>,
    pty: Option<Arc<Pty>>,
    stdin: Mutex<Option<ChildStdin>>,
}

impl Prepared {
    /// A program that can't be started says so on stderr, and exits as it would in a shell.
    pub fn start(self) -> Running {
        let Self { marker, command, terminal, warnings } = self;
        let (sender, chunks) = mpsc::channel(WAITING_CHUNKS);
        let mut running = Running { marker, chunks: chunks.into(), pty: None, stdin: None.into() };
        // The channel has room for these first chunks.
        let say = |chunk| drop(sender.try_send(chunk));
        say(Chunk::Stderr(warnings.into_bytes()));
        let name = command.get_program().display().to_string();
        match spawn(command, terminal) {
            Ok((mut child, pty)) => {
                running.stdin = child.stdin.take().into();
                running.pty = pty.map(Arc::new);
                tokio::spawn(follow(child, running.pty.clone(), sender));
            }
            Err(cause) => {
                say(Chunk::Stderr(format!("can't run {name}: {cause}\n").into_bytes()));
                say(Chunk::Exit(if cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 }));
            }
        }
        running
    }
}

fn spawn(mut command: Command, terminal: Option<TerminalSize>) -> io::Result<(Child, Option<Pty>)> {
    let pty = terminal.map(|size| Pty::attach(&mut command, size)).transpose()?;
    if pty.is_none() {
        process::detach(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
    }
    process::end_with_parent(&mut command);
    Ok((tokio::process::Command::from(command).spawn()?, pty))
}

/// Sends the program's output, and then its exit code.
async fn follow(mut child: Child, pty: Option<Arc<Pty>>, chunks: mpsc::Sender<Chunk>) {
    let exited = watch::Sender::new(false);
    let stdout = pty.map(Source::Terminal).or(child.stdout.take().map(Source::Stdout));
    let stderr = child.stderr.take().map(Source::Stderr);
    let wait = async {
        let status = child.wait().await.ok();
        exited.send_replace(true);
        status.and_then(|status| status.code().or_else(|| Some(128 + status.signal()?))).unwrap_or(1)
    };
    let (code, (), ()) = tokio::join!(wait, copy(stdout, &chunks, &exited), copy(stderr, &chunks, &exited));
    // Nobody may be left to read it.
    let _ = chunks.send(Chunk::Exit(code)).await;
}

async fn copy(source: Option<Source>, chunks: &mpsc::Sender<Chunk>, exited: &watch::Sender<bool>) {
    let Some(mut source) = source else { return };
    let mut buffer = vec![0; CHUNK_BYTES];
    let mut exited = exited.subscribe();
    loop {
        let read = async {
            match &mut source {
                Source::Terminal(pty) => pty.read(&mut buffer).await,
                Source::Stdout(pipe) => pipe.read(&mut buffer).await,
                Source::Stderr(pipe) => pipe.read(&mut buffer).await,
            }
        };
        let silence_after_exit = async {
            drop(exited.wait_for(|&has_exited| has_exited).await);
            tokio::time::sleep(LAST_OUTPUT_TIMEOUT).await;
        };
        let length = tokio::select! {
            biased;
            read = read => read.unwrap_or(0),
            () = silence_after_exit => 0,
        };
        let chunk = if matches!(source, Source::Stderr(_)) { Chunk::Stderr } else { Chunk::Stdout };
        if length == 0 || chunks.send(chunk(buffer[..length].to_vec())).await.is_err() {
            return;
        }
    }
}

impl Running {
    pub async fn read(&self) -> ProgramOutput {
        let mut chunks = Vec::new();
        let mut receiver = self.chunks.lock().await;
        // With none in time, the reply is empty.
        let _ = timeout(READ_TIMEOUT, receiver.recv_many(&mut chunks, WAITING_CHUNKS)).await;
        let [mut stdout, mut stderr] = [Vec::new(), Vec::new()];
        let mut exit_code = None;
        for chunk in chunks {
            match chunk {
                Chunk::Stdout(bytes) => stdout.extend(bytes),
                Chunk::Stderr(bytes) => stderr.extend(bytes),
                Chunk::Exit(code) => exit_code = Some(code),
            }
        }
        ProgramOutput { stdout: BASE64_STANDARD.encode(stdout), stderr: BASE64_STANDARD.encode(stderr), exit_code }
    }

    /// `input` is in base64. With none, a pipe is closed.
    pub async fn write(&self, input: &str) -> Result<()> {
        let input =
            BASE64_STANDARD.decode(input).map_err(|_| Error::new(Code::BadRequest, "the input is not base64"))?;
        let failed = |cause| Error::io("write to the program", cause);
        let mut stdin = self.stdin.lock().await;
        let mut rest = &input[..];
        while let Some(pty) = self.pty.as_ref().filter(|_| !rest.is_empty()) {
            rest = &rest[pty.write(rest).await.map_err(failed)?..];
        }
        stdin.take_if(|_| input.is_empty());
        match stdin.as_mut() {
            Some(pipe) => pipe.write_all(&input).await.map_err(failed),
            None => Ok(()),
        }
    }

    pub fn resize(&self, size: TerminalSize) {
        // It keeps its old size if this fails.
        drop(self.pty.as_ref().map(|pty| pty.resize(size)));
    }

    pub async fn end(&self) {
        SessionProcesses::orphans_of(&self.marker).end(GRACE).await;
    }
}
