//! Installs and sign-ins that the user follows in a terminal. Each ends with this sidecar, or when nobody reads it.

use std::collections::{HashMap, VecDeque};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_protocol::domain::setup::{TerminalOutput, TerminalSize, TerminalStep};
use drover_protocol::ids::SessionId;
use drover_protocol::sidecar::Terminal;
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};
use drover_system::process::{self, Group, SessionProcesses, Signal};
use drover_system::pty::Pty;
use tokio::process::Child;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout};

/// A sidecar answers every command before it leaves, so no read waits long.
const READ_TIMEOUT: Duration = Duration::from_secs(3);
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

type StepRequest = (TerminalStep, oneshot::Sender<TerminalOutput>);

#[derive(Default)]
pub struct Terminals(Mutex<HashMap<String, mpsc::UnboundedSender<StepRequest>>>);

impl Terminals {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, mpsc::UnboundedSender<StepRequest>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `marker` is the session id in the command's environment.
    pub fn open(&self, id: String, mut command: Command, size: TerminalSize, marker: &SessionId) -> Result<Done> {
        let mut open = self.lock();
        open.retain(|_, requests| !requests.is_closed());
        if open.contains_key(&id) {
            return Ok(Done {});
        }
        let pty = Pty::attach(&mut command, size).map_err(|cause| Error::io("open a terminal", cause))?;
        process::end_with_parent(&mut command);
        let child =
            tokio::process::Command::from(command).spawn().map_err(|cause| Error::io("start the program", cause))?;
        let (sender, requests) = mpsc::unbounded_channel();
        tokio::spawn(serve(pty, child, SessionProcesses::orphans_of(marker), requests));
        open.insert(id, sender);
        Ok(Done {})
    }

    pub async fn step(&self, Terminal { terminal_id, step }: Terminal) -> Result<TerminalOutput> {
        let (reply, replied) = oneshot::channel();
        if let Some(requests) = self.lock().get(&terminal_id) {
            let _ = requests.send((step, reply));
        } else {
            drop(reply);
        }
        let gone = |_| {
            Error::new(Code::Interrupted, "the terminal has closed, as it does when the link drops")
                .hint("run the command again")
        };
        replied.await.map_err(gone)
    }
}

async fn serve(
    pty: Pty,
    mut child: Child,
    processes: SessionProcesses,
    mut requests: mpsc::UnboundedReceiver<StepRequest>,
) {
    let mut buffer = vec![0; 32 << 10];
    let mut keys = VecDeque::new();
    let mut reader = None;
    let mut due = Instant::now() + IDLE_TIMEOUT;
    let mut is_open = true;
    let mut exit_code = None;
    let last_reply = loop {
        let output = tokio::select! {
            biased;
            request = requests.recv() => {
                let Some((step, reply)) = request else { break None };
                match step {
                    TerminalStep::Read => {
                        reader = Some(reply);
                        due = Instant::now() + READ_TIMEOUT;
                        continue;
                    }
                    TerminalStep::Close => break Some(reply),
                    TerminalStep::Type { keys: typed } => keys.extend(BASE64_STANDARD.decode(typed).unwrap_or_default()),
                    TerminalStep::Resize { size } => drop(pty.resize(size)),
                }
                let _ = reply.send(TerminalOutput::default());
                continue;
            }
            typed = pty.write(keys.as_slices().0), if !keys.is_empty() => {
                keys.drain(..typed.unwrap_or(keys.len()));
                continue;
            }
            read = pty.read(&mut buffer), if reader.is_some() && is_open => {
                is_open = read.as_ref().is_ok_and(|&read| read > 0);
                &buffer[..read.unwrap_or(0)]
            }
            status = child.wait(), if exit_code.is_none() => {
                exit_code = Some(status.ok().and_then(|it| it.code().or_else(|| Some(128 + it.signal()?))).unwrap_or(1));
                continue;
            }
            // A browser that a login has started may keep the terminal open.
            () = tokio::time::sleep(Duration::from_millis(100)), if reader.is_some() && exit_code.is_some() => break reader,
            () = sleep_until(due) => &[][..],
        };
        let Some(reader) = reader.take() else { break None };
        let _ = reader.send(TerminalOutput { output: BASE64_STANDARD.encode(output), exit_code: None });
        due = Instant::now() + IDLE_TIMEOUT;
    };
    drop(pty);
    if exit_code.is_none() {
        // The terminal hangs up on the program alone, and a script acts on that only once its command has ended.
        if let Some(leader) = child.id() {
            Group::led_by(leader).signal(Signal::HUP);
        }
        // It gets some time to clean up.
        let _ = timeout(Duration::from_secs(5), child.wait()).await;
        processes.end(Duration::from_secs(2)).await;
    }
    if let Some(reply) = last_reply {
        let _ = reply.send(TerminalOutput { output: String::new(), exit_code });
    }
}
