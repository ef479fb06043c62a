//! Runs a project's checks in a lane, and makes sure that what they saw is the commit that is to land.

use drover_protocol::domain::lane::name_some;
use drover_protocol::ids::SessionId;
use drover_protocol::sidecar::CheckLane;
use drover_protocol::{Code, Error, Result};

use super::{LaneStore, LockedLane};
use crate::git::object_id;

/// The session's id, its latest turn, and how many checkpoints it has. An undo adds to those.
type Progress = (String, u64, usize);

impl LaneStore<'_> {
    pub fn check_lane(&self, CheckLane { session_id, checks, caller_env, commit }: CheckLane) -> Result<()> {
        let locked = self.lock_lane(&session_id, caller_env.clone())?;
        let before = self.progress_in(&locked);
        if let Some(commit) = &commit {
            require_commit(&locked, commit)?;
            require_none(&locked.git.names(&["ls-files", "-z", "--others", "--exclude-standard"])?)?;
        }
        self.run_script(
            &SessionId::new(session_id),
            "check",
            &checks,
            &locked.lane,
            caller_env.as_ref().unwrap_or(self.env),
        )
        .map_err(|error| match error.code {
            Code::Interrupted => error.hint("the base is untouched; land it again when you want it"),
            _ => error.hint("the base is untouched; fix the lane, and land it again"),
        })?;
        let Some(commit) = &commit else { return Ok(()) };
        // A check may create files, so a new file alone proves nothing. A turn or an undo shows that the lane has changed.
        if self.progress_in(&locked) != before {
            return Err(changed("by a turn or an undo"));
        }
        require_commit(&locked, commit)
    }

    /// The progress of each session that works in the lane.
    fn progress_in(&self, locked: &LockedLane) -> Vec<Progress> {
        let progress = self.sessions_in(&locked.lane).into_iter().map(|(files, summary)| {
            let checkpoints = self.checkpoints(&files, &summary).and_then(|checkpoints| checkpoints.all());
            (summary.id, summary.turn, checkpoints.map_or(0, |all| all.len()))
        });
        progress.collect()
    }
}

fn require_commit(locked: &LockedLane, commit: &str) -> Result<()> {
    let commit = object_id(commit)?;
    let differing = |option| locked.git.names(&["diff", "-z", "--name-only", "--no-renames", option, commit, "--"]);
    require_none(&differing("--ignore-submodules=dirty")?)?;
    if let [submodule, ..] = &differing("--ignore-submodules=untracked")?[..] {
        return Err(Error::new(Code::InUse, format!("the checks would see changes in {submodule} that don't land"))
            .hint("commit and push them in that submodule, or undo them"));
    }
    let overlooked = locked.git.overlooked_changes()?;
    if overlooked.is_empty() {
        return Ok(());
    }
    let message = format!("the checks would see changes that git overlooks, in {}", name_some(&overlooked, 10));
    Err(Error::new(Code::InUse, message)
        .hint("undo them; or let them land, by git update-index --no-assume-unchanged or --no-skip-worktree"))
}

fn require_none(files: &[String]) -> Result<()> {
    if files.is_empty() { Ok(()) } else { Err(changed(&format!("in {}", name_some(files, 10)))) }
}

fn changed(how: &str) -> Error {
    Error::new(Code::InUse, format!("the lane changed while it was checked, {how}"))
        .hint("the base is untouched; land it again, which commits and checks that too; or have git ignore what a check writes")
}
