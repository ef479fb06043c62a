//! Runs a program to its end, on the calling thread.

use std::io::{self, Write};
use std::process::{Command, Output};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::process::{self, Group, Signal};

/// Gives `input` to a piped stdin. None if the program had to be ended after `limit`.
pub fn run(mut command: Command, input: &[u8], limit: Duration) -> io::Result<Option<Output>> {
    process::detach(&mut command);
    let mut child = command.spawn()?;
    let (group, stdin, (ended, end)) = (Group::led_by(child.id()), child.stdin.take(), mpsc::channel::<()>());
    std::thread::scope(|threads| {
        if let Some(mut stdin) = stdin.filter(|_| !input.is_empty()) {
            threads.spawn(move || stdin.write_all(input));
        }
        let watchdog = threads.spawn(move || {
            // SIGTERM comes first, on which git takes its lock files away.
            let is_late = |wait| end.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            let was_late = is_late(limit);
            if was_late {
                group.signal(Signal::TERM);
                if is_late(Duration::from_secs(2)) {
                    group.signal(Signal::KILL);
                }
            }
            was_late
        });
        let output = child.wait_with_output();
        drop(ended);
        if watchdog.join().unwrap_or(true) { Ok(None) } else { output.map(Some) }
    })
}
