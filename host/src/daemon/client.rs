//! One client's connection. Each command runs as a task, and waits if the client reads slowly.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use drover_protocol::command::{Command, Reply};
use drover_protocol::frame::{Frame, NoNote};
use drover_protocol::host::{AcceptLoss, HostNote, Progress};
use drover_protocol::{Code, Error, PROTOCOL_VERSION, Result, json};
use drover_system::clock;
use drover_system::duplex::Duplex;
use serde::Serialize;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::sync::{Semaphore, mpsc, watch};

use super::commands::{self, Questions};
use super::origin::Origin;
use super::{Ending, Host};
use crate::authority::Member;

/// Past this many commands at once, a connection's next one is refused.
const COMMANDS_AT_ONCE: usize = 1024;

/// How often a client that has closed its input is checked for having ended.
const PROBE_INTERVAL: Duration = Duration::from_millis(200);

/// The commands of one connection that are running, each with whether it has been cancelled.
#[derive(Clone, Default)]
pub struct Running(Arc<Mutex<HashMap<String, watch::Sender<bool>>>>);

impl Running {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, watch::Sender<bool>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, id: &str) -> watch::Receiver<bool> {
        let mut all = self.lock();
        all.retain(|_, cancelled| !cancelled.is_closed());
        all.entry(id.to_owned()).or_default().subscribe()
    }

    /// Without an id, all of them.
    pub fn cancel(&self, id: Option<&str>) {
        for (_, cancelled) in self.lock().iter().filter(|(running, _)| id.is_none_or(|id| id == *running)) {
            cancelled.send_replace(true);
        }
    }
}

/// A command in progress, and the way back to its client.
pub struct Call {
    pub id: String,
    pub questions: Questions,
    /// None for a command of the user's.
    pub starter: Option<Starter>,
    pub running: Running,
    cancelled: watch::Receiver<bool>,
    output: mpsc::Sender<Vec<u8>>,
    input_ended: watch::Receiver<bool>,
}

/// The session on whose behalf a command is carried out.
#[derive(Debug, Clone)]
pub struct Starter {
    pub member: Member,
    /// The user was asked about this command, and has allowed it.
    pub is_approved: bool,
    /// Any scenario in it is one that the user has supplied or approved before.
    pub has_seen_scenario: bool,
}

impl Call {
    /// For a command that the host gives itself. Nobody hears its progress.
    pub fn unattended(id: &str) -> Self {
        let (output, input_ended) = (mpsc::channel(1).0, watch::channel(true).1);
        Self {
            id: id.to_owned(),
            questions: Questions::default(),
            starter: None,
            running: Running::default(),
            cancelled: watch::channel(false).1,
            output,
            input_ended,
        }
    }

    pub fn for_starter(self, starter: Option<Starter>) -> Self {
        Self { starter, ..self }
    }

    /// An id that no other client's command has, and that a repeat shares if the client's is a ULID.
    pub fn lasting_id(&self) -> String {
        if clock::is_id(&self.id) { self.id.clone() } else { clock::new_id() }
    }

    pub async fn send_lines(&self, lines: Vec<u8>) -> Result<()> {
        self.output.send(lines).await.map_err(|_| Error::new(Code::Interrupted, "the client has left"))
    }

    pub async fn send(&self, message: &impl Serialize) -> Result<()> {
        self.send_lines(json::line(message)).await
    }

    pub async fn progress(&self, progress: Progress) {
        let _ = self.send(&HostNote::Progress { id: self.id.clone(), progress }).await;
    }

    pub async fn client_left(&self) {
        self.output.closed().await;
    }

    /// Fails if the client has cancelled the command, or has ended.
    pub fn require_wanted(&self) -> Result<()> {
        if *self.cancelled.borrow() { Err(cancelled()) } else { Ok(()) }
    }

    /// Lets another command cancel this one.
    pub fn canceller(&self) -> Option<watch::Sender<bool>> {
        self.running.lock().get(&self.id).cloned()
    }

    /// Drops `work` as soon as the command is no longer wanted.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut receiver = self.cancelled.clone();
        tokio::select! {
            biased;
            true = async { receiver.wait_for(|&is_cancelled| is_cancelled).await.is_ok() } => Err(cancelled()),
            output = work => Ok(output),
        }
    }

    /// Ends a command that would go on for ever.
    pub async fn input_ended(&self) {
        let _ = self.input_ended.clone().wait_for(|&ended| ended).await;
    }
}

fn cancelled() -> Error {
    Error::new(Code::Interrupted, "cancelled").hint("run the command again when you want it")
}

pub async fn serve(host: Arc<Host>, stream: UnixStream) {
    let client_pid = stream.peer_cred().ok().and_then(|peer| peer.pid()).map(i32::cast_unsigned);
    let origin = Origin::of(&host, client_pid);
    let (reader, mut writer) = stream.into_split();
    let (output, mut lines) = mpsc::channel::<Vec<u8>>(4);
    let version = env!("CARGO_PKG_VERSION").to_owned();
    let hello =
        HostNote::Hello { protocol: PROTOCOL_VERSION, version, pid: std::process::id(), built_at: host.built_at };
    let mut ending = host.ending.subscribe();
    let write = async {
        writer.write_all(&json::line(&hello)).await?;
        loop {
            tokio::select! {
                biased;
                line = lines.recv() => match line {
                    Some(line) if line.is_empty() => match writer.try_write(&[]) {
                        Err(cause) if cause.kind() != std::io::ErrorKind::WouldBlock => return Err(cause),
                        _ => {}
                    },
                    Some(line) => writer.write_all(&line).await?,
                    None => return Ok(()),
                },
                _ = ending.changed() => break,
            }
        }
        if *ending.borrow() == Some(Ending::Shutdown) {
            writer.write_all(&json::line(&HostNote::Bye)).await?;
        }
        // The connection ends with the process, which is how a client knows that it has.
        std::mem::forget(writer);
        std::io::Result::Ok(())
    };
    let running = Running::default();
    let read = async {
        let (input, probe) = (Duplex::new(Box::new(reader), Box::new(tokio::io::sink())), output.downgrade());
        read_commands(&host, input, output, origin, &running).await;
        // Only a write tells a client that has ended from one that has closed its input. An empty one will do.
        loop {
            if let Some(output) = probe.upgrade() {
                let _ = output.send(Vec::new()).await;
            }
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    };
    tokio::select! {
        _ = write => {}
        () = read => {}
    }
    // After a handover, the client gives its commands to the next host.
    if *host.ending.borrow() != Some(Ending::Handover) {
        running.cancel(None);
    }
}

async fn read_commands(
    host: &Arc<Host>,
    mut input: Duplex,
    output: mpsc::Sender<Vec<u8>>,
    origin: Origin,
    running: &Running,
) {
    let mut warnings = host.lock().warnings();
    let (ended, input_ended) = watch::channel(false);
    let (room, questions) = (Arc::new(Semaphore::new(COMMANDS_AT_ONCE)), Questions::default());
    while let Some(frame) = input.next::<NoNote>().await {
        let refusal = match (frame, Arc::clone(&room).try_acquire_owned()) {
            (Frame::Request(request), Ok(place)) => {
                let call = Call {
                    id: request.id.clone(),
                    questions: questions.clone(),
                    starter: None,
                    running: running.clone(),
                    cancelled: running.add(&request.id),
                    output: output.clone(),
                    input_ended: input_ended.clone(),
                };
                for warning in warnings.drain(..).filter(|_| request.command != AcceptLoss::NAME) {
                    let hint = warning.hint.unwrap_or_default();
                    call.progress(Progress::Notice { text: format!("warning: {}\n  hint: {hint}", warning.message) })
                        .await;
                }
                let (host, origin) = (Arc::clone(host), origin.clone());
                tokio::spawn(async move {
                    commands::carry_out(&host, call, &origin, request).await;
                    drop(place);
                });
                // Commands that need no waiting then take effect in the order that they came.
                tokio::task::yield_now().await;
                continue;
            }
            (Frame::Request(request), Err(_)) => {
                let error =
                    Error::new(Code::TooLarge, format!("{COMMANDS_AT_ONCE} commands are running on this connection"));
                Reply::refusal(Some(request.id), error.hint("wait for their replies"))
            }
            (Frame::Unreadable(refusal), _) => refusal,
            _ => Reply::refusal(None, Error::new(Code::BadRequest, "that line has no \"command\"")),
        };
        let _ = output.send(json::line(&refusal)).await;
    }
    ended.send_replace(true);
}
