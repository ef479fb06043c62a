//! Runs a program to its end, on the calling thread.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Output};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::process::{self, Group, Signal};

/// How often a running program's [`Cancel`] is read.
const POLL: Duration = Duration::from_millis(20);

/// The children that a thread waits for, with their status if [`process::reap`] got it first.
static AWAITED: Mutex<BTreeMap<u32, Option<ExitStatus>>> = Mutex::new(BTreeMap::new());

pub(crate) fn awaited() -> MutexGuard<'static, BTreeMap<u32, Option<ExitStatus>>> {
    AWAITED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lets another thread end a job.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Gives `input` to a piped stdin. None if the program had to be ended after `limit`.
pub fn run(command: Command, input: &[u8], limit: Duration) -> io::Result<Option<Output>> {
    run_unless(&Cancel::default(), command, input, limit)
}

/// Like [`run`], and also returns None if the program was cancelled.
pub fn run_unless(cancel: &Cancel, mut command: Command, input: &[u8], limit: Duration) -> io::Result<Option<Output>> {
    if cancel.is_set() {
        return Ok(None);
    }
    process::detach(&mut command);
    let (mut child, group) = {
        let mut awaited = awaited();
        let child = command.spawn()?;
        awaited.insert(child.id(), None);
        let group = Group::led_by(child.id());
        (child, group)
    };
    let (ended, end) = mpsc::channel::<()>();
    std::thread::scope(|threads| {
        if let Some(mut stdin) = child.stdin.take().filter(|_| !input.is_empty()) {
            threads.spawn(move || stdin.write_all(input));
        }
        let watchdog = threads.spawn(move || {
            let began = Instant::now();
            let is_running_after = |wait| end.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            while is_running_after(POLL) {
                if cancel.is_set() || began.elapsed() >= limit {
                    // SIGTERM comes first, on which git takes its lock files away.
                    group.signal(Signal::TERM);
                    if is_running_after(Duration::from_secs(2)) {
                        group.signal(Signal::KILL);
                    }
                    return true;
                }
            }
            false
        });
        let stderr = child.stderr.take();
        let stderr = threads.spawn(move || read_all(stderr));
        let stdout = read_all(child.stdout.take());
        let stderr = stderr.join().unwrap_or_else(|_| Ok(Vec::new()));
        let status = wait_for(&mut child);
        drop(ended);
        if watchdog.join().unwrap_or(true) {
            return Ok(None);
        }
        Ok(Some(Output { status: status?, stdout: stdout?, stderr: stderr? }))
    })
}

fn read_all(pipe: Option<impl Read>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn wait_for(child: &mut Child) -> io::Result<ExitStatus> {
    let waited = child.wait();
    awaited().remove(&child.id()).flatten().map_or(waited, Ok)
}
