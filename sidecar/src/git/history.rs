//! How much history a repository that drover has made is sent. It gets every commit, so that any merge finds its
//! base. But it gets old files only within a budget, and only if the sender has them. Then it is a partial clone.

use std::collections::HashSet;
use std::path::Path;

use drover_protocol::sidecar::PartialHistory;
use drover_protocol::{Code, Error, Result};
use drover_system::files;

use super::{Git, lines, object_id};

/// The compressed bytes of old files that one transfer may bring to a copy that drover keeps for itself.
const HISTORY_BYTES: u64 = 32 << 20;

/// Listing the files of more commits would itself delay a lane.
const MOST_COMMITS_WITH_FILES: usize = 2000;

/// How many of its branches a repository offers as whole. The sender leaves their files out.
const OFFERED_BRANCHES: &str = "--count=8";

/// In the config of a repository that drover has made.
const KIND_KEY: &str = "drover.repository";

/// git wants a remote that it could ask for the missing files. When it tries, its error shows this address.
const NO_REMOTE: &str = "/dev/null/drover has sent this machine only the recent versions of the files";

/// A repository that drover has made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repository {
    /// A bare one among drover's own files.
    Copy,
    /// One in a folder that the user has named.
    Clone,
}

pub(super) struct Object {
    pub id: String,
    /// Files of one path compress well against each other.
    path: String,
}

#[derive(Default)]
pub(super) struct Listing {
    pub present: Vec<Object>,
    has_missing: bool,
}

/// The input of `pack-objects`.
pub(super) struct Selection {
    pub objects: Vec<u8>,
    pub has_gaps: bool,
}

pub(super) fn trees_of<'a>(ids: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    ids.into_iter().map(|id| format!("{id}^{{tree}}")).collect()
}

pub(super) fn negated(revisions: &[String]) -> Vec<String> {
    revisions.iter().map(|revision| format!("^{revision}")).collect()
}

impl Git {
    /// It runs before each transfer, and writes only what is missing.
    pub fn configure_as(&self, kind: Repository) -> Result<()> {
        if self.kind() != Some(kind) {
            // It has no LFS server, so a file whose content was not sent stays a pointer.
            self.run(&["config", "lfs.skipDownloadErrors", "true"])?;
            self.run(&["config", KIND_KEY, if kind == Repository::Copy { "copy" } else { "clone" }])?;
        }
        // With settings for each worktree, a shared `core.bare` makes every lane bare. Earlier releases wrote it.
        if kind == Repository::Copy
            && self.is_set("extensions.worktreeConfig")
            && self.succeeds(&["config", "--local", "core.bare"])
        {
            self.run(&["config", "--worktree", "core.bare", "true"])?;
            self.run(&["config", "--local", "--unset", "core.bare"])?;
        }
        self.switch_lfs_on()
    }

    /// None for a repository of the user's.
    pub fn kind(&self) -> Option<Repository> {
        match self.text(&["config", "--local", KIND_KEY]).ok()?.as_str() {
            "copy" => Some(Repository::Copy),
            "clone" => Some(Repository::Clone),
            _ => None,
        }
    }

    fn is_partial_clone(&self) -> bool {
        self.succeeds(&["config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"])
    }

    /// What this repository tells a sender.
    pub fn partial_history(&self) -> Result<Option<PartialHistory>> {
        let Some(kind) = self.kind() else { return Ok(None) };
        let latest =
            ["for-each-ref", "--sort=-committerdate", OFFERED_BRANCHES, "--format=%(objectname)", "refs/heads"];
        let mut whole: Vec<String> = self.text(&latest)?.lines().map(str::to_owned).collect();
        whole.dedup();
        if self.is_partial_clone() {
            whole.retain(|tip| self.has_files_of(tip));
        }
        let history_bytes = (kind == Repository::Copy).then_some(HISTORY_BYTES);
        Ok(Some(PartialHistory { whole, history_bytes, lfs: self.lfs_contents() }))
    }

    fn has_files_of(&self, commit: &String) -> bool {
        self.list_objects(&[], &trees_of([commit])).is_ok_and(|found| !found.has_missing && !found.present.is_empty())
    }

    /// Makes this a partial clone, before it takes a pack with gaps.
    pub(super) fn allow_gaps(&self) -> Result<()> {
        if self.kind().is_none() {
            return Err(Error::new(
                Code::BadRequest,
                format!("{} takes no commits without their files", self.dir.display()),
            ));
        }
        for (key, value) in [("url", NO_REMOTE), ("skipFetchAll", "true"), ("promisor", "true")] {
            let key = format!("remote.drover.{key}");
            if !self.succeeds(&["config", &key]) {
                self.run(&["config", &key, value])?;
            }
        }
        Ok(())
    }

    /// Has a partial clone fetch the files that a checkout of `commit` needs. git fetches them in one request only
    /// for a checkout, so this makes one in `scratch`.
    pub fn fetch_files_of(&self, commit: &String, scratch: &Path) -> Result<()> {
        let is_checked_out = || self.have_same_files(commit, "HEAD") && self.dir.join(".git").exists();
        if self.kind().is_some() || !self.is_partial_clone() || is_checked_out() || self.has_files_of(commit) {
            return Ok(());
        }
        let worktree = scratch.join("files");
        files::private_dir(&worktree).map_err(|cause| Error::io("make room for a checkout", cause))?;
        let git =
            self.with("GIT_DIR", self.text(&["rev-parse", "--absolute-git-dir"])?).with("GIT_WORK_TREE", &worktree);
        let git = git.with_index(&scratch.join("index")).with("GIT_LFS_SKIP_SMUDGE", "1").without_hooks().at(worktree);
        git.run(&["-c", "core.splitIndex=false", "read-tree", "--reset", "-u", "--no-recurse-submodules", commit])
    }

    /// It fetches nothing, and passes over a revision that this repository lacks.
    pub(super) fn list_objects(&self, options: &[&str], revisions: &[String]) -> Result<Listing> {
        let git = self.without_fetching();
        let list = git.call(&["rev-list", "--objects", "--missing=print", "--ignore-missing"]).args(options);
        let mut listing = Listing::default();
        for line in list.arg("--stdin").input(&lines(revisions)).text()?.lines() {
            let (id, path) = line.split_once(' ').unwrap_or((line, ""));
            if id.starts_with('?') {
                listing.has_missing = true;
            } else {
                listing.present.push(Object { id: id.to_owned(), path: path.to_owned() });
            }
        }
        Ok(listing)
    }

    pub(super) fn list_commits(&self, options: &[&str], revisions: &[String]) -> Result<Vec<String>> {
        let git = self.without_fetching();
        let list = git.call(&["rev-list", "--ignore-missing"]).args(options).arg("--stdin");
        Ok(list.input(&lines(revisions)).text()?.lines().map(str::to_owned).collect())
    }

    /// The commits at which the history of `tips` meets that of `others`. A merge of the two needs their files.
    fn meeting_points(&self, tips: &[String], others: &[String]) -> Result<Vec<String>> {
        if others.is_empty() {
            return Ok(Vec::new());
        }
        let listed = self.list_commits(&["--boundary"], &[tips, &negated(others)].concat())?;
        Ok(listed.iter().filter_map(|line| line.strip_prefix('-')).map(str::to_owned).collect())
    }

    fn size_on_disk(&self) -> Result<u64> {
        let counts = self.text(&["count-objects", "-v"])?;
        if counts.contains("alternate: ") {
            return Ok(u64::MAX);
        }
        let kib = |line: &str| line.strip_prefix("size: ").or(line.strip_prefix("size-pack: "))?.parse::<u64>().ok();
        Ok(counts.lines().filter_map(kib).sum::<u64>() << 10)
    }

    /// What to send of `objects`, of which only the history behind `base` may have gaps. `known` are commits that both
    /// sides have. None if all can go.
    pub(super) fn select(
        &self,
        objects: &[String],
        base: &String,
        known: &[String],
        receiver: &PartialHistory,
    ) -> Result<Option<Selection>> {
        let budget = receiver.history_bytes.unwrap_or(u64::MAX);
        // A receiver that has gaps may lack the files of a commit that it knows.
        if known.is_empty() && !self.is_partial_clone() && self.size_on_disk()? <= budget {
            return Ok(None);
        }
        for commit in &receiver.whole {
            object_id(commit)?;
        }
        let bases = std::slice::from_ref(base);
        let own = self.list_objects(&[], &[objects, &negated(bases), &negated(&trees_of(bases))].concat())?;
        let points =
            [bases.to_vec(), self.meeting_points(objects, bases)?, self.meeting_points(bases, &receiver.whole)?];
        let trees = [trees_of(points.iter().flatten()), negated(&trees_of(&receiver.whole))].concat();
        let needed = self.list_objects(&[], &trees)?;
        let unknown = [bases, &negated(known)].concat();
        let commits = self.list_commits(&[], &unknown)?;
        let most_commits = if receiver.history_bytes.is_some() { MOST_COMMITS_WITH_FILES } else { commits.len() };
        let recent = self.list_objects(&["--in-commit-order", &format!("--max-count={most_commits}")], &unknown)?;
        let mut has_gaps = own.has_missing || needed.has_missing || recent.has_missing || commits.len() > most_commits;

        let mut chosen: Vec<Object> = commits.into_iter().map(|id| Object { id, path: String::new() }).collect();
        chosen.extend(own.present);
        chosen.extend(needed.present);
        let ids: HashSet<&String> = chosen.iter().map(|object| &object.id).collect();
        let mut older = recent.present;
        older.retain(|object| !ids.contains(&object.id));
        let fitting = self.count_within(&older, budget)?;
        has_gaps |= fitting < older.len();
        chosen.extend(older.into_iter().take(fitting));
        Ok(Some(Selection {
            objects: lines(chosen.iter().map(|Object { id, path }| format!("{id} {path}"))),
            has_gaps,
        }))
    }

    /// How many of the first objects fit in `budget` bytes.
    fn count_within(&self, objects: &[Object], budget: u64) -> Result<usize> {
        let ids = lines(objects.iter().map(|object| &object.id));
        let sizes = self.call(&["cat-file", "--batch-check=%(objectsize:disk)", "--buffer"]).input(&ids).text()?;
        let mut total = 0_u64;
        let fits = |size: &&str| {
            total = total.saturating_add(size.parse().unwrap_or(0));
            total <= budget
        };
        Ok(sizes.lines().take_while(fits).count())
    }
}
