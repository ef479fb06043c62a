//! A workflow's run, as a state machine with no I/O. [`Run::actions`] says what should be under way, and may be asked
//! at any time: an action keeps its id until it is reported, so a new host picks up where the last one ended.

mod actions;
#[cfg(test)]
mod tests;
mod values;
mod view;

use drover_protocol::ask::Decision;
use drover_protocol::lane::Home;
use drover_protocol::scenario::Scenario;
use drover_protocol::sidecar::Env;
use drover_protocol::workflow::{Inputs, MAX_ITEMS, RunState, StepKind, Workflow, WorkflowStep};
use drover_protocol::{Code, Error, Millis, Result};
use serde::{Deserialize, Serialize};

pub use self::actions::{Action, Deed, Leftover, Opening, Product, Remains, Report};
pub use self::view::Surroundings;

const DEFAULT_CONCURRENCY: usize = 4;

/// A step that ended in time while no host ran gets this long to say so.
const CATCH_UP_MS: Millis = 5_000;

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
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub plan: Plan,
    /// For each step: one task, or one for each item once those are known.
    tasks: Vec<Vec<Task>>,
    /// What still has to be stopped or cleared on a machine.
    leftovers: Vec<Leftover>,
    /// Why the whole run was cut short.
    halt: Option<Error>,
    started_at: Millis,
    ended_at: Option<Millis>,
    deadline: Option<Millis>,
}

/// A step's place in the file, and a task's among its items.
type At = (usize, usize);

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
    /// Since the run was started or resumed.
    tries: u32,
    /// Of all its tries, so that no two share an id.
    serial: u32,
    machine: Option<String>,
    dir: Option<String>,
    /// Its own session, or that of the step that it works in.
    session_id: Option<String>,
    product: Product,
    /// Of the latest try.
    error: Option<Error>,
    note: Option<String>,
    started_at: Option<Millis>,
    ended_at: Option<Millis>,
    deadline: Option<Millis>,
}

fn millis(seconds: Option<f64>) -> Option<Millis> {
    seconds.map(|seconds| (seconds.min(1e9) * 1000.0) as Millis)
}

fn timed_out(what: &str, seconds: Option<f64>) -> Error {
    Error::new(Code::Timeout, format!("{what} took more than {} s", seconds.unwrap_or_default()))
}

impl Run {
    pub fn new(plan: Plan, now: Millis) -> Self {
        let tasks = vec![vec![Task::default()]; plan.workflow.steps.len()];
        let deadline = millis(plan.workflow.timeout_seconds).map(|limit| now + limit);
        Self { plan, tasks, leftovers: Vec::new(), halt: None, started_at: now, ended_at: None, deadline }
    }

    fn step(&self, at: At) -> &WorkflowStep {
        &self.plan.workflow.steps[at.0]
    }

    fn task(&self, at: At) -> &Task {
        &self.tasks[at.0][at.1]
    }

    fn task_mut(&mut self, at: At) -> &mut Task {
        &mut self.tasks[at.0][at.1]
    }

    fn all(&self) -> impl Iterator<Item = At> {
        self.tasks.iter().enumerate().flat_map(|(step, tasks)| (0..tasks.len()).map(move |item| (step, item)))
    }

    fn those(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<At> {
        self.all().filter(|&at| is_wanted(self.task(at))).collect()
    }

    fn running(&self) -> Vec<At> {
        self.those(|task| task.state == RunState::Running)
    }

    /// Nothing more happens unless it is resumed.
    pub fn is_at_rest(&self) -> bool {
        self.ended_at.is_some() && self.leftovers.is_empty()
    }

    /// When [`Self::advance`] is due, even if nothing is reported.
    pub fn next_deadline(&self) -> Option<Millis> {
        let own = self.deadline.filter(|_| self.ended_at.is_none());
        self.tasks.iter().flatten().filter_map(|task| task.deadline).chain(own).min()
    }

    /// For a host that has just started.
    pub fn pick_up(&mut self, now: Millis) {
        let deadlines = self.tasks.iter_mut().flatten().map(|task| &mut task.deadline).chain([&mut self.deadline]);
        deadlines.flatten().for_each(|deadline| *deadline = (*deadline).max(now + CATCH_UP_MS));
    }

    /// Ends what is late, and starts what can start.
    pub fn advance(&mut self, now: Millis) {
        if self.ended_at.is_some() {
            return;
        }
        if self.deadline.is_some_and(|deadline| deadline <= now) {
            return self.halt(timed_out("the run", self.plan.workflow.timeout_seconds), now);
        }
        for at in self.those(|task| task.deadline.is_some_and(|deadline| deadline <= now)) {
            self.abandon(at);
            self.fail_try(at, timed_out("it", self.step(at).timeout_seconds), now);
        }
        // A step depends only on those above it, so one pass settles all.
        let cap = self.plan.workflow.concurrency.unwrap_or(DEFAULT_CONCURRENCY);
        let mut room = cap.saturating_sub(self.running().len());
        for step in 0..self.tasks.len() {
            self.fan_out(step, now);
            for at in (0..self.tasks[step].len()).map(|item| (step, item)) {
                let needs_room = self.step(at).kind() != StepKind::Gate;
                if self.is_ready(at, now) && (room > 0 || !needs_room) {
                    self.begin(at, now);
                    room -= usize::from(self.task(at).state == RunState::Running);
                }
            }
        }
        if self.tasks.iter().flatten().all(|task| task.state.has_ended()) {
            self.ended_at = Some(now);
        }
    }

    fn awaits_items(&self, at: At) -> bool {
        self.step(at).for_each.is_some() && self.task(at).item.is_none() && self.task(at).state == RunState::Pending
    }

    fn fan_out(&mut self, step: usize, now: Millis) {
        let at = (step, 0);
        if !self.awaits_items(at) {
            return;
        }
        let makers = self.step(at).list_makers().map(str::to_owned).collect();
        if !self.may_follow(at, makers, now) {
            return;
        }
        let list = self.step(at).for_each.iter();
        let items: Vec<String> = list.flat_map(|list| list.entries(|text| self.fill(at, text))).collect();
        match items.len() {
            0 => self.skip(at, "its list is empty".to_owned(), now),
            1..=MAX_ITEMS => {
                self.tasks[step] = items.into_iter().map(|item| Task { item: Some(item), ..Task::default() }).collect();
            }
            count => {
                let error = Error::new(Code::TooLarge, format!("its list has {count} items, and may have {MAX_ITEMS}"));
                self.end(at, RunState::Failed, Some(error.hint("split it over several runs")), now);
            }
        }
    }

    /// Whether those steps have ended well enough. If they never will, the task is skipped.
    fn may_follow(&mut self, at: At, steps: Vec<String>, now: Millis) -> bool {
        let before: Vec<At> = steps.iter().flat_map(|name| self.counterparts(at, name)).collect();
        let is_in_the_way = |other: &&At| {
            let state = self.task(**other).state;
            state.has_ended() && state != RunState::Succeeded && !self.step(**other).optional
        };
        if let Some(&other) = before.iter().find(is_in_the_way) {
            let how = if self.task(other).state == RunState::Skipped { "was skipped" } else { "failed" };
            self.skip(at, format!("{} {how}", self.label(other)), now);
            return false;
        }
        before.iter().all(|&other| self.task(other).state.has_ended())
    }

    fn is_ready(&mut self, at: At, now: Millis) -> bool {
        if self.task(at).state != RunState::Pending || self.awaits_items(at) {
            return false;
        }
        let needs = self.step(at).dependencies().into_iter().map(str::to_owned).collect();
        if !self.may_follow(at, needs, now) {
            return false;
        }
        let holds = self.step(at).when.as_ref().is_none_or(|when| when.holds(|text| self.fill(at, text)));
        if !holds {
            self.skip(at, "its condition doesn't hold".to_owned(), now);
        }
        holds
    }

    fn begin(&mut self, at: At, now: Millis) {
        self.task_mut(at).started_at = Some(now);
        if let Some(name) = self.step(at).host_step() {
            let others = self.counterparts(at, name);
            // Of items that are not its own, only one that has succeeded will do.
            let is_pick = |other: &Task| other.item.is_some() && other.item != self.task(at).item;
            let is_fit = |other: &&Task| other.dir.is_some() && (!is_pick(other) || other.state == RunState::Succeeded);
            let Some(other) = others.iter().map(|&other| self.task(other)).find(is_fit).cloned() else {
                let error = Error::new(Code::CheckFailed, format!("nothing of {name} has succeeded"));
                return self.end(at, RunState::Failed, Some(error), now);
            };
            let task = self.task_mut(at);
            (task.machine, task.dir, task.session_id) = (other.machine, other.dir, other.session_id);
        }
        self.begin_try(at, now);
    }

    fn begin_try(&mut self, at: At, now: Millis) {
        let (kind, limit) = (self.step(at).kind(), millis(self.step(at).timeout_seconds));
        let task = self.task_mut(at);
        (task.tries, task.serial, task.deadline) = (task.tries + 1, task.serial + 1, limit.map(|limit| now + limit));
        (task.state, task.phase) = match kind {
            StepKind::Gate => (RunState::NeedsYou, Phase::Work),
            _ if task.machine.is_none() => (RunState::Running, Phase::Place),
            StepKind::Agent => (RunState::Running, Phase::Open),
            _ => (RunState::Running, Phase::Work),
        };
    }

    /// A report that nothing waits for is dropped.
    pub fn report(&mut self, action_id: &str, report: Result<Report>, now: Millis) {
        self.leftovers.retain(|leftover| leftover.id != action_id);
        let Some(at) = self.running().into_iter().find(|&at| self.action_id(at) == action_id) else { return };
        let (is_agent, has_check) = (self.step(at).kind() == StepKind::Agent, self.step(at).until.is_some());
        let session_id = self.own_session(at);
        self.leave_job(at, true);
        let task = self.task_mut(at);
        match report {
            Ok(Report::Placed(machine)) => {
                (task.machine, task.phase) = (Some(machine), if is_agent { Phase::Open } else { Phase::Work });
            }
            Ok(Report::Opened { dir }) => {
                (task.dir, task.phase) = (Some(dir), Phase::Work);
                task.session_id.get_or_insert(session_id);
            }
            Ok(Report::Ended { product, dir, failure }) => {
                task.dir = dir.or(task.dir.take());
                if task.phase == Phase::Work {
                    task.product = product;
                }
                match failure {
                    // Whoever interrupted the agent doesn't want it to start over.
                    Some(error) if error.code == Code::Interrupted => self.end(at, RunState::Failed, Some(error), now),
                    Some(error) => self.fail_try(at, error, now),
                    None if has_check && task.phase == Phase::Work => task.phase = Phase::Check,
                    None => self.end(at, RunState::Succeeded, None, now),
                }
            }
            Err(error) => self.fail_try(at, error, now),
        }
    }

    fn fail_try(&mut self, at: At, error: Error, now: Millis) {
        if self.task(at).tries >= self.step(at).most_tries() {
            return self.end(at, RunState::Failed, Some(error), now);
        }
        self.task_mut(at).error = Some(error);
        self.begin_try(at, now);
    }

    fn skip(&mut self, at: At, why: String, now: Millis) {
        self.end(at, RunState::Skipped, None, now);
        self.task_mut(at).note = Some(why);
    }

    fn end(&mut self, at: At, state: RunState, error: Option<Error>, now: Millis) {
        if self.task(at).state == RunState::Running {
            self.leave_session(at);
        }
        let task = self.task_mut(at);
        (task.state, task.error, task.ended_at, task.deadline) = (state, error, Some(now), None);
    }

    fn abandon(&mut self, at: At) {
        if self.task(at).state == RunState::Running {
            self.leave_job(at, false);
            self.leave_session(at);
        }
    }

    fn halt(&mut self, why: Error, now: Millis) {
        for at in self.those(|task| !task.state.has_ended()) {
            self.abandon(at);
            self.end(at, RunState::Cancelled, None, now);
        }
        (self.halt, self.ended_at) = (Some(why), Some(now));
    }

    pub fn cancel(&mut self, now: Millis) {
        if self.ended_at.is_none() {
            self.halt(Error::new(Code::Interrupted, "the run was cancelled"), now);
        }
    }

    /// An optional step stays as it ended once a later one has built on that.
    pub fn resume(&mut self, now: Millis) {
        if self.ended_at.is_none() || self.failure().is_none() {
            return;
        }
        for at in self.those(|task| task.state != RunState::Succeeded) {
            let name = self.step(at).name.as_str();
            let has_built_on_it = |later: &At| {
                self.step(*later).dependencies().contains(&name) && self.counterparts(*later, name).contains(&at)
            };
            if !self.those(|task| task.state == RunState::Succeeded).iter().any(has_built_on_it) {
                let Task { item, serial, machine, session_id, error, .. } = self.task(at).clone();
                // A session can't change its machine, but any other step picks one again.
                let machine = machine.filter(|_| session_id.is_some());
                *self.task_mut(at) = Task { item, serial, machine, session_id, error, ..Task::default() };
            }
        }
        (self.halt, self.ended_at) = (None, None);
        self.deadline = millis(self.plan.workflow.timeout_seconds).map(|limit| now + limit);
    }

    pub fn decide(&mut self, ask_id: &str, decision: &Decision, now: Millis) {
        let gates = self.those(|task| task.state == RunState::NeedsYou);
        let Some(at) = gates.into_iter().find(|&at| self.action_id(at) == ask_id) else { return };
        let refusal = match decision {
            Decision::Allow { .. } => return self.end(at, RunState::Succeeded, None, now),
            Decision::Deny { reason: Some(reason) } => format!("you refused: {reason}"),
            _ => "you refused".to_owned(),
        };
        self.end(at, RunState::Failed, Some(Error::new(Code::Denied, refusal)), now);
    }
}
