//! Which lanes of a project have changed the same files, on all machines. Views show that, and agents are told.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use drover_protocol::domain::lane::{Overlap, name_some};
use drover_protocol::domain::state::State;
use drover_protocol::host::{Link, SessionView};
use drover_protocol::ids::SessionId;
use drover_protocol::sidecar::Tell;

use crate::machines::Machines;
use crate::sessions::SessionHook;

pub struct OverlapTracker {
    machines: Rc<Machines>,
    index: RefCell<ChangedFiles>,
    /// The note that each agent was last sent. None if it may not have arrived.
    notes: RefCell<HashMap<SessionId, Option<String>>>,
}

impl OverlapTracker {
    pub fn new(machines: &Rc<Machines>) -> Self {
        Self { machines: Rc::clone(machines), index: RefCell::default(), notes: RefCell::default() }
    }
}

impl SessionHook for OverlapTracker {
    fn update(&self, session: &SessionView) -> Vec<SessionId> {
        let entry = session.lane.as_ref().filter(|lane| !lane.files.is_empty()).map(|lane| LaneFiles {
            project_id: lane.project_id.clone(),
            name: session.name.clone(),
            machine: session.machine.clone(),
            root: lane.root.clone(),
            files: lane.files.clone(),
        });
        self.index.borrow_mut().replace(&session.session_id(), entry)
    }

    fn remove(&self, session_id: &SessionId) -> Vec<SessionId> {
        self.notes.borrow_mut().remove(session_id);
        self.index.borrow_mut().replace(session_id, None)
    }

    fn add_to_view(&self, session: &mut SessionView) {
        session.overlaps = self.index.borrow().overlaps_of(&session.id);
    }

    /// A keeper ignores a note that it has already, so after any doubt it is simply sent again.
    fn before_publishing(&self, session: &SessionView) {
        let session_id = session.session_id();
        let mut notes = self.notes.borrow_mut();
        if session.link == Link::Down || session.moving_to.is_some() {
            if let Some(sent) = notes.get_mut(&session_id) {
                *sent = None;
            }
            return;
        }
        let text = note(&session.overlaps);
        let has_it = notes.get(&session_id).map_or(text.is_empty(), |sent| sent.as_ref() == Some(&text));
        if !has_it && session.state != State::Done {
            notes.insert(session_id.clone(), Some(text.clone()));
            let tell = Tell { session_id: session.id.clone(), topic: "overlaps".to_owned(), text };
            self.machines.send_and_forget(&session.machine_name(), Some(&session_id), &tell);
        }
    }
}

#[derive(Debug, PartialEq)]
struct LaneFiles {
    project_id: String,
    name: String,
    machine: String,
    root: String,
    files: Vec<String>,
}

/// The lanes that have changed a file.
#[derive(Debug, Default)]
struct ChangedFiles {
    by_project: HashMap<String, BTreeMap<SessionId, LaneFiles>>,
    project_of: HashMap<SessionId, String>,
}

impl ChangedFiles {
    /// Returns the other sessions that look different for it.
    fn replace(&mut self, session_id: &SessionId, new: Option<LaneFiles>) -> Vec<SessionId> {
        if self.lanes_in_project_of(session_id).and_then(|lanes| lanes.get(session_id)) == new.as_ref() {
            return Vec::new();
        }
        let before = self.overlaps_of(session_id);
        if let Some(lanes) = self.project_of.remove(session_id).and_then(|project| self.by_project.get_mut(&project)) {
            lanes.remove(session_id);
        }
        if let Some(lane) = new {
            self.project_of.insert(session_id.clone(), lane.project_id.clone());
            self.by_project.entry(lane.project_id.clone()).or_default().insert(session_id.clone(), lane);
        }
        let affected = before.into_iter().chain(self.overlaps_of(session_id));
        let others: HashSet<SessionId> = affected.map(|other| SessionId::new(other.session_id)).collect();
        others.into_iter().collect()
    }

    fn lanes_in_project_of(&self, session_id: &str) -> Option<&BTreeMap<SessionId, LaneFiles>> {
        self.by_project.get(self.project_of.get(session_id)?)
    }

    fn overlaps_of(&self, session_id: &str) -> Vec<Overlap> {
        let Some(lanes) = self.lanes_in_project_of(session_id) else { return Vec::new() };
        let Some(own) = lanes.get(session_id) else { return Vec::new() };
        let own_files: HashSet<&String> = own.files.iter().collect();
        let overlap = |(id, other): (&SessionId, &LaneFiles)| {
            let files: Vec<String> = other.files.iter().filter(|file| own_files.contains(file)).cloned().collect();
            let is_same_lane = other.machine == own.machine && other.root == own.root;
            (!is_same_lane && !files.is_empty()).then(|| Overlap {
                session_id: id.to_string(),
                name: other.name.clone(),
                machine: other.machine.clone(),
                files,
            })
        };
        lanes.iter().filter_map(overlap).collect()
    }
}

/// What the agent is told. Empty if there is nothing to tell.
fn note(overlaps: &[Overlap]) -> String {
    if overlaps.is_empty() {
        return String::new();
    }
    let lines = overlaps.iter().take(10).map(|other| format!("- {}: {}\n", other.name, name_some(&other.files, 20)));
    format!(
        "Other agents have changed some of the same files as you, each in its own worktree:\n{}\
         Keep your changes to those files small, so that they merge.",
        lines.collect::<String>()
    )
}
