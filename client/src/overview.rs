//! A copy of the host's state, and the notes that keep it current through any number of hosts.

use std::collections::BTreeMap;

use drover_protocol::config::workflow::RunView;
use drover_protocol::host::{Change, HostNote, MachineView, SessionView, Subscribe};
use drover_protocol::wire::command::Command;
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Error, Result};
use drover_system::duplex::Duplex;
use drover_system::home::Home;

use super::{connect, shut_down};

pub struct Subscription {
    home: Home,
    link: Option<Duplex>,
    has_lost_a_host: bool,
}

impl Subscription {
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), link: None, has_lost_a_host: false }
    }

    /// None means that the host is gone, and that the next one's snapshot will follow. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<HostNote>> {
        loop {
            let Some(link) = &mut self.link else {
                let link = self.link.insert(connect(&self.home, self.has_lost_a_host).await?.link);
                link.mux.send("", Subscribe::default().line("subscribe"));
                continue;
            };
            match link.next::<HostNote>().await {
                Some(Frame::Note(HostNote::Bye)) => return Err(shut_down()),
                Some(Frame::Note(note)) => return Ok(Some(note)),
                Some(_) => {}
                None => {
                    self.link = None;
                    self.has_lost_a_host = true;
                    return Ok(None);
                }
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Overview {
    /// By id.
    pub sessions: BTreeMap<String, SessionView>,
    /// By name.
    pub machines: BTreeMap<String, MachineView>,
    /// By id.
    pub runs: BTreeMap<String, RunView>,
    pub warnings: Vec<Error>,
    /// False until the first snapshot, and from a host's end until the next one's.
    pub is_current: bool,
}

impl Overview {
    /// Takes in what a [`Subscription`] has given.
    pub fn apply(&mut self, note: Option<HostNote>) {
        match note {
            None => self.is_current = false,
            Some(HostNote::Snapshot(all)) => {
                self.sessions = all.sessions.into_iter().map(|it| (it.id.clone(), it)).collect();
                self.machines = all.machines.into_iter().map(|it| (it.name.clone(), it)).collect();
                self.runs = all.workflows.into_iter().map(|it| (it.id.clone(), it)).collect();
                self.warnings = all.warnings;
                self.is_current = true;
            }
            Some(HostNote::Delta { change, .. }) => match change {
                Change::Session { session } => drop(self.sessions.insert(session.id.clone(), session)),
                Change::SessionRemoved { session_id } => drop(self.sessions.remove(&session_id)),
                Change::Machine { machine } => drop(self.machines.insert(machine.name.clone(), machine)),
                Change::MachineRemoved { name } => drop(self.machines.remove(&name)),
                Change::Workflow { run } => drop(self.runs.insert(run.id.clone(), run)),
                Change::WorkflowRemoved { run_id } => drop(self.runs.remove(&run_id)),
                Change::Warnings { warnings } => self.warnings = warnings,
                Change::DevicePaired { .. } | Change::Later => {}
            },
            Some(_) => {}
        }
    }
}
