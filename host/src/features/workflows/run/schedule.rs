//! Which tasks start, are skipped or are late.

use drover_protocol::config::workflow::{MAX_ITEMS, RunState, StepKind};
use drover_protocol::{Code, Error, Millis};

use super::{Run, Task, TaskIndex};

const DEFAULT_CONCURRENCY: usize = 4;

/// A step may have ended in time while no host ran. It gets this long to report that.
const CATCH_UP_MS: Millis = 5_000;

fn timed_out(what: &str, seconds: Option<f64>) -> Error {
    Error::new(Code::Timeout, format!("{what} took more than {} s", seconds.unwrap_or_default()))
}

impl Run {
    /// When [`Self::advance`] is due, even if nothing is reported.
    pub fn next_deadline(&self) -> Option<Millis> {
        let own = self.deadline.filter(|_| self.ended_at.is_none());
        self.tasks.iter().flatten().filter_map(|task| task.deadline).chain(own).min()
    }

    /// For a host that has just started.
    pub fn extend_deadlines(&mut self, now: Millis) {
        let deadlines = self.tasks.iter_mut().flatten().map(|task| &mut task.deadline).chain([&mut self.deadline]);
        for deadline in deadlines.flatten() {
            *deadline = (*deadline).max(now + CATCH_UP_MS);
        }
    }

    /// Ends what is late, and starts what can start.
    pub fn advance(&mut self, now: Millis) {
        if self.ended_at.is_some() {
            return;
        }
        if self.deadline.is_some_and(|deadline| deadline <= now) {
            return self.halt(timed_out("the run", self.plan.workflow.timeout_seconds), now);
        }
        for at in self.tasks_where(|task| task.deadline.is_some_and(|deadline| deadline <= now)) {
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

    fn awaits_items(&self, at: TaskIndex) -> bool {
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
        let Some(list) = &self.step(at).for_each else { return };
        let items = list.entries(|text| self.fill(at, text));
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
    fn may_follow(&mut self, at: TaskIndex, steps: Vec<String>, now: Millis) -> bool {
        let before: Vec<TaskIndex> = steps.iter().flat_map(|name| self.tasks_depended_on(at, name)).collect();
        let is_in_the_way = |other: &&TaskIndex| {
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

    fn is_ready(&mut self, at: TaskIndex, now: Millis) -> bool {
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
}
