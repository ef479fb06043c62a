//! A workflow's run, as a state machine with no I/O. [`Run::actions`] says what should be under way, and may be asked
//! at any time: an action keeps its id until it is reported, so a new host picks up where the last one ended.

mod actions;
mod schedule;
#[cfg(test)]
mod tests;
mod tries;
mod values;
mod view;

use drover_protocol::config::scenario::Scenario;
use drover_protocol::config::workflow::{Inputs, RunState, Texts, Workflow, WorkflowStep};
use drover_protocol::domain::lane::Home;
use drover_protocol::ids::{LOCAL, MachineName};
use drover_protocol::{Code, Env, Error, Millis};
use serde::{Deserialize, Serialize};

use self::actions::Cleanup;
pub use self::actions::{Action, ActionKind, CleanupTarget, Report, StepOutput, StepSession};
pub use self::view::HostState;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub id: String,
    pub name: String,
    pub workflow: Workflow,
    pub inputs: Inputs,
    pub origin: Home,
    pub stays_at_origin: bool,
    pub scenario: Option<Scenario>,
    pub env: Env,
    /// What `local` means in it.
    #[serde(default = "MachineName::local")]
    pub caller: MachineName,
}

impl Plan {
    /// The machines that a step may run on, by the names that the host has for them.
    pub fn pool(&self, on: Option<&Texts>, fill: impl Fn(&str) -> String) -> Vec<String> {
        let Some(on) = on.filter(|_| !self.stays_at_origin) else { return vec![self.origin.machine.clone()] };
        on.entries(fill).into_iter().map(|name| if name == LOCAL { self.caller.to_string() } else { name }).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub plan: Plan,
    /// For each step: one task, or one for each item once those are known.
    tasks: Vec<Vec<Task>>,
    /// What still has to be stopped or cleared on a machine.
    leftovers: Vec<Cleanup>,
    /// Why the whole run was cut short.
    halt: Option<Error>,
    started_at: Millis,
    ended_at: Option<Millis>,
    deadline: Option<Millis>,
}

/// A step's place in the file, and a task's among its items.
type TaskIndex = (usize, usize);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    #[default]
    Place,
    Open,
    Work,
    Check,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Task {
    item: Option<String>,
    state: RunState,
    phase: Phase,
    /// The tries since the run was started or resumed.
    tries: u32,
    /// Counts all its tries, also across resumes, so that no two share an id.
    serial: u32,
    machine: Option<String>,
    dir: Option<String>,
    /// Its own session, or that of the step that it works in.
    session_id: Option<String>,
    product: StepOutput,
    /// The error of the latest try.
    error: Option<Error>,
    note: Option<String>,
    started_at: Option<Millis>,
    ended_at: Option<Millis>,
    deadline: Option<Millis>,
}

fn millis(seconds: Option<f64>) -> Option<Millis> {
    seconds.map(|seconds| (seconds.min(1e9) * 1000.0) as Millis)
}

impl Run {
    pub fn new(plan: Plan, now: Millis) -> Self {
        let tasks = vec![vec![Task::default()]; plan.workflow.steps.len()];
        let deadline = millis(plan.workflow.timeout_seconds).map(|limit| now + limit);
        Self { plan, tasks, leftovers: Vec::new(), halt: None, started_at: now, ended_at: None, deadline }
    }

    fn step(&self, at: TaskIndex) -> &WorkflowStep {
        &self.plan.workflow.steps[at.0]
    }

    fn task(&self, at: TaskIndex) -> &Task {
        &self.tasks[at.0][at.1]
    }

    fn task_mut(&mut self, at: TaskIndex) -> &mut Task {
        &mut self.tasks[at.0][at.1]
    }

    fn all(&self) -> impl Iterator<Item = TaskIndex> {
        self.tasks.iter().enumerate().flat_map(|(step, tasks)| (0..tasks.len()).map(move |item| (step, item)))
    }

    fn tasks_where(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<TaskIndex> {
        self.all().filter(|&at| is_wanted(self.task(at))).collect()
    }

    fn running(&self) -> Vec<TaskIndex> {
        self.tasks_where(|task| task.state == RunState::Running)
    }

    /// Nothing more happens unless it is resumed.
    pub fn is_at_rest(&self) -> bool {
        self.ended_at.is_some() && self.leftovers.is_empty()
    }

    fn halt(&mut self, why: Error, now: Millis) {
        for at in self.tasks_where(|task| !task.state.has_ended()) {
            self.abandon(at);
            self.end(at, RunState::Cancelled, None, now);
        }
        self.halt = Some(why);
        self.ended_at = Some(now);
    }

    pub fn cancel(&mut self, now: Millis) {
        if self.ended_at.is_none() {
            self.halt(Error::new(Code::Interrupted, "the run was cancelled"), now);
        }
    }

    /// Tries again what has not succeeded. A failed optional step is left alone once a later step has built on it.
    pub fn resume(&mut self, now: Millis) {
        if self.ended_at.is_none() || self.failure().is_none() {
            return;
        }
        for at in self.tasks_where(|task| task.state != RunState::Succeeded) {
            let name = self.step(at).name.as_str();
            let has_built_on_it = |later: &TaskIndex| {
                self.step(*later).dependencies().contains(&name) && self.tasks_depended_on(*later, name).contains(&at)
            };
            if !self.tasks_where(|task| task.state == RunState::Succeeded).iter().any(has_built_on_it) {
                let Task { item, serial, machine, session_id, error, .. } = self.task(at).clone();
                // A session can't change its machine, but any other step picks one again.
                let machine = machine.filter(|_| session_id.is_some());
                *self.task_mut(at) = Task { item, serial, machine, session_id, error, ..Task::default() };
            }
        }
        self.halt = None;
        self.ended_at = None;
        self.deadline = millis(self.plan.workflow.timeout_seconds).map(|limit| now + limit);
    }
}
