//! What a session has changed: in a turn, since it began, or in its lane against the base.

use std::collections::HashSet;

use drover_protocol::domain::lane::{Lane, Patch};
use drover_protocol::domain::review::{FileChange, PatchPiece, Review};
use drover_protocol::sidecar::Unreviewed;
use drover_protocol::{Code, Error, Result};

use super::checkpoints::{Checkpoint, Checkpoints, LANE_BASE};
use super::comparison::Comparison;
use super::notes::Notes;
use super::path_filter::PathFilter;
use super::quarantine::Quarantine;
use super::snapshot::Snapshot;

/// A lane's changes, at a moment when they were those that the user has seen.
pub struct Reviewed {
    version: String,
    fork_point: String,
    notes: Notes,
    head: Option<String>,
}

fn outdated() -> Error {
    Error::new(Code::Outdated, "the lane has changed since it was reviewed").hint("look at its changes again")
}

impl Checkpoints {
    /// Where a lane parts from its base. During a merge, the lane's files hold what that brings in.
    pub fn fork_point(&self, lane: &Lane) -> Result<String> {
        let bases = [LANE_BASE.to_owned(), format!("refs/heads/{}", lane.base)].map(|name| self.git.resolve(&name));
        if let (Some(incoming), Some(base)) = (self.git.resolve("MERGE_HEAD"), &bases[0]) {
            return self.git.text(&["merge-base", base, "HEAD", &incoming]);
        }
        let mut call = self.git.call(&["merge-base", "HEAD"]);
        for base in bases.into_iter().flatten() {
            call = call.arg(base);
        }
        call.text()
    }

    fn start_of(&self, turn: Option<u64>, lane: Option<&Lane>) -> Result<Checkpoint> {
        let first = || self.all().ok()?.iter().filter_map(|(name, _)| name.strip_suffix("/before")?.parse().ok()).min();
        match (turn, lane) {
            (None, Some(lane)) => Ok(Checkpoint { tree: self.fork_point(lane)?, notes: Notes::default() }),
            _ => self.require(turn.or_else(first).unwrap_or(1), "before"),
        }
    }

    /// None without a turn, and for one that is running.
    fn end_of(&self, turn: Option<u64>) -> Result<Option<Checkpoint>> {
        turn.map_or(Ok(None), |turn| self.find(&format!("{turn}/after")))
    }

    /// Without `new`, it compares with the files as they are.
    fn compare(
        &self,
        old: &Checkpoint,
        new: Option<Checkpoint>,
        is_wanted: &dyn Fn(&str, &str) -> bool,
    ) -> Result<Comparison> {
        let form = old.notes.form;
        let covered = self.git.covered()?;
        let quarantine = Quarantine::new(&self.cache)?;
        let new = match new {
            Some(new) => new,
            None => {
                let Snapshot { tree, notes, .. } = covered.snapshot(form, &self.stat_cache(form), &quarantine)?;
                Checkpoint { tree, notes }
            }
        };
        let notes = Notes { form, omissions: old.notes.omissions.and(&new.notes.omissions) };
        covered.compare(&old.tree, &new.tree, notes, is_wanted, quarantine)
    }

    pub fn diff(&self, turn: Option<u64>, lane: Option<&Lane>, filter: &PathFilter) -> Result<Patch> {
        self.patch(&self.start_of(turn, lane)?, self.end_of(turn)?, filter)
    }

    /// The files against `HEAD`.
    pub fn uncommitted(&self) -> Result<Patch> {
        let head = Checkpoint { tree: self.git.text(&["rev-parse", "HEAD"])?, notes: Notes::default() };
        self.patch(&head, None, &PathFilter::default())
    }

    fn patch(&self, old: &Checkpoint, new: Option<Checkpoint>, filter: &PathFilter) -> Result<Patch> {
        let by_hand = format!("git diff {} {}", old.tree, new.as_ref().map_or("", |new| &new.tree));
        let hint = format!("name some paths: drover diff SESSION -- PATH; or read it on that machine: {by_hand}");
        let patch = self.compare(old, new, &|name, prefix| filter.takes(name, prefix))?.patch();
        patch.map_err(|error| if error.code == Code::TooLarge { error.hint(hint.trim_end()) } else { error })
    }

    pub fn review(&self, turn: Option<u64>, lane: Option<&Lane>) -> Result<Review> {
        self.compare(&self.start_of(turn, lane)?, self.end_of(turn)?, &|_, _| true)?.review()
    }

    pub fn diff_file(
        &self,
        turn: Option<u64>,
        lane: Option<&Lane>,
        file: &FileChange,
        offset: u64,
    ) -> Result<PatchPiece> {
        let is_wanted = |name: &str, _: &str| name == file.path || Some(name) == file.old_path.as_deref();
        self.compare(&self.start_of(turn, lane)?, self.end_of(turn)?, &is_wanted)?.piece_of(file, offset)
    }

    pub fn lane_version(&self, lane: &Lane) -> Result<String> {
        self.compare(&self.start_of(None, Some(lane))?, None, &|_, _| true)?.version()
    }

    /// A review starts at the fork point. A base at `tip` may have dropped earlier commits, or never have had them.
    pub fn unreviewed(&self, lane: &Lane, tip: &str) -> Result<Option<Unreviewed>> {
        let start = self.fork_point(lane)?;
        let commits = self.git.commits_lacking_at(tip, &start)?;
        if commits.is_empty() {
            return Ok(None);
        }
        let shared = self.git.text(&["merge-base", &start, tip])?;
        let differing: HashSet<String> = self.git.changed_files(tip, &start)?.into_iter().collect();
        let mut files = self.git.changed_files(&shared, &start)?;
        files.retain(|file| differing.contains(file));
        Ok(Some(Unreviewed { commits, files }))
    }

    /// Fails unless the lane's files have this version.
    pub fn require_version(&self, lane: &Lane, version: &str) -> Result<Reviewed> {
        let head = self.git.resolve("HEAD");
        let start = self.start_of(None, Some(lane))?;
        let found = self.compare(&start, None, &|_, _| true)?;
        if found.version()? != version {
            return Err(outdated());
        }
        Ok(Reviewed { version: version.to_owned(), fork_point: start.tree, notes: found.notes, head })
    }

    /// A hook, or a process that the agent has left running, may have put more into the commit that followed.
    pub fn require_committed_as(&self, Reviewed { version, fork_point, notes, head }: Reviewed) -> Result<()> {
        let Some(commit) = self.git.resolve("HEAD").filter(|now| Some(now) != head.as_ref()) else { return Ok(()) };
        let start = Checkpoint { tree: fork_point, notes: Notes::default() };
        let committed = self.compare(&start, Some(Checkpoint { tree: commit, notes }), &|_, _| true)?;
        if committed.version()? == version { Ok(()) } else { Err(outdated()) }
    }
}
