//! A session's checkpoints: the trees at `refs/drover/ID/TURN/before` and `after`. Being trees, they
//! stay out of `git log --all`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use drover_protocol::lane::{Lane, MAX_LISTED_FILES, Patch, name_some};
use drover_protocol::limits::MAX_LINE_BYTES;
use drover_protocol::mask::Masker;
use drover_protocol::{Code, Error, Result};
use drover_system::files::Scratch;

use super::revert::Reverted;
use super::{Git, lossy};
use crate::session::Worktree;

/// A keeper waits for its checkpoints, so one that takes longer is given up.
const PATIENCE: Duration = Duration::from_secs(60);

/// In a lane: the base's commit that was last merged in.
pub const LANE_BASE: &str = "refs/worktree/drover/base";

pub struct Checkpoints {
    /// In the folder that is covered: all of a lane, else the session's own.
    git: Git,
    session_id: String,
    cache: PathBuf,
}

impl Checkpoints {
    pub fn new(session_id: &str, session_dir: &Path, covered: &Git) -> Self {
        let git = Git { limit: PATIENCE, ..covered.clone() };
        Self { git, session_id: session_id.to_owned(), cache: session_dir.join("git") }
    }

    pub fn prefix(session_id: &str) -> String {
        format!("refs/drover/{session_id}/")
    }

    fn name(&self, rest: impl std::fmt::Display) -> String {
        format!("{}{rest}", Self::prefix(&self.session_id))
    }

    pub fn now(&self) -> Result<String> {
        self.git.snapshot(&self.cache)
    }

    fn keep(&self, name: impl std::fmt::Display) -> Result<String> {
        let tree = self.now()?;
        self.git.for_own_refs()?.set_ref(&self.name(name), &tree).map(|()| tree)
    }

    /// Each one's name within the session, with its tree.
    pub fn all(&self) -> Result<Vec<(String, String)>> {
        let prefix = Self::prefix(&self.session_id);
        let listed = self.git.for_own_refs()?.text(&["for-each-ref", "--format=%(refname) %(objectname)", &prefix])?;
        let split = |line: &str| line.strip_prefix(&prefix)?.split_once(' ').map(|(name, id)| (name.into(), id.into()));
        Ok(listed.lines().filter_map(split).collect())
    }

    pub fn forget(&self) -> Result<()> {
        let orders: String = self.all()?.iter().map(|(name, _)| format!("delete {}\n", self.name(name))).collect();
        self.git.for_own_refs()?.call(&["update-ref", "--stdin"]).input(orders.as_bytes()).bytes().map(drop)
    }

    fn before(&self, turn: u64) -> Result<String> {
        self.git.resolve(&self.name(format!("{turn}/before"))).ok_or_else(|| self.missing(turn))
    }

    fn missing(&self, turn: u64) -> Error {
        if self.is_in_repo() {
            return Error::new(Code::Usage, format!("turn {turn} has no checkpoint"))
                .hint("name a turn that this session has run in this repository");
        }
        Error::new(
            Code::NoRepo,
            format!("{} is in no git repository, so it has no checkpoints", self.git.dir.display()),
        )
        .hint("run git init there, and the turns from then on have them")
    }

    pub fn is_in_repo(&self) -> bool {
        self.git.dir.ancestors().any(|dir| dir.join(".git").exists())
    }

    /// Where a lane parts from its base.
    fn fork_point(&self, lane: &Lane) -> Result<String> {
        let bases = [LANE_BASE.to_owned(), format!("refs/heads/{}", lane.base)].map(|name| self.git.resolve(&name));
        let mut call = self.git.call(&["merge-base", "HEAD"]);
        for base in bases.into_iter().flatten() {
            call = call.arg(base);
        }
        call.text()
    }

    /// A turn that is running is compared with the files as they are.
    pub fn diff(&self, turn: Option<u64>, lane: Option<&Lane>) -> Result<Patch> {
        let first = || self.all().ok()?.iter().filter_map(|(name, _)| name.strip_suffix("/before")?.parse().ok()).min();
        let old = match (turn, lane) {
            (None, Some(lane)) => self.fork_point(lane)?,
            _ => self.before(turn.or_else(first).unwrap_or(1))?,
        };
        let after = turn.and_then(|turn| self.git.resolve(&self.name(format!("{turn}/after"))));
        let new = after.map_or_else(|| self.now(), Ok)?;
        let scratch = Scratch::new(&self.cache).map_err(|cause| Error::io("write the diff", cause))?;
        let path = scratch.path().join("patch");
        let file = std::fs::File::create(&path).map_err(|cause| Error::io("write the diff", cause))?;
        self.git.call(&["diff-tree", "-p", "--find-renames", &old, &new, "--", "."]).writing(file).bytes()?;
        // Escaping can multiply the size of the reply.
        if path.metadata().is_ok_and(|file| file.len() > MAX_LINE_BYTES as u64 / 8) {
            return Err(Error::new(Code::TooLarge, format!("the diff is larger than {} MiB", MAX_LINE_BYTES >> 23))
                .hint(format!("read it on that machine: git diff {old} {new}")));
        }
        let patch = lossy(&std::fs::read(path).map_err(|cause| Error::io("read the diff", cause))?);
        let mut masker = Masker::default();
        masker.learn_env(&self.git.env);
        Ok(Patch { files: self.git.changed_files(&old, &new)?, patch: masker.mask(&patch).into_owned() })
    }
}

impl Worktree for Checkpoints {
    fn before_turn(&self, turn: u64) -> Result<()> {
        // git adds nothing in a folder that it ignores, such as a scratch folder in a home under git.
        let is_ignored = || !self.git.dir.join(".git").exists() && self.git.succeeds(&["check-ignore", "--quiet", "."]);
        if !self.is_in_repo() || is_ignored() {
            return Ok(());
        }
        self.keep(format!("{turn}/before")).map(drop)
    }

    fn after_turn(&self, turn: u64) -> Result<Option<Vec<String>>> {
        let Some(before) = self.is_in_repo().then(|| self.before(turn).ok()).flatten() else { return Ok(None) };
        let after = self.keep(format!("{turn}/after"))?;
        Ok(Some(if before == after { Vec::new() } else { self.git.changed_files(&before, &after)? }))
    }

    fn undo(&self, turn: u64, redo: bool, command_id: &str) -> Result<Vec<String>> {
        let before = self.before(turn)?;
        let after = self.git.resolve(&self.name(format!("{turn}/after"))).ok_or_else(|| self.missing(turn))?;
        let (from, to) = if redo { (before, after) } else { (after, before) };
        let scratch = Scratch::new(&self.cache).map_err(|cause| Error::io("undo the turn", cause))?;
        let top = self.git.at(self.git.text(&["rev-parse", "--show-toplevel"])?);
        top.require_held(&top.dir)?;
        let covered = self.git.dir.strip_prefix(&top.dir).unwrap_or(Path::new(""));
        // Whatever happens next, the files as they are now can be had again.
        let now = self.keep(format!("undo/{}", &drover_system::hash::of_bytes(command_id.as_bytes())[..16]))?;
        match top.revert(&from, &to, &now, covered, scratch.path())? {
            Reverted::Files(files) => Ok(files),
            Reverted::Clashes(files) => {
                let message = format!("these files have changed since, in the same places: {}", name_some(&files, 50));
                Err(Error::new(Code::Conflict, message)
                    .hint("nothing was touched; undo the later turns first, or change those files by hand"))
            }
        }
    }

    fn lane_files(&self, lane: &Lane) -> Result<Vec<String>> {
        let mut files = self.git.changed_files(&self.fork_point(lane)?, &self.now()?)?;
        files.truncate(MAX_LISTED_FILES);
        Ok(files)
    }
}
