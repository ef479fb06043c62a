//! The commands for workflows. A change to a run is stored before anything acts on it.

mod deeds;
mod driver;
mod preflight;

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_protocol::caller_env::CallerEnv;
use drover_protocol::command::Done;
use drover_protocol::host::{Answer, Change, Receipt, SessionView};
use drover_protocol::sidecar::Env;
use drover_protocol::workflow::{ResumeWorkflow, RunView, RunWorkflow, StepKind};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::{clock, identity};
use tokio::sync::Notify;

pub use self::deeds::execute;
use super::Host;
use super::client::Call;
use super::state::State;
use crate::workflow::{Run, Surroundings};

/// Older runs that have ended are forgotten.
const KEPT_RUNS: usize = 100;

/// By their id.
pub type Runs = BTreeMap<String, Entry>;

pub struct Entry {
    run: Run,
    caller_env: Option<Env>,
    published: RunView,
    wake: Arc<Notify>,
    is_driven: bool,
}

impl Surroundings for State {
    fn session(&self, id: &str) -> Option<SessionView> {
        self.view(id)
    }

    fn is_up(&self, machine: &str) -> bool {
        self.machines.get(machine).is_some_and(|machine| machine.station.link.is_up())
    }
}

impl State {
    pub fn run_views(&self) -> Vec<RunView> {
        self.runs.values().map(|entry| entry.run.view(self, false)).collect()
    }

    pub fn find_run(&self, typed: &str) -> Result<&Run> {
        let runs = || self.runs.values().map(|entry| &entry.run);
        let mut found: Vec<&Run> = runs().filter(|run| run.plan.name == typed).collect();
        if found.is_empty() && !typed.is_empty() {
            let upper = typed.to_uppercase();
            found.extend(runs().filter(|run| run.plan.name.starts_with(typed) || run.plan.id.starts_with(&upper)));
        }
        let error = match found[..] {
            [run] => return Ok(run),
            [] => Error::new(Code::UnknownRun, format!("no run is called {typed:?}")),
            _ => Error::new(Code::Ambiguous, format!("{typed:?} fits more than one run")),
        };
        Err(error.hint("drover workflow ls lists them"))
    }

    /// Nothing changes unless it can be stored.
    fn change_run(&mut self, id: &str, change: impl FnOnce(&mut Run, &Self, Millis)) -> Result<()> {
        let Some(entry) = self.runs.get(id) else { return Ok(()) };
        let (mut run, now) = (entry.run.clone(), clock::now());
        change(&mut run, self, now);
        run.advance(now);
        if run != entry.run {
            self.store.save_workflow_run(&run, entry.caller_env.as_ref().map(CallerEnv::new).as_ref())?;
        }
        let view = run.view(self, false);
        let Some(entry) = self.runs.get_mut(id) else { return Ok(()) };
        if std::mem::replace(&mut entry.run, run) != entry.run {
            entry.wake.notify_one();
        }
        if std::mem::replace(&mut entry.published, view.clone()) != view {
            self.publish(Change::Workflow { run: view });
        }
        Ok(())
    }

    fn take_on(&mut self, host: &Arc<Host>, run: Run, caller_env: Option<Env>) {
        let (id, published) = (run.plan.id.clone(), run.view(self, false));
        self.publish(Change::Workflow { run: published.clone() });
        self.runs.insert(id.clone(), Entry { run, caller_env, published, wake: Arc::default(), is_driven: false });
        self.drive(host, &id);
    }

    fn drive(&mut self, host: &Arc<Host>, id: &str) {
        if let Some(entry) = self.runs.get_mut(id).filter(|entry| !entry.is_driven && !entry.run.is_at_rest()) {
            entry.is_driven = true;
            tokio::spawn(driver::drive(Arc::clone(host), id.to_owned(), Arc::clone(&entry.wake)));
        }
    }

    fn forget_run(&mut self, id: &str) -> Result<()> {
        self.store.forget_workflow_run(id)?;
        self.runs.remove(id);
        self.publish(Change::WorkflowRemoved { run_id: id.to_owned() });
        Ok(())
    }

    /// The first that neither a run nor a session has.
    fn name_for_run(&self, stem: &str) -> String {
        let is_free = |name: &String| {
            let prefix = format!("{name}-");
            self.runs.values().all(|entry| entry.run.plan.name != *name)
                && self.summaries().all(|session| !session.name.starts_with(&prefix))
        };
        (1..).map(|number| format!("{stem}-{number}")).find(is_free).unwrap_or_default()
    }
}

/// Goes on with what the last host left.
pub fn pick_up(host: &Arc<Host>) -> Result<()> {
    let mut state = host.lock();
    for (mut run, env) in state.store.workflow_runs()? {
        run.pick_up(clock::now());
        state.take_on(host, run, env.map(|env| env.restore(&identity::env())));
    }
    Ok(())
}

pub async fn check(host: &Host, wanted: RunWorkflow) -> Result<RunView> {
    let run = Run::new(preflight::plan(host, clock::new_id(), wanted).await?, clock::now());
    Ok(run.view(&*host.lock(), true))
}

pub async fn start(host: &Arc<Host>, call: &Call, wanted: RunWorkflow) -> Result<RunView> {
    let (id, caller_env) = (call.lasting_id(), wanted.caller_env.clone());
    let _alone = host.turnstiles.of(&id).lock_owned().await;
    if !host.lock().runs.contains_key(&id) {
        let mut plan = preflight::plan(host, id.clone(), wanted).await?;
        let mut state = host.lock();
        plan.name = state.name_for_run(&plan.name);
        let run = Run::new(plan, clock::now());
        if let Some(starter) = &call.starter {
            state.store.save_starter(&id, &starter.member.id)?;
        }
        state.store.save_workflow_run(&run, caller_env.as_ref().map(CallerEnv::new).as_ref())?;
        state.take_on(host, run, caller_env);
        let ended = state.runs.iter().rev().filter(|(_, entry)| entry.run.is_at_rest());
        let old: Vec<String> = ended.skip(KEPT_RUNS).map(|(id, _)| id.clone()).collect();
        for id in &old {
            let _ = state.forget_run(id);
        }
    }
    show(host, &id)
}

pub fn show(host: &Host, typed: &str) -> Result<RunView> {
    let state = host.lock();
    Ok(state.find_run(typed)?.view(&*state, true))
}

pub fn resume(host: &Arc<Host>, ResumeWorkflow { run, caller_env }: ResumeWorkflow) -> Result<RunView> {
    let id = show(host, &run)?.id;
    {
        let mut state = host.lock();
        if let Some(entry) = state.runs.get_mut(&id).filter(|_| caller_env.is_some()) {
            entry.caller_env = caller_env;
        }
        state.change_run(&id, |run, _, now| run.resume(now))?;
        state.drive(host, &id);
    }
    show(host, &id)
}

pub async fn cancel(host: &Host, typed: &str) -> Result<RunView> {
    let (id, mut changes) = (show(host, typed)?.id, host.lock().changes.subscribe());
    host.lock().change_run(&id, |run, _, now| run.cancel(now))?;
    host.settle(None).await;
    loop {
        let run = show(host, &id)?;
        if run.state.has_ended() {
            return Ok(run);
        }
        let _ = changes.recv().await;
    }
}

pub async fn cancel_all(host: &Host) -> Result<()> {
    let ids: Vec<String> = host.lock().runs.keys().cloned().collect();
    futures_util::future::try_join_all(ids.iter().map(|id| cancel(host, id))).await.map(drop)
}

pub fn remove(host: &Host, typed: &str) -> Result<Done> {
    let mut state = host.lock();
    let run = state.find_run(typed)?;
    let (id, name) = (run.plan.id.clone(), &run.plan.name);
    if !run.is_at_rest() {
        return Err(Error::new(Code::InUse, format!("{name} may still have work under way"))
            .hint(format!("drover workflow cancel {name}, while its machines can be reached")));
    }
    state.forget_run(&id).map(|()| Done {})
}

/// None unless the answer is to a gate: by its ask's id, or by the name of a run that waits at one.
pub fn answer(host: &Host, call: &Call, answer: &Answer) -> Result<Option<Receipt>> {
    let (mut state, typed) = (host.lock(), answer.ask.to_uppercase());
    if typed.is_empty() || state.find_ask(&answer.ask)?.is_some() {
        return Ok(None);
    }
    let mut gates = Vec::new();
    for run in state.runs.values().map(|entry| &entry.published) {
        let asks = run.steps.iter().filter(|step| step.kind == StepKind::Gate).flat_map(|step| &step.asks);
        let fitting = asks.filter(|ask| run.name == answer.ask || ask.ask_id.starts_with(&typed));
        gates.extend(fitting.map(|ask| (run.id.clone(), ask.clone())));
    }
    let (run_id, ask) = match &gates[..] {
        [] => return Ok(None),
        [gate] => gate,
        _ => {
            let message = format!("{:?} fits more than one gate", answer.ask);
            return Err(Error::new(Code::Ambiguous, message).hint("give the id that drover asks shows"));
        }
    };
    let decision = ask.accept(answer.decision.clone())?;
    state.change_run(run_id, |run, _, now| run.decide(&ask.ask_id, &decision, now))?;
    Ok(Some(Receipt { session_id: run_id.clone(), command_id: call.lasting_id(), in_outbox: false }))
}
