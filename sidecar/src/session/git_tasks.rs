//! The git work that a session wants done. It runs beside the keeper's loop, one task at a time.

use std::collections::VecDeque;

use drover_protocol::domain::lane::{Lane, LeftOut};
use drover_protocol::{Code, Error, Millis, Result};

use super::{Effect, Session};

/// How long `stop` waits for the checkpoint after a turn, without which the turn can't be undone.
const STOP_GRACE_MS: Millis = 3_000;

/// Each step is safe to run again after a crash.
#[derive(Debug, Clone, PartialEq)]
pub enum GitStep {
    BeforeTurn(u64),
    AfterTurn(u64),
    Undo {
        turn: u64,
        redo: bool,
        command_id: String,
    },
    CountFiles,
    /// The number tells its checkpoint from those of other rewinds.
    BeforeRewind(u64),
}

#[derive(Debug, Clone, PartialEq)]
pub struct GitTask {
    pub step: GitStep,
    /// Its files are counted after the step.
    pub lane: Option<Lane>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChangedFiles {
    pub files: Vec<String>,
    pub left_out: LeftOut,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct LaneFiles {
    pub files: Vec<String>,
    pub conflicts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct GitOutcome {
    /// None for a turn that has no checkpoints.
    pub changed: Result<Option<ChangedFiles>>,
    pub lane: Option<LaneFiles>,
}

/// Does a session's git work at once, for a caller that takes no [`Effect::Git`].
pub trait Worktree {
    fn before_turn(&self, turn: u64) -> Result<()>;

    /// The files that the turn changed. None if it had no checkpoint before it.
    fn after_turn(&self, turn: u64) -> Result<Option<Vec<String>>>;

    /// Returns the files that it changed.
    fn undo(&self, turn: u64, redo: bool, command_id: &str) -> Result<Vec<String>>;

    fn lane_files(&self, lane: &Lane) -> Result<Vec<String>>;
}

#[derive(Default)]
pub(super) struct GitTasks {
    pub is_on: bool,
    /// The first one runs, if `is_running`.
    steps: VecDeque<GitStep>,
    is_running: bool,
    is_cancelled: bool,
    pub cancel_at: Option<Millis>,
}

impl GitTasks {
    pub fn new(is_on: bool) -> Self {
        Self { is_on, ..Self::default() }
    }

    pub fn is_idle(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn has(&self, is_it: impl Fn(&GitStep) -> bool) -> bool {
        self.steps.iter().any(is_it)
    }
}

impl Session {
    pub(super) fn want_git(&mut self, step: GitStep) {
        let is_waiting = self.git.steps.iter().skip(usize::from(self.git.is_running)).any(|other| *other == step);
        if !is_waiting {
            self.git.steps.push_back(step);
        }
        self.start_git();
    }

    fn start_git(&mut self) {
        let Some(step) = self.git.steps.front().cloned().filter(|_| !self.git.is_running) else { return };
        self.git.is_running = true;
        let lane = self.summary().lane.clone().filter(|_| !matches!(step, GitStep::BeforeTurn(_)));
        if !self.stopping.is_empty() {
            self.git.cancel_at = Some(self.encoder.now + STOP_GRACE_MS);
        }
        self.then(Effect::Git(GitTask { step, lane }));
    }

    /// The task of the latest [`Effect::Git`] has ended.
    pub fn git_done(&mut self, now: Millis, outcome: GitOutcome) {
        self.encoder.now = now;
        let Some(step) = self.git.steps.pop_front() else { return };
        self.git = GitTasks { steps: std::mem::take(&mut self.git.steps), ..GitTasks::new(self.git.is_on) };
        self.take_outcome(step, outcome);
        self.start_git();
        self.advance();
        self.go_on_with_commands();
    }

    /// Cancels the running task. Its outcome still comes, and may be a success.
    pub(super) fn cancel_git(&mut self) {
        self.git.cancel_at = None;
        if self.git.is_running && !std::mem::replace(&mut self.git.is_cancelled, true) {
            self.then(Effect::CancelGit);
        }
    }

    /// Ends the checkpoint before a prompt that will not be delivered.
    pub(super) fn cancel_checkpoint_before(&mut self) {
        let running = self.git.steps.pop_front();
        self.git.steps.retain(|step| !matches!(step, GitStep::BeforeTurn(_)));
        let is_before = matches!(running, Some(GitStep::BeforeTurn(_)));
        if let Some(running) = running {
            self.git.steps.push_front(running);
        }
        if is_before {
            self.cancel_git();
        }
    }

    pub(super) fn stop_git(&mut self) {
        match self.git.steps.front() {
            Some(GitStep::AfterTurn(_)) => _ = self.git.cancel_at.get_or_insert(self.encoder.now + STOP_GRACE_MS),
            _ => self.cancel_git(),
        }
        let mut is_first = true;
        self.git.steps.retain(|step| std::mem::take(&mut is_first) || matches!(step, GitStep::AfterTurn(_)));
        self.refuse_waiting_commands(&Error::new(Code::Interrupted, "the session was stopped meanwhile"));
    }

    /// With a [`Worktree`], no git task leaves the session.
    pub(super) fn run_git_at_once(&mut self) {
        while let Some(worktree) = &self.environment.worktree
            && let Some(at) = self.effects.iter().position(|effect| matches!(effect, Effect::Git(_)))
            && let Effect::Git(GitTask { step, lane }) = self.effects.remove(at)
        {
            let files = match step {
                GitStep::BeforeTurn(turn) => worktree.before_turn(turn).map(|()| Some(Vec::new())),
                GitStep::AfterTurn(turn) => worktree.after_turn(turn),
                GitStep::Undo { turn, redo, command_id } => worktree.undo(turn, redo, &command_id).map(Some),
                GitStep::CountFiles | GitStep::BeforeRewind(_) => Ok(None),
            };
            let changed = files.map(|files| files.map(|files| ChangedFiles { files, ..ChangedFiles::default() }));
            let count =
                |lane: Lane| Some(LaneFiles { files: worktree.lane_files(&lane).ok()?, conflicts: lane.conflicts });
            self.git_done(self.encoder.now, GitOutcome { changed, lane: lane.and_then(count) });
        }
    }
}
