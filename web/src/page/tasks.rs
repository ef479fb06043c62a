//! Commands that take long, such as a landing. `drover web` carries them out, so that they outlast a reload, and every
//! tab sees their progress, their questions and their outcome.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use axum::Extension;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use drover_client::{Client, Requester};
use drover_protocol::format::json;
use drover_protocol::host::{Progress, TellSsh};
use drover_protocol::ids::CommandId;
use drover_protocol::wire::command::Done;
use drover_protocol::{Error, Extra, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;

use crate::commands::HttpCommand;
use crate::visitor::Visitor;
use crate::{Refusal, Shared, bad_request, json_response};

const COMMANDS: [&str; 11] = [
    "run",
    "sync",
    "land",
    "publish",
    "move",
    "rescue",
    "archive",
    "remove",
    "forward",
    "add_machine",
    "connect_machine",
];
const KEPT_ENDED_TASKS: usize = 100;

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Task {
    id: String,
    command: String,
    /// Without a prompt.
    input: Extra,
    step: Option<String>,
    notices: Vec<String>,
    question: Option<TaskQuestion>,
    /// Where a forwarded port is served.
    address: Option<String>,
    is_cancelled: bool,
    has_ended: bool,
    output: Option<Value>,
    error: Option<Error>,
    /// The user's reply to the question, until the task has taken it.
    #[serde(skip)]
    reply: Option<TellSsh>,
}

#[derive(Clone, Serialize, JsonSchema)]
struct TaskQuestion {
    id: String,
    text: String,
    is_secret: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct TaskRequest {
    task: String,
    #[serde(flatten)]
    step: TaskStep,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "step", rename_all = "snake_case")]
enum TaskStep {
    /// With no text, it declines.
    Answer { question: String, text: Option<String> },
    /// The task then fails, or succeeds if it was too late.
    Cancel,
    /// Forgets the task. One that still runs loses its connection to the host.
    Dismiss,
}

#[derive(Default)]
pub struct Tasks {
    listed: watch::Sender<Vec<Task>>,
    /// A request that comes again must not start its task again, even if that has been dismissed.
    started: Mutex<HashSet<String>>,
}

impl Tasks {
    pub fn subscribe(&self) -> watch::Receiver<Vec<Task>> {
        self.listed.subscribe()
    }

    /// Returns false if it was added before.
    fn add(&self, task: Task) -> bool {
        let is_new = self.started.lock().unwrap_or_else(PoisonError::into_inner).insert(task.id.clone());
        if is_new {
            self.listed.send_modify(|tasks| {
                let surplus = tasks.iter().filter(|task| task.has_ended).count().saturating_sub(KEPT_ENDED_TASKS);
                tasks.extract_if(.., |task| task.has_ended).take(surplus).for_each(drop);
                tasks.push(task);
            });
        }
        is_new
    }

    fn change(&self, id: &str, change: impl FnOnce(&mut Task)) {
        self.listed.send_if_modified(|tasks| tasks.iter_mut().find(|task| task.id == id).map(change).is_some());
    }

    /// Waits until `find` gives something. It gets None for a task that has been dismissed.
    async fn wait_for<T>(&self, id: &str, find: impl Fn(Option<&Task>) -> Option<T>) -> T {
        let mut listed = self.subscribe();
        loop {
            if let Some(found) = find(listed.borrow_and_update().iter().find(|task| task.id == id)) {
                return found;
            }
            // It fails only without a sender, which `self` holds.
            let _ = listed.changed().await;
        }
    }
}

struct TaskReporter {
    tasks: Arc<Tasks>,
    id: String,
    has_cancelled: bool,
}

impl Requester for TaskReporter {
    async fn report(&mut self, progress: Progress) -> Result<Option<TellSsh>> {
        let Self { tasks, id, .. } = self;
        match progress {
            Progress::Step { text } => tasks.change(id, |task| task.step = Some(text)),
            Progress::Transfer { text, bytes, total } => {
                let percent = bytes.saturating_mul(100).checked_div(total).unwrap_or(0);
                tasks.change(id, |task| task.step = Some(format!("{text}: {percent}%")));
            }
            Progress::Notice { text } => tasks.change(id, |task| task.notices.push(text)),
            Progress::Listening { address } => tasks.change(id, |task| task.address = Some(address)),
            Progress::Question { question_id, text, secret } => {
                let question = TaskQuestion { id: question_id.clone(), text, is_secret: secret };
                tasks.change(id, |task| task.question = Some(question));
                let declined = TellSsh { question_id, text: None };
                let reply_of = |task: &Task| task.reply.clone().or_else(|| task.is_cancelled.then(|| declined.clone()));
                let reply = tasks.wait_for(id, |task| task.and_then(reply_of)).await;
                tasks.change(id, |task| {
                    task.question = None;
                    task.reply = None;
                });
                return Ok(Some(reply));
            }
            Progress::Later => {}
        }
        Ok(None)
    }

    async fn interrupted(&mut self) {
        let is_due = |task: &&Task| task.is_cancelled && !self.has_cancelled;
        self.tasks.wait_for(&self.id, |task| task.filter(is_due).map(drop)).await;
    }

    fn cancelling(&mut self) {
        self.has_cancelled = true;
    }
}

/// Answers at once. The task's id is that of the command.
pub async fn start(
    State(Shared { home, tasks, .. }): State<Shared>,
    Extension(visitor): Extension<Visitor>,
    Path(command): Path<String>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Refusal> {
    visitor.require_to_act()?;
    if !COMMANDS.contains(&command.as_str()) {
        return Err(bad_request(format!("{command} is no task")));
    }
    let request = HttpCommand::read(command.clone(), &headers, body)?;
    let id = request.id.clone();
    let shown = request.input.iter().filter(|(name, _)| *name != "prompt");
    let input = shown.map(|(name, value)| (name.clone(), value.clone())).collect();
    if tasks.add(Task { id: id.clone(), command, input, ..Task::default() }) {
        tokio::spawn(async move {
            let mut reporter = TaskReporter { tasks: Arc::clone(&tasks), id: id.clone(), has_cancelled: false };
            let mut client = Client::new(home);
            let command_id = CommandId::new(&id);
            tokio::select! {
                outcome = client.call_for::<Value>(&mut reporter, &command_id, request.into_line(&visitor)) => {
                    tasks.change(&id, |task| {
                        task.has_ended = true;
                        match outcome {
                            Ok(output) => task.output = Some(output),
                            Err(error) => task.error = Some(error),
                        }
                    });
                }
                () = tasks.wait_for(&id, |task| task.is_none().then_some(())) => {}
                // What a lost phone has set going must not outlast its removal.
                () = visitor.clone().removed() => tasks.listed.send_modify(|tasks| tasks.retain(|task| task.id != id)),
            }
        });
    }
    Ok(json_response(StatusCode::OK, &Done {}))
}

pub async fn take_step(
    State(Shared { tasks, .. }): State<Shared>,
    Extension(visitor): Extension<Visitor>,
    body: Bytes,
) -> Result<Response, Refusal> {
    visitor.require_to_act()?;
    let TaskRequest { task: id, step } = json::parse(&body)?;
    match step {
        TaskStep::Answer { question, text } => tasks.change(&id, |task| {
            if task.question.as_ref().is_some_and(|open| open.id == question) {
                task.reply.get_or_insert(TellSsh { question_id: question, text });
            }
        }),
        TaskStep::Cancel => tasks.change(&id, |task| task.is_cancelled = true),
        TaskStep::Dismiss => tasks.listed.send_modify(|tasks| tasks.retain(|task| task.id != id)),
    }
    Ok(json_response(StatusCode::OK, &Done {}))
}
