//! Reads and extends git's files that are in no commit and hold a rule on each line, such as `info/exclude`.

use std::fs;
use std::path::{Path, PathBuf};

use drover_protocol::{Error, Result};
use drover_system::files;

use super::{Git, lossy};

const LONGEST_RULES_BYTES: u64 = 1 << 20;
const COPY_START: &str = "\n# drover: the rules of a lane's home\n";
const COPY_END: &str = "\n# drover: end\n";

fn read_rules(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|it| it.is_file() && it.len() <= LONGEST_RULES_BYTES)?;
    Some(format!("{}\n", String::from_utf8_lossy(&fs::read(file).ok()?).trim_start_matches('\u{feff}')))
}

impl Git {
    /// The text of the user's file that `setting` names, or else of `default` in their config folder.
    pub(super) fn global_rules(&self, setting: &str, default: &str) -> String {
        let config_home = || {
            let named = self.env.get("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
            named.or_else(|| Some(PathBuf::from(self.env.get("HOME")?).join(".config")))
        };
        // Not the repository's own setting, by which an agent could have any file sent to another machine.
        let named = self.text(&["config", "--global", "--includes", "--path", setting]).ok();
        let file = named.map(PathBuf::from).or_else(|| Some(config_home()?.join(default)));
        file.and_then(|file| read_rules(&file)).unwrap_or_default()
    }

    /// The text of a file in git's own folder, or none. A link is not followed, since an agent may have made it.
    pub(super) fn rules_in(&self, name: &str) -> String {
        self.path_of(name).ok().filter(|file| !file.is_symlink()).and_then(|file| read_rules(&file)).unwrap_or_default()
    }

    /// Rules are only added, since the repository's other lanes may rely on earlier ones.
    pub(super) fn add_rules(&self, name: &str, rules: &str) -> Result<()> {
        let known = fs::read(self.path_of(name)?).unwrap_or_default();
        let whole_lines = |text: &[u8]| [b"\n", text.trim_ascii_end(), b"\n"].concat();
        if rules.is_empty() || memchr::memmem::find(&whole_lines(&known), &whole_lines(rules.as_bytes())).is_some() {
            return Ok(());
        }
        self.write_rules(name, &[&known, &b"\n"[..], rules.as_bytes()].concat())
    }

    /// Puts `rules` in the place of those of an earlier call, and keeps the file's other lines.
    pub(super) fn replace_rules(&self, name: &str, rules: &str) -> Result<()> {
        let known = fs::read(self.path_of(name)?).map(|bytes| lossy(&bytes)).unwrap_or_default();
        let (before, rest) = known.split_once(COPY_START).unwrap_or((&known, ""));
        let after = rest.rsplit_once(COPY_END).map_or("", |(_, after)| after);
        let copy = if rules.is_empty() { String::new() } else { [COPY_START, rules, COPY_END].concat() };
        let wanted = [before, &copy, after].concat();
        if wanted == known { Ok(()) } else { self.write_rules(name, wanted.as_bytes()) }
    }

    fn write_rules(&self, name: &str, rules: &[u8]) -> Result<()> {
        let path = self.path_of(name)?;
        let written = path.parent().map_or(Ok(()), fs::create_dir_all);
        written
            .and_then(|()| files::replace(&path, rules))
            .map_err(|cause| Error::io(format!("write the repository's {name}"), cause))
    }
}
