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
        ConversionSettings {
            autocrlf: self.autocrlf(),
            attributes: self.rules_in(ATTRIBUTES_FILE),
            global_attributes: self.global_rules("core.attributesFile", "git/attributes"),
            filters: self.filters().into_iter().collect(),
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

    pub fn copy_attributes(&self, homes: &ConversionSettings) -> Result<()> {
        if !homes.global_attributes.is_empty() {
            self.add_rules(GLOBAL_ATTRIBUTES_COPY, &homes.global_attributes)?;
            self.call(&["config", "core.attributesFile"]).arg(self.path_of(GLOBAL_ATTRIBUTES_COPY)?).bytes()?;
        }
        self.add_rules(ATTRIBUTES_FILE, &homes.attributes)
    }

    fn has_no_checkout(&self) -> Result<bool> {
        Ok(!self.text(&["worktree", "list", "--porcelain"])?.lines().any(|line| line.starts_with("HEAD ")))
    }
}
