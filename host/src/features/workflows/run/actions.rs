//! What a run wants done, and what it is told in return.

use std::path::Path;

use drover_protocol::Error;
use drover_protocol::config::workflow::template::Reference;
use drover_protocol::config::workflow::{StepKind, Texts};
use drover_protocol::domain::job::Job;
use drover_protocol::domain::sandbox::Sandbox;
use drover_protocol::format::json::variant_name;
use drover_protocol::ids::{CommandId, MachineName, SessionId};
use drover_protocol::session::launch::Launch;
use drover_system::clock::derived_id;
use serde::{Deserialize, Serialize};

use super::{Phase, Run, TaskIndex, millis};

/// The task's prompt follows this, since the failed try may have ended before the agent got it.
const RETRY_PROMPT: &str = "That has not worked yet:\n\n{{failure}}\n\nPlease go on. The task was:\n\n";

#[derive(Debug, Clone, PartialEq)]
pub struct Action {
    pub id: CommandId,
    /// None until one has been picked.
    pub machine: Option<MachineName>,
    pub kind: ActionKind,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ActionKind {
    /// Pick the least busy machine that has the agent.
    Place {
        pool: Vec<String>,
        agent: Option<String>,
    },
    Open(Box<StepSession>),
    Prompt {
        session_id: String,
        text: String,
        wants_diff: bool,
    },
    Job(Job, Option<Sandbox>),
    Land {
        session_id: String,
    },
    Clear(CleanupTarget),
}

#[derive(Debug, Clone, PartialEq)]
pub struct StepSession {
    pub session_id: SessionId,
    pub name: String,
    pub agent: String,
    pub launch: Launch,
    pub has_lane: bool,
    /// The folder whose repository is sent to a machine that lacks it.
    pub send_from: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cleanup {
    pub(super) id: String,
    pub(super) at: TaskIndex,
    pub(super) machine: String,
    remains: CleanupTarget,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CleanupTarget {
    Session(String),
    Job { job_id: String, has_ended: bool },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepOutput {
    pub output: String,
    pub stderr: String,
    pub diff: String,
    pub exit_code: Option<i32>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Report {
    Placed(String),
    Opened { dir: String },
    Ended { product: StepOutput, dir: Option<String>, failure: Option<Error> },
}

impl Run {
    pub fn actions(&self) -> Vec<Action> {
        let clear = |it: &Cleanup| Action {
            id: CommandId::new(&it.id),
            machine: Some(MachineName::new(&it.machine)),
            kind: ActionKind::Clear(it.remains.clone()),
        };
        // A try waits until the one before it has been stopped.
        let is_free = |at: &TaskIndex| self.leftovers.iter().all(|leftover| leftover.at != *at);
        let action = |at| {
            let machine = self.task(at).machine.as_ref().map(MachineName::new);
            Action { id: CommandId::new(self.action_id(at)), machine, kind: self.action_kind(at) }
        };
        self.leftovers.iter().map(clear).chain(self.running().into_iter().filter(is_free).map(action)).collect()
    }

    /// The machine of each task that runs, with the session that it has or would have.
    pub fn running_tasks(&self) -> Vec<(String, String)> {
        let occupant = |at| Some((self.task(at).machine.clone()?, self.own_session(at)));
        self.running().into_iter().filter_map(occupant).collect()
    }

    /// A ULID that is the same for every host.
    fn id_for(&self, at: TaskIndex, purpose: &str) -> String {
        derived_id(self.started_at, &format!("{} {} {} {purpose}", self.plan.id, at.0, at.1))
    }

    pub(super) fn action_id(&self, at: TaskIndex) -> String {
        self.id_for(at, &format!("{} {}", self.task(at).serial, variant_name(&self.task(at).phase)))
    }

    pub(super) fn own_session(&self, at: TaskIndex) -> String {
        self.id_for(at, "session")
    }

    pub(super) fn session_name(&self, at: TaskIndex) -> String {
        let number = self.task(at).item.as_ref().map(|_| format!("-{}", at.1 + 1));
        format!("{}-{}{}", self.plan.name, self.step(at).name, number.unwrap_or_default())
    }

    fn command(&self, at: TaskIndex) -> Option<&Texts> {
        match self.task(at).phase {
            Phase::Work => self.step(at).run.as_ref(),
            Phase::Check => self.step(at).until.as_ref(),
            Phase::Place | Phase::Open => None,
        }
    }

    fn action_kind(&self, at: TaskIndex) -> ActionKind {
        let step = self.step(at);
        let task = self.task(at);
        let filled = |text: &Option<String>| text.as_ref().map(|text| self.fill(at, text));
        if let Some(command) = self.command(at) {
            let words = command.words().into_iter().flatten().map(|word| self.fill(at, &word)).collect();
            let timeout_ms = millis(step.timeout_seconds);
            return ActionKind::Job(
                Job { words, dir: self.folder(at), env: self.plan.env.clone(), timeout_ms, ..Job::default() },
                self.plan.workflow.sandbox_of(step),
            );
        }
        match task.phase {
            Phase::Place => {
                let pool = self.plan.pool(step.on.as_ref(), |text| self.fill(at, text));
                let agent = filled(&step.agent).filter(|_| self.plan.scenario.is_none());
                ActionKind::Place { pool, agent }
            }
            Phase::Open => {
                let scenario = self.plan.scenario.as_ref().map(|it| it.for_step(&step.name, task.item.as_deref()));
                let launch = Launch {
                    dir: self.folder(at),
                    mode: filled(&step.mode),
                    model: filled(&step.model),
                    effort: filled(&step.effort),
                    env: self.plan.env.clone(),
                    scenario,
                    sandbox: self.plan.workflow.sandbox_of(step),
                    ..Launch::default()
                };
                ActionKind::Open(Box::new(StepSession {
                    session_id: SessionId::new(self.own_session(at)),
                    name: self.session_name(at),
                    agent: filled(&step.agent).unwrap_or_default(),
                    launch,
                    has_lane: step.lane,
                    send_from: self.plan.origin.dir.clone(),
                }))
            }
            _ if step.kind() == StepKind::Land => {
                ActionKind::Land { session_id: task.session_id.clone().unwrap_or_default() }
            }
            _ => {
                let prompt = filled(&step.prompt).unwrap_or_default();
                let text = match task.error {
                    Some(_) if task.tries > 1 => {
                        filled(&step.retry_prompt).unwrap_or_else(|| self.fill(at, RETRY_PROMPT) + &prompt)
                    }
                    _ => prompt,
                };
                let diff = Reference::Step { name: &step.name, field: "diff" };
                let wants_diff = self.plan.workflow.steps.iter().any(|it| it.references().any(|(_, it)| it == diff));
                ActionKind::Prompt { session_id: self.own_session(at), text, wants_diff }
            }
        }
    }

    fn folder(&self, at: TaskIndex) -> Option<String> {
        let task = self.task(at);
        let origin = &self.plan.origin;
        let named = task.dir.clone().or_else(|| self.step(at).dir.as_ref().map(|dir| self.fill(at, dir)));
        match named {
            _ if task.machine.as_ref() != Some(&origin.machine) => named,
            Some(dir) if dir.starts_with('~') => Some(dir),
            Some(dir) => Some(Path::new(&origin.dir).join(dir).to_string_lossy().into_owned()),
            None => Some(origin.dir.clone()),
        }
    }

    fn schedule_cleanup(&mut self, at: TaskIndex, purpose: &str, remains: CleanupTarget) {
        let id = self.id_for(at, &format!("{} {purpose}", self.action_id(at)));
        if let Some(machine) = self.task(at).machine.clone()
            && self.leftovers.iter().all(|known| known.remains != remains)
        {
            self.leftovers.push(Cleanup { id, at, machine, remains });
        }
    }

    pub(super) fn clean_up_job(&mut self, at: TaskIndex, has_ended: bool) {
        if self.command(at).is_some() {
            self.schedule_cleanup(at, "end", CleanupTarget::Job { job_id: self.action_id(at), has_ended });
        }
    }

    /// The stop waits until the landing's checks have ended.
    pub(super) fn clean_up_landing(&mut self, at: TaskIndex) {
        if let Some(session_id) = self.task(at).session_id.clone().filter(|_| self.step(at).kind() == StepKind::Land) {
            self.schedule_cleanup(at, "stop", CleanupTarget::Session(session_id));
        }
    }

    pub(super) fn clean_up_session(&mut self, at: TaskIndex) {
        if self.step(at).kind() == StepKind::Agent {
            self.schedule_cleanup(at, "stop", CleanupTarget::Session(self.own_session(at)));
        }
    }
}
