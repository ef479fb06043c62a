//! Joins this process's streams, or its terminal, to a program on a session's machine.

use std::io::IsTerminal;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_client::Client;
use drover_protocol::domain::folder::{ProgramOutput, ProgramStep};
use drover_protocol::domain::setup::TerminalSize;
use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::host::{OpenProgram, Program, SessionView};
use drover_protocol::{Code, Error, Result};
use drover_system::{clock, identity};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::signal::unix::SignalKind;

use crate::commands::{Context, Exit};
use crate::console::{self, Keyboard, listen};

const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(60);
/// With the link down, the program has ended anyway.
const END_TIMEOUT: Duration = Duration::from_secs(5);
const AS_IF_BY_SIGPIPE: u8 = 141;

/// One connection to the host, for one kind of step.
struct Steps {
    client: Client,
    machine: String,
    program_id: String,
}

impl Steps {
    async fn take(&mut self, step: ProgramStep) -> Result<ProgramOutput> {
        self.client
            .call(&Program { machine: Some(self.machine.clone()), program_id: self.program_id.clone(), step })
            .await
    }
}

fn size() -> TerminalSize {
    console::size_of(std::io::stdout()).unwrap_or(TerminalSize { columns: 80, rows: 24 })
}

/// Without `words` it runs the user's shell. Returns the program's exit code.
pub async fn run(context: &mut Context, session: &SessionView, words: Vec<String>) -> Exit {
    let is_at_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && !context.json;
    let keyboard = Keyboard::open().filter(|_| is_at_terminal);
    let program_id = clock::new_id();
    let terminal = keyboard.as_ref().map(|_| size());
    let caller_env = Some(identity::env());
    context
        .client
        .call(&OpenProgram { session: session.id.clone(), program_id: program_id.clone(), words, terminal, caller_env })
        .await?;
    let mut interrupted = listen(SignalKind::interrupt())?;
    let mut terminated = listen(SignalKind::terminate())?;
    let mut hung_up = listen(SignalKind::hangup())?;
    keyboard.iter().for_each(Keyboard::pass_through);
    let steps = || Steps {
        client: Client::new(context.client.home.clone()),
        machine: session.machine.clone(),
        program_id: program_id.clone(),
    };
    let exit = tokio::select! {
        exit = show_output(steps(), context.json) => exit,
        exit = pass_input(steps(), keyboard.as_ref()) => exit,
        exit = keep_alive(steps()) => exit,
        _ = interrupted.recv() => Ok(Code::Interrupted.exit_code()),
        _ = terminated.recv() => Ok(143),
        _ = hung_up.recv() => Ok(129),
    };
    drop(keyboard);
    // This does nothing to a program that has ended by itself.
    let _ = tokio::time::timeout(END_TIMEOUT, steps().take(ProgramStep::End)).await;
    exit
}

async fn show_output(mut steps: Steps, json: bool) -> Exit {
    if !json {
        return copy_output(&mut steps, &mut tokio::io::stdout(), &mut tokio::io::stderr(), usize::MAX).await;
    }
    let [mut stdout, mut stderr] = [Vec::new(), Vec::new()];
    let exit_code = copy_output(&mut steps, &mut stdout, &mut stderr, MAX_LINE_BYTES).await?;
    let [stdout, stderr] = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
    console::print_json(&serde_json::json!({"exit_code": exit_code, "stdout": stdout, "stderr": stderr}));
    Ok(exit_code)
}

async fn copy_output(
    steps: &mut Steps,
    stdout: &mut (impl AsyncWrite + Unpin),
    stderr: &mut (impl AsyncWrite + Unpin),
    mut room: usize,
) -> Exit {
    loop {
        let output = steps.take(ProgramStep::Read).await?;
        let [out, errors] = [output.stdout, output.stderr].map(|text| BASE64_STANDARD.decode(text).unwrap_or_default());
        room = room.checked_sub(out.len() + errors.len()).ok_or_else(|| {
            Error::new(Code::TooLarge, format!("it has printed more than {} MiB", MAX_LINE_BYTES >> 20))
                .hint("leave --json out")
        })?;
        let written = async {
            stdout.write_all(&out).await?;
            stdout.flush().await?;
            stderr.write_all(&errors).await?;
            stderr.flush().await
        };
        match (written.await, output.exit_code) {
            (Err(cause), _) if cause.kind() == std::io::ErrorKind::BrokenPipe => return Ok(AS_IF_BY_SIGPIPE),
            (Err(cause), _) => return Err(Error::io("write the output", cause)),
            (Ok(()), Some(exit_code)) => return Ok(u8::try_from(exit_code).unwrap_or(u8::MAX)),
            (Ok(()), None) => {}
        }
    }
}

/// Never returns. If a step fails, so does the read of the output, or else the program has closed its input.
async fn pass_input(mut steps: Steps, keyboard: Option<&Keyboard>) -> Exit {
    let mut stdin = tokio::io::stdin();
    loop {
        let mut input = Vec::with_capacity(256 << 10);
        match keyboard {
            Some(keyboard) => input = keyboard.read().await,
            // Those keys are for whatever shows the output, such as a pager.
            None if std::io::stdin().is_terminal() => {}
            None => drop(stdin.read_buf(&mut input).await),
        }
        if steps.take(ProgramStep::Write { input: BASE64_STANDARD.encode(&input) }).await.is_err() || input.is_empty() {
            return std::future::pending().await;
        }
    }
}

/// Also passes a new size on. It returns only if signals can't be handled.
async fn keep_alive(mut steps: Steps) -> Exit {
    let mut resized = listen(SignalKind::window_change())?;
    loop {
        let step = tokio::select! {
            _ = resized.recv() => ProgramStep::Resize { size: size() },
            () = tokio::time::sleep(KEEP_ALIVE_INTERVAL) => ProgramStep::KeepAlive,
        };
        // If this fails, so does the read of the output, which reports it.
        let _ = steps.take(step).await;
    }
}
