//! The settings by which git converts files, and that are in no commit. A lane on another machine gets a copy, so that it
//! commits what its home would.

use drover_protocol::Result;
use drover_protocol::sidecar::ConversionSettings;

use super::Git;

const ATTRIBUTES_FILE: &str = "info/attributes";
/// A file of its own, since the committed attributes outrank these and not those of `ATTRIBUTES_FILE`.
const GLOBAL_ATTRIBUTES_COPY: &str = "info/drover-global-attributes";

impl Git {
    pub(super) fn conversion_settings(&self) -> ConversionSettings {
        let filters = self.filters();
        let is_required = |name: &&String| self.is_set(&format!("filter.{name}.required"));
        ConversionSettings {
            autocrlf: self.autocrlf(),
            attributes: self.rules_in(ATTRIBUTES_FILE),
            global_attributes: self.global_rules("core.attributesFile", "git/attributes"),
            required_filters: filters.iter().filter(is_required).cloned().collect(),
            filters: filters.into_iter().collect(),
        }
    }

    /// None if it is off.
    pub fn autocrlf(&self) -> Option<String> {
        let value = self.text(&["config", "core.autocrlf"]).ok()?.to_lowercase();
        if value == "input" { Some(value) } else { self.writes_crlf().then(|| "true".to_owned()) }
    }

    pub fn writes_crlf(&self) -> bool {
        self.is_set("core.autocrlf")
    }

    /// For a repository that drover has made. A conversion stays on while other lanes have its files.
    pub fn copy_conversions(&self, homes: &ConversionSettings) -> Result<()> {
        if let Some(value) = &homes.autocrlf {
            self.run(&["config", "core.autocrlf", if value == "input" { "input" } else { "true" }])?;
        } else if self.succeeds(&["config", "--local", "core.autocrlf"]) && self.has_no_checkout()? {
            self.run(&["config", "--unset", "core.autocrlf"])?;
        }
        self.copy_attributes(homes)
    }

    /// Two homes may share this repository, so each lane brings its own again before drover commits in it.
    pub fn copy_attributes(&self, homes: &ConversionSettings) -> Result<()> {
        for name in self.filters().iter().filter(|name| homes.required_filters.contains(name)) {
            self.run(&["config", &format!("filter.{name}.required"), "true"])?;
        }
        self.replace_rules(GLOBAL_ATTRIBUTES_COPY, &homes.global_attributes)?;
        if !homes.global_attributes.is_empty() {
            self.call(&["config", "core.attributesFile"]).arg(self.path_of(GLOBAL_ATTRIBUTES_COPY)?).bytes()?;
        }
        self.replace_rules(ATTRIBUTES_FILE, &homes.attributes)
    }

    fn has_no_checkout(&self) -> Result<bool> {
        Ok(!self.text(&["worktree", "list", "--porcelain"])?.lines().any(|line| line.starts_with("HEAD ")))
    }
}
