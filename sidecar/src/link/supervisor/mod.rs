//! A sidecar's task for one session: it stays connected to the keeper, starts one when a command
//! needs it or the last one died, and passes commands on one at a time.

mod announcing;
mod removal;
mod starting;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use drover_protocol::ids::SessionId;
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::{Cursor, Depart, Recorded, Remove, Rewind, Seal, Stop, Tell, Undo};
use drover_protocol::wire::command::{Command, Done, Reply, Request};
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock::{self, maybe};
use drover_system::duplex::Duplex;
use drover_system::log::Cause;
use drover_system::{files, socket};
use tokio::process::ChildStdin;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tracing::Instrument;

use super::{Context, leftovers, lost_settings};
use crate::keeper::KeeperNote;
use crate::lane;
use crate::store::SessionFiles;
use crate::store::journal::Position;

/// How long a keeper may take to come up, or to leave.
const KEEPER_TIMEOUT: Duration = Duration::from_secs(10);
const ATTEMPTS: usize = 5;
const EACH_TIME: &str = "each time that it got the command";

/// These may wait for git. Their replies are not awaited, so that a `stop` can overtake them.
const SLOW_COMMANDS: [&str; 4] = [Undo::NAME, Tell::NAME, Seal::NAME, Rewind::NAME];

/// A slow command whose reply is yet to come.
struct Unanswered {
    request: Request,
    attempts: usize,
    /// A new keeper doesn't exit while this pipe is open, so it is sure to get the command.
    _keep_alive: Option<ChildStdin>,
}

pub enum SupervisorRequest {
    Command(Request),
    /// Report where a host with this cursor has to resume.
    Announce {
        cursor: Cursor,
        wants_summary: bool,
    },
    /// Mend the journal, and then announce it to a host with this cursor.
    Check(Cursor),
    /// Another sidecar may have changed something.
    Look,
    /// Stop waiting for direnv or mise.
    EndScripts,
}

impl SupervisorRequest {
    pub fn ends_session(&self) -> bool {
        matches!(self, Self::Command(request) if [Stop::NAME, Remove::NAME, Depart::NAME].contains(&request.command.as_str()))
    }
}

pub enum SupervisorEvent {
    Announced {
        from: Position,
        last_seq: u64,
        summary: Option<Box<Summary>>,
    },
    Unreadable(Error),
    Grew,
    Trouble(Option<Error>),
    Reply(Reply),
    KeeperStarted,
    KeeperLeft,
    /// Asks for the host's copy of the journal from this event on.
    Damaged {
        seq: u64,
        copy: oneshot::Sender<String>,
    },
    /// With `is_deleted`, no command has removed it, and the host may hold the only copy of its log.
    Gone {
        is_deleted: bool,
    },
}

pub struct KeeperSupervisor {
    files: SessionFiles,
    context: Arc<Context>,
    events: mpsc::Sender<(SessionId, SupervisorEvent)>,
    requests: mpsc::UnboundedReceiver<SupervisorRequest>,
    /// Requests that came while a keeper's environment was read. They go before those in the channel.
    postponed: VecDeque<SupervisorRequest>,
    /// The command in hand ends the session, so a keeper that it starts runs no agent.
    is_ending: bool,
    keeper: Option<Duplex>,
    unanswered: Vec<Unanswered>,
    trouble: Option<Error>,
    look_at: Option<Millis>,
    /// Keepers that failed in a row, which slows the next one down.
    failures: u32,
    started_at: Millis,
}

impl KeeperSupervisor {
    pub fn spawn(
        files: SessionFiles,
        context: Arc<Context>,
        events: mpsc::Sender<(SessionId, SupervisorEvent)>,
    ) -> mpsc::UnboundedSender<SupervisorRequest> {
        let (sender, requests) = mpsc::unbounded_channel();
        let span = tracing::info_span!(parent: None, "session", id = %files.id);
        let supervisor = Self {
            files,
            context,
            events,
            requests,
            postponed: VecDeque::new(),
            is_ending: false,
            keeper: None,
            unanswered: Vec::new(),
            trouble: None,
            look_at: None,
            failures: 0,
            started_at: 0,
        };
        tokio::spawn(supervisor.run().instrument(span));
        sender
    }

    async fn run(mut self) {
        loop {
            if self.keeper.is_none() {
                for Unanswered { request, attempts, .. } in std::mem::take(&mut self.unanswered) {
                    self.send_slow(request, attempts).await;
                }
            }
            if let Some(request) = self.postponed.pop_front() {
                self.handle_request(request).await;
                continue;
            }
            tokio::select! {
                request = self.requests.recv() => match request {
                    Some(request) => self.handle_request(request).await,
                    None => return,
                },
                Some(frame) = maybe(self.keeper.as_mut().map(Duplex::next)) => drop(self.handle_frame(frame).await),
                () = clock::sleep_until(self.look_at) => self.look().await,
            }
        }
    }

    async fn handle_request(&mut self, request: SupervisorRequest) {
        self.is_ending = request.ends_session();
        match request {
            SupervisorRequest::Command(request) if SLOW_COMMANDS.contains(&request.command.as_str()) => {
                self.send_slow(request, 0).await;
            }
            SupervisorRequest::Command(request) => {
                let span = tracing::info_span!("command", name = %request.command, id = %request.id);
                self.answer(request).instrument(span).await;
            }
            SupervisorRequest::Announce { cursor, wants_summary } => self.announce(cursor, wants_summary).await,
            SupervisorRequest::Check(cursor) => self.mend_and_announce(cursor).await,
            SupervisorRequest::Look => self.look().await,
            SupervisorRequest::EndScripts => {}
        }
        self.is_ending = false;
    }

    async fn answer(&mut self, request: Request) {
        let reply = self.command(&request).await.unwrap_or_else(|error| {
            tracing::info!("failed: {}", error.for_log());
            Reply::refusal(Some(request.id), error)
        });
        self.report(SupervisorEvent::Reply(reply)).await;
    }

    async fn report(&self, event: SupervisorEvent) {
        let _ = self.events.send((SessionId::new(&self.files.id), event)).await;
    }

    async fn set_trouble(&mut self, trouble: Option<Error>) {
        if self.trouble != trouble {
            match &trouble {
                Some(error) => tracing::warn!("the session is in trouble: {}", error.for_log()),
                None => tracing::info!("the session's trouble is over"),
            }
            self.trouble.clone_from(&trouble);
            self.report(SupervisorEvent::Trouble(trouble)).await;
        }
    }

    /// Deals with one line from the keeper, or with its end. Returns the line if it is a reply.
    async fn handle_frame(&mut self, frame: Option<Frame<KeeperNote>>) -> Option<Reply> {
        match frame {
            Some(Frame::Reply(reply)) => {
                let Some(at) = self.unanswered.iter().position(|it| reply.id.as_ref() == Some(&it.request.id)) else {
                    return Some(reply);
                };
                self.unanswered.remove(at);
                self.report(SupervisorEvent::Reply(reply)).await;
            }
            Some(Frame::Note(KeeperNote::Status { trouble })) => {
                self.set_trouble(trouble).await;
                self.report(SupervisorEvent::Grew).await;
            }
            Some(_) => {}
            None => {
                self.keeper = None;
                let has_died = !self.files.is_at_rest();
                self.look_again(has_died && clock::now() < self.started_at + 1_000);
                self.report(SupervisorEvent::KeeperLeft).await;
            }
        }
        None
    }

    fn look_again(&mut self, has_failed: bool) {
        self.failures = if has_failed { self.failures + 1 } else { 0 };
        self.look_at = Some(clock::now() + (20 << self.failures.min(9)) - 20);
    }

    /// Connects to a keeper that runs, and replaces one that died.
    async fn look(&mut self) {
        self.look_at = None;
        if !self.files.exists() {
            return self.report_absence().await;
        }
        if self.keeper.is_none() && !self.connect().await {
            let recovered = if self.files.is_at_rest() { Ok(None) } else { self.start_keeper().await.map(Some) };
            match recovered {
                Ok(None) => self.set_trouble(None).await,
                Ok(Some(_)) => {}
                Err(error) => {
                    self.set_trouble(Some(error)).await;
                    if self.trouble != self.files.lost_settings() {
                        self.look_again(true);
                    }
                }
            }
        }
        self.report(SupervisorEvent::Grew).await;
    }

    /// A session whose folder was deleted shows as done, so none of its processes may stay.
    async fn report_absence(&mut self) {
        let is_deleted = !self.files.was_removed();
        if is_deleted && matches!(self.files.dir.try_exists(), Ok(false)) {
            tokio::join!(leftovers::end_session(&self.files), lane::end_script_of_deleted(&self.files.id));
        }
        self.report(SupervisorEvent::Gone { is_deleted }).await;
    }

    /// A keeper greets only once it has closed what its predecessor left open.
    async fn connect(&mut self) -> bool {
        let Ok(stream) = socket::connect(&self.files.socket).await else { return false };
        let keeper = self.keeper.insert(Duplex::over(stream));
        // These commands went to a keeper that has died, so the new one gets them.
        for Unanswered { request, .. } in &self.unanswered {
            keeper.mux.send("", request.line.clone());
        }
        if let Ok(greeting) = timeout(KEEPER_TIMEOUT, keeper.next()).await {
            self.handle_frame(greeting).await;
        }
        self.keeper.is_some()
    }

    fn keeper_failure(&self, when: &str) -> Error {
        let how = if self.files.crash_mark().exists() { "crashed" } else { "ended" };
        Error::new(Code::KeeperDied, format!("the session's keeper {how} {when}")).hint(self.files.log_hint())
    }

    /// If the keeper dies before it replies, the command is sent again. That is safe, since each id takes effect once.
    async fn command(&mut self, request: &Request) -> Result<Reply> {
        if !self.files.exists() {
            self.report_absence().await;
            let is_done = [Remove::NAME, Depart::NAME].contains(&request.command.as_str());
            return if is_done { Ok(Reply::new(&request.id, Ok(Done {}))) } else { Err(self.files.unknown()) };
        }
        match request.command.as_str() {
            Remove::NAME => return self.remove(request, false).await,
            Depart::NAME => return self.depart(request).await,
            Stop::NAME => lane::end_scripts(&self.context.store.root, Some(&self.files.id)).await,
            _ => {}
        }
        let mut failure = None;
        for _ in 0..ATTEMPTS {
            let mut keep_alive = None;
            if self.keeper.is_none() && !self.connect().await {
                match self.start_keeper().await {
                    Ok(pipe) => keep_alive = pipe,
                    Err(error) if request.command == Stop::NAME && error.code != Code::NewerFormat => {
                        match self.stop_by_force(request).await? {
                            Some(reply) => return Ok(reply),
                            None => failure = Some(error),
                        }
                    }
                    Err(error) if error.code == Code::KeeperDied => failure = Some(error),
                    Err(error) => return Err(error),
                }
            }
            let Some(reply) = self.exchange(request).await else { continue };
            drop(keep_alive);
            if request.command == Stop::NAME && self.trouble.is_none() {
                let _ = timeout(Duration::from_secs(2), self.wait_for_keeper_exit()).await;
            }
            return Ok(reply);
        }
        Err(failure.unwrap_or_else(|| self.keeper_failure(EACH_TIME)))
    }

    /// Stops a session whose keeper can't be reached or started. None if a keeper has started after all.
    async fn stop_by_force(&mut self, request: &Request) -> Result<Option<Reply>> {
        leftovers::end_session(&self.files).await;
        let stopped = |seq| Ok(Some(Reply::new(&request.id, Ok(Recorded { seq }))));
        let Err(error) = self.start_keeper().await else { return Ok(None) };
        if self.files.lost_settings().as_ref() == Some(&error)
            && let Ok(Some(seq)) = lost_settings::close(&self.files, Some(request)).await
        {
            self.report(SupervisorEvent::Grew).await;
            return stopped(seq);
        }
        // The processes are gone, though no journal can say so.
        if files::try_lock(&self.files.lock()).is_ok_and(|lock| lock.is_some()) { stopped(0) } else { Err(error) }
    }

    /// Sends one of the [`SLOW_COMMANDS`], and doesn't wait for its reply.
    async fn send_slow(&mut self, request: Request, earlier_attempts: usize) {
        if !self.files.exists() {
            self.report_absence().await;
            return self.report(SupervisorEvent::Reply(Reply::refusal(Some(request.id), self.files.unknown()))).await;
        }
        let mut failure = None;
        for attempts in earlier_attempts + 1..=ATTEMPTS {
            let has_keeper = self.keeper.is_some() || self.connect().await;
            let started = if has_keeper { Ok(None) } else { self.start_keeper().await };
            match (started, &mut self.keeper) {
                (Ok(_keep_alive), Some(keeper)) => {
                    keeper.mux.send("", request.line.clone());
                    return self.unanswered.push(Unanswered { request, attempts, _keep_alive });
                }
                (Ok(_), None) => {}
                (Err(error), _) => failure = Some(error),
            }
            if failure.as_ref().is_some_and(|error| error.code != Code::KeeperDied) {
                break;
            }
        }
        let failure = failure.unwrap_or_else(|| self.keeper_failure(EACH_TIME));
        tracing::info!("the command {} {} failed: {}", request.command, request.id, failure.for_log());
        self.report(SupervisorEvent::Reply(Reply::refusal(Some(request.id), failure))).await;
    }

    async fn exchange(&mut self, request: &Request) -> Option<Reply> {
        self.keeper.as_mut()?.mux.send("", request.line.clone());
        loop {
            let frame = self.keeper.as_mut()?.next().await;
            // A `stop` that was answered on a full disk is answered again once it is recorded.
            if let Some(reply) =
                self.handle_frame(frame).await.filter(|reply| reply.id.iter().all(|id| *id == request.id))
            {
                return Some(Reply { id: Some(request.id.clone()), ..reply });
            }
        }
    }

    async fn wait_for_keeper_exit(&mut self) {
        while let Some(keeper) = &mut self.keeper {
            let frame = keeper.next().await;
            self.handle_frame(frame).await;
        }
    }
}
