//! Finds, changes and forgets the runs that the host holds.

use drover_protocol::config::workflow::RunView;
use drover_protocol::domain::caller_env::CallerEnv;
use drover_protocol::host::{Change, SessionView};
use drover_protocol::ids::{MachineName, RunId, SessionId};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock;
use drover_system::log::OrLog;

use super::Workflows;
use super::run::{HostState, Run};

/// Older runs that have ended are forgotten.
const KEPT_RUNS: usize = 100;

impl HostState for Workflows {
    fn session(&self, id: &str) -> Option<SessionView> {
        self.sessions.view(&SessionId::new(id))
    }

    fn is_up(&self, machine: &str) -> bool {
        self.machines.is_up(&MachineName::new(machine))
    }

    fn awaited_laptop(&self, session_id: &str) -> Option<String> {
        Some(self.machines.laptops.wait_of(&SessionId::new(session_id))?.machine)
    }
}

impl Workflows {
    pub fn views(&self) -> Vec<RunView> {
        self.runs.borrow().values().map(|known| known.run.view(self, false)).collect()
    }

    /// `typed` is a run's name, or a unique prefix of its name or id.
    pub fn show(&self, typed: &str) -> Result<RunView> {
        let known = self.runs.borrow();
        let runs = || known.values().map(|known| &known.run);
        let mut found: Vec<&Run> = runs().filter(|run| run.plan.name == typed).collect();
        if found.is_empty() && !typed.is_empty() {
            let upper = typed.to_uppercase();
            found.extend(runs().filter(|run| run.plan.name.starts_with(typed) || run.plan.id.starts_with(&upper)));
        }
        let error = match found[..] {
            [run] => return Ok(run.view(self, true)),
            [] => Error::new(Code::UnknownRun, format!("no run is called {typed:?}")),
            _ => Error::new(Code::Ambiguous, format!("{typed:?} fits more than one run")),
        };
        Err(error.hint("drover workflow ls lists them"))
    }

    pub(super) fn find_id(&self, typed: &str) -> Result<RunId> {
        Ok(RunId::new(self.show(typed)?.id))
    }

    /// Nothing changes unless it can be stored. `change` may read the runs.
    pub(super) fn change_run(&self, id: &RunId, change: impl FnOnce(&mut Run, Millis)) -> Result<()> {
        let Some(mut run) = self.runs.borrow().get(id).map(|known| known.run.clone()) else { return Ok(()) };
        let now = clock::now();
        change(&mut run, now);
        run.advance(now);
        let view = run.view(self, false);
        let mut runs = self.runs.borrow_mut();
        let Some(known) = runs.get_mut(id) else { return Ok(()) };
        if run != known.run {
            self.store.save_workflow_run(id, &run, known.caller_env.as_ref().map(CallerEnv::new).as_ref())?;
            known.run = run;
            known.wake.notify_one();
        }
        if view != known.published {
            known.published = view.clone();
            self.changes.publish(Change::Workflow { run: view });
        }
        Ok(())
    }

    pub(super) fn forget_run(&self, id: &RunId) -> Result<()> {
        self.store.forget_workflow_run(id)?;
        self.runs.borrow_mut().remove(id);
        self.changes.publish(Change::WorkflowRemoved { run_id: id.to_string() });
        Ok(())
    }

    pub(super) fn forget_old_runs(&self) {
        let mut ended: Vec<RunId> = self.runs.borrow().keys().rev().cloned().collect();
        ended.retain(|id| self.is_at_rest(id));
        for id in ended.iter().skip(KEPT_RUNS) {
            self.forget_run(id).or_log("forget an old run");
        }
    }

    pub(super) fn is_at_rest(&self, id: &RunId) -> bool {
        self.runs.borrow().get(id).is_none_or(|known| known.run.is_at_rest())
    }

    /// The first of `STEM-1`, `STEM-2`… that no run has, and that no session's name starts with.
    pub(super) fn free_name(&self, stem: &str) -> String {
        let is_free = |name: &String| {
            let prefix = format!("{name}-");
            self.runs.borrow().values().all(|known| known.run.plan.name != *name)
                && self.machines.with_summaries(|all| all.iter().all(|session| !session.name.starts_with(&prefix)))
        };
        (1..).map(|number| format!("{stem}-{number}")).find(is_free).unwrap_or_default()
    }
}
