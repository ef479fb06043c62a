//! A task for each run, which keeps under way exactly the actions that the run wants.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use drover_protocol::domain::caller_env::{CallerEnv, is_reference};
use drover_protocol::domain::state::State;
use drover_protocol::host::Change;
use drover_protocol::ids::{CommandId, RunId};
use drover_protocol::{Env, Millis, Result};
use drover_system::log::OrLog;
use drover_system::{clock, identity};
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};
use tracing::Instrument;

use super::actions::Outcome;
use super::run::{Action, Report, Run};
use super::{KnownRun, Workflows};
use crate::changes::ChangeReceiver;
use crate::tasks;

/// How long a run waits if it can't be stored.
const STORE_RETRY_DELAY: Duration = Duration::from_secs(2);

/// What a run needs next.
struct Wanted {
    actions: Vec<Action>,
    deadline: Option<Millis>,
    caller_env: Option<Env>,
}

impl Workflows {
    /// Goes on with the runs that the last host left.
    pub fn start(self: &Rc<Self>) -> Result<()> {
        for (mut run, env) in self.store.workflow_runs::<Run>()? {
            run.extend_deadlines(clock::now());
            self.add_run(run, env.and_then(|env| self.restore_env(&env)));
        }
        Ok(())
    }

    /// On a box, an environment from before the move is dropped: the secrets that it lacks are not the box's to fill in.
    pub fn restore_env(&self, stored: &CallerEnv) -> Option<Env> {
        Some(stored.restore(&identity::env())).filter(|env| self.machines.of_host().is_none() || is_reference(env))
    }

    pub(super) fn add_run(self: &Rc<Self>, run: Run, caller_env: Option<Env>) {
        let id = RunId::new(&run.plan.id);
        let published = run.view(&**self, false);
        self.changes.publish(Change::Workflow { run: published.clone() });
        let known = KnownRun { run, caller_env, published, wake: Rc::default(), has_driver: false };
        self.runs.borrow_mut().insert(id.clone(), known);
        self.start_driver(&id);
    }

    /// Does nothing if the run has a driver, or needs none.
    pub(super) fn start_driver(self: &Rc<Self>, id: &RunId) {
        let mut runs = self.runs.borrow_mut();
        let Some(known) = runs.get_mut(id).filter(|known| !known.has_driver && !known.run.is_at_rest()) else { return };
        known.has_driver = true;
        let span = tracing::info_span!(parent: None, "workflow", run = %id);
        let workflows = Rc::clone(self);
        let id = id.clone();
        let wake = Rc::clone(&known.wake);
        tasks::supervise(span, move || Rc::clone(&workflows).drive(id.clone(), Rc::clone(&wake)));
    }

    async fn drive(self: Rc<Self>, id: RunId, wake: Rc<Notify>) {
        let mut changes = self.changes.subscribe();
        let mut laptops = self.machines.laptops.subscribe();
        let mut running = JoinSet::new();
        let mut under_way: HashMap<CommandId, AbortHandle> = HashMap::new();
        let mut outcomes: Vec<(CommandId, Result<Outcome>)> = Vec::new();
        loop {
            if self.report(&id, &outcomes).or_log("store the run, which waits for that").is_none() {
                tokio::time::sleep(STORE_RETRY_DELAY).await;
                continue;
            }
            outcomes.clear();
            let Some(Wanted { actions, deadline, caller_env }) = self.wanted_or_end_driver(&id) else { return };
            for (_, task) in under_way.extract_if(|action_id, _| actions.iter().all(|action| action.id != *action_id)) {
                task.abort();
            }
            for action in actions {
                under_way.entry(action.id.clone()).or_insert_with(|| {
                    let task = Rc::clone(&self).carry_out(id.clone(), action, caller_env.clone());
                    running.spawn_local(task.in_current_span())
                });
            }
            tokio::select! {
                // An action that was aborted has no outcome.
                Some(joined) = running.join_next() => outcomes.extend(joined.ok()),
                () = wake.notified() => {}
                _ = laptops.changed() => {}
                () = clock::sleep_until(deadline) => {}
                () = self.change_in_view(&id, &mut changes) => {}
            }
            while let Some(joined) = running.try_join_next() {
                outcomes.extend(joined.ok());
            }
        }
    }

    fn report(&self, id: &RunId, outcomes: &[(CommandId, Result<Outcome>)]) -> Result<()> {
        self.change_run(id, |run, now| {
            for (action_id, outcome) in outcomes {
                let report = outcome.clone().map(|outcome| match outcome {
                    Outcome::Report(report) => report,
                    Outcome::Candidates(machines) => Report::Placed(self.least_busy(run, machines)),
                });
                run.report(action_id, report, now);
            }
        })
    }

    /// None once the run is at rest or gone.
    fn wanted_or_end_driver(&self, id: &RunId) -> Option<Wanted> {
        let mut runs = self.runs.borrow_mut();
        let known = runs.get_mut(id)?;
        if known.run.is_at_rest() {
            tracing::info!("the run has ended");
            known.has_driver = false;
            return None;
        }
        Some(Wanted {
            actions: known.run.actions(),
            deadline: known.run.next_deadline(),
            caller_env: known.caller_env.clone(),
        })
    }

    /// Waits for a change that may show in the run's view.
    async fn change_in_view(&self, id: &RunId, changes: &mut ChangeReceiver) {
        loop {
            match changes.recv().await.as_deref() {
                Ok(Change::Session { session }) => {
                    let runs = self.runs.borrow();
                    let steps = runs.get(id).map_or(&[][..], |known| &known.published.steps);
                    if steps
                        .iter()
                        .any(|step| step.session_id.as_ref() == Some(&session.id) && step.asks != session.asks)
                    {
                        return;
                    }
                }
                Ok(Change::Machine { .. }) | Err(_) => return,
                Ok(_) => {}
            }
        }
    }

    /// A machine's load is its running steps, and its other sessions that are in a turn.
    fn least_busy(&self, own: &Run, candidates: Vec<String>) -> String {
        let runs = self.runs.borrow();
        let others = runs.values().map(|known| &known.run).filter(|run| run.plan.id != own.plan.id);
        // Each is a machine and a session id, so that a step and its session count once.
        let mut load: Vec<(String, String)> = others.chain([own]).flat_map(Run::running_tasks).collect();
        for session_id in self.machines.session_ids() {
            self.machines.with_summary(&session_id, |machine, session| {
                if session.state() == State::Working {
                    load.push((machine.to_string(), session.id.clone()));
                }
            });
        }
        load.sort();
        load.dedup();
        let load_of = |machine: &String| load.iter().filter(|(on, _)| on == machine).count();
        candidates.into_iter().min_by_key(load_of).unwrap_or_default()
    }
}
