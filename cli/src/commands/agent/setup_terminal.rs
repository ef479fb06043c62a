//! Joins the user's terminal to one on the agent's machine. It shows a vendor's installer or login
//! as that program draws it, and never a model's text.

use std::io::{IsTerminal, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_protocol::domain::setup::{SetupTask, TerminalSize, TerminalStep};
use drover_protocol::host::{OpenTerminal, Subject, Terminal};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use tokio::io::AsyncReadExt;
use tokio::signal::unix::SignalKind;

use crate::client::Client;
use crate::commands::Context;
use crate::console::{self, Keyboard, listen};
use crate::show::plain_lines::PlainLines;

const END_OF_INPUT: u8 = 4;
const INTERRUPTED: i32 = 130;

fn size() -> TerminalSize {
    console::size_of(std::io::stderr()).unwrap_or(TerminalSize { columns: 200, rows: 50 })
}

/// Returns the program's exit code.
pub async fn run(context: &mut Context, task: SetupTask, subject: Subject) -> Result<i32> {
    let mut control_c = listen(SignalKind::interrupt())?;
    let mut resized = listen(SignalKind::window_change())?;
    let machine = subject.machine.clone();
    let terminal_id = clock::new_id();
    let command = |step| Terminal { machine: machine.clone(), terminal_id: terminal_id.clone(), step };
    let keyboard = Keyboard::open().filter(|_| std::io::stdin().is_terminal());
    if let Some(keyboard) = &keyboard {
        keyboard.pass_through();
    }
    context.client.call(&OpenTerminal { terminal_id: terminal_id.clone(), chore: task, size: size(), subject }).await?;
    let mut key_client = Client::new(context.client.home.clone());
    let showing = async {
        let mut plain = (!std::io::stderr().is_terminal()).then(PlainLines::default);
        loop {
            let read = context.client.call(&command(TerminalStep::Read)).await?;
            let mut output = BASE64_STANDARD.decode(read.output).unwrap_or_default();
            if let Some(plain) = &mut plain {
                // A read that brings nothing has waited for seconds, so an unfinished line is a question.
                output = if output.is_empty() { plain.unfinished() } else { plain.finished(&output) }.into_bytes();
            }
            let _ = std::io::stderr().write_all(&output);
            if let Some(code) = read.exit_code {
                return Ok(code);
            }
        }
    };
    let typing = async {
        // An install has no use for a script's stdin.
        let mut stdin = tokio::io::stdin();
        let mut is_open = keyboard.is_some() || task != SetupTask::Install;
        loop {
            let keys = async {
                let mut piped = Vec::with_capacity(4096);
                match &keyboard {
                    Some(keyboard) => keyboard.read().await,
                    None => stdin.read_buf(&mut piped).await.map(|_| piped).unwrap_or_default(),
                }
            };
            let step = tokio::select! {
                keys = keys, if is_open => {
                    is_open = !keys.is_empty();
                    TerminalStep::Type { keys: BASE64_STANDARD.encode(if is_open { keys } else { vec![END_OF_INPUT] }) }
                }
                _ = resized.recv() => TerminalStep::Resize { size: size() },
            };
            // If this fails, so does the read of the output, which reports it.
            let _ = key_client.call(&command(step)).await;
        }
    };
    let code: Result<i32> = tokio::select! {
        code = showing => code,
        code = typing => code,
        _ = control_c.recv() => Ok(INTERRUPTED),
    };
    if code == Ok(INTERRUPTED) {
        let _ = key_client.call(&command(TerminalStep::Close)).await;
        return Err(Error::new(Code::Interrupted, "interrupted"));
    }
    code
}
