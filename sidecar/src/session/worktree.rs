//! The session's files: a checkpoint around each turn, and `undo`.

use std::collections::BTreeSet;

use drover_protocol::event::{Body, Event, System};
use drover_protocol::lane::{Lane, MAX_LISTED_FILES, name_some};
use drover_protocol::sidecar::Undo;
use drover_protocol::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use super::Session;

/// The git work that a session needs done at once. Each call may be made again after a crash.
pub trait Worktree {
    fn before_turn(&self, turn: u64) -> Result<()>;

    /// The files that the turn changed. None if it had no checkpoint before it.
    fn after_turn(&self, turn: u64) -> Result<Option<Vec<String>>>;

    /// Returns the files that it changed.
    fn undo(&self, turn: u64, redo: bool, command_id: &str) -> Result<Vec<String>>;

    fn lane_files(&self, lane: &Lane) -> Result<Vec<String>>;
}

/// Which turns' changes stand.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    /// The turn whose change was last made, undone or redone.
    latest: Option<u64>,
    undone: BTreeSet<u64>,
}

impl Changes {
    pub fn apply(&mut self, event: &Event) {
        match &event.body {
            Body::System(System::Checkpoint { files }) if !files.is_empty() => self.latest = event.turn,
            Body::System(System::Undone { of_turn, redo, .. }) => {
                self.latest = Some(*of_turn);
                if *redo {
                    self.undone.remove(of_turn);
                } else {
                    self.undone.insert(*of_turn);
                }
            }
            _ => {}
        }
    }
}

impl Session {
    pub(super) fn checkpoint_before(&mut self) {
        let made = self.surroundings.worktree.as_ref().map(|files| files.before_turn(self.summary().turn));
        if let Some(Err(error)) = made {
            self.without_checkpoint(&error);
        }
    }

    pub(super) fn checkpoint_after(&mut self) {
        match self.surroundings.worktree.as_ref().map(|files| files.after_turn(self.summary().turn)) {
            Some(Ok(Some(mut files))) => {
                files.truncate(MAX_LISTED_FILES);
                self.scribe.write(Body::System(System::Checkpoint { files }));
                self.count_lane_files();
            }
            Some(Err(error)) => self.without_checkpoint(&error),
            None | Some(Ok(None)) => {}
        }
    }

    fn without_checkpoint(&mut self, why: &Error) {
        self.scribe.write(Body::notice(format!("this turn has no checkpoint, so it can't be undone: {why}")));
        // Every turn would wait as long again.
        self.surroundings.worktree.take_if(|_| why.code == Code::Timeout);
    }

    pub(super) fn count_lane_files(&mut self) {
        let Some((lane, worktree)) = self.summary().lane.clone().zip(self.surroundings.worktree.as_ref()) else {
            return;
        };
        if let Some(files) = worktree.lane_files(&lane).ok().filter(|files| *files != lane.files) {
            self.scribe.write(Body::System(System::Lane(Lane { files, ..lane })));
        }
    }

    pub(super) fn undo(&mut self, command_id: String, undo: Undo) -> Result<()> {
        self.require_rest()?;
        let (name, changes) = (&self.config.name, &self.scribe.ledger.changes);
        let nothing = || {
            Error::new(Code::Usage, format!("no turn of {name} has a checkpoint that changed a file"))
                .hint("turns have checkpoints in a git repository, for the files that it doesn't ignore")
        };
        let (of_turn, worktree) =
            undo.turn.or(changes.latest).zip(self.surroundings.worktree.as_ref()).ok_or_else(nothing)?;
        let redo = changes.undone.contains(&of_turn);
        if redo != undo.redo && (undo.redo || undo.turn.is_some()) {
            let (is, flag) = if redo { ("is undone already", " --redo") } else { ("is not undone", "") };
            return Err(Error::new(Code::Usage, format!("turn {of_turn} {is}"))
                .hint(format!("to change that: drover undo {name} --turn {of_turn}{flag}")));
        }
        let mut files = worktree.undo(of_turn, redo, &command_id)?;
        if !files.is_empty() {
            let did = if redo { "made again the changes" } else { "undid the changes" };
            let text = format!(
                "The user {did} of your turn {of_turn}, in: {}. Read those files again before you edit them.",
                name_some(&files, 30)
            );
            self.note(format!("undo of turn {of_turn}"), text);
        }
        files.truncate(MAX_LISTED_FILES);
        self.count_lane_files();
        self.scribe.write(Body::System(System::Undone { of_turn, redo, files, command_id }));
        Ok(())
    }
}
