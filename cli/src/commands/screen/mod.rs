//! `attach` and `log` for a session whose agent runs in a terminal.

mod why;

use std::cell::{Cell, RefCell};
use std::io::IsTerminal;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_client::Window;
use drover_protocol::domain::screen::{Screen, ScreenOutput, ScreenStep};
use drover_protocol::domain::setup::TerminalSize;
use drover_protocol::domain::state::State;
use drover_protocol::host::{Link, Resume, SessionView, ViewScreen};
use drover_protocol::{Code, Error, Result};
use drover_system::identity;
use tokio::signal::unix::SignalKind;
use tokio::sync::mpsc;

pub use self::why::{WhyArgs, why};
use super::{Context, Exit};
use crate::client::Client;
use crate::console::{self, Keyboard, listen, write_codes};
use crate::show::style::{PLAIN, paint};

/// Ctrl-]
const DETACH: u8 = 0x1d;
const RETRY: Duration = Duration::from_millis(300);

fn size() -> Option<TerminalSize> {
    console::size_of(std::io::stdout())
}

async fn step(client: &mut Client, session: &SessionView, step: ScreenStep) -> Result<ScreenOutput> {
    client.call(&ViewScreen(Screen { session_id: session.id.clone(), step })).await
}

/// The keyboard, if this session is to be shown as a terminal.
pub fn keyboard_for(context: &Context, session: &SessionView) -> Option<Keyboard> {
    let is_at_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    (session.terminal && !context.json && is_at_terminal).then(Keyboard::open)?
}

pub async fn attach(context: &mut Context, session: SessionView, keyboard: Keyboard) -> Exit {
    let mut resized = listen(SignalKind::window_change())?;
    let mut terminated = listen(SignalKind::terminate())?;
    let client = &mut context.client;
    let name = &session.name;
    if session.link == Link::Up && !step(client, &session, ScreenStep::Explain).await?.is_live {
        if session.state == State::Paused {
            return Err(Error::new(Code::InUse, format!("{name} is paused, and its agent is not running"))
                .hint(format!("drover resume {name}")));
        }
        client.call(&Resume { session: session.id.clone(), caller_env: Some(identity::env()) }).await?;
    }
    console::remark("Ctrl-] leaves the session running.");
    keyboard.pass_through();
    let window = RefCell::new(Window::new(size().unwrap_or(TerminalSize { columns: 80, rows: 24 })));
    let mut key_client = Client::new(client.home.clone());
    let (typed, mut untyped) = mpsc::unbounded_channel();
    let is_cut_off = Cell::new(false);
    let _ = typed.send(Vec::new());
    let showing = async {
        let mut after = None;
        loop {
            match step(client, &session, ScreenStep::Watch { after }).await {
                Ok(ScreenOutput { picture: Some(picture), .. }) => {
                    if is_cut_off.replace(false) {
                        let _ = typed.send(Vec::new());
                    }
                    write_codes(&window.borrow_mut().draw(&picture));
                    after = Some(picture.seen);
                }
                Ok(_) => return Ok(()),
                Err(error)
                    if error.code.exit_code() == Code::Unreachable.exit_code() || error.code == Code::DiskFull =>
                {
                    is_cut_off.set(true);
                    write_codes(
                        &window.borrow_mut().banner(&format!(" Waiting, and taking no keys but Ctrl-]: {error} ")),
                    );
                    tokio::time::sleep(RETRY).await;
                }
                Err(error) => return Err(error),
            }
        }
    };
    let typing = async {
        while let Some(mut keys) = untyped.recv().await {
            keys.extend(std::iter::from_fn(|| untyped.try_recv().ok()).flatten());
            let is_last = keys.iter().position(|key| *key == DETACH).inspect(|at| keys.truncate(*at)).is_some();
            // Keys are dropped while the link is down, since they would later reach a screen that has changed.
            if !is_cut_off.get() {
                let _ = step(
                    &mut key_client,
                    &session,
                    ScreenStep::Type { keys: BASE64_STANDARD.encode(keys), size: size() },
                )
                .await;
            }
            if is_last {
                break;
            }
        }
    };
    let reading = async {
        loop {
            let keys = tokio::select! {
                keys = keyboard.read() => if keys.is_empty() { vec![DETACH] } else { keys },
                _ = terminated.recv() => vec![DETACH],
                _ = resized.recv() => {
                    if let Some(size) = size() {
                        window.borrow_mut().resize(size);
                    }
                    Vec::new()
                }
            };
            let is_last = keys.contains(&DETACH);
            let _ = typed.send(keys);
            if is_last {
                // The keys before it get a moment to arrive.
                return tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    };
    let has_ended = tokio::select! {
        shown = showing => shown.map(|()| true),
        () = typing => Ok(false),
        () = reading => Ok(false),
    };
    write_codes(&window.borrow_mut().close());
    drop(keyboard);
    console::remark(&match has_ended? {
        true => format!("{name} has ended; drover log {name} shows its last screen"),
        false => format!("{name} goes on; drover attach {name} shows it again"),
    });
    Ok(0)
}

/// Prints the terminal's text. Returns false if the machine can't give it, and the journal has to be shown instead.
pub async fn print_text(context: &mut Context, session: &SessionView, tail: Option<u64>) -> bool {
    if !session.terminal || context.json || session.link != Link::Up {
        return false;
    }
    let Ok(ScreenOutput { text: Some(text), .. }) = step(&mut context.client, session, ScreenStep::Text).await else {
        return false;
    };
    let skipped = tail.map_or(0, |tail| text.lines().count().saturating_sub(tail as usize));
    console::print(&text.lines().skip(skipped).map(|line| paint(PLAIN, line) + "\n").collect::<String>());
    true
}
