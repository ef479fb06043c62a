//! Follows every session and every workflow's run through any number of hosts.

use std::collections::VecDeque;

use drover_protocol::config::workflow::RunView;
use drover_protocol::host::{Change, HostNote};
use drover_protocol::{Code, Error, Result};
use drover_system::home::Home;

use crate::Subscription;

pub struct Changes {
    subscription: Subscription,
    unread: VecDeque<Change>,
}

impl Changes {
    pub fn new(home: &Home) -> Self {
        Self { subscription: Subscription::new(home), unread: VecDeque::new() }
    }

    /// A snapshot counts as a change to all that it holds. Safe to cancel.
    pub async fn next(&mut self) -> Result<Change> {
        loop {
            if let Some(change) = self.unread.pop_front() {
                return Ok(change);
            }
            match self.subscription.next().await? {
                Some(HostNote::Snapshot(snapshot)) => {
                    self.unread.extend(snapshot.sessions.into_iter().map(|session| Change::Session { session }));
                    self.unread.extend(snapshot.workflows.into_iter().map(|run| Change::Workflow { run }));
                }
                Some(HostNote::Delta { change, .. }) => return Ok(change),
                _ => {}
            }
        }
    }

    pub async fn next_of_run(&mut self, id: &str) -> Result<RunView> {
        loop {
            match self.next().await? {
                Change::Workflow { run } if run.id == id => return Ok(run),
                Change::WorkflowRemoved { run_id } if run_id == id => {
                    return Err(Error::new(Code::UnknownRun, "the run was removed"));
                }
                _ => {}
            }
        }
    }
}
