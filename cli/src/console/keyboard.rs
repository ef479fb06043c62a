//! Single keys and plain lines from the terminal. Output works as usual meanwhile.

use std::io::IsTerminal;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios};
use tokio::net::unix::pipe::Receiver;

pub const CONTROL_C: u8 = 3;

/// Puts the terminal back as it was when dropped.
pub struct Keyboard {
    /// The terminal, which tokio polls as if it were a pipe.
    terminal: Receiver,
    original: Termios,
    marks_pastes: bool,
}

impl Keyboard {
    /// A background job has a terminal too, but is stopped if it touches it.
    pub fn is_available() -> bool {
        std::io::stderr().is_terminal() && open_terminal().is_some()
    }

    pub fn open() -> Option<Self> {
        let terminal = open_terminal()?;
        Some(Self {
            marks_pastes: false,
            original: termios::tcgetattr(&terminal).ok()?,
            terminal: Receiver::from_owned_fd_unchecked(terminal).ok()?,
        })
    }

    /// From here on, Ctrl-C is a key like any other.
    fn set(&self, on: LocalModes) {
        let mut modes = self.original.clone();
        modes.local_modes = (modes.local_modes - LocalModes::ICANON - LocalModes::ECHO - LocalModes::ISIG) | on;
        // Ctrl-S is a key of the editor, and must not stop the output.
        modes.input_modes -= InputModes::IXON;
        if on.contains(LocalModes::ICANON) {
            modes.special_codes[SpecialCodeIndex::VEOL] = CONTROL_C;
        } else {
            modes.special_codes[SpecialCodeIndex::VMIN] = 1;
            modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        }
        let _ = termios::tcsetattr(&self.terminal, OptionalActions::Now, &modes);
    }

    pub fn expect_keys(&self) {
        self.set(LocalModes::empty());
    }

    /// Has the terminal say where a paste begins and ends, for as long as this is open.
    #[must_use]
    pub fn marking_pastes(mut self) -> Self {
        self.mark_pastes(true);
        self
    }

    pub fn mark_pastes(&mut self, is_wanted: bool) {
        let code = if is_wanted { b"\x1b[?2004h" } else { b"\x1b[?2004l" };
        if self.marks_pastes != is_wanted && rustix::io::write(&self.terminal, code).is_ok() {
            self.marks_pastes = is_wanted;
        }
    }

    /// What was typed before a question can't be meant as its answer.
    pub fn discard_typed(&self) {
        let _ = termios::tcflush(&self.terminal, QueueSelector::IFlush);
    }

    pub fn expect_line(&self, is_secret: bool) {
        self.set(LocalModes::ICANON | if is_secret { LocalModes::ECHONL } else { LocalModes::ECHO });
    }

    /// Typing shows nothing. Ctrl-C is a signal.
    pub fn expect_typing(&self) {
        self.set(LocalModes::ISIG);
    }

    /// Every key and every byte of output goes as it is, for a program in another terminal.
    pub fn pass_through(&self) {
        let mut modes = self.original.clone();
        modes.make_raw();
        let _ = termios::tcsetattr(&self.terminal, OptionalActions::Now, &modes);
    }

    /// The keys or the line that came next. Empty at the end of input. Safe to cancel.
    pub async fn read(&self) -> Vec<u8> {
        let mut typed = [0; 4096];
        while self.terminal.readable().await.is_ok() {
            match self.terminal.try_read(&mut typed) {
                Err(cause) if cause.kind() == std::io::ErrorKind::WouldBlock => {}
                read => return typed[..read.unwrap_or(0)].to_vec(),
            }
        }
        Vec::new()
    }
}

/// The controlling terminal, if this process is in its foreground. It is opened by its own name where a standard
/// stream gives that, since macOS can't poll `/dev/tty`.
fn open_terminal() -> Option<OwnedFd> {
    let (stdin, stdout, stderr) = (std::io::stdin(), std::io::stdout(), std::io::stderr());
    let names = [stdin.as_fd(), stderr.as_fd(), stdout.as_fd()].map(|stream| termios::ttyname(stream, Vec::new()));
    names.into_iter().flatten().chain([c"/dev/tty".to_owned()]).find_map(|name| {
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let terminal = rustix::fs::open(name, flags, Mode::empty()).ok()?;
        (termios::tcgetpgrp(&terminal).ok()? == drover_system::process::own_group()?).then_some(terminal)
    })
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        self.mark_pastes(false);
        let _ = termios::tcsetattr(&self.terminal, OptionalActions::Now, &self.original);
    }
}
