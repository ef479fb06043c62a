//! Follows every session and every workflow's run through any number of hosts.

use std::collections::VecDeque;

use drover_protocol::config::workflow::RunView;
use drover_protocol::host::{Change, HostNote, Subscribe};
use drover_protocol::wire::command::Command;
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Code, Error, Result};
use drover_system::duplex::Duplex;
use drover_system::home::Home;

use super::{connect, shut_down};

pub struct Changes {
    home: Home,
    link: Option<Duplex>,
    has_lost_a_host: bool,
    unread: VecDeque<Change>,
}

impl Changes {
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), link: None, has_lost_a_host: false, unread: VecDeque::new() }
    }

    /// A snapshot counts as a change to all that it holds. Safe to cancel.
    pub async fn next(&mut self) -> Result<Change> {
        loop {
            if let Some(change) = self.unread.pop_front() {
                return Ok(change);
            }
            let Some(link) = &mut self.link else {
                let link = self.link.insert(connect(&self.home, self.has_lost_a_host).await?.link);
                link.mux.send("", Subscribe::default().line("subscribe"));
                continue;
            };
            match link.next::<HostNote>().await {
                Some(Frame::Note(HostNote::Snapshot(snapshot))) => {
                    self.unread.extend(snapshot.sessions.into_iter().map(|session| Change::Session { session }));
                    self.unread.extend(snapshot.workflows.into_iter().map(|run| Change::Workflow { run }));
                }
                Some(Frame::Note(HostNote::Delta { change, .. })) => return Ok(change),
                Some(Frame::Note(HostNote::Bye)) => return Err(shut_down()),
                Some(_) => {}
                None => {
                    self.link = None;
                    self.has_lost_a_host = true;
                }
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
