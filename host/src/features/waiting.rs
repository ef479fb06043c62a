//! Waits for sessions and for the runs of workflows.

use std::collections::BTreeSet;
use std::rc::Rc;

use drover_protocol::config::workflow::RunState;
use drover_protocol::host::{Wait, Waited};
use drover_protocol::ids::SessionId;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;

use super::command_context::CommandContext;
use super::layers::Layers;
use super::workflows::Workflows;
use crate::changes::{ChangeFeed, any_change};
use crate::sessions::{Sessions, was_removed};

pub struct Waiter {
    changes: ChangeFeed,
    sessions: Rc<Sessions>,
    workflows: Rc<Workflows>,
}

#[derive(Default)]
struct Awaited {
    session_ids: BTreeSet<SessionId>,
    run_ids: BTreeSet<String>,
}

impl Waiter {
    pub fn new(layers: &Layers, workflows: &Rc<Workflows>) -> Self {
        Self { changes: layers.changes.clone(), sessions: Rc::clone(&layers.sessions), workflows: Rc::clone(workflows) }
    }

    pub async fn wait(&self, context: &CommandContext, Wait { names, timeout_ms }: Wait) -> Result<Waited> {
        let deadline = timeout_ms.map(|limit| clock::now().saturating_add(limit));
        let awaited = self.find_all(names).await?;
        let mut changes = self.changes.subscribe();
        loop {
            let now = self.look_at(&awaited)?;
            let sessions = now.sessions.iter().filter(|session| !session.is_at_rest()).map(|session| &*session.name);
            let runs = now.runs.iter().filter(|run| !run.state.has_ended()).map(|run| &*run.name);
            let busy: Vec<&str> = sessions.chain(runs).collect();
            if now.needs_you || busy.is_empty() {
                return Ok(now);
            }
            if deadline.is_some_and(|deadline| deadline <= clock::now()) {
                let hint = if now.sessions.is_empty() { "drover workflow ls" } else { "drover ls" };
                return Err(Error::new(
                    Code::Timeout,
                    format!("the time is up, and work goes on in {}", busy.join(", ")),
                )
                .hint(format!("{hint} shows how they stand")));
            }
            tokio::select! {
                changed = context.unless_cancelled(any_change(&mut changes)) => changed?,
                () = clock::sleep_until(deadline) => {}
            }
        }
    }

    /// A session comes first, unless the name is a run's and only the start of a session's.
    async fn find_all(&self, names: Vec<String>) -> Result<Awaited> {
        let mut awaited = Awaited::default();
        for typed in names {
            let is_named = |name: &str, id: &str| name == typed || id == typed;
            match (self.sessions.find_current(&typed).await, self.workflows.show(&typed)) {
                (Ok(session), Ok(run)) if is_named(&run.name, &run.id) && !is_named(&session.name, &session.id) => {
                    awaited.run_ids.insert(run.id)
                }
                (Ok(session), _) => awaited.session_ids.insert(session.session_id()),
                (Err(error), Ok(run)) if error.code == Code::UnknownSession || is_named(&run.name, &run.id) => {
                    awaited.run_ids.insert(run.id)
                }
                (Err(error), _) => return Err(error),
            };
        }
        Ok(awaited)
    }

    fn look_at(&self, Awaited { session_ids, run_ids }: &Awaited) -> Result<Waited> {
        let sessions: Vec<_> =
            session_ids.iter().map(|id| self.sessions.view(id).ok_or_else(was_removed)).collect::<Result<_>>()?;
        let runs: Vec<_> = run_ids.iter().map(|id| self.workflows.show(id)).collect::<Result<_>>()?;
        let needs_you =
            sessions.iter().any(|it| it.needs_user()) || runs.iter().any(|run| run.state == RunState::NeedsYou);
        Ok(Waited { sessions, runs, needs_you })
    }
}
