//! Keeps under way exactly the actions that a run wants.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use drover_protocol::host::Change;
use drover_protocol::{Result, event};
use drover_system::clock;
use tokio::sync::{Notify, broadcast};
use tokio::task::{AbortHandle, JoinSet};

use super::deeds::{self, Outcome};
use super::{Host, State};
use crate::workflow::{Report, Run};

pub async fn drive(host: Arc<Host>, id: String, wake: Arc<Notify>) {
    let (mut changes, mut tasks) = (host.lock().changes.subscribe(), JoinSet::new());
    let mut under_way: HashMap<String, AbortHandle> = HashMap::new();
    let mut outcomes: Vec<(String, Result<Outcome>)> = Vec::new();
    loop {
        let stored = host.lock().change_run(&id, |run, state, now| {
            for (action_id, outcome) in outcomes.clone() {
                let report = outcome.map(|outcome| match outcome {
                    Outcome::Report(report) => report,
                    Outcome::Candidates(machines) => Report::Placed(least_busy(state, run, machines)),
                });
                run.report(&action_id, report, now);
            }
        });
        if let Err(error) = stored {
            eprintln!("a workflow waits: {error}");
            tokio::time::sleep(Duration::from_secs(2)).await;
            continue;
        }
        outcomes.clear();
        let (actions, deadline, caller_env) = {
            let mut state = host.lock();
            let Some(entry) = state.runs.get_mut(&id) else { return };
            if entry.run.is_at_rest() {
                entry.is_driven = false;
                return;
            }
            (entry.run.actions(), entry.run.next_deadline(), entry.caller_env.clone())
        };
        let is_wanted = |action_id: &String| actions.iter().any(|action| action.id == *action_id);
        for (_, task) in under_way.extract_if(|action_id, _| !is_wanted(action_id)) {
            task.abort();
        }
        for action in actions {
            under_way.entry(action.id.clone()).or_insert_with(|| {
                let (host, run_id, caller_env) = (Arc::clone(&host), id.clone(), caller_env.clone());
                tasks.spawn(
                    async move { (action.id.clone(), deeds::carry_out(&host, &run_id, action, caller_env).await) },
                )
            });
        }
        tokio::select! {
            Some(outcome) = tasks.join_next() => outcomes.extend(outcome),
            () = wake.notified() => {}
            () = clock::sleep_until(deadline) => {}
            () = news_for(&host, &id, &mut changes) => {}
        }
        outcomes.extend(std::iter::from_fn(|| tasks.try_join_next()).flatten());
    }
}

/// Waits for a change that may show in the run's view.
async fn news_for(host: &Host, id: &str, changes: &mut broadcast::Receiver<Arc<Change>>) {
    loop {
        match changes.recv().await.as_deref() {
            Ok(Change::Session { session }) => {
                let state = host.lock();
                let mut steps = state.runs.get(id).into_iter().flat_map(|entry| &entry.published.steps);
                if steps.any(|step| step.session_id.as_ref() == Some(&session.id) && step.asks != session.asks) {
                    return;
                }
            }
            Ok(Change::Machine { .. }) | Err(_) => return,
            Ok(_) => {}
        }
    }
}

/// A machine is as busy as it has steps that run, and other sessions in a turn.
fn least_busy(state: &State, own: &Run, machines: Vec<String>) -> String {
    let others = state.runs.values().map(|entry| &entry.run).filter(|run| run.plan.id != own.plan.id);
    let mut occupants: Vec<(String, String)> = others.chain([own]).flat_map(Run::occupants).collect();
    let at_work = state.summaries().filter(|session| session.state() == event::State::Working);
    occupants.extend(at_work.filter_map(|it| Some((state.owners.get(&it.id)?.clone(), it.id.clone()))));
    occupants.sort();
    occupants.dedup();
    let load = |machine: &String| occupants.iter().filter(|(on, _)| on == machine).count();
    machines.into_iter().min_by_key(load).unwrap_or_default()
}
