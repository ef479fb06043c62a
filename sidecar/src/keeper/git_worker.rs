//! Runs a keeper's git on other threads, so that its loop never waits for that.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use drover_protocol::wire::command::Request;
use drover_protocol::{Code, Error, Millis, Result};
use drover_providers::terminal::Loan;
use drover_system::clock::{self, maybe};
use drover_system::job::Cancel;
use drover_system::process::SESSION_MARKER;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::git::Git;
use crate::git::between_turns::BetweenTurns;
use crate::git::checkpoints::Checkpoints;
use crate::session::{ChangedFiles, ClientId, Effect, GitOutcome, GitStep, GitTask};
use crate::store::SessionFiles;

/// How long the exchanges of a session that is stopped may go on.
const STOP_GRACE_MS: Millis = 5_000;

/// What follows once a sandbox's commits have been taken into the repository.
pub enum AfterExchange {
    Nothing,
    Call(ClientId, Request),
    CallerLeft(ClientId),
    /// The agent's start goes on.
    Start,
}

pub enum GitEvent {
    Done(GitOutcome),
    Exchanged(Result<()>, Vec<AfterExchange>),
    Lent(Result<()>),
    /// A reused checkpoint has got its name.
    Named,
}

struct Running<T> {
    thread: JoinHandle<T>,
    cancel: Cancel,
}

pub struct GitWorker {
    git: Git,
    files: SessionFiles,
    task: Option<Running<GitOutcome>>,
    between_turns: Arc<Mutex<BetweenTurns>>,
    naming: Option<Running<()>>,
    exchange: Option<(Running<Result<()>>, Vec<AfterExchange>)>,
    /// Requests that came during an exchange. They wait for the next, since that one may have missed their commits.
    next_exchange: Vec<AfterExchange>,
    loan: Option<Running<Result<()>>>,
    /// While git prepares the agent's start: the effects for the agent.
    held_for_agent: Option<VecDeque<Effect>>,
    /// The exchange that comes before an agent starts has been made.
    is_start_prepared: bool,
    pub give_up_at: Option<Millis>,
}

impl GitWorker {
    pub fn new(git: &Git, files: &SessionFiles) -> Self {
        // With the marker, the next keeper ends a git that this one's death leaves behind.
        let git = git.with(SESSION_MARKER, &files.id);
        Checkpoints::new(&files.id, &files.dir, &git).clear_scratch();
        let files = files.clone();
        Self {
            git,
            files,
            task: None,
            between_turns: Arc::default(),
            naming: None,
            exchange: None,
            next_exchange: Vec::new(),
            loan: None,
            held_for_agent: None,
            is_start_prepared: false,
            give_up_at: None,
        }
    }

    pub fn is_confined(&self) -> bool {
        self.git.is_confined()
    }

    pub fn is_idle(&self) -> bool {
        self.task.is_none() && self.naming.is_none() && self.exchange.is_none() && self.loan.is_none()
    }

    fn run<T: Send + 'static>(&self, work: impl FnOnce(Git, SessionFiles) -> T + Send + 'static) -> Running<T> {
        let cancel = Cancel::default();
        let git = self.git.cancelled_by(&cancel);
        let files = self.files.clone();
        Running { thread: spawn_blocking(move || work(git, files)), cancel }
    }

    /// The outcome comes at once outside a repository, and for a turn that begins on the latest checkpoint.
    pub fn start(&mut self, task: GitTask) -> Option<GitOutcome> {
        let checkpoints = Checkpoints::new(&self.files.id, &self.files.dir, &self.git);
        if !checkpoints.is_in_repo() && task.lane.is_none() {
            return Some(checkpoints.carry_out(&task));
        }
        let between = Arc::clone(&self.between_turns);
        if let GitStep::BeforeTurn(turn) = task.step
            && between.try_lock().is_ok_and(|mut between| between.begin_turn(turn))
        {
            self.naming = Some(self.run(move |git, files| {
                if let Ok(mut between) = between.lock() {
                    Checkpoints::new(&files.id, &files.dir, &git).name_reused(&mut between);
                }
            }));
            return Some(GitOutcome { changed: Ok(Some(ChangedFiles::default())), lane: None });
        }
        self.task = Some(self.run(move |git, files| {
            Checkpoints::new(&files.id, &files.dir, &git).carry_out_watching(&task, between.lock().ok().as_deref_mut())
        }));
        None
    }

    pub fn cancel_task(&self) {
        if let Some(task) = &self.task {
            task.cancel.set();
        }
    }

    /// A sandbox's commits stay in the session's folder, for a later exchange.
    fn cancel_others(&self) {
        if let Some(loan) = &self.loan {
            loan.cancel.set();
        }
        if let Some((exchange, _)) = &self.exchange {
            exchange.cancel.set();
        }
    }

    pub fn cancel_all(&mut self) {
        self.cancel_task();
        self.cancel_others();
        self.next_exchange.clear();
    }

    pub fn stop_soon(&mut self) {
        self.give_up_at = Some(clock::now() + STOP_GRACE_MS);
    }

    pub fn tick(&mut self, now: Millis) {
        if self.give_up_at.take_if(|due| *due <= now).is_some() {
            self.cancel_others();
            self.next_exchange.retain(|then| !matches!(then, AfterExchange::Nothing));
        }
    }

    /// Takes the effect if git has to come before it. [`Self::release`] gives it back.
    pub fn holds_back(&mut self, effect: &Effect, dir: &str) -> bool {
        match (effect, &mut self.held_for_agent) {
            (Effect::End, Some(held)) => {
                *held = [Effect::End].into();
                self.cancel_others();
            }
            (Effect::Spawn { .. } | Effect::Write(_) | Effect::Resize(_) | Effect::Settled, Some(held)) => {
                held.push_back(effect.clone());
            }
            (Effect::Lend(loan), _) => {
                self.give_up_at = None;
                self.held_for_agent = Some(VecDeque::new());
                self.lend(loan.clone(), dir.to_owned());
            }
            (Effect::Spawn { .. }, None) if self.git.is_confined() && !std::mem::take(&mut self.is_start_prepared) => {
                self.give_up_at = None;
                self.held_for_agent = Some([effect.clone()].into());
                self.exchange(AfterExchange::Start);
            }
            _ => return false,
        }
        true
    }

    /// None if the agent was to end before it had started.
    pub fn release(&mut self, has_exchanged: bool) -> Option<VecDeque<Effect>> {
        let held = self.held_for_agent.take().filter(|held| !held.contains(&Effect::End));
        self.is_start_prepared = has_exchanged && held.is_some();
        held
    }

    pub fn exchange(&mut self, then: AfterExchange) {
        let is_planned = matches!(then, AfterExchange::Nothing) && !self.next_exchange.is_empty();
        if !is_planned {
            self.next_exchange.push(then);
        }
        self.start_exchange();
    }

    fn start_exchange(&mut self) {
        if self.exchange.is_none() && !self.next_exchange.is_empty() {
            self.exchange = Some((self.run(|git, _| git.exchange()), std::mem::take(&mut self.next_exchange)));
        }
    }

    fn lend(&mut self, loan: Loan, dir: String) {
        self.loan = Some(self.run(move |git, files| files.lend_through(&loan, &git.at(dir))));
    }

    fn crashed(&self) -> Error {
        Error::new(Code::Io, "the keeper crashed during its git work").hint(self.files.log_hint())
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> GitEvent {
        tokio::select! {
            Some(outcome) = maybe(self.task.as_mut().map(|task| &mut task.thread)) => {
                self.task = None;
                GitEvent::Done(outcome.unwrap_or_else(|_| GitOutcome { changed: Err(self.crashed()), lane: None }))
            }
            Some(outcome) = maybe(self.exchange.as_mut().map(|(exchange, _)| &mut exchange.thread)) => {
                let waiting = self.exchange.take().map(|(_, waiting)| waiting).unwrap_or_default();
                self.start_exchange();
                GitEvent::Exchanged(outcome.map_err(|_| self.crashed()).flatten(), waiting)
            }
            Some(_) = maybe(self.naming.as_mut().map(|naming| &mut naming.thread)) => {
                self.naming = None;
                GitEvent::Named
            }
            Some(outcome) = maybe(self.loan.as_mut().map(|loan| &mut loan.thread)) => {
                self.loan = None;
                GitEvent::Lent(outcome.map_err(|_| self.crashed()).flatten())
            }
        }
    }
}
