//! The keeper: one detached process per session. It owns the agent and the journal, and carries
//! out the effects of a [`Session`].

mod agent_process;
mod clients;
mod disk;
mod git_worker;
mod listing;
mod lock;
mod memory;
mod shims;

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::Duration;

pub use clients::KeeperNote;
use drover_protocol::command::{Command, Done, Reply, Request};
use drover_protocol::sidecar::Env;
use drover_protocol::sidecar::{Recorded, Remove, Stop};
use drover_protocol::{Code, Error, Millis, Result, json};
use drover_providers::terminal::Listed;
use drover_system::clock::maybe;
use drover_system::process::{self, SessionProcesses};
use drover_system::{clock, detached, duplex, files, identity, socket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use self::agent_process::{AgentProcess, ProcessEvent};
use self::clients::Clients;
use self::disk::Disk;
use self::git_worker::{AfterExchange, GitEvent, GitWorker};
use self::shims::Shims;
use crate::git::{Confinement, Git};
use crate::machine::{accounts, detect};
use crate::session::{Broker, ClientId, Effect, KeeperEnvironment, Session};
use crate::store::SessionFiles;

/// How often a write that failed is tried again.
const RETRY_MS: Millis = 250;

/// How often a sandbox's commits are taken into the repository while its agent may be making some.
const EXCHANGE_MS: Millis = 1_000;

/// Connections are numbered from 1.
const NOBODY: ClientId = 0;

/// Those of the session's own processes are numbered from here.
const CALLERS: ClientId = 1 << 62;

/// Prints one reply that says whether a keeper now serves the session, and then serves it until it
/// is at rest. It stays at least until stdin is closed, so that its starter's command finds it.
pub async fn run(files: SessionFiles) {
    let opened = Keeper::open(files).await;
    let greeting = Reply::new("", opened.as_ref().map(|_| Done {}).map_err(Clone::clone));
    let _ = io::stdout().write_all(&json::line(&greeting));
    if let Ok(Some(keeper)) = opened {
        keeper.serve().await;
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
    stall: Option<(Error, Millis)>,
    /// The `stop` commands that have no reply yet. In a stall they get one without the journal.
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
        let _ = files.end_loan();
        process::adopt_orphans().map_err(failed)?;
        let children = signal(SignalKind::child()).map_err(failed)?;
        let (disk, stored) = Disk::open(files.clone(), lock)?;
        let clients = Clients::new(socket::listen(&files.socket).map_err(failed)?, NOBODY);
        let callers = Clients::new(socket::listen(&files.broker_socket()).map_err(failed)?, CALLERS);
        let [program, socket] = [process::own_binary().map_err(failed)?, files.broker_socket()]
            .map(|path| path.to_string_lossy().into_owned());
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
        let session = Session::open_with_git(stored, environment, clock::now());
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
                (client, request) = self.clients.next_request() => request.iter().for_each(|request| self.command(client, request)),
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

    fn command(&mut self, client: ClientId, request: &Request) {
        let refusal = |error| Reply::refusal(Some(request.id.clone()), error);
        match (&self.stall, request.command.as_str()) {
            (_, Remove::NAME) => {
                self.is_being_removed = true;
                self.git.cancel_all();
                self.agent.iter_mut().for_each(AgentProcess::terminate);
                self.clients.reply(client, Reply::new(&request.id, Ok(Done {})));
            }
            _ if self.is_being_removed => self.clients.reply(client, refusal(self.files.unknown())),
            (_, Stop::NAME) => {
                self.git.stop_soon();
                self.open_stops.push((client, request.id.clone()));
                self.session.command(clock::now(), client, request);
            }
            (None, _) => self.session.command(clock::now(), client, request),
            (Some((error, _)), _) => self.clients.reply(client, refusal(error.clone())),
        }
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
            self.session.terminal_exited(now, self.agent.as_mut().and_then(AgentProcess::failure));
            self.end_loan();
            self.exchange(AfterExchange::Nothing);
            self.agent = None;
            self.session.agent_gone(now, cause);
        }
    }

    fn plan_exchange(&mut self) {
        let may_commit = self.session.summary().in_turn || self.session.config().manifest.is_terminal();
        if self.git.is_confined() && self.agent.is_some() && may_commit {
            self.exchange_due.get_or_insert_with(|| clock::now() + EXCHANGE_MS);
        }
    }

    fn exchange(&mut self, then: AfterExchange) {
        self.exchange_due = None;
        if self.git.is_confined() && !self.is_being_removed {
            self.git.exchange(then)
        } else {
            self.after_exchange(then)
        }
    }

    fn after_exchange(&mut self, then: AfterExchange) {
        match then {
            AfterExchange::Nothing => {}
            AfterExchange::Call(caller, request) => self.session.call(clock::now(), caller, &request),
            AfterExchange::CallerLeft(caller) => self.session.caller_left(clock::now(), caller),
            AfterExchange::Start => self.go_on_starting(true),
        }
    }

    fn handle_git_event(&mut self, event: GitEvent) {
        match event {
            GitEvent::Done(outcome) => self.session.git_done(clock::now(), outcome),
            GitEvent::Exchanged(outcome, waiting) => {
                let was_failing = std::mem::replace(&mut self.is_exchange_failing, outcome.is_err());
                if let Some(error) =
                    outcome.err().filter(|_| !was_failing && self.session.summary().departure.is_none())
                {
                    self.session
                        .warn(format!("what is committed in the sandbox has not reached the repository: {error}"));
                }
                waiting.into_iter().for_each(|then| self.after_exchange(then));
            }
            GitEvent::Lent(outcome) => {
                if let Err(error) = outcome {
                    self.session.warn(format!("the agent gets no MCP servers: {error}"));
                }
                self.go_on_starting(false);
            }
        }
    }

    fn go_on_starting(&mut self, has_exchanged: bool) {
        match self.git.release(has_exchanged).filter(|_| !self.is_being_removed) {
            Some(held) => held.into_iter().rev().for_each(|effect| self.backlog.push_front(effect)),
            None => {
                self.end_loan();
                self.session.agent_gone(clock::now(), Error::new(Code::Interrupted, "it was ended before it started"));
            }
        }
    }

    fn end_loan(&mut self) {
        if let Err(error) = self.files.end_loan() {
            self.session.warn(format!("drover's MCP servers could not be taken out again: {error}"));
        }
    }

    fn list_conversations(&mut self, env: Env) {
        let (config, lane, files) = (self.session.config(), self.session.summary().lane.as_ref(), self.files.clone());
        let (listing, dir) = (config.manifest.terminal.store.clone().unwrap_or_default(), config.dir.clone());
        let program = detect::locate(&config.manifest, &env, &config.root);
        let command = program.and_then(|program| crate::sandbox::command(config, lane, &program, &env)).ok();
        self.listings.spawn_blocking(move || listing::unclaimed(&listing, command, &dir, &env, &files));
    }

    fn reap(&mut self) {
        while let Some((pid, status)) = process::reap() {
            self.agent.iter_mut().for_each(|agent| agent.reaped(pid, status));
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

    fn carry_out(&mut self) {
        self.backlog.extend(self.session.take_effects());
        while self.stall.is_none()
            && !self.is_being_removed
            && let Some(effect) = self.backlog.pop_front()
        {
            if let Err(cause) = self.apply(&effect) {
                self.backlog.push_front(effect);
                self.stall_on(cause);
            }
            self.backlog.extend(self.session.take_effects());
        }
        if !self.session.awaits_checkpoint() {
            self.held_replies.drain(..).for_each(|(caller, reply)| self.callers.reply(caller, reply));
        }
        let trouble = self.stall.as_ref().map(|(error, _)| error.clone());
        // Nobody is left waiting. Such a command still takes effect, once, when the disk has room.
        if let Some(error) = &trouble {
            self.backlog.retain(|effect| {
                let Effect::Reply(client @ ..CALLERS, reply) = effect else { return true };
                if !self.open_stops.iter().any(|(_, id)| reply.id.as_ref() == Some(id)) {
                    self.clients.reply(*client, Reply::refusal(reply.id.clone(), error.clone()));
                }
                false
            });
        }
        self.clients.set_trouble(trouble);
        // A full disk is no reason to leave the processes running. The journal follows later.
        if self.stall.is_some() && !self.open_stops.is_empty() {
            self.git.cancel_task();
            self.agent.iter_mut().for_each(AgentProcess::terminate);
            if self.processes_are_gone() {
                for (client, id) in self.open_stops.drain(..) {
                    self.clients.reply(client, Reply::new(&id, Ok(Recorded { seq: 0 })));
                }
            }
        }
    }

    fn stall_on(&mut self, cause: io::Error) {
        let message = format!("the agent is held back, since its journal can't be written: {cause}");
        let hint = format!("free some space for {}, and it goes on by itself", self.files.dir.display());
        self.stall = Some((Error::new(Code::DiskFull, message).hint(hint), clock::now() + RETRY_MS));
    }

    fn apply(&mut self, effect: &Effect) -> io::Result<()> {
        self.shims.update(&self.session.summary().guarded)?;
        if self.git.holds_back(effect, &self.session.config().dir) {
            return Ok(());
        }
        match effect {
            Effect::Journal(lines) => {
                let appended = self.disk.append(lines);
                self.clients.journal_grew();
                appended?;
            }
            Effect::Repeat(spans) => self.disk.repeat(spans)?,
            Effect::Sync => self.disk.sync()?,
            Effect::Keep(prompt) => self.disk.keep(prompt)?,
            Effect::Save { path, content } => {
                path.parent().map_or(Ok(()), files::private_dir)?;
                files::replace(path, content)?;
            }
            Effect::Spawn { args, env } => match accounts::prepare_for(&self.session).and_then(|()| {
                self.callers.listen_only_at(&self.files.broker_socket());
                let lane = self.session.summary().lane.as_ref();
                AgentProcess::spawn(self.session.config(), lane, &self.files.dir, args, env)
            }) {
                Ok(agent) => self.agent = Some(agent),
                Err(cause) => {
                    self.end_loan();
                    self.session.agent_gone(clock::now(), cause);
                }
            },
            Effect::Settled => self.agent.iter_mut().for_each(AgentProcess::settle),
            Effect::Write(line) => self.agent.iter_mut().for_each(|agent| agent.write(line)),
            Effect::Resize(size) => self.agent.iter().for_each(|agent| agent.resize(*size)),
            Effect::Lend(_) => {}
            Effect::Git(task) => {
                if let Some(outcome) = self.git.start(task.clone()) {
                    self.session.git_done(clock::now(), outcome);
                }
            }
            Effect::CancelGit => self.git.cancel_task(),
            Effect::List(env) => self.list_conversations(env.clone()),
            Effect::End => self.agent.iter_mut().for_each(AgentProcess::end),
            Effect::Reply(caller @ CALLERS.., reply) if self.session.awaits_checkpoint() => {
                self.held_replies.push((*caller, reply.clone()));
            }
            Effect::Reply(caller @ CALLERS.., reply) => self.callers.reply(*caller, reply.clone()),
            Effect::Reply(client, reply) => {
                self.open_stops.retain(|(waiting, id)| waiting != client || reply.id.as_ref() != Some(id));
                self.clients.reply(*client, reply.clone());
            }
        }
        Ok(())
    }
}
