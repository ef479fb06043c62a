//! The keeper: one detached process per session. It owns the agent and the journal, and carries
//! out the effects of a [`Session`].
//!
//! This file has its start and its loop. `commands`, `effects` and `git_events` have what the loop calls.

mod agent_process;
mod clients;
mod commands;
mod crash;
mod disk;
mod effects;
mod git_events;
mod git_worker;
mod listing;
mod lock;
mod memory;
mod shims;
mod unread;

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::Duration;

pub use clients::{KeeperNote, ask_if_running};
use drover_protocol::format::json;
use drover_protocol::wire::command::{Done, Reply};
use drover_protocol::{Error, Millis, Result};
use drover_providers::terminal::Listed;
use drover_system::clock::maybe;
use drover_system::log::{self, Cause, OrLog};
use drover_system::process::{self, SessionProcesses};
use drover_system::{clock, detached, duplex, identity, socket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use self::agent_process::{AgentProcess, ProcessEvent};
use self::clients::Clients;
use self::disk::Disk;
use self::git_worker::{AfterExchange, GitWorker};
use self::shims::Shims;
use crate::git::{Confinement, Git};
use crate::machine::detect;
use crate::session::{Broker, ClientId, Effect, KeeperEnvironment, Session};
use crate::store::SessionFiles;

/// The sidecars' connections are numbered from the one after this.
const NOBODY: ClientId = 0;

/// The connections of the session's own processes are numbered from here.
const CALLERS: ClientId = 1 << 62;

/// Prints one reply that says whether a keeper now serves the session, and then serves it until it
/// is at rest. It stays at least until stdin is closed, so that its starter's command finds it.
pub async fn run(files: SessionFiles) {
    if files.log().has_stderr() {
        // The first line of the log brings in what the last keeper has printed.
        learn_secrets_of(&files);
    }
    log::start("keeper", files.log());
    crash::mark_on_panic(&files);
    let opened = Keeper::open(files).await;
    let greeting = Reply::new("", opened.as_ref().map(|_| Done {}).map_err(Clone::clone));
    let _ = io::stdout().write_all(&json::line(&greeting));
    match opened {
        Ok(Some(keeper)) => keeper.serve().await,
        Ok(None) => tracing::info!("ended, since another keeper has the session"),
        Err(error) => tracing::error!("ended, since it can't open the session: {}", error.for_log()),
    }
}

/// Has this process's log mask the secrets in the session's environment.
pub fn learn_secrets_of(files: &SessionFiles) {
    if let Some(config) = files.config() {
        log::learn_env(&config.agent_env(&identity::env(), None));
    }
}

struct Keeper {
    files: SessionFiles,
    session: Session,
    disk: Disk,
    clients: Clients,
    /// The session's own processes, on a socket that takes no other command.
    callers: Clients,
    shims: Shims,
    git: GitWorker,
    /// Replies to the agent's processes. They wait for the checkpoint before a turn that the agent began by itself.
    held_replies: Vec<(ClientId, Reply)>,
    exchange_due: Option<Millis>,
    /// The last exchange failed, and the user has been told.
    is_exchange_failing: bool,
    agent: Option<AgentProcess>,
    listings: JoinSet<Vec<Listed>>,
    children: tokio::signal::unix::Signal,
    requests_to_listen: tokio::signal::unix::Signal,
    /// The effects not yet carried out. The first has failed, if `stall` is set.
    backlog: VecDeque<Effect>,
    /// Why the journal can't be written, and when to try again.
    stall: Option<(Error, Millis)>,
    /// The log has told of the stall, which is set anew at each try.
    is_stall_logged: bool,
    /// The latest turn whose end is in the log.
    logged_turn: u64,
    /// The `stop` commands that have no reply yet. While the journal can't be written, they are answered without it.
    open_stops: Vec<(ClientId, String)>,
    /// `remove` came: the keeper leaves as soon as the processes are gone.
    is_being_removed: bool,
}

impl Keeper {
    /// None if another keeper has the session.
    async fn open(files: SessionFiles) -> Result<Option<Self>> {
        let failed = |cause| Error::io("start the session's keeper", cause);
        let Some(lock) = lock::take(&files).await? else { return Ok(None) };
        let requests_to_listen = detached::requests_to_listen().map_err(failed)?;
        files.unmark_as_removed();
        // A folder without a journal has never had processes. A sandbox shows its session's so.
        if files.journal().exists() && !files.is_at_rest() {
            SessionProcesses::orphans_of(&files.id).kept_in(&files.dir).end(Duration::from_secs(1)).await;
        }
        files.end_loan().or_log("take drover's MCP servers out of the session's folder");
        process::adopt_orphans().map_err(failed)?;
        let children = signal(SignalKind::child()).map_err(failed)?;
        let (disk, stored) = Disk::open(files.clone(), lock)?;
        let clients = Clients::new(socket::listen(&files.socket).map_err(failed)?, NOBODY);
        let callers = Clients::new(socket::listen(&files.broker_socket()).map_err(failed)?, CALLERS);
        let program = process::own_binary().map_err(failed)?.to_string_lossy().into_owned();
        let socket = files.broker_socket().to_string_lossy().into_owned();
        let env = stored.config.agent_env(&identity::env(), None);
        let lane = stored.ledger.summary.lane.as_ref();
        let confinement = Confinement::of(&stored.config, lane, &files.dir, &identity::env());
        let git = Git::new(lane.map_or(&stored.ledger.summary.dir, |lane| &lane.root), &env).confined(confinement);
        let git = GitWorker::new(&git, &files);
        let shims = Shims::new(files.dir.join("shims"), program.clone());
        let environment = KeeperEnvironment {
            inherited_env: identity::env(),
            attachments_dir: files.dir.join("attachments"),
            read_config: detect::read_config,
            random: Box::new(clock::random),
            worktree: None,
            broker: Some(Broker { program, socket, shims: shims.dir.to_string_lossy().into_owned() }),
        };
        if stored.ledger.summary.in_turn {
            tracing::warn!("closing turn {}, which the last keeper has left open", stored.ledger.summary.turn);
        }
        let logged_turn = stored.ledger.summary.turn.saturating_sub(stored.ledger.summary.in_turn.into());
        let open_session = if crash::take_mark(&files) { Session::open_after_crash } else { Session::open_with_git };
        let session = open_session(stored, environment, clock::now());
        log::use_masker(session.masker());
        let backlog = VecDeque::new();
        Ok(Some(Self {
            files,
            session,
            disk,
            clients,
            callers,
            shims,
            git,
            held_replies: Vec::new(),
            exchange_due: None,
            is_exchange_failing: false,
            agent: None,
            listings: JoinSet::new(),
            children,
            requests_to_listen,
            backlog,
            stall: None,
            is_stall_logged: false,
            logged_turn,
            open_stops: Vec::new(),
            is_being_removed: false,
        }))
    }

    async fn serve(mut self) {
        let mut starter = duplex::stdin().ok();
        let mut nowhere = tokio::io::sink();
        loop {
            if self.stall.is_none() {
                self.session.tend_terminal(clock::now());
            }
            self.carry_out();
            if self.may_leave(starter.is_some()) {
                break;
            }
            let retry = self.stall.as_ref().map(|(_, retry_at)| *retry_at);
            self.plan_exchange();
            let dues = [self.session.deadline(), self.disk.sync_due(), self.exchange_due, self.git.give_up_at];
            let due = retry.or(dues.into_iter().flatten().min());
            tokio::select! {
                (client, request) = self.clients.next_request() => if let Some(request) = request {
                    self.command(client, &request);
                },
                (caller, request) = self.callers.next_request(), if retry.is_none() => {
                    // The call may be about a commit that the agent has just made.
                    self.exchange(request.map_or(AfterExchange::CallerLeft(caller), |it| AfterExchange::Call(caller, it)));
                }
                event = self.git.next() => self.handle_git_event(event),
                Some(event) = maybe(self.agent.as_mut().map(|agent| agent.next(retry.is_none()))) => self.handle_process_event(event),
                Some(Ok(listed)) = self.listings.join_next() => self.session.conversations_listed(clock::now(), listed),
                _ = self.children.recv() => self.reap(),
                _ = self.requests_to_listen.recv() => {
                    self.clients.listen_again(&self.files.socket);
                    self.callers.listen_again(&self.files.broker_socket());
                }
                _ = maybe(starter.as_mut().map(|pipe| tokio::io::copy(pipe, &mut nowhere))) => starter = None,
                () = clock::sleep_until(due) => self.tick(),
            }
        }
        tracing::info!(
            "ended, since the session is {}",
            if self.is_being_removed { "being removed" } else { "at rest" }
        );
        let _ = std::fs::remove_file(&self.files.socket);
        let _ = std::fs::remove_file(self.files.broker_socket());
        self.clients.finish().await;
    }

    fn may_leave(&mut self, is_awaited: bool) -> bool {
        if self.is_being_removed {
            return self.processes_are_gone() && self.git.is_idle();
        }
        if self.stall.is_some() {
            return false;
        }
        let is_done = self.session.is_at_rest() && self.git.is_idle() && !is_awaited;
        let summary = self.session.summary();
        if is_done || (!summary.in_turn && self.disk.wants_snapshot(summary.queue.is_empty())) {
            self.disk.snapshot(self.session.stored());
        }
        is_done && self.disk.leave_at_rest().map_err(|cause| self.stall_on(cause)).is_ok()
    }

    fn processes_are_gone(&self) -> bool {
        self.agent.as_ref().is_none_or(AgentProcess::has_no_process_left)
    }

    fn handle_process_event(&mut self, event: ProcessEvent) {
        let now = clock::now();
        while let Some(line) = self.agent.as_mut().and_then(|agent| agent.lines.next_line()) {
            self.session.agent_line(now, line);
        }
        if let Some(drawn) =
            self.agent.as_mut().map(|agent| std::mem::take(&mut agent.drawn)).filter(|it| !it.is_empty())
        {
            self.session.terminal_output(now, &drawn);
        }
        if let ProcessEvent::Gone(cause) = event {
            // Its later lines are the agent's stderr.
            let how = cause.message.lines().next().unwrap_or_default();
            if self.session.summary().in_turn {
                tracing::warn!("during a turn, the agent {how}");
            } else {
                tracing::info!("the agent {how}");
            }
            self.session.terminal_exited(now, self.agent.as_mut().and_then(AgentProcess::failure));
            self.end_loan();
            self.exchange(AfterExchange::Nothing);
            self.agent = None;
            self.session.agent_gone(now, cause);
        }
    }

    fn end_loan(&mut self) {
        if let Err(error) = self.files.end_loan() {
            self.session.warn(format!("drover's MCP servers could not be taken out again: {error}"));
        }
    }

    fn reap(&mut self) {
        while let Some((pid, status)) = process::reap() {
            if let Some(agent) = &mut self.agent {
                agent.reaped(pid, status);
            }
        }
    }

    fn tick(&mut self) {
        let now = clock::now();
        if self.stall.take().is_some() {
            return;
        }
        if self.disk.sync_due().is_some_and(|due| due <= now) {
            self.backlog.push_back(Effect::Sync);
        }
        if self.exchange_due.is_some_and(|due| due <= now) {
            self.exchange(AfterExchange::Nothing);
        }
        self.git.tick(now);
        self.session.tick(now, || self.agent.as_ref().is_some_and(AgentProcess::has_work_running));
    }
}
