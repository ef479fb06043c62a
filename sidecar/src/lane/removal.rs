//! What goes with a session: its checkpoints, and its lane if no other session works there.

use std::path::Path;

use drover_protocol::host::LOCAL;
use drover_protocol::lane::{Lane, name_some};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result};

use super::merge::KEPT;
use super::{Yard, travel, worktree};
use crate::git::checkpoints::{Checkpoints, LANE_BASE};
use crate::store::SessionFiles;

impl Yard<'_> {
    /// The session's lane, unless another session keeps it.
    fn own_lane<'a>(&self, summary: &'a Summary) -> Option<&'a Lane> {
        let lane = summary.lane.as_ref().filter(|lane| self.is_own_root(lane))?;
        self.sessions_in(lane).iter().all(|(_, other)| other.id == summary.id).then_some(lane)
    }

    /// Refuses if removing the session would take work with it that is nowhere else.
    pub fn check_removal(&self, files: &SessionFiles) -> Result<()> {
        let Ok(summary) = files.summary() else { return Ok(()) };
        let Some(lane) = self.own_lane(&summary) else { return Ok(()) };
        if !Path::new(&lane.repo).exists() {
            return if Path::new(&lane.root).exists() { Err(without_repository(&summary.name, lane)) } else { Ok(()) };
        }
        let is_there = Path::new(&lane.root).join(".git").exists();
        let git = if is_there { self.git_of(files, &summary, None)? } else { self.git(&lane.repo).without_fetching() };
        let [branch, base] = [&lane.branch, &lane.base].map(|name| format!("refs/heads/{name}"));
        let head = if is_there { "HEAD" } else { &branch };
        let mut count =
            vec!["rev-list", "--count", "--ignore-missing", head, &branch, "--not", LANE_BASE, KEPT, "--remotes"];
        // On a box, a branch of that name may be a copy that the home never hears of.
        if lane.home.machine == LOCAL && self.store.root.ends_with(LOCAL) {
            count.push(&base);
        }
        let commits = git.text(&count)?;
        let mut work: Vec<String> = (commits != "0").then(|| format!("commits: {commits}")).into_iter().collect();
        if is_there {
            let status =
                git.names(&["status", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty"])?;
            let files: Vec<String> = status.iter().filter_map(|line| line.get(3..)).map(str::to_owned).collect();
            let kinds = [
                ("not committed", files),
                ("in submodules", git.submodules_with_own_work()?),
                ("repositories of their own", git.nested_repositories()?),
            ];
            work.extend(
                kinds
                    .iter()
                    .filter(|(_, files)| !files.is_empty())
                    .map(|(kind, files)| format!("{kind}: {}", name_some(files, 10))),
            );
        }
        if work.is_empty() {
            return Ok(());
        }
        let name = &summary.name;
        Err(Error::new(Code::InUse, format!("{name} has work that has not landed or been pushed\n{}", work.join("\n")))
            .hint(format!("keep it with drover land {name}, or drop it with drover rm {name} --force")))
    }

    /// A failure here is no reason to keep the session.
    pub fn clear_away(&self, files: &SessionFiles) -> Result<()> {
        let summary = files.summary().map_err(|cause| Error::io("read the journal", cause))?;
        let git = self.git_of(files, &summary, None)?;
        // A sandbox's last commits are among the session's files until then.
        let _ = git.exchange();
        let kept = Checkpoints::new(&files.id, &files.dir, &git);
        let repo_of = |lane: &Lane| match summary.sandboxed {
            true => self.git(&lane.repo).without_hooks().without_fetching(),
            false => self.git(&lane.repo),
        };
        let anchored = summary.lane.as_ref().map(|lane| Checkpoints::new(&files.id, &files.dir, &repo_of(lane)));
        let holder = anchored.as_ref().unwrap_or(&kept);
        // Two machines may share the repository, and then its checkpoints are the moved session's.
        let has_heir =
            |all: Vec<(String, String)>| all.iter().any(|(name, _)| travel::is_later_epoch(name, summary.epoch));
        if (anchored.is_some() || kept.is_in_repo()) && holder.all().is_ok_and(|all| !has_heir(all)) {
            let _ = holder.forget();
        }
        let Some(lane) = self.own_lane(&summary) else { return Ok(()) };
        if summary.departure.is_none() || !self.has_changed_since_packing(files, &git) {
            let _lock = self.lock("repo", &lane.project_id);
            worktree::remove(&repo_of(lane), Path::new(&lane.root), Some(&lane.branch));
        }
        Ok(())
    }
}

fn without_repository(name: &str, Lane { repo, root, .. }: &Lane) -> Error {
    Error::new(Code::InUse, format!("{repo} is gone, so nothing shows that the work in {root} has landed"))
        .hint(format!("put the repository back there; or copy what you need, and run drover rm {name} --force"))
}
