//! A session's checkpoints: the trees at `refs/drover/ID/TURN/before` and `after`, each with its [`Notes`]. Being
//! trees, they stay out of `git log --all`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use drover_protocol::domain::lane::{Lane, LeftOut, MAX_LISTED_FILES, name_some};
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use drover_system::{files, hash};

use super::between_turns::BetweenTurns;
use super::notes::{Form, Notes};
use super::quarantine::Quarantine;
use super::revert::{Revert, Reverted};
use super::scan::Scan;
use super::snapshot::{CoveredFolder, Snapshot};
use super::stat_cache::StatCache;
use super::user_edits::UserEdits;
use super::{Git, lossy};
use crate::session::{ChangedFiles, GitOutcome, GitStep, GitTask, LaneFiles};

/// A turn waits for its checkpoints, so a step of one that takes longer is given up.
const CHECKPOINT_STEP_TIMEOUT: Duration = Duration::from_secs(60);

/// In a lane: the base's commit that was last merged in.
pub const LANE_BASE: &str = "refs/worktree/drover/base";

/// Follows a checkpoint's name, for the ref of its notes.
const NOTES: &str = "-notes";

/// In the cache: the digest of the latest scan, and the name and the tree of its checkpoint.
const LATEST: &str = "latest-1";

pub struct Checkpoints {
    /// In the folder that is covered: all of a lane, else the session's own.
    pub(super) git: Git,
    session_id: String,
    pub(super) cache: PathBuf,
}

pub(super) struct Checkpoint {
    pub(super) tree: String,
    pub(super) notes: Notes,
}

impl Checkpoints {
    pub fn new(session_id: &str, session_dir: &Path, covered: &Git) -> Self {
        let git = Git { limit: CHECKPOINT_STEP_TIMEOUT, ..covered.clone() };
        Self { git, session_id: session_id.to_owned(), cache: session_dir.join("git") }
    }

    pub fn prefix(session_id: &str) -> String {
        format!("refs/drover/{session_id}/")
    }

    fn name(&self, rest: impl std::fmt::Display) -> String {
        format!("{}{rest}", Self::prefix(&self.session_id))
    }

    /// The name and the object of each ref of the session: its checkpoints, and their notes.
    pub fn all(&self) -> Result<Vec<(String, String)>> {
        let prefix = Self::prefix(&self.session_id);
        let listed = self.git.for_own_refs()?.text(&["for-each-ref", "--format=%(refname) %(objectname)", &prefix])?;
        let split = |line: &str| line.strip_prefix(&prefix)?.split_once(' ').map(|(name, id)| (name.into(), id.into()));
        Ok(listed.lines().filter_map(split).collect())
    }

    /// Deletes the checkpoints, with the objects that nothing else needs.
    pub fn forget(&self) -> Result<()> {
        let git = self.git.for_own_refs()?.without_hooks().without_fetching();
        let (names, tips): (Vec<String>, Vec<String>) = self.all()?.into_iter().unzip();
        let orders: String = names.iter().map(|name| format!("delete {}\n", self.name(name))).collect();
        git.call(&["update-ref", "--stdin"]).input(orders.as_bytes()).bytes()?;
        git.reclaim(&tips)
    }

    pub fn is_in_repo(&self) -> bool {
        super::top_of(&self.git.dir).is_some()
    }

    /// For a new keeper: a killed one may have left its scratch files.
    pub fn clear_scratch(&self) {
        for name in files::names_in(&self.scratch()) {
            let _ = std::fs::remove_dir_all(self.scratch().join(name));
        }
    }

    /// The keeper's scratch folder. A sidecar that makes a diff uses another.
    fn scratch(&self) -> PathBuf {
        self.cache.join("scratch")
    }

    pub fn carry_out(&self, task: &GitTask) -> GitOutcome {
        self.carry_out_watching(task, None)
    }

    /// Stores the checkpoint on which a turn has begun, under the name of that turn.
    pub fn name_reused(&self, between: &mut BetweenTurns) {
        let Some((turn, latest, edits)) = between.unnamed.take() else { return };
        between.failure = self.store_with_edits(&format!("{turn}/before"), latest, &edits).err();
    }

    fn store_with_edits(
        &self,
        name: &str,
        Checkpoint { mut tree, notes }: Checkpoint,
        edits: &UserEdits,
    ) -> Result<()> {
        let quarantine = Quarantine::new(&self.scratch())?;
        if !edits.is_empty() {
            tree = edits.apply(&self.git.covered()?.top, &tree, &self.stat_cache(Form::Verbatim), &quarantine)?;
        }
        self.name_as(name, &tree, &notes, &quarantine)
    }

    pub fn carry_out_watching(
        &self,
        GitTask { step, lane }: &GitTask,
        mut between: Option<&mut BetweenTurns>,
    ) -> GitOutcome {
        if let Some(between) = &mut between {
            self.name_reused(between);
        }
        let changed = match step {
            GitStep::BeforeTurn(turn) => self.take_if_covered(format!("{turn}/before")),
            GitStep::BeforeRewind(number) => self.take_if_covered(format!("rewind/{number}")),
            GitStep::AfterTurn(turn) => self.after_turn(*turn, between),
            GitStep::Undo { turn, redo, command_id } => self.undo(*turn, *redo, command_id).map(Some),
            GitStep::CountFiles => Ok(None),
        };
        let lane = lane.as_ref().filter(|_| !changed.as_ref().is_err_and(|error| error.code == Code::Timeout));
        GitOutcome { changed, lane: lane.and_then(|lane| self.lane_files(lane).or_log("count the lane's files")) }
    }

    pub(super) fn find(&self, name: &str) -> Result<Option<Checkpoint>> {
        let id_of = |name: String| {
            let found = self.git.call(&["rev-parse", "--quiet", "--verify", &name]).output(&[1])?.stdout;
            Result::Ok(Some(lossy(found.trim_ascii())).filter(|id| !id.is_empty()))
        };
        let Some(tree) = id_of(self.name(name))? else { return Ok(None) };
        let notes = match id_of(self.name(name) + NOTES)? {
            Some(blob) => Notes::decode(&self.git.call(&["cat-file", "blob", &blob]).bytes()?)?,
            None => Notes::default(),
        };
        Ok(Some(Checkpoint { tree, notes }))
    }

    pub(super) fn require(&self, turn: u64, side: &str) -> Result<Checkpoint> {
        if !self.is_in_repo() {
            let message = format!("{} is in no git repository, so it has no checkpoints", self.git.dir.display());
            return Err(
                Error::new(Code::NoRepo, message).hint("run git init there, and the turns from then on have them")
            );
        }
        self.find(&format!("{turn}/{side}"))?.ok_or_else(|| {
            Error::new(Code::Usage, format!("turn {turn} has no checkpoint"))
                .hint("name a turn that this session has run in this repository")
        })
    }

    pub(super) fn stat_cache(&self, form: Form) -> StatCache {
        let cache = if form == Form::Verbatim { StatCache::load(&self.cache) } else { StatCache::default() };
        // The user may have deleted the checkpoints, or the repository.
        let is_held = |tree: &String| self.git.without_fetching().succeeds(&["cat-file", "-e", tree]);
        if cache.top_tree().is_some_and(is_held) { cache } else { StatCache::default() }
    }

    /// Takes a checkpoint. `name` gets its tree.
    fn take(&self, covered: &CoveredFolder, form: Form, name: impl FnOnce(&str) -> String) -> Result<Snapshot> {
        self.take_scanned(covered, covered.scan()?, form, name)
    }

    fn take_scanned(
        &self,
        covered: &CoveredFolder,
        scan: Scan,
        form: Form,
        name: impl FnOnce(&str) -> String,
    ) -> Result<Snapshot> {
        let quarantine = Quarantine::new(&self.scratch())?;
        let digest = scan.digest.clone().filter(|_| form == Form::Verbatim);
        let unchanged = digest.as_deref().and_then(|digest| self.latest_with(digest));
        let is_new = unchanged.is_none();
        let snapshot = match unchanged {
            Some(Checkpoint { tree, notes }) => Snapshot { tree, notes, cache: StatCache::default() },
            None => covered.snapshot_of(scan, form, &self.stat_cache(form), &quarantine)?,
        };
        let name = name(&snapshot.tree);
        self.name_as(&name, &snapshot.tree, &snapshot.notes, &quarantine)?;
        if form == Form::Verbatim && is_new {
            snapshot.cache.save(&self.cache);
            let latest = format!("{} {name} {}", digest.unwrap_or_default(), snapshot.tree);
            std::fs::write(self.cache.join(LATEST), latest).or_log("note the latest checkpoint");
        }
        Ok(snapshot)
    }

    fn name_as(&self, name: &str, tree: &str, notes: &Notes, quarantine: &Quarantine) -> Result<()> {
        let notes = quarantine.write_blob(&self.git, &notes.encode())?;
        // The notes go first, since a tree without them is taken to leave nothing out.
        quarantine.keep(&self.git, &[(self.name(name) + NOTES, notes), (self.name(name), tree.to_owned())])
    }

    /// The latest checkpoint, if its scan had this digest.
    fn latest_with(&self, digest: &str) -> Option<Checkpoint> {
        let latest = std::fs::read_to_string(self.cache.join(LATEST)).ok()?;
        let (name, tree) = latest.strip_prefix(digest)?.strip_prefix(' ')?.split_once(' ')?;
        self.find(name).ok()?.filter(|found| found.tree == tree)
    }

    /// None where no checkpoints are taken.
    fn take_if_covered(&self, name: String) -> Result<Option<ChangedFiles>> {
        // git lists nothing in a folder that it ignores, such as a scratch folder in a home under git.
        let is_ignored = || !self.git.dir.join(".git").exists() && self.git.succeeds(&["check-ignore", "--quiet", "."]);
        if !self.is_in_repo() || is_ignored() {
            return Ok(None);
        }
        self.take(&self.git.covered()?, Form::Verbatim, |_| name)?;
        Ok(Some(ChangedFiles::default()))
    }

    /// None if the turn had no checkpoint before it.
    fn after_turn(&self, turn: u64, mut between: Option<&mut BetweenTurns>) -> Result<Option<ChangedFiles>> {
        between.as_mut().and_then(|between| between.failure.take()).map_or(Ok(()), Err)?;
        let before = if self.is_in_repo() { self.find(&format!("{turn}/before"))? } else { None };
        let Some(before) = before else { return Ok(None) };
        let covered = self.git.covered()?;
        let mut between = between.and_then(|it| it.watch(&covered).or_log("watch the folders").map(|()| it));
        let scan = covered.scan()?;
        between.take_if(|it| !it.sees_all_of(&scan) || before.notes.form != Form::Verbatim);
        let after = self.take_scanned(&covered, scan, before.notes.form, |_| format!("{turn}/after"))?;
        if let Some(between) = between {
            between.keep(Checkpoint { tree: after.tree.clone(), notes: after.notes.clone() });
        }
        let omissions = before.notes.omissions.and(&after.notes.omissions);
        let mut files = Vec::new();
        if before.tree != after.tree {
            let changed = covered.top.to_the_end().differences(&before.tree, &after.tree)?.into_keys();
            let held = changed.filter(|name| name.starts_with(&covered.prefix) && !omissions.covers(name));
            files.extend(held.map(|name| lossy(&name)));
        }
        files.extend(before.notes.omissions.changed_until(&after.notes.omissions));
        Ok(Some(ChangedFiles { files, left_out: LeftOut::new(omissions.names()) }))
    }

    fn undo(&self, turn: u64, redo: bool, command_id: &str) -> Result<ChangedFiles> {
        let before = self.require(turn, "before")?;
        let after = self.require(turn, "after")?;
        let form = before.notes.form;
        let mut spared = before.notes.omissions.and(&after.notes.omissions);
        let (from, to) = if redo { (before.tree, after.tree) } else { (after.tree, before.tree) };
        let covered = self.git.covered()?;
        // The current files get a checkpoint first. Its name depends on the tree, so a retry doesn't overwrite it.
        let name = |tree: &str| format!("undo/{}", &hash::of_bytes(format!("{command_id} {tree}").as_bytes())[..16]);
        let mut now = self.take(&covered, Form::Verbatim, name)?;
        let quarantine = Quarantine::new(&self.scratch())?;
        if form == Form::Committed {
            let uncopied = now.notes.omissions;
            now = covered.snapshot(form, &StatCache::default(), &quarantine)?;
            now.notes.omissions = now.notes.omissions.and(&uncopied);
        }
        let git = quarantine.reader(&covered.top);
        let revert = Revert { git, within: &covered.prefix, now: &now, quarantine: &quarantine };
        match revert.run(&from, &to, &mut spared)? {
            Reverted::Files(files) => Ok(ChangedFiles { files, left_out: LeftOut::new(spared.names()) }),
            Reverted::Clashes(files) => {
                let message = format!("these files have changed since, in the same places: {}", name_some(&files, 50));
                Err(Error::new(Code::Conflict, message)
                    .hint("nothing was touched; undo any later turns first, or change those files by hand. If the session has moved since, a git filter may have changed them"))
            }
        }
    }

    /// It reads only the changed files that the base has too, and stores none.
    pub fn lane_files(&self, lane: &Lane) -> Result<LaneFiles> {
        let base = self.git.entries_of(&self.fork_point(lane)?)?;
        let covered = self.git.covered()?;
        let mut now = covered.draft(covered.scan()?, Form::Committed, &StatCache::default())?;
        let new = now.unread.extract_if(.., |name, _| !base.contains_key(name));
        let mut names: Vec<_> = new.map(|(name, _)| name).collect();
        covered.read(&mut now, &Quarantine::new(&self.scratch())?)?;
        let changed = now.entries.iter().filter(|(name, entry)| base.get(*name) != Some(entry));
        let gone = base.iter().filter(|(name, _)| !now.entries.contains_key(*name));
        names.extend(changed.chain(gone).map(|(name, _)| name.clone()).filter(|name| !now.omissions.covers(name)));
        names.sort();
        let files = names.iter().map(|name| lossy(name)).chain(now.omissions.names()).take(MAX_LISTED_FILES).collect();
        let mut conflicts = self.git.unsettled_files(&self.scratch())?;
        conflicts.truncate(MAX_LISTED_FILES);
        Ok(LaneFiles { files, conflicts })
    }
}
