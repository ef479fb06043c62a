//! The session's files: a checkpoint around each turn, and `undo`.

use std::collections::BTreeSet;

use drover_protocol::domain::lane::{Lane, MAX_LISTED_FILES, name_some};
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::sidecar::Undo;
use drover_protocol::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use super::{ChangedFiles, GitOutcome, GitStep, LaneFiles, Session};

const CONFLICT_TOPIC: &str = "conflict";

/// The state of the latest turn's checkpoints.
#[derive(Default)]
pub(super) struct Checkpointing {
    /// The latest turn whose first checkpoint was asked for.
    turn: Option<u64>,
    /// That turn gets no checkpoint at its end.
    has_none: bool,
    /// A checkpoint has timed out, so no more are taken: every turn would wait as long again.
    is_given_up: bool,
}

impl Checkpointing {
    /// A turn that a keeper finds open may have its first checkpoint.
    pub fn of_open_turn(turn: Option<u64>) -> Self {
        Self { turn, ..Self::default() }
    }
}

/// Which turns' changes to files have been undone.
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
            Body::System(System::Checkpoint { files, .. }) if !files.is_empty() => self.latest = event.turn,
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
    /// Asks for the checkpoint before the turn. It does so once, however often the turn's agent is replaced.
    pub(super) fn checkpoint_before(&mut self) {
        let turn = self.encoder.turn();
        if self.git.is_on && !self.checkpointing.is_given_up && self.checkpointing.turn != Some(turn) {
            self.checkpointing = Checkpointing::of_open_turn(Some(turn));
            self.want_git(GitStep::BeforeTurn(turn));
        }
    }

    /// Whether the agent should change no file yet.
    pub fn awaits_checkpoint(&self) -> bool {
        self.git.has(|step| matches!(step, GitStep::BeforeTurn(_)))
    }

    pub(super) fn is_undoing(&self) -> bool {
        self.git.has(|step| matches!(step, GitStep::Undo { .. }))
    }

    pub(super) fn forgo_checkpoints(&mut self) {
        self.checkpointing.has_none = true;
        self.cancel_checkpoint_before();
    }

    /// Asks for the checkpoint after the turn, and returns whether the turn's result has to wait for one.
    pub(super) fn checkpoint_after(&mut self) -> bool {
        let turn = self.summary().turn;
        let is_wanted = self.git.is_on && self.checkpointing.turn == Some(turn) && !self.checkpointing.has_none;
        if is_wanted {
            self.want_git(GitStep::AfterTurn(turn));
        }
        is_wanted
    }

    pub(super) fn count_lane_files(&mut self) {
        if self.git.is_on && !self.checkpointing.is_given_up && self.summary().lane.is_some() {
            self.want_git(GitStep::CountFiles);
        }
    }

    pub(super) fn take_outcome(&mut self, step: GitStep, GitOutcome { changed, lane }: GitOutcome) {
        match (step, changed) {
            (GitStep::BeforeTurn(turn), changed) if self.checkpointing.turn == Some(turn) => {
                if let Some(error) = changed.as_ref().err().filter(|_| !self.checkpointing.has_none) {
                    self.without_checkpoint(error);
                }
                // A lane's files are counted after the turn all the same, unless that would take as long again.
                self.checkpointing.has_none |= matches!(changed, Ok(None)) || self.checkpointing.is_given_up;
            }
            (GitStep::BeforeTurn(_), _) => {}
            (GitStep::AfterTurn(_), changed) => {
                match changed {
                    Ok(Some(ChangedFiles { mut files, left_out })) => {
                        files.truncate(MAX_LISTED_FILES);
                        self.encoder.write(Body::System(System::Checkpoint { files, left_out }));
                    }
                    Ok(None) => {}
                    Err(error) => self.without_checkpoint(&error),
                }
                self.renew_lane(lane);
                self.finish_closing();
            }
            (GitStep::Undo { turn, redo, command_id }, Ok(changed)) => {
                self.record_undo(turn, redo, command_id, changed.unwrap_or_default(), lane);
            }
            (GitStep::Undo { command_id, .. }, Err(error)) => self.refuse_waiting(&command_id, &error),
            (GitStep::BeforeRewind(number), changed) => self.note_files_kept(number, changed),
            (GitStep::CountFiles, _) => self.renew_lane(lane),
        }
    }

    fn without_checkpoint(&mut self, why: &Error) {
        self.encoder.write(Body::notice(format!("this turn has no checkpoint, so it can't be undone: {why}")));
        self.checkpointing.is_given_up |= why.code == Code::Timeout;
    }

    fn renew_lane(&mut self, counted: Option<LaneFiles>) {
        let Some((lane, LaneFiles { files, conflicts })) = self.summary().lane.clone().zip(counted) else { return };
        if conflicts != lane.conflicts {
            let text = format!(
                "A merge in your folder has met conflicts that are not settled yet, in: {}. \
                 Nothing can land until those files have no conflict marker left.",
                name_some(&conflicts, 30)
            );
            if conflicts.is_empty() {
                self.clear_note(CONFLICT_TOPIC);
            } else {
                self.note(CONFLICT_TOPIC.to_owned(), text);
            }
        }
        if files != lane.files || conflicts != lane.conflicts {
            self.encoder.write(Body::System(System::Lane(Lane { files, conflicts, ..lane })));
        }
    }

    pub(super) fn undo(&mut self, command_id: String, undo: Undo) -> Result<()> {
        self.require_rest()?;
        let name = &self.config.name;
        let changes = &self.encoder.state.changes;
        let nothing = || {
            Error::new(Code::Usage, format!("no turn of {name} has a checkpoint that changed a file"))
                .hint("turns have checkpoints in a git repository, for the files that it doesn't ignore")
        };
        let turn = undo.turn.or(changes.latest).filter(|_| self.git.is_on).ok_or_else(nothing)?;
        let redo = changes.undone.contains(&turn);
        if redo != undo.redo && (undo.redo || undo.turn.is_some()) {
            let (is, flag) = if redo { ("is undone already", " --redo") } else { ("is not undone", "") };
            return Err(Error::new(Code::Usage, format!("turn {turn} {is}"))
                .hint(format!("to change that: drover undo {name} --turn {turn}{flag}")));
        }
        self.want_git(GitStep::Undo { turn, redo, command_id });
        Ok(())
    }

    fn record_undo(
        &mut self,
        of_turn: u64,
        redo: bool,
        command_id: String,
        changed: ChangedFiles,
        lane: Option<LaneFiles>,
    ) {
        let ChangedFiles { mut files, left_out } = changed;
        if !files.is_empty() {
            let did = if redo { "made again the changes" } else { "undid the changes" };
            let text = format!(
                "The user {did} of your turn {of_turn}, in: {}. Read those files again before you edit them.",
                name_some(&files, 30)
            );
            self.note(format!("undo of turn {of_turn}"), text);
        }
        files.truncate(MAX_LISTED_FILES);
        self.renew_lane(lane);
        self.encoder.write(Body::System(System::Undone { of_turn, redo, files, command_id, left_out }));
    }
}
