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

const END_OF_INPUT: u8 = 4;
const INTERRUPTED: i32 = 130;

fn size() -> TerminalSize {
    console::size_of(std::io::stderr()).unwrap_or(TerminalSize { columns: 200, rows: 50 })
}

/// Returns the program's exit code.
pub async fn attend(context: &mut Context, chore: SetupTask, subject: Subject) -> Result<i32> {
    let (mut control_c, mut resized) = (listen(SignalKind::interrupt())?, listen(SignalKind::window_change())?);
    let (machine, terminal_id) = (subject.machine.clone(), clock::new_id());
    let order = |step| Terminal { machine: machine.clone(), terminal_id: terminal_id.clone(), step };
    let keyboard = Keyboard::open().filter(|_| std::io::stdin().is_terminal());
    keyboard.iter().for_each(Keyboard::pass_through);
    context.client.call(&OpenTerminal { terminal_id: terminal_id.clone(), chore, size: size(), subject }).await?;
    let mut typist = Client::new(context.client.home.clone());
    let showing = async {
        loop {
            let read = context.client.call(&order(TerminalStep::Read)).await?;
            let _ = std::io::stderr().write_all(&BASE64_STANDARD.decode(read.output).unwrap_or_default());
            if let Some(code) = read.exit_code {
                return Ok(code);
            }
        }
    };
    let typing = async {
        // An install has no use for a script's stdin.
        let (mut stdin, mut is_open) = (tokio::io::stdin(), keyboard.is_some() || chore != SetupTask::Install);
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
            // What keeps a key from arriving ends the reading too.
            let _ = typist.call(&order(step)).await;
        }
    };
    let code: Result<i32> = tokio::select! {
        code = showing => code,
        code = typing => code,
        _ = control_c.recv() => Ok(INTERRUPTED),
    };
    if code == Ok(INTERRUPTED) {
        let _ = typist.call(&order(TerminalStep::Close)).await;
        return Err(Error::new(Code::Interrupted, "interrupted"));
    }
    code
}
