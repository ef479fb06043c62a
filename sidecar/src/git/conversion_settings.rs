//! Keeps a lane from committing other content than its home would, where their gits convert files differently.
//! Line endings and attributes are copied. A filter is a program of one machine, so the lane only learns its name.

use std::collections::{BTreeSet, HashSet};

use drover_protocol::domain::lane::name_some;
use drover_protocol::sidecar::ConversionSettings;
use drover_protocol::{Code, Error, Result};

use super::checkpoints::LANE_BASE;
use super::{Git, fields, lossy, nul_ended};

const ATTRIBUTES_FILE: &str = "info/attributes";
/// In a worktree's own git folder: a line for each filter that its home has and this machine lacked.
const MISSING_FILTERS_FILE: &str = "drover-missing-filters-1";

/// A file, and the filter that its attributes name.
type Filtered = (Vec<u8>, String);

impl Git {
    pub(super) fn conversion_settings(&self) -> ConversionSettings {
        let filters = self.filters().into_iter().collect();
        ConversionSettings { autocrlf: self.autocrlf(), attributes: self.rules_in(ATTRIBUTES_FILE), filters }
    }

    /// None if it is off.
    pub fn autocrlf(&self) -> Option<String> {
        let value = self.text(&["config", "core.autocrlf"]).ok()?.to_lowercase();
        if value == "input" { Some(value) } else { self.writes_crlf().then(|| "true".to_owned()) }
    }

    pub fn writes_crlf(&self) -> bool {
        self.is_set("core.autocrlf")
    }

    fn filters(&self) -> BTreeSet<String> {
        let keys = self.text(&["config", "--name-only", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$"]);
        let name = |key: &str| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0.to_owned());
        keys.unwrap_or_default().lines().filter_map(name).filter(|name| name != "lfs").collect()
    }

    /// For a repository that drover has made. A conversion is never switched off, since other lanes have its files.
    pub fn copy_conversions(&self, homes: &ConversionSettings) -> Result<()> {
        if let Some(value) = &homes.autocrlf {
            self.run(&["config", "core.autocrlf", if value == "input" { "input" } else { "true" }])?;
        }
        self.add_rules(ATTRIBUTES_FILE, &homes.attributes)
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

    /// Without its filter a file would land as it is on disk, which for an encrypted one means in the clear.
    pub fn refuse_unfiltered_files(&self) -> Result<()> {
        let missing = self.rules_in(MISSING_FILTERS_FILE);
        if missing.is_empty() {
            return Ok(());
        }
        let differing = self.call(&["diff", "-z", "--name-only", "--no-renames", "--diff-filter=d", LANE_BASE, "--"]);
        let changed = [differing.bytes()?, self.call(&["ls-files", "-zo", "--exclude-standard"]).bytes()?].concat();
        let unfiltered = self.with_filters(&changed, |name| missing.lines().any(|it| it == name))?;
        let Some((filter, files)) = describe(&unfiltered) else { return Ok(()) };
        let message =
            format!("the lane's machine lacks git's filter {filter}, which these changed files need: {files}");
        Err(Error::new(Code::NotInstalled, message)
            .hint("leave them uncommitted, and drover move the session to a machine that has the filter; or undo them"))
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

/// The first filter, and some of its files.
fn describe(filtered: &[Filtered]) -> Option<(&str, String)> {
    let (_, first) = filtered.first()?;
    let files: Vec<String> =
        filtered.iter().filter(|(_, filter)| filter == first).map(|(file, _)| lossy(file)).collect();
    Some((first, name_some(&files, 10)))
}
