//! The user's terminal: what is written to it, and what is typed at it.

mod inline;
mod json_input;
mod keyboard;
mod programs;
mod reporter;
mod viewer;

use std::io::{IsTerminal, Write};
use std::os::fd::AsFd;

use drover_protocol::domain::setup::TerminalSize;
use drover_protocol::format::json;
use drover_protocol::{Error, Result};
use serde::Serialize;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub use self::json_input::JsonInput;
pub use self::keyboard::Keyboard;
pub use self::programs::{drover, editor_command, hand_over, page};
pub use self::reporter::{Reporter, ask, confirm};
pub use self::viewer::{Input, Role, SessionViewer};
use crate::show::style::{DIM, paint};
use crate::show::text;

/// None where that is no terminal, or one that doesn't know its size.
pub fn size_of(stream: impl AsFd) -> Option<TerminalSize> {
    let found = rustix::termios::tcgetwinsize(stream).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0)?;
    Some(TerminalSize { columns: found.ws_col, rows: found.ws_row })
}

/// That of stdout, if it is a terminal.
pub fn width() -> Option<usize> {
    size_of(std::io::stdout()).map(|size| size.columns.into())
}

/// Whether a user sees the output, and can type.
pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && Keyboard::is_available()
}

/// Whether the user has given the command from inside a git repository.
pub fn is_in_repository() -> bool {
    std::env::current_dir().is_ok_and(|here| here.ancestors().any(|folder| folder.join(".git").exists()))
}

pub fn listen(kind: SignalKind) -> Result<Signal> {
    signal(kind).map_err(|cause| Error::io("handle signals", cause))
}

/// For text that goes to stdout by another way than `print`.
fn in_wanted_colours(styled: &str) -> String {
    match anstream::AutoStream::choice(&std::io::stdout()) {
        anstream::ColorChoice::Never => anstream::adapter::strip_str(styled).to_string(),
        _ => styled.to_owned(),
    }
}

/// Writes styled text to stdout.
pub fn print(styled: &str) {
    let mut stdout = anstream::stdout().lock();
    or_exit(stdout.write_all(styled.as_bytes()).and_then(|()| stdout.flush()));
}

/// Draws on a terminal whose keyboard is being read. If it has closed, that read says so, and a draft can still be saved.
pub fn write_codes(codes: &str) {
    let mut stdout = std::io::stdout().lock();
    let _ = stdout.write_all(codes.as_bytes()).and_then(|()| stdout.flush());
}

/// For text that a program may want byte for byte. A terminal gets it `styled`, and so inert.
pub fn print_unless_piped(text: &str, styled: fn(&str) -> String) {
    if std::io::stdout().is_terminal() {
        return print(&styled(text));
    }
    print_bytes(text.as_bytes());
}

/// Only where stdout is no terminal.
pub fn print_bytes(bytes: &[u8]) {
    or_exit(std::io::stdout().lock().write_all(bytes));
}

/// Shows styled lines in place of all that a terminal shows, as many as fit. Elsewhere they follow the last ones.
pub fn fill_screen(styled: &str) {
    let Ok(size) = rustix::termios::tcgetwinsize(std::io::stdout()) else { return print(&format!("{styled}\n")) };
    let room = if size.ws_row > 1 { usize::from(size.ws_row) - 1 } else { usize::MAX };
    let rows: String = in_wanted_colours(styled).lines().take(room).map(|line| format!("\x1b[2K{line}\n")).collect();
    // Home, no wrapping, the rows, and erase the rest.
    let mut stdout = std::io::stdout().lock();
    or_exit(write!(stdout, "\x1b[H\x1b[?7l{rows}\x1b[?7h\x1b[J").and_then(|()| stdout.flush()));
}

/// Writes styled text to stderr.
pub fn eprint(styled: &str) {
    let _ = anstream::stderr().lock().write_all(styled.as_bytes());
}

/// A remark that is no part of a command's output.
pub fn remark(text: &str) {
    eprint(&(paint(DIM, text) + "\n"));
}

pub fn print_json(value: &impl Serialize) {
    print_json_lines(&json::line(value));
}

pub fn print_json_lines(lines: &[u8]) {
    static IS_TERMINAL: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| std::io::stdout().is_terminal());
    let inert = IS_TERMINAL.then(|| text::inert_json(&String::from_utf8_lossy(lines)));
    or_exit(std::io::stdout().lock().write_all(inert.as_ref().map_or(lines, String::as_bytes)));
}

/// With nowhere to write, there is nothing left to do. Sessions go on regardless.
fn or_exit(written: std::io::Result<()>) {
    const AS_IF_BY_SIGPIPE: i32 = 141;
    match written {
        Ok(()) => {}
        Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => std::process::exit(AS_IF_BY_SIGPIPE),
        Err(cause) => {
            eprint(&format!("error: can't write the output: {cause}\n"));
            std::process::exit(1);
        }
    }
}
