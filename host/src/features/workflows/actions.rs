//! Carries out a run's actions. Each may be done again under its id, and waits for as long as its machine is away.

use std::rc::Rc;
use std::time::Duration;

use drover_capabilities::bundled;
use drover_protocol::domain::job::{Job, JobOutcome};
use drover_protocol::domain::sandbox::Sandbox;
use drover_protocol::domain::state::State;
use drover_protocol::domain::turn;
use drover_protocol::host::{self, Agents, Caller, Diff, Land, NewLane, Send, SyncLane};
use drover_protocol::ids::{CommandId, MachineName, RunId, SessionId};
use drover_protocol::session::event::{Body, Event};
use drover_protocol::session::launch::Launch;
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::sidecar::{EndJob, RunJob, RunJobInSandbox};
use drover_protocol::text::{clip, last_lines};
use drover_protocol::{Code, Env, Error, Result};
use futures_util::future::join_all;

use super::Workflows;
use super::run::{Action, ActionKind, CleanupTarget, Report, StepOutput, StepSession};
use crate::features::command_context::{CommandContext, Starter};
use crate::features::lanes::shortened;
use crate::machines::{env_for, on_machine};
use crate::tasks;

/// The most of a step's diff that a later step is given.
const KEPT_DIFF_BYTES: usize = 64 << 10;
/// A failed command's error has so many of the last lines of each of its streams.
const SHOWN_LINES: usize = 60;
/// How soon an action whose machine is away is tried again, if no link changes first.
const RETRY_DELAY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub enum Outcome {
    Report(Report),
    /// The machines that could take a step.
    Candidates(Vec<String>),
}

/// Who has started the run.
#[derive(Clone)]
struct RunCaller {
    /// None for the user.
    session_id: Option<SessionId>,
    env: Option<Env>,
    machine: MachineName,
}

pub(super) fn is_machine_away(error: &Error) -> bool {
    matches!(error.code, Code::Unreachable | Code::NeedsSignIn | Code::HostKeyChanged)
}

impl Workflows {
    /// Returns the action's id with its outcome.
    pub(super) async fn carry_out(
        self: Rc<Self>,
        run_id: RunId,
        action: Action,
        env: Option<Env>,
    ) -> (CommandId, Result<Outcome>) {
        let outcome = tasks::catch_panic(self.try_until_reachable(&run_id, &action, env)).await;
        (action.id, outcome)
    }

    async fn try_until_reachable(
        self: &Rc<Self>,
        run_id: &RunId,
        action: &Action,
        env: Option<Env>,
    ) -> Result<Outcome> {
        let machine =
            self.runs.borrow().get(run_id).map_or_else(MachineName::local, |known| known.run.plan.caller.clone());
        let caller = RunCaller { session_id: self.store.starter_of(run_id)?, env, machine };
        loop {
            let mut links = self.machines.subscribe_to_links();
            if let Some(machine) = &action.machine {
                self.machines.add_to_pool(machine)?;
                self.machines.require(machine)?;
                self.machines.want(machine);
            }
            if action.machine.as_ref().is_none_or(|machine| self.machines.is_up(machine)) {
                match self.try_action(action.clone(), caller.clone()).await {
                    Err(error) if is_machine_away(&error) => {}
                    outcome => return outcome,
                }
            }
            let _ = tokio::time::timeout(RETRY_DELAY, links.changed()).await;
        }
    }

    async fn try_action(self: &Rc<Self>, Action { id, machine, kind }: Action, caller: RunCaller) -> Result<Outcome> {
        let machine = machine.ok_or_else(|| Error::new(Code::UnknownMachine, "the step has no machine"));
        let ended = |output| Report::Ended {
            product: StepOutput { output, ..StepOutput::default() },
            dir: None,
            failure: None,
        };
        let report = match kind {
            ActionKind::Place { pool, agent } => {
                let mut pool = if pool.len() > 1 { self.candidates(pool, agent, caller.env).await? } else { pool };
                pool = pool
                    .into_iter()
                    .flat_map(|name| self.machines.pool_of(&MachineName::new(name)))
                    .map(String::from)
                    .collect();
                // Of those with equal loads the first is taken, and one that is up needs no wait.
                pool.sort_by_key(|name| !self.machines.is_up(&MachineName::new(name)));
                return Ok(Outcome::Candidates(pool));
            }
            ActionKind::Open(session) => self.open_session(machine?, *session, caller).await?,
            ActionKind::Prompt { session_id, text, wants_diff } => {
                let words = PromptInput { text, attachments: Vec::new() };
                let send = Send {
                    session: session_id.clone(),
                    words,
                    now: false,
                    until_delivered: true,
                    caller_env: caller.env,
                };
                self.control.send(&id, send).await?;
                self.await_answer(&SessionId::new(session_id), wants_diff).await?
            }
            ActionKind::Job(job, sandbox) => self.run_job(&machine?, &id, job, sandbox, caller).await?,
            ActionKind::Land { session_id } => {
                let caller = Caller { interactive: false, caller_env: caller.env };
                let sync = SyncLane { session: session_id.clone(), message: None, caller };
                let land = async move |workflows: &Self, context: &CommandContext| {
                    workflows.lanes.land(context, Land { sync, ..Land::default() }, None).await
                };
                let context = CommandContext::unattended(id, None);
                let landed = self.run_cancellable(SessionId::new(session_id), context, land).await?;
                ended(landed.commit.unwrap_or_default())
            }
            ActionKind::Clear(CleanupTarget::Session(session_id)) => {
                let _lock = self.busy_sessions.lock(&SessionId::new(&session_id)).await;
                self.control.stop(&id, &session_id).await?;
                ended(String::new())
            }
            ActionKind::Clear(CleanupTarget::Job { job_id, has_ended }) => {
                self.machines.query(&machine?, &EndJob { job_id: job_id.clone(), forget: has_ended }).await?;
                self.store.forget_starter(&job_id)?;
                ended(String::new())
            }
        };
        Ok(Outcome::Report(report))
    }

    /// If the step is given up, `command` is cancelled and not dropped. So it ends its set-up or its checks, and leaves
    /// nothing half made.
    async fn run_cancellable<T: 'static>(
        self: &Rc<Self>,
        session_id: SessionId,
        context: CommandContext,
        command: impl AsyncFnOnce(&Self, &CommandContext) -> Result<T> + 'static,
    ) -> Result<T> {
        let lock = self.busy_sessions.lock(&session_id).await;
        let _cancel = context.cancel_on_drop();
        let workflows = Rc::clone(self);
        let task = tasks::spawn(async move {
            let _lock = lock;
            command(&workflows, &context).await
        });
        task.await.map_err(|cause| Error::io("carry out the step", cause))?
    }

    /// The machines of the pool that are up and have the agent, or that can be created.
    pub(super) async fn candidates(
        &self,
        pool: Vec<String>,
        agent: Option<String>,
        caller_env: Option<Env>,
    ) -> Result<Vec<String>> {
        let agent = match agent {
            Some(name) => Some(self.store.resolve_profile(name, Launch::default())?.0),
            None => None,
        };
        let answers = join_all(pool.iter().map(|machine| self.has_agent(machine, &agent, &caller_env))).await;
        let fit: Vec<String> = pool
            .iter()
            .zip(&answers)
            .filter(|(_, has_it)| **has_it == Some(true))
            .map(|(name, _)| name.clone())
            .collect();
        if !fit.is_empty() {
            return Ok(fit);
        }
        let names = pool.join(", ");
        if answers.contains(&None) {
            return Err(Error::new(Code::Unreachable, format!("none of {names} can take the step now")));
        }
        let agent = agent.unwrap_or_default();
        Err(Error::new(Code::NotInstalled, format!("{agent} is not installed on {names}"))
            .hint(format!("drover agent install {agent} --on {}", pool.first().map_or("", String::as_str))))
    }

    /// None if the machine can't be asked. A step with no agent fits any machine that is up.
    async fn has_agent(&self, machine: &str, agent: &Option<String>, caller_env: &Option<Env>) -> Option<bool> {
        let name = MachineName::new(machine);
        self.machines.await_link(&name).await;
        if !self.machines.is_up(&name) {
            return self.machines.on_demand(&name).map(|_| true);
        }
        if agent.is_none() {
            return Some(true);
        }
        let asked = Agents { machine: Some(name.into()), only: agent.clone(), caller_env: caller_env.clone() };
        Some(self.agents.list(asked).await.ok()?.iter().any(|found| found.info.installed))
    }

    async fn open_session(
        self: &Rc<Self>,
        machine: MachineName,
        session: StepSession,
        caller: RunCaller,
    ) -> Result<Report> {
        let session_id = session.session_id.clone();
        let parent = caller.session_id.and_then(|id| self.authority.requester(&id).ok());
        let starter = parent.map(|session| Starter { session, is_approved: false, has_seen_scenario: false });
        let mut context = CommandContext::unattended(CommandId::new(session_id.as_str()), starter);
        context.caller = caller.machine;
        let start = async move |workflows: &Self, context: &CommandContext| {
            if !workflows.machines.has_session(&session.session_id) {
                workflows.control.run(context, workflows.run_command(machine, session, caller.env)?).await?;
            }
            Ok(())
        };
        self.run_cancellable(session_id.clone(), context, start).await?;
        Ok(Report::Opened { dir: self.sessions.find(&session_id)?.dir })
    }

    fn run_command(&self, machine: MachineName, session: StepSession, caller_env: Option<Env>) -> Result<host::Run> {
        let StepSession { name, mut agent, mut launch, has_lane, send_from, .. } = session;
        // In a rehearsal, the fake agent plays the part of the step's agent.
        if launch.scenario.is_some() {
            let (played, filled) = self.store.resolve_profile(agent, launch)?;
            agent = bundled().name.clone();
            launch = Launch { account: None, on_limit: Vec::new(), ..filled };
            if let Some(scenario) = &mut launch.scenario {
                scenario.like = Some(played);
            }
        }
        Ok(host::Run {
            agent,
            machine: Some(machine.into()),
            name: Some(name),
            launch,
            prompt: None,
            lane: has_lane.then(|| NewLane { send_from: Some(send_from), ..NewLane::default() }),
            caller_env,
        })
    }

    /// Waits until the session has no more to do.
    async fn await_answer(&self, session_id: &SessionId, wants_diff: bool) -> Result<Report> {
        let mut journal = self.machines.follow(session_id);
        let session = loop {
            let session = self
                .sessions
                .view(session_id)
                .ok_or_else(|| Error::new(Code::UnknownSession, "its session is gone"))?;
            if session.state == State::Done
                || matches!(session.state, State::Idle | State::Paused) && session.queued == 0
            {
                break session;
            }
            // It fails once the session is removed, which the next round reports.
            let _ = journal.changed().await;
        };
        let result = match self.machines.latest_result(session_id).await {
            Some(Event { body: Body::Result(result), .. }) => Some(result),
            _ if session.queued > 0 => None,
            _ => return Err(Error::new(Code::Unreachable, "the end of its turn has not come yet")),
        };
        let mut product = StepOutput::default();
        let Some(result) = result.filter(|it| session.queued == 0 && it.subtype != turn::Outcome::Interrupted) else {
            let failure = Some(Error::new(Code::Interrupted, format!("{} was interrupted", session.name)));
            return Ok(Report::Ended { product, dir: None, failure });
        };
        let failure = result.error();
        if failure.is_none() {
            product.output = result.result;
            if wants_diff {
                let patch = self.control.in_folder(Diff { session: session.id, turn: None }).await?.patch;
                product.diff = shortened(&patch, KEPT_DIFF_BYTES);
            }
        }
        Ok(Report::Ended { product, dir: None, failure })
    }

    async fn run_job(
        &self,
        machine: &MachineName,
        id: &CommandId,
        job: Job,
        sandbox: Option<Sandbox>,
        caller: RunCaller,
    ) -> Result<Report> {
        if let Some(session_id) = &caller.session_id {
            self.store.save_starter(id, session_id)?;
        }
        let command = RunJob { job_id: id.to_string(), job: Job { caller_env: env_for(machine, caller.env), ..job } };
        let outcome = match sandbox {
            Some(sandbox) => {
                self.machines.query_as(machine, id, &RunJobInSandbox { run: command.clone(), sandbox }).await
            }
            None => self.machines.query_as(machine, id, &command).await,
        };
        Ok(report_of(&command.job.words, outcome.map_err(|error| on_machine(machine, error))?))
    }
}

fn report_of(words: &[String], outcome: JobOutcome) -> Report {
    let JobOutcome { exit_code, stdout, stderr, is_cut, is_stderr_cut, dir } = outcome;
    let failure = (exit_code != 0).then(|| {
        let command = clip(&words.join(" ").replace('\n', " "), 100);
        let ends = [&stdout, &stderr].map(|stream| last_lines(stream, SHOWN_LINES));
        let message = format!("`{command}` exited with {exit_code}\n{}", ends.join("\n").trim_start_matches('\n'));
        Error::new(Code::CheckFailed, message.trim_end())
    });
    let marked = |text: &str, is_cut| [if is_cut { "[its start is cut off]\n" } else { "" }, text].concat();
    let product = StepOutput {
        output: marked(stdout.trim_end_matches(['\r', '\n']), is_cut),
        stderr: marked(&stderr, is_stderr_cut),
        exit_code: Some(exit_code),
        ..StepOutput::default()
    };
    Report::Ended { product, dir: Some(dir), failure }
}
