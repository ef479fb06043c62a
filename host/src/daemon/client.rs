//! One client's connection. Each command runs as a task, and waits if the client reads slowly.

use std::sync::Arc;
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

/// A write to a client that has ended fails at once, so this only has to cover its turn in the queue.
const WRITE_TIME: Duration = Duration::from_millis(100);

const PROBE_INTERVAL: Duration = Duration::from_secs(1);

fn client_has_left() -> Error {
    Error::new(Code::Interrupted, "the client has left")
}

/// A command in progress, and the way back to its client.
pub struct Call {
    pub id: String,
    pub questions: Questions,
    /// None for a command of the user's.
    pub starter: Option<Starter>,
    is_unattended: bool,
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
            is_unattended: true,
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
        self.output.send(lines).await.map_err(|_| client_has_left())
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

    /// Fails if the client has ended, as by Ctrl-C. Only a write tells that from a client that has closed its input,
    /// so one of those is told of the `next_step`.
    pub async fn require_client(&self, next_step: String) -> Result<()> {
        if self.is_unattended || !*self.input_ended.borrow() {
            return Ok(());
        }
        self.progress(Progress::Step { text: next_step }).await;
        match tokio::time::timeout(WRITE_TIME, self.client_left()).await {
            Ok(()) => Err(client_has_left()),
            Err(_) => Ok(()),
        }
    }

    /// Returns once the client has ended. One that has only closed its input is told of the `step` each second.
    pub async fn until_client_ends(&self, step: &str) -> Error {
        if self.is_unattended {
            return std::future::pending().await;
        }
        self.input_ended().await;
        loop {
            if let Err(left) = self.require_client(step.to_owned()).await {
                return left;
            }
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    }

    /// Ends a command that would go on for ever.
    pub async fn input_ended(&self) {
        let _ = self.input_ended.clone().wait_for(|&ended| ended).await;
    }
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
    let read = async {
        read_commands(&host, Duplex::new(Box::new(reader), Box::new(tokio::io::sink())), output, origin).await;
        std::future::pending::<()>().await;
    };
    tokio::select! {
        _ = write => {}
        () = read => {}
    }
}

async fn read_commands(host: &Arc<Host>, mut input: Duplex, output: mpsc::Sender<Vec<u8>>, origin: Origin) {
    let mut warnings = host.lock().warnings();
    let (ended, input_ended) = watch::channel(false);
    let (room, questions) = (Arc::new(Semaphore::new(COMMANDS_AT_ONCE)), Questions::default());
    while let Some(frame) = input.next::<NoNote>().await {
        let refusal = match (frame, Arc::clone(&room).try_acquire_owned()) {
            (Frame::Request(request), Ok(place)) => {
                let (id, questions, input_ended) = (request.id.clone(), questions.clone(), input_ended.clone());
                let call =
                    Call { id, questions, starter: None, is_unattended: false, output: output.clone(), input_ended };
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
