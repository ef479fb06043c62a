//! A run as clients see it.

use drover_protocol::config::workflow::{RunState, RunView, StepKind, StepView};
use drover_protocol::domain::ask::{Ask, AskRequest};
use drover_protocol::host::SessionView;
use drover_protocol::{Code, Error};
use serde_json::json;

use super::{Phase, Run, TaskIndex};

const BRIEF_OUTPUT_BYTES: usize = 500;

/// What the host knows besides the run.
pub trait HostState {
    fn session(&self, id: &str) -> Option<SessionView>;
    fn is_up(&self, machine: &str) -> bool;

    /// The laptop that work for this session waits for. The session need not exist yet.
    fn awaited_laptop(&self, session_id: &str) -> Option<String>;
}

impl Run {
    pub(super) fn failure(&self) -> Option<Error> {
        let failed = self.all().find(|&at| self.task(at).state == RunState::Failed && !self.step(at).optional);
        let of_step = failed.and_then(|at| {
            let error = self.task(at).error.clone()?;
            // A step's timeout keeps its code for the run. Any other failure becomes `step_failed`.
            let code = if error.code == Code::Timeout { Code::Timeout } else { Code::StepFailed };
            Some(Error { code, message: format!("the step {} failed: {error}", self.label(at)), hint: error.hint })
        });
        let error = self.halt.clone().or(of_step)?;
        let resume = format!("drover workflow resume {}", self.plan.name);
        let hint = error.hint.as_ref().map_or_else(|| resume.clone(), |hint| format!("{hint}; then {resume}"));
        Some(error.hint(hint))
    }

    pub fn view(&self, host: &impl HostState, is_whole: bool) -> RunView {
        let steps: Vec<StepView> = self.all().map(|at| self.step_view(at, host, is_whole)).collect();
        // It has not ended while a machine that can be reached still has its processes.
        let ended_at = self.ended_at.filter(|_| !self.leftovers.iter().any(|it| host.is_up(&it.machine)));
        let error = self.failure().filter(|_| ended_at.is_some());
        let state = match &error {
            _ if steps.iter().any(|step| step.state == RunState::NeedsYou) => RunState::NeedsYou,
            _ if ended_at.is_none() => RunState::Running,
            Some(error) if error.code == Code::Interrupted => RunState::Cancelled,
            Some(_) => RunState::Failed,
            None => RunState::Succeeded,
        };
        RunView {
            id: self.plan.id.clone(),
            name: self.plan.name.clone(),
            state,
            inputs: self.plan.inputs.clone(),
            steps,
            error,
            started_at: self.started_at,
            ended_at,
        }
    }

    fn step_view(&self, at: TaskIndex, host: &impl HostState, is_whole: bool) -> StepView {
        let step = self.step(at);
        let task = self.task(at);
        let has_session = step.kind() == StepKind::Agent && task.machine.is_some();
        let session = has_session.then(|| host.session(&self.own_session(at))).flatten();
        let asks = match (task.state, &step.approve) {
            (RunState::NeedsYou, Some(question)) => {
                let input = json!({"description": self.fill(at, question)});
                vec![Ask { ask_id: self.action_id(at), request: AskRequest::permission("Approve", input, None, false) }]
            }
            (RunState::Running, _) => session.iter().flat_map(|session| session.asks.clone()).collect(),
            _ => Vec::new(),
        };
        let away = task.machine.as_ref().filter(|machine| !host.is_up(machine));
        let laptop = host.awaited_laptop(&task.session_id.clone().unwrap_or_else(|| self.own_session(at)));
        let away = away.or(laptop.as_ref().filter(|_| task.state == RunState::Running));
        let note = match (task.state, away) {
            (RunState::Running, Some(machine)) => Some(format!("waits for {machine}")),
            (RunState::Running, None) if task.phase == Phase::Check => Some("checking".to_owned()),
            (_, Some(machine)) if self.leftovers.iter().any(|it| it.at == at) => {
                Some(format!("is stopped when {machine} is back"))
            }
            _ => task.note.clone(),
        };
        let output = &task.product.output;
        StepView {
            name: step.name.clone(),
            item: task.item.clone(),
            kind: step.kind(),
            needs: step.dependencies().into_iter().map(str::to_owned).collect(),
            state: if asks.is_empty() { task.state } else { RunState::NeedsYou },
            tries: task.tries,
            machine: task.machine.clone(),
            session: session.as_ref().map(|session| session.name.clone()),
            session_id: session.map(|session| session.id),
            asks,
            output: output[..output.floor_char_boundary(if is_whole { usize::MAX } else { BRIEF_OUTPUT_BYTES })].into(),
            stderr: if is_whole { task.product.stderr.clone() } else { String::new() },
            error: task.error.clone().filter(|_| task.state == RunState::Failed),
            note,
            started_at: task.started_at,
            ended_at: task.ended_at,
        }
    }
}
