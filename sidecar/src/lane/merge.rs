//! Commits a lane's work, and merges the base into it. A lane is never rebased. But after a squash or a signing, it goes
//! on from the commit that was delivered.

use drover_protocol::domain::lane::{Lane, Patch, name_some};
use drover_protocol::sidecar::{CommitLane, CommitRange, LaneHead, MarkKept, MergeBase, ReplaceHead};
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;

use super::{LaneStore, LockedLane};
use crate::git::checkpoints::LANE_BASE;
use crate::git::{Git, object_id};
use crate::machine::folder_env;

/// The lane's latest commit that has landed or been pushed.
pub const KEPT: &str = "refs/worktree/drover/kept";

struct Committed {
    /// The files that keep it from committing.
    conflicts: Vec<String>,
    is_message_unused: bool,
    warnings: Vec<String>,
}

impl LaneStore<'_> {
    pub fn commit_lane(&self, commit: CommitLane) -> Result<LaneHead> {
        let locked = self.lock_lane(&commit.session_id, commit.caller_env.clone())?;
        self.follow_homes_filters(&locked, &commit)?;
        let Committed { conflicts, warnings, .. } = self.commit_if_reviewed(&locked, &commit)?;
        let (checkpoints, _) = self.checkpoints_of(&commit.session_id)?;
        let fork_point = checkpoints.fork_point(&locked.lane).or_log("find where a lane parts from its base");
        Ok(LaneHead { warnings, fork_point, ..locked.head(Vec::new(), conflicts)? })
    }

    pub fn merge_base(&self, merge: MergeBase) -> Result<LaneHead> {
        let MergeBase { commit, tip, cargo, allowed_env_files, accepted } = merge;
        let locked = self.lock_lane(&commit.session_id, commit.caller_env.clone())?;
        let git = &locked.git;
        let repo = self.git_for(&locked.lane.repo, commit.caller_env.clone());
        let repo = if git.is_confined() { repo.without_hooks().without_fetching() } else { repo };
        let tip = object_id(&tip)?;
        self.take_commits(&repo, cargo.as_deref())?;
        let review = commit.reviewed.is_some().then(|| self.checkpoints_of(&commit.session_id)).transpose()?;
        let review = review.map(|(checkpoints, _)| checkpoints);
        if let Some(review) = &review
            && let Some(unreviewed) = review.unreviewed(&locked.lane, tip)?
            && !unreviewed.commits.iter().all(|commit| accepted.contains(commit))
        {
            return Ok(LaneHead { unreviewed: Some(unreviewed), ..locked.head(Vec::new(), Vec::new())? });
        }
        self.follow_homes_filters(&locked, &commit)?;
        git.take_new_filters(tip, self.scratch()?.path())?;
        let Committed { conflicts, is_message_unused, mut warnings } = self.commit_if_reviewed(&locked, &commit)?;
        if !conflicts.is_empty() {
            return locked.head(Vec::new(), conflicts);
        }
        self.give_base(&repo, &locked.lane.base, tip)?;
        let before = git.text(&["rev-parse", "HEAD"])?;
        let message = format!("Merge {} into {}", locked.lane.base, locked.lane.branch);
        let mut incoming = tip.to_owned();
        if !git.is_ancestor(tip, "HEAD") {
            incoming = locked.with_rewritten_commits(tip)?;
            git.refuse_changes_assumed_away()?;
            git.refuse_overwriting_ignored(&incoming)?;
        }
        if review.is_none() {
            warnings.extend(locked.warning_of_dropped_commits(tip));
        }
        warnings.extend(locked.warnings_of_submodules());
        let options = ["--quiet", "--ff", "--commit", "--no-squash", "--no-edit", "--no-overwrite-ignore"];
        let merged = git
            .call(&["-c", "submodule.recurse=false", "merge"])
            .args(&options)
            .args(&["-m", &message, &incoming])
            .bytes();
        let conflicts = git.unmerged_files()?;
        if conflicts.is_empty() {
            if let Err(refusal) = merged {
                finish_or_abort_merge(git, refusal)?;
            }
            git.mark_filters_checked()?;
            git.fill_submodules("HEAD", Some(&repo), &repo)?;
            folder_env::allow_copies(&allowed_env_files, &git.dir, &git.env);
        } else {
            git.record_conflict(self.scratch()?.path())?;
        }
        let has_landed = |after: &String| !git.is_ancestor(&before, after) && git.is_ancestor(&before, tip);
        let found_in_base =
            git.resolve(LANE_BASE).filter(has_landed).map(|after| CommitRange { after, last: before.clone() });
        git.set_ref(LANE_BASE, tip)?;
        let head = locked.head(git.changed_files(&before, "HEAD")?, conflicts)?;
        let reviewed = review.map(|review| review.lane_version(&locked.lane)).transpose()?;
        Ok(LaneHead { found_in_base, warnings, is_message_unused, reviewed, ..head })
    }

    /// The home may have got attributes, filters and keys since the lane began.
    fn follow_homes_filters(&self, locked: &LockedLane, commit: &CommitLane) -> Result<()> {
        let repo = self.git(&locked.lane.repo);
        if !locked.git.is_confined() {
            locked.git.share_git_crypt_keys(&repo)?;
        }
        let Some(homes) = &commit.conversions else { return Ok(()) };
        if repo.kind().is_some() {
            repo.copy_attributes(homes)?;
        }
        locked.git.note_missing_filters(&homes.filters).map(drop)
    }

    fn commit_if_reviewed(&self, locked: &LockedLane, commit: &CommitLane) -> Result<Committed> {
        let Some(version) = &commit.reviewed else { return self.commit(locked, commit) };
        let (checkpoints, _) = self.checkpoints_of(&commit.session_id)?;
        let reviewed = checkpoints.require_version(&locked.lane, version)?;
        let committed = self.commit(locked, commit)?;
        checkpoints.require_committed_as(reviewed).map(|()| committed)
    }

    fn commit(&self, locked: &LockedLane, commit: &CommitLane) -> Result<Committed> {
        let git = &locked.git;
        let is_merging = git.resolve("MERGE_HEAD").is_some();
        let unsettled = git.unsettled_files(self.scratch()?.path())?;
        if !unsettled.is_empty() {
            return Ok(Committed { conflicts: unsettled, is_message_unused: true, warnings: Vec::new() });
        }
        git.refuse_nested_repositories()?;
        git.refuse_unfiltered_files(&locked.session_name, self.scratch()?.path())?;
        let warnings = git.check_out_stored_forms(self.scratch()?.path())?;
        git.refuse_ciphertext()?;
        git.refuse_edited_pointers()?;
        git.stage_all()?;
        let files = git.names(&["diff", "--cached", "-z", "--name-only"])?;
        if is_merging {
            let committed = git.run(&["commit", "--quiet", "--no-edit", "--cleanup=strip"]);
            committed.or_else(|refusal| git.commit_refused_merge(refusal, "pre-commit"))?;
        } else if !files.is_empty() {
            let message = commit.message.clone().unwrap_or_else(|| format!("Change {}", name_some(&files, 3)));
            let committed = git.call(&["commit", "--quiet", "--file=-"]).input(message.as_bytes()).bytes();
            committed
                .map_err(|refusal| git.blame_hooks(refusal, &["pre-commit", "prepare-commit-msg", "commit-msg"]))?;
        }
        Ok(Committed { conflicts: Vec::new(), is_message_unused: is_merging || files.is_empty(), warnings })
    }

    pub fn uncommitted(&self, session_id: &str) -> Result<Patch> {
        let (files, summary) = self.session(session_id)?;
        if self.git_of(&files, &summary, None)?.resolve("MERGE_HEAD").is_some() {
            return Ok(Patch::default());
        }
        self.checkpoints(&files, &summary)?.uncommitted()
    }

    pub fn replace_head(&self, ReplaceHead { session_id, old, new, cargo }: &ReplaceHead) -> Result<()> {
        let locked = self.lock_lane(session_id, None)?;
        let git = &locked.git;
        self.take_commits(&self.git(&locked.lane.repo).without_hooks().without_fetching(), cargo.as_deref())?;
        let head = git.text(&["rev-parse", "HEAD"])?;
        if head == object_id(new)? {
            return Ok(());
        }
        if head != *old || git.resolve("MERGE_HEAD").is_some() || !git.have_same_files(old, new) {
            return Err(Error::new(Code::InUse, "the lane got new commits meanwhile").hint("run the command again"));
        }
        git.without_hooks().run(&["update-ref", "-m", "drover: go on from the delivered commit", "HEAD", new, old])?;
        git.mark_filters_checked()
    }

    pub fn mark_kept(&self, mark: &MarkKept) -> Result<()> {
        let locked = self.lock_lane(&mark.session_id, None)?;
        locked.git.set_ref(if mark.has_landed { LANE_BASE } else { KEPT }, object_id(&mark.commit)?)
    }
}

/// A merge without conflicts stops before its commit if a hook or the signing fails. The lane must not stay that way.
fn finish_or_abort_merge(git: &Git, refusal: Error) -> Result<()> {
    if git.resolve("MERGE_HEAD").is_none() {
        return Err(refusal);
    }
    git.commit_refused_merge(refusal, "pre-merge-commit").inspect_err(|_| {
        git.run(&["merge", "--abort"]).or_log("abort a merge that can't be committed");
    })
}

impl LockedLane {
    /// What to merge in place of `tip`. If the base has amended or rebased commits that the lane has, git would take
    /// their changes for new ones, and bring back what the lane has deleted since. So this gives a commit with the
    /// files of `tip` that also follows the lane's copies.
    fn with_rewritten_commits(&self, tip: &str) -> Result<String> {
        let git = &self.git;
        let Ok(shared) = git.text(&["merge-base", "HEAD", LANE_BASE]) else { return Ok(tip.to_owned()) };
        if git.is_ancestor(&shared, tip) || !git.dropped_commits(&shared, tip).is_ok_and(|dropped| dropped.is_empty()) {
            return Ok(tip.to_owned());
        }
        git.commit_tree(
            tip,
            &[tip, &shared],
            format!("Merge the commits that {} has rewritten\n", self.lane.base).as_bytes(),
        )
    }

    /// Call it before `tip` is merged.
    fn warning_of_dropped_commits(&self, tip: &str) -> Option<String> {
        let Lane { base, root, .. } = &self.lane;
        let earlier = self.git.resolve(LANE_BASE).filter(|earlier| !self.git.is_ancestor(earlier, tip))?;
        let dropped = self.git.dropped_commits(&earlier, tip).ok().filter(|dropped| !dropped.is_empty())?;
        Some(format!(
            "the lane has commits that {base} has dropped, has rewritten or has only in another checkout, \
             and a landing brings them back: {}\n  hint: to leave them out, git revert them in {root}",
            name_some(&dropped, 10)
        ))
    }

    fn warnings_of_submodules(&self) -> impl Iterator<Item = String> {
        self.git.submodules_with_own_work().unwrap_or_default().into_iter().map(|submodule| {
            format!(
                "the submodule {submodule} has work that only this lane has, and only its pointer lands\n  \
                 hint: commit and push that in {}/{submodule}",
                self.lane.root
            )
        })
    }

    fn head(&self, merged: Vec<String>, conflicts: Vec<String>) -> Result<LaneHead> {
        let commit = self.git.text(&["rev-parse", "HEAD"])?;
        Ok(LaneHead {
            is_ahead: !self.git.is_ancestor(&commit, LANE_BASE),
            commit,
            merged,
            conflicts,
            ..LaneHead::default()
        })
    }
}
