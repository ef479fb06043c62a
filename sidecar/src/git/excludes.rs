//! The ignore rules that are in no commit. Without them, a lane on another machine would commit the user's `.env`.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use drover_protocol::Result;

use super::{Git, fields};

const EXCLUDE_FILE: &str = "info/exclude";

impl Git {
    /// The user's own rules, and then the repository's, which outrank them.
    pub(super) fn excludes(&self) -> String {
        self.global_rules("core.excludesFile", "git/ignore") + &self.rules_in(EXCLUDE_FILE)
    }

    pub fn add_excludes(&self, rules: &str) -> Result<()> {
        self.add_rules(EXCLUDE_FILE, rules)
    }

    /// Ignores those of these files that are untracked, and that no rule here covers.
    pub fn keep_ignored(&self, files: &[PathBuf]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let untracked = self.call(&["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
        let wanted: std::collections::HashSet<_> = files.iter().map(|file| file.as_os_str().as_bytes()).collect();
        let escaped = |c: char| match c {
            '*' | '?' | '[' | '\\' | ' ' => format!("\\{c}"),
            // A rule can't hold these.
            '\n' | '\r' | char::REPLACEMENT_CHARACTER => "*".to_owned(),
            c => c.to_string(),
        };
        let rule =
            |file: &[u8]| format!("/{}\n", String::from_utf8_lossy(file).chars().map(escaped).collect::<String>());
        self.add_excludes(&fields(&untracked).filter(|file| wanted.contains(file)).map(rule).collect::<String>())
    }
}
