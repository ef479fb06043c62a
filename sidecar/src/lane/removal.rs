//! What is removed with a session: its checkpoints, and its lane if no other session works there. A lane is not deleted,
//! but put among the [removed](super::removed) ones.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use drover_protocol::domain::lane::Lane;
use drover_protocol::session::summary::Summary;
use drover_protocol::{Code, Error, Result};
use drover_system::log::{Cause, OrLog};
use drover_system::{clock, files};

use super::merge::KEPT;
use super::removed::{self, Ignored, Manifest, Removed};
use super::{LaneStore, moving, worktree};
use crate::git::checkpoints::{Checkpoints, LANE_BASE};
use crate::git::filters::FILTERS_CHECKED;
use crate::git::{Git, fields};
use crate::store::SessionFiles;

impl LaneStore<'_> {
    /// The session's lane, unless it was archived and is kept no longer.
    pub(super) fn existing_lane<'a>(&self, summary: &'a Summary) -> Option<&'a Lane> {
        let is_there = |lane: &Lane| Path::new(&lane.root).exists() || self.begun_removal(summary).is_some();
        summary.lane.as_ref().filter(|lane| self.is_own_root(lane) && (!summary.archived || is_there(lane)))
    }

    /// The same, unless another session keeps it.
    pub(super) fn own_lane<'a>(&self, summary: &'a Summary) -> Option<&'a Lane> {
        let lane = self.existing_lane(summary)?;
        self.sessions_in(lane).iter().all(|(_, other)| other.id == summary.id).then_some(lane)
    }

    /// The session's folder is kept with the removed lane, unless the session `has_moved`. This can be run again
    /// after a sidecar has died at any step.
    pub fn remove_lane_and_checkpoints(&self, files: &SessionFiles, has_moved: bool) -> Result<()> {
        let Some(mut removed) = self.take_lane_and_checkpoints(files, has_moved)? else { return Ok(()) };
        if !has_moved {
            match files.move_to(&removed.session()).map_err(failed) {
                Err(error) if error.code == Code::DiskFull => return removed.delete().map_err(failed),
                moved => moved?,
            }
            drop_git_caches(&removed.session());
        }
        removed.measure().or_log("measure the removed lane");
        self.trim_removed();
        Ok(())
    }

    /// Returns what is kept of the lane, if anything.
    pub(super) fn take_lane_and_checkpoints(&self, files: &SessionFiles, has_moved: bool) -> Result<Option<Removed>> {
        // Damaged files are no reason to keep the session.
        let Ok(summary) = files.summary() else { return Ok(None) };
        let git = self.git_of(files, &summary, None).or_log("set git up for the session");
        files.end_loan().or_log("take drover's MCP servers out of the session's folder");
        // Until this exchange, a sandbox's last commits are only in the session's folder.
        if let Some(git) = &git {
            git.exchange().or_log("take the sandbox's last commits");
        }
        let repo = summary.lane.as_ref().map(|lane| self.repo_of(lane, summary.sandboxed));
        let is_delivered = |lane| git.as_ref().is_some_and(|git| self.is_as_packed(files, git, lane));
        let mut removed = None;
        if let Some((lane, repo)) = self.own_lane(&summary).zip(repo.as_ref())
            && (!has_moved || !Path::new(&lane.root).exists() || is_delivered(lane))
        {
            let _lock = self.lock("repo", &lane.project_id);
            removed = self.take_lane_away(&summary, lane, git.as_ref(), repo, has_moved)?;
        }
        if let Some(holder) = repo.as_ref().or(git.as_ref()) {
            forget_checkpoints(&Checkpoints::new(&files.id, &files.dir, holder), &summary);
        }
        Ok(removed)
    }

    pub(super) fn repo_of(&self, lane: &Lane, is_sandboxed: bool) -> Git {
        let repo = self.git(&lane.repo);
        if is_sandboxed { repo.without_hooks().without_fetching() } else { repo }
    }

    fn removed_dir(&self, summary: &Summary) -> PathBuf {
        self.store.root.join(removed::FOLDER).join(format!("{}-{}", summary.id, summary.epoch))
    }

    /// An earlier try that was cut short after it had moved the lane's files.
    pub(super) fn begun_removal(&self, summary: &Summary) -> Option<Removed> {
        Removed::open(&self.removed_dir(summary)).ok().filter(|removed| removed.files().exists())
    }

    /// None if the lane had to be deleted.
    fn take_lane_away(
        &self,
        summary: &Summary,
        lane: &Lane,
        git: Option<&Git>,
        repo: &Git,
        has_moved: bool,
    ) -> Result<Option<Removed>> {
        let dir = self.removed_dir(summary);
        // This may make the room that is needed next.
        self.trim_removed();
        // Work may have gone on since a try that ended before it had moved the files.
        let begun = self.begun_removal(summary);
        let kept = begun.map_or_else(|| describe(&dir, summary, lane, git, repo, has_moved), Ok);
        let moved = kept.and_then(|removed| move_worktree(&removed, repo).map(|()| removed));
        match moved {
            Ok(removed) => Ok(Some(removed)),
            // The user removes sessions to free disk space, so a full disk must not stop that.
            Err(error) if error.code == Code::DiskFull || self.removed_cap() == 0 => {
                tracing::warn!("the lane is deleted and can't be restored, for lack of room: {}", error.for_log());
                let _ = fs::remove_dir_all(dir);
                worktree::remove(repo, Path::new(&lane.root), Some(&lane.branch));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// These name objects that the repository may drop once the lane has gone.
pub(super) fn drop_git_caches(session_dir: &Path) {
    for cache in ["git", "outgoing"] {
        let _ = fs::remove_dir_all(session_dir.join(cache));
    }
}

/// Two machines may share the repository, and then its checkpoints are the moved session's.
fn forget_checkpoints(checkpoints: &Checkpoints, summary: &Summary) {
    let has_later_epoch =
        |all: Vec<(String, String)>| all.iter().any(|(name, _)| moving::is_later_epoch(name, summary.epoch));
    if (summary.lane.is_some() || checkpoints.is_in_repo()) && checkpoints.all().is_ok_and(|all| !has_later_epoch(all))
    {
        checkpoints.forget().or_log("delete the session's checkpoints");
    }
}

fn failed(cause: io::Error) -> Error {
    Error::io("keep the lane for drover restore", cause)
}

/// Writes all that a restore needs and that can't be moved.
fn describe(
    dir: &Path,
    summary: &Summary,
    lane: &Lane,
    git: Option<&Git>,
    repo: &Git,
    has_moved: bool,
) -> Result<Removed> {
    files::private_dir(dir).map_err(failed)?;
    let entry = worktree_entry(repo, Path::new(&lane.root));
    let git = git.filter(|git| entry.is_some() && git.dir.join(".git").exists());
    let manifest = Manifest {
        version: removed::VERSION,
        session_id: summary.id.clone(),
        name: summary.name.clone(),
        agent: summary.agent.clone(),
        sandboxed: summary.sandboxed,
        lane: lane.clone(),
        removed_at: clock::now(),
        moved_to: summary.departure.as_ref().filter(|_| has_moved).map(|departure| departure.to.clone()),
        tip: repo.resolve(&format!("refs/heads/{}", lane.branch)),
        entry,
        ignored: git.and_then(|git| ignored_in(git).or_log("list the lane's ignored files")).unwrap_or_default(),
        ..Manifest::default()
    };
    let removed = Removed { dir: dir.to_owned(), manifest };
    // Without a pack, the branch stays in the repository.
    if git.is_none_or(|git| pack_own_objects(git, lane, &removed.pack()).or_log("pack the lane's commits").is_none()) {
        let _ = fs::remove_file(removed.pack());
    }
    removed.save().map(|()| removed)
}

/// The folder in which the repository keeps this worktree's index, HEAD and refs.
fn worktree_entry(repo: &Git, root: &Path) -> Option<PathBuf> {
    let entries = repo.common_dir().ok()?.join("worktrees");
    let leads_to_root = |entry: &PathBuf| {
        let Ok(link) = fs::read_to_string(entry.join("gitdir")) else { return false };
        let link = entry.join(link.trim_end());
        link.parent().is_some_and(|top| top == root || top.canonicalize().is_ok_and(|top| top == root))
    };
    files::names_in(&entries).iter().map(|name| entries.join(name)).find(leads_to_root)
}

fn ignored_in(git: &Git) -> Result<Vec<Ignored>> {
    let status =
        ["status", "-z", "--no-renames", "--ignored=matching", "--untracked-files=normal", "--ignore-submodules"];
    let listed = git.call(&status).bytes()?;
    let paths = fields(&listed).filter_map(|line| str::from_utf8(line.strip_prefix(b"!! ")?).ok());
    Ok(removed::largest(&git.dir, paths.map(|path| path.trim_end_matches('/'))))
}

/// The commits and staged files that the repository may drop once the lane has gone.
fn pack_own_objects(git: &Git, lane: &Lane, pack: &Path) -> Result<()> {
    let stashes = ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"];
    let tips =
        ["HEAD", "ORIG_HEAD", "MERGE_HEAD", LANE_BASE, KEPT, FILTERS_CHECKED, &format!("refs/heads/{}", lane.branch)]
            .join("\n");
    let mut tips = format!("{tips}\n{}\n", git.text(&["rev-list", "--walk-reflogs", "HEAD", "--"])?);
    for stash in stashes {
        tips += &git
            .path_of(stash)
            .ok()
            .filter(|it| it.is_file())
            .and_then(|it| fs::read_to_string(it).ok())
            .unwrap_or_default();
    }
    // An empty line would end the list.
    let tips: String = tips.lines().filter(|tip| !tip.is_empty()).flat_map(|tip| [tip, "\n"]).collect();
    let elsewhere = ["--not", "--exclude=agent/*", "--branches", "--remotes", "--"];
    let commits = git.call(&["rev-list", "--objects", "--no-object-names", "--ignore-missing", "--stdin"]);
    let mut objects = commits.args(&elsewhere).input(tips.as_bytes()).bytes()?;
    let staged = [
        "rev-list",
        "--objects",
        "--no-object-names",
        "--single-worktree",
        "--indexed-objects",
        "--not",
        "HEAD^{tree}",
        "--",
    ];
    objects.extend(git.call(&staged).bytes()?);
    let file = File::create(pack).map_err(failed)?;
    git.call(&["pack-objects", "--stdout", "--quiet"]).input(&objects).writing(file).bytes()?;
    File::open(pack).and_then(|file| file.sync_data()).map_err(failed)
}

fn move_worktree(removed: &Removed, repo: &Git) -> Result<()> {
    let Manifest { lane, entry, tip, .. } = &removed.manifest;
    removed::move_if_there(Path::new(&lane.root), &removed.files()).map_err(failed)?;
    if let Some(entry) = entry {
        removed::move_if_there(entry, &removed.entry()).map_err(failed)?;
    }
    // A new lane may have the name by now, if the last try was cut short.
    if removed.pack().exists() && repo.resolve(&format!("refs/heads/{}", lane.branch)) == *tip {
        repo.run(&["branch", "--delete", "--force", "--", &lane.branch]).or_log("delete the lane's branch");
    }
    Ok(())
}
