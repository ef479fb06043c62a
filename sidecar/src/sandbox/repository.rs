//! As much of a git repository as a commit needs. Its config and its hooks stay read-only, since
//! git outside the sandbox runs what they name.

use std::path::{Path, PathBuf};
use std::{fs, io};

use drover_protocol::domain::lane::Lane;
use drover_system::files;

use super::mounts::Access;
use crate::machine::detect::read_config;

pub type Mount = (PathBuf, Access);

/// A repository that lies outside the session's folder, and so holds more than the session's work.
/// The sandbox only reads it. New objects and branches go to an [`Outgoing`] folder instead.
#[derive(Debug)]
pub struct Shared {
    /// What all of its worktrees have in common.
    pub common: PathBuf,
    /// The worktree's own files in it, such as its index.
    pub entry: PathBuf,
    /// The top of the worktree, which may be above the session's folder.
    pub top: PathBuf,
    /// The folder of the branches that the session may add to, such as `refs/heads/agent`.
    pub branches: String,
}

/// A session's stand-ins for the parts of a [`Shared`] repository that git writes to.
pub struct Outgoing(pub PathBuf);

impl Outgoing {
    pub fn of(session_dir: &Path) -> Self {
        Self(session_dir.join("outgoing"))
    }

    pub fn objects(&self) -> PathBuf {
        self.0.join("objects")
    }

    pub fn branches(&self) -> PathBuf {
        self.0.join("branches")
    }

    fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    /// Where the sandbox sees the repository's own objects.
    fn alternate(&self) -> PathBuf {
        self.0.join("shared-objects")
    }

    /// Fails for a session that has no folder yet.
    pub fn prepare(&self) -> io::Result<()> {
        let alternates = self.objects().join("info/alternates");
        let line = format!("{}\n", self.alternate().display());
        if fs::read_to_string(&alternates).is_ok_and(|found| found == line) {
            return Ok(());
        }
        self.0.parent().map_or(Ok(()), |session| session.metadata().map(drop))?;
        for folder in [self.objects().join("info"), self.objects().join("pack"), self.branches(), self.logs()] {
            files::private_dir(&folder)?;
        }
        files::replace(&alternates, line.as_bytes())
    }
}

impl Shared {
    /// `folder` is the one that the agent may write in.
    pub fn of(folder: &Path, lane: Option<&Lane>) -> Option<Self> {
        let top = crate::git::top_of(folder)?;
        let own = top.join(".git");
        let entry = if own.is_dir() { own.canonicalize().ok()? } else { named_in(&own)? };
        let is_linked = entry.parent().is_some_and(|parent| parent.ends_with("worktrees"));
        let common = if is_linked { entry.ancestors().nth(2)? } else { &entry }.to_owned();
        // The agent could have written its own `.git`, so the repository must name the worktree too.
        let is_mutual = || {
            if is_linked {
                named_in(&entry.join("gitdir")) == Some(own.clone())
            } else {
                configured_worktree(&entry).as_deref() == Some(top)
            }
        };
        if common.starts_with(folder) || (top == folder && !is_mutual()) {
            return None;
        }
        let group = lane.and_then(|lane| lane.branch.rsplit_once('/'));
        let branches = group.map_or_else(|| "refs/heads".to_owned(), |(group, _)| format!("refs/heads/{group}"));
        Some(Self { common, entry, top: top.to_owned(), branches })
    }

    /// With `may_commit`, the worktree's index and the branches can be changed.
    pub fn mounts(&self, outgoing: &Outgoing, may_commit: bool) -> Vec<Mount> {
        let Self { common, entry, .. } = self;
        let mut mounts = vec![(self.top.join(".git"), Access::Read), (common.clone(), Access::Read)];
        if entry != common {
            mounts.extend([(common.join("worktrees"), Access::Empty), (entry.clone(), Access::Read)]);
        }
        if outgoing.prepare().is_err() {
            return unlinked(mounts);
        }
        mounts.push((common.join("objects"), Access::WriteTo(outgoing.objects())));
        if may_commit && entry != common {
            let branches = common.join(&self.branches);
            let logs = common.join("logs").join(&self.branches);
            for folder in [&branches, &logs] {
                let _ = fs::create_dir_all(folder);
            }
            let _ = fs::File::create_new(entry.join("config.worktree"));
            mounts.extend([(branches, Access::WriteTo(outgoing.branches())), (logs, Access::WriteTo(outgoing.logs()))]);
            mounts.extend([entry.clone(), common.join("lfs")].map(|path| (path, Access::Write)));
            let fixed = ["commondir", "gitdir", "config.worktree", "modules"];
            mounts.extend(fixed.map(|name| (entry.join(name), Access::Read)));
        }
        let mut mounts = unlinked(mounts);
        if mounts.iter().any(|(path, _)| *path == common.join("objects")) {
            mounts.push((outgoing.alternate(), Access::ReadFrom(common.join("objects"))));
            mounts.push((common.join("objects/info"), Access::ReadFrom(outgoing.objects().join("info"))));
        }
        mounts
    }
}

/// For a repository that is inside the agent's folder. Git there must still see the records of the other
/// worktrees, or it prunes their objects. It can't see their folders, so it would prune the records.
pub fn own_mounts(folder: &Path) -> Vec<Mount> {
    let own = folder.join(".git");
    if !own.is_dir() || own.is_symlink() {
        return Vec::new();
    }
    for name in ["hooks", "worktrees"] {
        let _ = fs::create_dir(own.join(name));
    }
    let fixed = ["config", "hooks", "worktrees"].map(|name| (own.join(name), Access::Read));
    unlinked(fixed.into_iter().chain([(own, Access::Write)]).collect())
}

fn unlinked(mut mounts: Vec<Mount>) -> Vec<Mount> {
    mounts.retain(|(path, _)| path.canonicalize().is_ok_and(|real| real == *path));
    mounts
}

fn named_in(file: &Path) -> Option<PathBuf> {
    let text = read_config(file.to_str()?)?;
    file.parent()?.join(text.trim_start_matches("gitdir: ").trim_end_matches('\n')).canonicalize().ok()
}

/// A submodule's repository names its checkout so.
fn configured_worktree(repository: &Path) -> Option<PathBuf> {
    let config = read_config(repository.join("config").to_str()?)?;
    let named = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    repository.join(named).canonicalize().ok()
}
