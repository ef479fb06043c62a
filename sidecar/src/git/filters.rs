//! Keeps a file from landing without its filter, which for an encrypted one would mean in the clear. A filter is a program
//! of one machine, so a lane only learns its name. Stored content doesn't show whether it went through a filter, so the
//! check is made where the filter is missing, before any commit leaves that machine.

use std::collections::{BTreeSet, HashSet};

use drover_protocol::domain::lane::name_some;
use drover_protocol::{Code, Error, Result};

use super::checkpoints::LANE_BASE;
use super::{Git, fields, lossy, nul_ended, path};

/// In a worktree's own git folder: a line for each filter that its home has and this machine lacked.
const MISSING_FILTERS_FILE: &str = "drover-missing-filters-1";
/// The lane's latest commit that is known to hold no unfiltered file.
pub const FILTERS_CHECKED: &str = "refs/worktree/drover/filters-checked";
const LFS: &str = "lfs";

/// A file, and the filter that its attributes name.
type Filtered = (Vec<u8>, String);

impl Git {
    /// Without that of Git LFS, which drover switches on by itself.
    pub(super) fn filters(&self) -> BTreeSet<String> {
        let keys = self.text(&["config", "--name-only", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$"]);
        let name = |key: &str| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0.to_owned());
        keys.unwrap_or_default().lines().filter_map(name).filter(|name| name != LFS).collect()
    }

    /// Notes which of the home's filters this new worktree lacks. Returns a warning if that leaves files unconverted.
    pub fn note_missing_filters(&self, homes: &[String]) -> Result<Option<String>> {
        if homes.is_empty() {
            return Ok(None);
        }
        let own = self.filters();
        let missing: Vec<&str> = homes.iter().filter(|name| !own.contains(*name)).map(String::as_str).collect();
        if missing.is_empty() {
            return Ok(None);
        }
        self.add_rules(MISSING_FILTERS_FILE, &missing.join("\n"))?;
        let unconverted =
            self.with_filters(&self.call(&["ls-files", "-z"]).bytes()?, |name| missing.contains(&name))?;
        Ok(describe(&unconverted).map(|(filter, files)| {
            format!(
                "git on this machine lacks the filter {filter}, so these files are as a commit stores them, and no \
                 change to them can land: {files}\n  hint: define filter.{filter} in git's config here, and start a new lane"
            )
        }))
    }

    fn missing_filters(&self) -> Vec<String> {
        let mut missing: Vec<String> = self.rules_in(MISSING_FILTERS_FILE).lines().map(str::to_owned).collect();
        missing.retain(|name| !name.is_empty());
        if self.kind().is_some() && !self.succeeds(&["config", "filter.lfs.clean"]) {
            missing.push(LFS.to_owned());
        }
        missing
    }

    /// For a lane that is about to commit all its files.
    pub fn refuse_unfiltered_files(&self) -> Result<()> {
        let missing = self.missing_filters();
        if missing.is_empty() {
            return Ok(());
        }
        self.refuse_stored_without(&missing)?;
        let changed = self.call(&["ls-files", "-zom", "--exclude-standard"]).bytes()?;
        let present = fields(&changed).filter(|name| self.dir.join(path(name)).exists());
        let unfiltered = self.with_filters(&nul_ended(present), |name| missing.iter().any(|it| it == name))?;
        let Some((filter, files)) = describe(&unfiltered) else { return Ok(()) };
        let message =
            format!("the lane's machine lacks git's filter {filter}, which these changed files need: {files}");
        Err(Error::new(Code::NotInstalled, message).hint(format!("{}; or undo those changes", way_to_get(filter))))
    }

    /// For a lane that is about to move. Its uncommitted files get their filter where they are committed.
    pub fn refuse_unfiltered_commits(&self) -> Result<()> {
        let missing = self.missing_filters();
        if missing.is_empty() { Ok(()) } else { self.refuse_stored_without(&missing) }
    }

    /// For a lane whose latest commit has come from another machine, or from the home.
    pub fn mark_filters_checked(&self) -> Result<()> {
        self.set_ref(FILTERS_CHECKED, "HEAD")
    }

    /// Looks at the index and at each new commit, since a later commit may have taken the file out again.
    fn refuse_stored_without(&self, missing: &[String]) -> Result<()> {
        let mut revisions = vec!["HEAD".to_owned()];
        for known in [FILTERS_CHECKED, LANE_BASE] {
            revisions.extend([format!("^{known}"), format!("^{known}^{{tree}}")]);
        }
        let added = self.list_objects(&["--single-worktree", "--indexed-objects"], &revisions)?.present;
        let names = nul_ended(added.iter().map(|object| object.path.as_bytes()).filter(|name| !name.is_empty()));
        let unfiltered = self.with_filters(&names, |name| missing.iter().any(|it| it == name))?;
        let Some((filter, files)) = describe(&unfiltered) else { return self.mark_filters_checked() };
        revisions.push("--".to_owned());
        revisions.extend(unfiltered.iter().map(|(file, _)| format!(":(literal){}", lossy(file))));
        let commits = self.list_commits(&["--full-history", "--topo-order"], &revisions)?;
        let (how, reset) = match commits.last() {
            Some(first) => ("committed", format!("git reset {first:.12}~")),
            None => ("staged", "git reset".to_owned()),
        };
        let message =
            format!("these files were {how} without git's filter {filter}, which the lane's machine lacks: {files}");
        let hint =
            format!("in {}, run {reset}, which keeps the files; then {}", self.dir.display(), way_to_get(filter));
        Err(Error::new(Code::NotInstalled, message).hint(hint))
    }

    /// After a move from a machine without a filter: checks out again each file that has arrived as its blob, and that
    /// the filter here would take for changed.
    pub fn filter_arrived_files(&self, staged: &str, on_disk: &str) -> Result<()> {
        let mut modified = self.with_filters(&self.call(&["ls-files", "-zm"]).bytes()?, |_| true)?;
        if modified.is_empty() {
            return Ok(());
        }
        let unlike_blob = self.call(&["diff-tree", "-r", "-z", "--name-only", staged, on_disk]).bytes()?;
        let unlike_blob: HashSet<&[u8]> = fields(&unlike_blob).collect();
        modified.retain(|(file, _)| !unlike_blob.contains(file.as_slice()));
        let files = nul_ended(modified.iter().map(|(file, _)| file.as_slice()));
        self.call(&["checkout-index", "--force", "--index", "-z", "--stdin"]).input(&files).bytes().map(drop)
    }

    /// Those of these NUL-ended names whose filter is wanted.
    fn with_filters(&self, names: &[u8], is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Filtered>> {
        let listed = self.call(&["check-attr", "-z", "--stdin", "filter"]).input(names).bytes()?;
        let records: Vec<&[u8]> = listed.split(|&byte| byte == 0).collect();
        let named = records.chunks_exact(3).map(|record| (record[0].to_vec(), lossy(record[2])));
        Ok(named.filter(|(_, filter)| filter != "unspecified" && filter != "unset" && is_wanted(filter)).collect())
    }
}

fn way_to_get(filter: &str) -> &'static str {
    if filter == LFS {
        "install git-lfs on that machine, and run drover sync"
    } else {
        "drover move the session to a machine that has the filter"
    }
}

/// The first filter, and some of its files.
fn describe(filtered: &[Filtered]) -> Option<(&str, String)> {
    let (_, first) = filtered.first()?;
    let files: BTreeSet<String> =
        filtered.iter().filter(|(_, filter)| filter == first).map(|(file, _)| lossy(file)).collect();
    Some((first, name_some(&Vec::from_iter(files), 10)))
}
