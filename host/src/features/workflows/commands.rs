//! The commands for runs, and `execute`, which runs one program as a step does.

use std::rc::Rc;

use drover_protocol::config::workflow::RunView;
use drover_protocol::domain::caller_env::CallerEnv;
use drover_protocol::domain::job::JobOutcome;
use drover_protocol::host::{Answer, Execute, Receipt, ResumeWorkflow, RunWorkflow};
use drover_protocol::ids::{MachineName, RunId};
use drover_protocol::sidecar::{EndJob, RunJob};
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use drover_system::log::OrLog;
use futures_util::future::try_join_all;

use super::Workflows;
use super::actions::is_machine_away;
use super::run::Run;
use crate::changes::any_change;
use crate::features::command_context::CommandContext;
use crate::machines::env_for;

impl Workflows {
    pub async fn check(&self, context: &CommandContext, wanted: RunWorkflow) -> Result<RunView> {
        let plan = self.plan(&RunId::new(clock::new_id()), context.caller.clone(), wanted).await?;
        Ok(Run::new(plan, clock::now()).view(self, true))
    }

    pub async fn run(self: &Rc<Self>, context: &CommandContext, wanted: RunWorkflow) -> Result<RunView> {
        let id = RunId::new(context.lasting_id());
        let caller_env = wanted.caller_env.clone();
        let _lock = self.starting_runs.lock(&id).await;
        let is_new = !self.runs.borrow().contains_key(&id);
        if is_new {
            let mut plan = self.plan(&id, context.caller.clone(), wanted).await?;
            plan.name = self.free_name(&plan.name);
            let run = Run::new(plan, clock::now());
            if let Some(starter) = &context.starter {
                self.store.save_starter(&id, &starter.session.id)?;
            }
            self.store.save_workflow_run(&id, &run, caller_env.as_ref().map(CallerEnv::new).as_ref())?;
            self.add_run(run, caller_env);
            self.forget_old_runs();
        }
        self.show(&id)
    }

    pub fn resume(self: &Rc<Self>, ResumeWorkflow { run, caller_env }: ResumeWorkflow) -> Result<RunView> {
        let id = self.find_id(&run)?;
        if caller_env.is_some()
            && let Some(known) = self.runs.borrow_mut().get_mut(&id)
        {
            known.caller_env = caller_env;
        }
        self.change_run(&id, Run::resume)?;
        self.start_driver(&id);
        self.show(&id)
    }

    /// Waits until the run's processes have ended on the machines that can be reached.
    pub async fn cancel(&self, typed: &str) -> Result<RunView> {
        let id = self.find_id(typed)?;
        let mut changes = self.changes.subscribe();
        self.change_run(&id, Run::cancel)?;
        self.machines.await_links().await;
        loop {
            let run = self.show(&id)?;
            if run.state.has_ended() {
                return Ok(run);
            }
            any_change(&mut changes).await;
        }
    }

    pub async fn cancel_all(&self) -> Result<()> {
        let ids: Vec<RunId> = self.runs.borrow().keys().cloned().collect();
        try_join_all(ids.iter().map(|id| self.cancel(id))).await.map(drop)
    }

    pub fn remove(&self, typed: &str) -> Result<Done> {
        let RunView { id, name, .. } = self.show(typed)?;
        let id = RunId::new(id);
        if !self.is_at_rest(&id) {
            return Err(Error::new(Code::InUse, format!("{name} may still have work under way"))
                .hint(format!("drover workflow cancel {name}, while its machines can be reached")));
        }
        self.forget_run(&id).map(|()| Done {})
    }

    /// None unless the answer is to a gate: by its ask's id, or by the name of a run that waits at one.
    pub fn answer_gate(&self, context: &CommandContext, answer: &Answer) -> Result<Option<Receipt>> {
        // A run's name is also the start of its sessions' names, and must not answer one of their asks in its gate's place.
        let names_gate =
            self.show(&answer.ask).is_ok_and(|run| run.name == answer.ask && run.open_gates().next().is_some())
                && !self.sessions.find(&answer.ask).is_ok_and(|session| session.name == answer.ask);
        if answer.ask.is_empty() || !names_gate && self.sessions.find_ask(&answer.ask)?.is_some() {
            return Ok(None);
        }
        let id_prefix = answer.ask.to_uppercase();
        let mut gates = Vec::new();
        for (run_id, known) in self.runs.borrow().iter() {
            let run = &known.published;
            let fitting = run.open_gates().filter(|ask| run.name == answer.ask || ask.ask_id.starts_with(&id_prefix));
            gates.extend(fitting.map(|ask| (run_id.clone(), ask.clone())));
        }
        if gates.len() > 1 {
            let message = format!("{:?} fits more than one gate", answer.ask);
            return Err(Error::new(Code::Ambiguous, message).hint("give the id that drover asks shows"));
        }
        let Some((run_id, ask)) = gates.pop() else { return Ok(None) };
        let decision = ask.accept(answer.decision.clone())?;
        self.change_run(&run_id, |run, now| run.decide(&ask.ask_id, &decision, now))?;
        Ok(Some(Receipt { session_id: run_id.into(), command_id: context.lasting_id().into(), in_outbox: false }))
    }

    pub async fn execute(&self, context: &CommandContext, Execute { machine, mut job }: Execute) -> Result<JobOutcome> {
        let machine = MachineName::new(machine);
        let job_id = context.lasting_id();
        job.caller_env = env_for(&machine, job.caller_env);
        if let Some(starter) = &context.starter {
            self.store.save_starter(&job_id, &starter.session.id)?;
        }
        let outcome = self.machines.query_as(&machine, &job_id, &RunJob { job_id: job_id.to_string(), job }).await;
        // While its machine is away the job is kept, for a repeat of this command to find.
        if !outcome.as_ref().is_err_and(is_machine_away) {
            let end = EndJob { job_id: job_id.to_string(), forget: true };
            self.machines.query(&machine, &end).await.or_log("clear a job away");
            self.store.forget_starter(&job_id).or_log("forget who started a job");
        }
        outcome
    }
}
