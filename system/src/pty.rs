//! Runs a program in a new pseudo-terminal.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use drover_protocol::domain::setup::TerminalSize;
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::termios::{self, Winsize};
use rustix::{process, pty};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// The master side. Dropping it sends the program a hang-up.
#[derive(Debug)]
pub struct Pty(AsyncFd<OwnedFd>);

/// Makes this process lead a new session in the terminal on its stdin.
#[allow(unsafe_code)]
pub fn take_over() -> io::Result<()> {
    // SAFETY: Rust keeps stdin open. `io::stdin` may allocate, which is not safe between fork and exec.
    let stdin = unsafe { BorrowedFd::borrow_raw(0) };
    Ok(process::setsid().and_then(|_| process::ioctl_tiocsctty(stdin))?)
}

impl Pty {
    /// Makes a new terminal the stdio of `command`, which will lead a session of its own in it.
    /// The end of the output is seen only once `command` has been spawned and dropped.
    #[allow(unsafe_code)]
    pub fn attach(command: &mut Command, size: TerminalSize) -> io::Result<Self> {
        let pty = Self::offer(command, size)?;
        // SAFETY: these are two system calls, which may run between fork and exec.
        unsafe { command.pre_exec(take_over) };
        Ok(pty)
    }

    /// Like [`Self::attach`], but a descendant of the command has to call [`take_over`].
    #[allow(unsafe_code)]
    pub fn offer(command: &mut Command, size: TerminalSize) -> io::Result<Self> {
        let ours = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
        pty::grantpt(&ours)?;
        pty::unlockpt(&ours)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
        command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs);
        rustix::io::ioctl_fionbio(&ours, true)?;
        // SAFETY: the descriptor is owned, so it stays open and the same.
        let pty = Self(unsafe { AsyncFd::register(ours) }?);
        pty.resize(size).map(|()| pty)
    }

    pub fn resize(&self, TerminalSize { columns, rows }: TerminalSize) -> io::Result<()> {
        Ok(termios::tcsetwinsize(&self.0, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })?)
    }

    /// Gives 0 once no process holds the terminal. Safe to cancel.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = |ours: &OwnedFd| match rustix::io::read(ours, &mut *buffer) {
            Err(Errno::IO) => Ok(0),
            read => Ok(read?),
        };
        self.0.async_io(Interest::READABLE, read).await
    }

    /// Types some of `keys`, and says how many. Safe to cancel.
    pub async fn write(&self, keys: &[u8]) -> io::Result<usize> {
        self.0.async_io(Interest::WRITABLE, |ours| Ok(rustix::io::write(ours, keys)?)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_program_has_the_terminal_with_its_size_and_its_keys() {
        let mut command = Command::new("sh");
        command.args(["-c", "read word </dev/tty; stty size; echo \"got $word\""]);
        let pty = Pty::attach(&mut command, TerminalSize { columns: 80, rows: 24 }).unwrap();
        let mut child = command.spawn().unwrap();
        drop(command);
        pty.resize(TerminalSize { columns: 99, rows: 33 }).unwrap();
        assert_eq!(pty.write(b"baa\r").await.unwrap(), 4);
        let mut screen = Vec::new();
        let mut buffer = [0; 64];
        while let read @ 1.. = pty.read(&mut buffer).await.unwrap() {
            screen.extend(&buffer[..read]);
        }
        assert_eq!(String::from_utf8(screen).unwrap(), "baa\r\n33 99\r\ngot baa\r\n");
        assert!(child.wait().unwrap().success());
    }
}
