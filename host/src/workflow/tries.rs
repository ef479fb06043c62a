//! A task's way from its first try to its end.

use drover_protocol::ask::Decision;
use drover_protocol::workflow::{RunState, StepKind};
use drover_protocol::{Code, Error, Millis, Result};

use super::{At, Phase, Report, Run, Task, millis};

impl Run {
    pub(super) fn begin(&mut self, at: At, now: Millis) {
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

    pub(super) fn fail_try(&mut self, at: At, error: Error, now: Millis) {
        if self.task(at).tries >= self.step(at).most_tries() {
            return self.end(at, RunState::Failed, Some(error), now);
        }
        self.task_mut(at).error = Some(error);
        self.begin_try(at, now);
    }

    pub(super) fn skip(&mut self, at: At, why: String, now: Millis) {
        self.end(at, RunState::Skipped, None, now);
        self.task_mut(at).note = Some(why);
    }

    pub(super) fn end(&mut self, at: At, state: RunState, error: Option<Error>, now: Millis) {
        if self.task(at).state == RunState::Running {
            self.leave_session(at);
        }
        let task = self.task_mut(at);
        (task.state, task.error, task.ended_at, task.deadline) = (state, error, Some(now), None);
    }

    pub(super) fn abandon(&mut self, at: At) {
        if self.task(at).state == RunState::Running {
            self.leave_job(at, false);
            self.leave_session(at);
        }
    }
}
