//! The edits that the user's own rules say to ask about. A permission request doesn't tell them from
//! any other, so we read the rules.

use std::path::Path;

use regex_lite::Regex;
use serde_json::Value;

use super::rules;
use crate::Settings;

/// Patterns of paths, with `*` and `?`.
#[derive(Debug, Default)]
pub struct GuardedEdits(Vec<String>);

impl GuardedEdits {
    /// `files` are the agent's JSON configs.
    pub fn read(settings: &Settings, files: &[Value], read: &dyn Fn(&str) -> Option<String>) -> Self {
        let mut patterns = rules::asked_paths(settings, files);
        let quirks = &settings.manifest.acp;
        let places = quirks.policy_files.iter().flat_map(|file| rules::places(file, settings));
        // Only the agent can tell which calls such a rule matches, so we apply it to every edit.
        if places.filter_map(|path| read(&path)).any(|policy| asks_about_edits(&policy)) {
            patterns.push("*".to_owned());
        }
        Self(patterns)
    }

    /// A pattern starts at a root that only the agent knows, so it may match from any folder above the file.
    pub fn has(&self, path: &str, dir: &str) -> bool {
        let path = Path::new(dir).join(path);
        self.0.iter().any(|pattern| {
            let wildcards = regex_lite::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
            Regex::new(&format!("(?s)(^|/){wildcards}$")).ok().is_none_or(|it| it.is_match(&path.to_string_lossy()))
        })
    }
}

/// `policy` is the text of Gemini CLI's policy files.
fn asks_about_edits(policy: &str) -> bool {
    let names_an_edit = |rule: &str| ["write_file", "replace", "\"*\"", "'*'"].iter().any(|tool| rule.contains(tool));
    policy.split("[[rule]]").any(|rule| rule.contains("ask_user") && names_an_edit(rule))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_from_any_folder_above_the_file() {
        let guarded = GuardedEdits(["*.lock", "db/v?.sql"].map(str::to_owned).into());
        let paths = ["a/b.lock", "/p/db/v1.sql", "block", "mydb/v1.sql", "db/v10.sql"];
        assert_eq!(paths.map(|path| guarded.has(path, "/p")), [true, true, false, false, false]);
    }
}
