//! What clients see of the whole host: a snapshot, and then numbered deltas.

use std::collections::BTreeMap;
use std::rc::Rc;

use drover_protocol::Result;
use drover_protocol::domain::account::Spend;
use drover_protocol::host::{Change, HostNote, SessionView, Snapshot, Subscribe};
use drover_protocol::ids::SessionId;
use drover_protocol::wire::command::Done;
use futures_util::future::join_all;

use super::command_context::CommandContext;
use super::lanes::Lanes;
use super::layers::Layers;
use super::warnings::Warnings;
use super::workflows::Workflows;
use crate::changes::ChangeFeed;
use crate::machines::Machines;
use crate::sessions::Sessions;

pub struct Overview {
    warnings: Rc<Warnings>,
    changes: ChangeFeed,
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
    lanes: Rc<Lanes>,
    workflows: Rc<Workflows>,
}

impl Overview {
    pub fn new(layers: &Layers, lanes: &Rc<Lanes>, workflows: &Rc<Workflows>) -> Self {
        Self {
            warnings: Rc::clone(&layers.warnings),
            changes: layers.changes.clone(),
            machines: Rc::clone(&layers.machines),
            sessions: Rc::clone(&layers.sessions),
            lanes: Rc::clone(lanes),
            workflows: Rc::clone(workflows),
        }
    }

    pub async fn list(&self) -> Snapshot {
        self.machines.await_links().await;
        self.lanes.recount_conflicts().await;
        self.snapshot()
    }

    pub async fn find(&self, typed: &str) -> Result<SessionView> {
        self.sessions.find_current(typed).await
    }

    /// What all sessions have spent, by hour and agent.
    pub async fn usage(&self) -> Result<Vec<Spend>> {
        self.machines.await_links().await;
        let past = self.machines.past_spend()?;
        self.machines.with_summaries(|all| {
            let mut hours = BTreeMap::<_, Spend>::new();
            for session in all.iter().copied().chain(past.iter().map(|(_, session)| session)) {
                for spend in &session.hourly {
                    hours.entry((spend.at, &session.agent)).or_default().add(spend.tokens, spend.usd);
                }
            }
            Ok(hours.into_iter().map(|((at, agent), spend)| Spend { at, agent: agent.clone(), ..spend }).collect())
        })
    }

    pub async fn subscribe(&self, context: &CommandContext, Subscribe { only }: Subscribe) -> Result<Done> {
        let is_wanted = |change: &Change| match (&only, change) {
            (None, _) => true,
            (Some(only), Change::Session { session }) => only.contains(&session.id),
            (Some(only), Change::SessionRemoved { session_id }) => only.contains(session_id),
            (Some(_), _) => false,
        };
        match &only {
            None => self.machines.await_links().await,
            // This only waits for their links. A session that is not found is missing from the snapshot.
            Some(only) => drop(join_all(only.iter().map(|id| self.sessions.find_current(id))).await),
        }
        let mut rev = 0;
        loop {
            let snapshot = only.as_deref().map_or_else(|| self.snapshot(), |only| self.snapshot_of(only));
            let mut changes = self.changes.subscribe();
            context.send(&HostNote::Snapshot(Snapshot { rev, ..snapshot })).await?;
            loop {
                let change = tokio::select! {
                    change = changes.recv() => change,
                    () = context.input_ended() => return Ok(Done {}),
                };
                // A client that has fallen behind starts again from a snapshot.
                let Ok(change) = change else { break };
                if is_wanted(&change) {
                    rev += 1;
                    context.send(&HostNote::Delta { rev, change: Change::clone(&change) }).await?;
                }
            }
            rev += 1;
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            rev: 0,
            machines: self.machines.views(),
            sessions: self.sessions.views(),
            workflows: self.workflows.views(),
            warnings: self.warnings.all(),
        }
    }

    fn snapshot_of(&self, session_ids: &[String]) -> Snapshot {
        let sessions = session_ids.iter().filter_map(|id| self.sessions.view(&SessionId::new(id))).collect();
        Snapshot { sessions, ..Snapshot::default() }
    }
}
