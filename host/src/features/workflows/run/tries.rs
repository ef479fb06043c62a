//! A task's way from its first try to its end.

use drover_protocol::config::workflow::{RunState, StepKind};
use drover_protocol::domain::ask::Decision;
use drover_protocol::{Code, Error, Millis, Result};

use super::{Phase, Report, Run, Task, TaskIndex, millis};

impl Run {
    pub(super) fn begin(&mut self, at: TaskIndex, now: Millis) {
        self.task_mut(at).started_at = Some(now);
        if let Some(name) = self.step(at).host_step() {
            let others = self.tasks_depended_on(at, name);
            // A task may work in the folder of another item only if that one has succeeded.
            let is_pick = |other: &Task| other.item.is_some() && other.item != self.task(at).item;
            let is_fit = |other: &&Task| other.dir.is_some() && (!is_pick(other) || other.state == RunState::Succeeded);
            let Some(other) = others.iter().map(|&other| self.task(other)).find(is_fit).cloned() else {
                let error = Error::new(Code::CheckFailed, format!("nothing of {name} has succeeded"));
                return self.end(at, RunState::Failed, Some(error), now);
            };
            let task = self.task_mut(at);
            task.machine = other.machine;
            task.dir = other.dir;
            task.session_id = other.session_id;
        }
        self.begin_try(at, now);
    }

    fn begin_try(&mut self, at: TaskIndex, now: Millis) {
        let kind = self.step(at).kind();
        let limit = millis(self.step(at).timeout_seconds);
        let task = self.task_mut(at);
        task.tries += 1;
        task.serial += 1;
        task.deadline = limit.map(|limit| now + limit);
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
        let is_agent = self.step(at).kind() == StepKind::Agent;
        let has_check = self.step(at).until.is_some();
        let session_id = self.own_session(at);
        self.clean_up_job(at, true);
        let task = self.task_mut(at);
        match report {
            Ok(Report::Placed(machine)) => {
                task.machine = Some(machine);
                task.phase = if is_agent { Phase::Open } else { Phase::Work };
            }
            Ok(Report::Opened { dir }) => {
                task.dir = Some(dir);
                task.phase = Phase::Work;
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

    pub fn decide(&mut self, ask_id: &str, decision: &Decision, now: Millis) {
        let gates = self.tasks_where(|task| task.state == RunState::NeedsYou);
        let Some(at) = gates.into_iter().find(|&at| self.action_id(at) == ask_id) else { return };
        let refusal = match decision {
            Decision::Allow { .. } => return self.end(at, RunState::Succeeded, None, now),
            Decision::Deny { reason: Some(reason) } => format!("you refused: {reason}"),
            _ => "you refused".to_owned(),
        };
        self.end(at, RunState::Failed, Some(Error::new(Code::Denied, refusal)), now);
    }

    pub(super) fn fail_try(&mut self, at: TaskIndex, error: Error, now: Millis) {
        if self.task(at).tries >= self.step(at).most_tries() {
            return self.end(at, RunState::Failed, Some(error), now);
        }
        self.task_mut(at).error = Some(error);
        self.begin_try(at, now);
    }

    pub(super) fn skip(&mut self, at: TaskIndex, why: String, now: Millis) {
        self.end(at, RunState::Skipped, None, now);
        self.task_mut(at).note = Some(why);
    }

    pub(super) fn end(&mut self, at: TaskIndex, state: RunState, error: Option<Error>, now: Millis) {
        if self.task(at).state == RunState::Running {
            self.clean_up_session(at);
        }
        let task = self.task_mut(at);
        task.state = state;
        task.error = error;
        task.ended_at = Some(now);
        task.deadline = None;
    }

    pub(super) fn abandon(&mut self, at: TaskIndex) {
        if self.task(at).state == RunState::Running {
            self.clean_up_job(at, false);
            self.clean_up_landing(at);
            self.clean_up_session(at);
        }
    }
}
