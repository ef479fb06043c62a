//! Keeps a file from landing without its filter, which for an encrypted one would mean in the clear. A filter is a program
//! of one machine, so a lane only learns its name. Stored content doesn't show whether it went through a filter, so the
//! check is made where the filter is missing, before any commit leaves that machine.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use drover_protocol::domain::lane::name_some;
use drover_protocol::{Code, Error, Result};

use super::checkpoints::LANE_BASE;
use super::quarantine::Quarantine;
use super::{Git, fields, lines, lossy, nul_ended, path};

/// In a worktree's own git folder: a line for each filter that its home has and this machine lacked.
const MISSING_FILTERS_FILE: &str = "drover-missing-filters-1";
/// The lane's latest commit that is known to hold no unfiltered file.
pub const FILTERS_CHECKED: &str = "refs/worktree/drover/filters-checked";
const LFS: &str = "lfs";
const GIT_CRYPT_FOLDER: &str = "git-crypt";

/// A file, and the filter that its attributes name.
pub(super) type Filtered = (Vec<u8>, String);

/// A version of a file in a commit, or else in the index.
struct StoredFile {
    commit: Option<String>,
    file: Vec<u8>,
    blob: String,
}

impl Git {
    /// Without that of Git LFS, which drover switches on by itself.
    pub(super) fn filters(&self) -> BTreeSet<String> {
        self.filters_that_set("clean|smudge|process")
    }

    pub(super) fn filters_that_set(&self, keys: &str) -> BTreeSet<String> {
        let keys = self.text(&["config", "--name-only", "--get-regexp", &format!(r"^filter\..*\.({keys})$")]);
        let name = |key: &str| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0.to_owned());
        keys.unwrap_or_default().lines().filter_map(name).filter(|name| name != LFS).collect()
    }

    /// git-crypt looks for its keys in the worktree's own git folder.
    pub fn share_git_crypt_keys(&self, repo: &Git) -> Result<()> {
        let Some(keys) = repo.git_crypt_keys()? else { return Ok(()) };
        let link = self.path_of(GIT_CRYPT_FOLDER)?;
        if link.symlink_metadata().is_ok() {
            return Ok(());
        }
        std::os::unix::fs::symlink(keys, link).map_err(|cause| Error::io("give the lane git-crypt's keys", cause))
    }

    pub fn git_crypt_keys(&self) -> Result<Option<PathBuf>> {
        Ok(Some(self.common_dir()?.join(GIT_CRYPT_FOLDER)).filter(|keys| keys.is_dir()))
    }

    /// Notes which of the home's filters this worktree lacks. Returns a warning if a new one leaves files unconverted.
    pub fn note_missing_filters(&self, homes: &[String]) -> Result<Option<String>> {
        if homes.is_empty() {
            return Ok(None);
        }
        let mut known = self.filters();
        known.extend(self.missing_filters());
        let missing: Vec<&str> = homes.iter().filter(|name| !known.contains(*name)).map(String::as_str).collect();
        if missing.is_empty() {
            return Ok(None);
        }
        self.add_rules(MISSING_FILTERS_FILE, &missing.join("\n"))?;
        let unconverted =
            self.with_filters(&self.call(&["ls-files", "-z"]).bytes()?, |name| missing.contains(&name))?;
        Ok(describe(&unconverted).map(|(filters, files)| {
            format!(
                "git on this machine lacks the filter {filters}, so it checks these files out as a commit stores them, and \
                 no change to them can land: {files}\n  hint: define that filter in git's config here, and start a new lane"
            )
        }))
    }

    pub(super) fn missing_filters(&self) -> Vec<String> {
        let mut missing: Vec<String> = self.rules_in(MISSING_FILTERS_FILE).lines().map(str::to_owned).collect();
        missing.retain(|name| !name.is_empty());
        if self.kind().is_some() && !self.succeeds(&["config", "filter.lfs.clean"]) {
            missing.push(LFS.to_owned());
        }
        missing
    }

    /// For a lane that is about to commit all its files.
    pub fn refuse_unfiltered_files(&self, session: &str, scratch: &Path) -> Result<()> {
        let missing = self.missing_filters();
        if missing.is_empty() {
            return Ok(());
        }
        self.refuse_stored_without(&missing, session)?;
        let quarantine = Quarantine::new(scratch)?;
        let copies = quarantine.reader(self).copies_of_stored(&missing, scratch, || self.snapshot(&quarantine))?;
        if let Some((filters, files)) = describe(&copies) {
            let message = format!(
                "the lane's machine lacks git's filter {filters}, and these files seem renamed or copied from ones that \
                 need it, so they hold stored content, such as ciphertext or a pointer: {files}"
            );
            let hint = format!("take that back, or {}", way_to_get(&filters, session));
            return Err(Error::new(Code::NotInstalled, message).hint(hint));
        }
        self.mark_filters_checked()?;
        let changed = self.call(&["ls-files", "-zom", "--exclude-standard"]).bytes()?;
        let present = fields(&changed).filter(|name| self.dir.join(path(name)).exists());
        let unfiltered = self.with_filters(&nul_ended(present), |name| missing.iter().any(|it| it == name))?;
        let Some((filters, files)) = describe(&unfiltered) else { return Ok(()) };
        let message =
            format!("the lane's machine lacks git's filter {filters}, which these changed files need: {files}");
        Err(Error::new(Code::NotInstalled, message).hint(way_to_get(&filters, session)))
    }

    /// For a lane that is about to move. Its uncommitted files get their filter where they are committed.
    pub fn refuse_unfiltered_commits(&self, session: &str) -> Result<()> {
        let missing = self.missing_filters();
        if missing.is_empty() { Ok(()) } else { self.refuse_stored_without(&missing, session) }
    }

    /// For a lane whose latest commit has come from another machine, or from the home.
    pub fn mark_filters_checked(&self) -> Result<()> {
        self.set_ref(FILTERS_CHECKED, "HEAD")
    }

    /// Looks at the index and at each new commit, since a later commit may have taken the file out again.
    fn refuse_stored_without(&self, missing: &[String], session: &str) -> Result<()> {
        let is_missing = |name: &str| missing.iter().any(|it| it == name);
        let mut stored = self.stored_since_check()?;
        let mut unfiltered = self.with_filters(&nul_ended(stored.iter().map(|it| it.file.as_slice())), is_missing)?;
        if !unfiltered.is_empty() {
            // A rename or an amended commit may hold content that has been through its filter elsewhere.
            let filtered = self.checked_blobs(is_missing)?;
            stored.retain(|it| !filtered.contains(&it.blob) && unfiltered.iter().any(|(file, _)| *file == it.file));
            unfiltered.retain(|(file, _)| stored.iter().any(|it| it.file == *file));
        }
        let Some((filters, files)) = describe(&unfiltered) else { return Ok(()) };
        let (how, reset) = match stored.iter().rev().find_map(|it| it.commit.as_ref()) {
            // Its first parent lacks what the merge has brought.
            Some(first) if self.resolve(&format!("{first}^2")).is_some() => (
                "committed",
                format!("git reset {:.12}", self.resolve(FILTERS_CHECKED).unwrap_or(format!("{first:.11}~"))),
            ),
            Some(first) => ("committed", format!("git reset {first:.12}~")),
            None => ("staged", "git reset".to_owned()),
        };
        let message =
            format!("the lane's machine lacks git's filter {filters}, and these files are {how} there: {files}");
        let hint = format!(
            "in {}, run {reset}, which keeps the files. To land them, {}",
            self.dir.display(),
            way_to_get(&filters, session)
        );
        Err(Error::new(Code::NotInstalled, message).hint(hint))
    }

    /// The newest first.
    fn stored_since_check(&self) -> Result<Vec<StoredFile>> {
        let revisions = ["HEAD".to_owned(), format!("^{FILTERS_CHECKED}"), format!("^{LANE_BASE}")];
        let commits = lines(&self.list_commits(&["--topo-order"], &revisions)?);
        let staged = self.call(&["diff-index", "--cached", "-z", "--no-renames", "HEAD"]).bytes()?;
        let committed =
            self.call(&["diff-tree", "--stdin", "-r", "-c", "-z", "--root", "--no-renames"]).input(&commits).bytes()?;
        let mut records = fields(&staged).chain(fields(&committed));
        let mut stored = Vec::new();
        let mut commit = None;
        while let Some(record) = records.next().map(lossy) {
            if !record.starts_with(':') {
                commit = Some(record);
                continue;
            }
            // The modes, the old ids, the new id and a status; then the name.
            let blob = record.rsplit(' ').nth(1).unwrap_or_default().to_owned();
            let file = records.next().unwrap_or_default().to_vec();
            if blob.bytes().any(|digit| digit != b'0') {
                stored.push(StoredFile { commit: commit.clone(), file, blob });
            }
        }
        Ok(stored)
    }

    /// The ids of the filtered files in the commits that are known to be right.
    fn checked_blobs(&self, is_wanted: impl Fn(&str) -> bool) -> Result<HashSet<String>> {
        let mut blobs = HashSet::new();
        for commit in [FILTERS_CHECKED, LANE_BASE].into_iter().filter_map(|name| self.resolve(name)) {
            let listed = self.call(&["ls-tree", "-r", "-z", &commit]).bytes()?;
            let by_name: HashMap<&[u8], String> = fields(&listed)
                .filter_map(|entry| {
                    let tab = memchr::memchr(b'\t', entry)?;
                    Some((&entry[tab + 1..], lossy(&entry[..tab]).rsplit(' ').next()?.to_owned()))
                })
                .collect();
            let filtered = self.with_filters(&nul_ended(by_name.keys().copied()), &is_wanted)?;
            blobs.extend(filtered.iter().filter_map(|(file, _)| by_name.get(file.as_slice()).cloned()));
        }
        Ok(blobs)
    }

    /// The files of `tree` that lack a filter, and are renamed or copied from a file whose filter is missing. They hold
    /// what a commit stores, such as ciphertext or an LFS pointer, and no checkout would convert that.
    pub(super) fn copies_of_stored(
        &self,
        missing: &[String],
        scratch: &Path,
        tree: impl Fn() -> Result<String>,
    ) -> Result<Vec<Filtered>> {
        let checked = self.resolve(FILTERS_CHECKED).or_else(|| self.resolve(LANE_BASE));
        let Some(checked) = checked.filter(|_| !missing.is_empty()) else { return Ok(Vec::new()) };
        let names = self.call(&["ls-tree", "-r", "-z", "--name-only", &checked]).bytes()?;
        let mut sources = self.filters_in(&checked, &names, scratch)?;
        sources.retain(|_, filter| missing.contains(filter));
        if sources.is_empty() {
            return Ok(Vec::new());
        }
        let options = ["-r", "-z", "--name-status", "--find-copies-harder", "--no-rename-empty", "--diff-filter=CR"];
        let listed = self.call(&["diff-tree"]).args(&options).args(&[&checked, &tree()?]).bytes()?;
        let records: Vec<&[u8]> = fields(&listed).collect();
        // A status, the old name and the new one.
        let copies = records.chunks_exact(3).filter_map(|it| Some((it[2].to_vec(), sources.get(it[1])?.clone())));
        let mut copies: Vec<Filtered> = copies.collect();
        let filtered = self.with_filters(&nul_ended(copies.iter().map(|(file, _)| file.as_slice())), |_| true)?;
        copies.retain(|copy| !filtered.contains(copy));
        Ok(copies)
    }

    /// Those of these NUL-ended names whose filter is wanted.
    pub(super) fn with_filters(&self, names: &[u8], is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Filtered>> {
        let listed = self.call(&["check-attr", "-z", "--stdin", "filter"]).input(names).bytes()?;
        Ok(named_filters(&listed).filter(|(_, filter)| is_wanted(filter)).collect())
    }

    /// The filters of these NUL-ended names, by the `.gitattributes` files of `commit`.
    pub(super) fn filters_in(&self, commit: &str, names: &[u8], scratch: &Path) -> Result<HashMap<Vec<u8>, String>> {
        let git = self.with_index(&scratch.join("attributes-index"));
        let whole = ["-c", "core.sparseCheckout=false"];
        git.call(&[&whole[..], &["read-tree", commit]].concat()).bytes()?;
        let check = [&whole[..], &["check-attr", "--cached", "-z", "--stdin", "filter"]].concat();
        Ok(named_filters(&git.call(&check).input(names).bytes()?).collect())
    }
}

/// Reads the output of `check-attr -z`.
fn named_filters(listed: &[u8]) -> impl Iterator<Item = Filtered> {
    let mut records = listed.split(|&byte| byte == 0);
    let named = std::iter::from_fn(move || Some((records.next()?.to_vec(), lossy(records.nth(1)?))));
    named.filter(|(_, filter)| filter != "unspecified" && filter != "unset")
}

fn way_to_get(filters: &str, session: &str) -> String {
    if filters == LFS {
        format!(
            "install git-lfs on that machine and run drover sync {session}, or run drover move {session} --to local"
        )
    } else {
        format!("take the session to a machine that has the filter: drover move {session} --to local")
    }
}

/// The filters, and some of their files.
pub(super) fn describe(filtered: &[Filtered]) -> Option<(String, String)> {
    let filters: BTreeSet<&str> = filtered.iter().map(|(_, filter)| filter.as_str()).collect();
    let files: BTreeSet<String> = filtered.iter().map(|(file, _)| lossy(file)).collect();
    (!files.is_empty()).then(|| (Vec::from_iter(filters).join(" and "), name_some(&Vec::from_iter(files), 10)))
}
