//! The ignore rules that are in no commit. Without them, a lane on another machine would commit the user's `.env`.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use drover_protocol::{Error, Result};
use drover_system::files;

use super::{Git, fields};

const EXCLUDE_FILE: &str = "info/exclude";
const LONGEST_RULES_BYTES: u64 = 1 << 20;

fn read_rules(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|it| it.is_file() && it.len() <= LONGEST_RULES_BYTES)?;
    Some(format!("{}\n", String::from_utf8_lossy(&fs::read(file).ok()?).trim_start_matches('\u{feff}')))
}

impl Git {
    /// The user's own rules, and then the repository's, which outrank them.
    pub(super) fn excludes(&self) -> String {
        let config_home = || {
            let named = self.env.get("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
            named.or_else(|| Some(PathBuf::from(self.env.get("HOME")?).join(".config")))
        };
        // Not the repository's own setting, by which an agent could have any file sent to another machine.
        let named = self.text(&["config", "--global", "--includes", "--path", "core.excludesFile"]).ok();
        let own = named.map(PathBuf::from).or_else(|| Some(config_home()?.join("git/ignore")));
        own.and_then(|file| read_rules(&file)).unwrap_or_default() + &self.rules_in(EXCLUDE_FILE)
    }

    /// The text of a file in git's own folder, or none. A link is not followed, since an agent may have made it.
    pub(super) fn rules_in(&self, name: &str) -> String {
        self.path_of(name).ok().filter(|file| !file.is_symlink()).and_then(|file| read_rules(&file)).unwrap_or_default()
    }

    pub fn add_excludes(&self, rules: &str) -> Result<()> {
        self.add_rules(EXCLUDE_FILE, rules)
    }

    /// Rules are only added, since the repository's other lanes may rely on earlier ones.
    pub(super) fn add_rules(&self, name: &str, rules: &str) -> Result<()> {
        let path = self.path_of(name)?;
        let known = fs::read(&path).unwrap_or_default();
        if memchr::memmem::find(&known, rules.as_bytes()).is_some() {
            return Ok(());
        }
        let written = path.parent().map_or(Ok(()), fs::create_dir_all);
        written
            .and_then(|()| files::replace(&path, &[&known, &b"\n"[..], rules.as_bytes()].concat()))
            .map_err(|cause| Error::io(format!("write the repository's {name}"), cause))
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
