//! The ledger of which lanes touch which files, on all machines.

use std::collections::{BTreeMap, HashMap, HashSet};

use drover_protocol::host::SessionView;
use drover_protocol::lane::{Overlap, name_some};

#[derive(Debug, PartialEq)]
struct Entry {
    name: String,
    machine: String,
    root: String,
    files: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Overlaps {
    /// The lanes that have changed a file, by project and session.
    projects: HashMap<String, BTreeMap<String, Entry>>,
    project_of: HashMap<String, String>,
}

impl Overlaps {
    /// Takes in a session as it is now, or its removal. Returns the other sessions that look different for it.
    pub fn update(&mut self, session_id: &str, session: Option<&SessionView>) -> Vec<String> {
        let new = session.and_then(|session| {
            let lane = session.lane.as_ref().filter(|lane| !lane.files.is_empty())?;
            let (name, machine) = (session.name.clone(), session.machine.clone());
            Some((lane.project_id.clone(), Entry { name, machine, root: lane.root.clone(), files: lane.files.clone() }))
        });
        if self.lanes_beside(session_id).and_then(|lanes| lanes.get(session_id)) == new.as_ref().map(|(_, entry)| entry)
        {
            return Vec::new();
        }
        let before = self.of(session_id);
        if let Some(lanes) = self.project_of.remove(session_id).and_then(|project| self.projects.get_mut(&project)) {
            lanes.remove(session_id);
        }
        if let Some((project, entry)) = new {
            self.project_of.insert(session_id.to_owned(), project.clone());
            self.projects.entry(project).or_default().insert(session_id.to_owned(), entry);
        }
        let others: HashSet<String> =
            before.into_iter().chain(self.of(session_id)).map(|other| other.session_id).collect();
        others.into_iter().collect()
    }

    fn lanes_beside(&self, session_id: &str) -> Option<&BTreeMap<String, Entry>> {
        self.projects.get(self.project_of.get(session_id)?)
    }

    pub fn of(&self, session_id: &str) -> Vec<Overlap> {
        let Some((lanes, own)) = self.lanes_beside(session_id).and_then(|lanes| Some((lanes, lanes.get(session_id)?)))
        else {
            return Vec::new();
        };
        let own_files: HashSet<&String> = own.files.iter().collect();
        let overlap = |(id, other): (&String, &Entry)| {
            let files: Vec<String> = other.files.iter().filter(|file| own_files.contains(file)).cloned().collect();
            let is_same_lane = (&other.machine, &other.root) == (&own.machine, &own.root);
            let (session_id, name, machine) = (id.clone(), other.name.clone(), other.machine.clone());
            (!is_same_lane && !files.is_empty()).then_some(Overlap { session_id, name, machine, files })
        };
        lanes.iter().filter_map(overlap).collect()
    }
}

/// What the agent is told. Empty if there is nothing to tell.
pub fn note(overlaps: &[Overlap]) -> String {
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
