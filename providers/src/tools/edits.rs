//! File changes as `Write`, `Edit` and `MultiEdit`.

use std::path::{Component, Path};

use serde_json::json;

use super::Tool;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Hunk {
    old: String,
    new: String,
}

impl Hunk {
    /// The lines that differ between two whole texts, with three lines of context.
    pub fn between(old: &str, new: &str) -> Self {
        const CONTEXT: usize = 3;
        let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let same_head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let tails = old[same_head..].iter().rev().zip(new[same_head..].iter().rev());
        let same_tail = tails.take_while(|(a, b)| a == b).count();
        let head = same_head.saturating_sub(CONTEXT);
        let tail = same_tail.saturating_sub(CONTEXT);
        Self { old: old[head..old.len() - tail].concat(), new: new[head..new.len() - tail].concat() }
    }
}

pub fn write(path: &str, content: &str) -> Tool {
    Tool::new("Write", json!({"file_path": path, "content": content}))
}

pub fn edit(path: &str, hunks: &[Hunk]) -> Tool {
    if let [hunk] = hunks {
        return Tool::new("Edit", json!({"file_path": path, "old_string": hunk.old, "new_string": hunk.new}));
    }
    let edits: Vec<_> = hunks.iter().map(|hunk| json!({"old_string": hunk.old, "new_string": hunk.new})).collect();
    Tool::new("MultiEdit", json!({"file_path": path, "edits": edits}))
}

/// The hunks of one file's unified diff, each with its context.
pub fn hunks(diff: &str) -> Vec<Hunk> {
    let mut hunks = Vec::<Hunk>::new();
    let mut lines = diff.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        if line.starts_with("@@") {
            hunks.push(Hunk::default());
        }
        let (Some(hunk), Some((sign, mut rest))) = (hunks.last_mut(), line.split_at_checked(1)) else { continue };
        // "\ No newline at end of file"
        if lines.peek().is_some_and(|next| next.starts_with('\\')) {
            rest = rest.strip_suffix('\n').unwrap_or(rest);
        }
        if matches!(sign, " " | "-") {
            hunk.old.push_str(rest);
        }
        if matches!(sign, " " | "+") {
            hunk.new.push_str(rest);
        }
    }
    hunks
}

/// A hook or an entry in these is a command, or a rule for what an agent may do.
const SETTINGS: [&str; 12] = [
    ".git",
    ".agents",
    ".claude",
    ".codex",
    ".drover",
    ".gemini",
    ".opencode",
    ".qwen",
    "opencode.json",
    "opencode.jsonc",
    ".kimi-code",
    ".pi",
];

/// mise trusts a folder whatever its files come to hold, and runs the commands in them as an agent starts.
fn is_read_by_mise(name: &str) -> bool {
    let name = name.trim_start_matches('.');
    let is_config = name.ends_with(".toml") && ["mise.", "miserc."].iter().any(|start| name.starts_with(start));
    is_config || ["mise", "tool-versions"].contains(&name)
}

/// Whether `path` is a file of the project in `dir`, going by its name alone. The settings of git,
/// of drover, of agents and of mise are not.
pub fn is_in_project(path: &str, dir: &str) -> bool {
    let is_settings = |name: String| SETTINGS.contains(&name.as_str()) || is_read_by_mise(&name);
    let is_plain =
        |part| matches!(part, Component::Normal(name) if !is_settings(name.to_string_lossy().to_lowercase()));
    // Some agents take a leading `~` for the home.
    !path.starts_with('~')
        && Path::new(dir).join(path).strip_prefix(dir).is_ok_and(|rest| rest.components().all(is_plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_splits_into_hunks() {
        let cases: [(&str, &[(&str, &str)]); 5] = [
            (
                "--- a\n+++ b\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n@@ -9 +9 @@\n-é\n+f\n",
                &[("a\nb\n", "a\nc\n"), ("é\n", "f\n")],
            ),
            ("@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n", &[("a", "a\n")]),
            ("@@ -1 +1 @@\n--- a\r\n+++ b\r\n", &[("-- a\r\n", "++ b\r\n")]),
            ("@@ -1 +1 @@\n-a\n+b\n\n\nMoved to: /p/z", &[("a\n", "b\n")]),
            ("é", &[]),
        ];
        for (diff, expected) in cases {
            let found = hunks(diff);
            assert_eq!(found.iter().map(|hunk| (&*hunk.old, &*hunk.new)).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn whole_texts_shrink_to_what_changed() {
        let cases = [
            ("1\n2\n3\n4\nx\n5\n6\n7\n8\n", "1\n2\n3\n4\n5\n6\n7\n8\n", "2\n3\n4\nx\n5\n6\n7\n", "2\n3\n4\n5\n6\n7\n"),
            ("a\na\n", "a\n", "a\na\n", "a\n"),
            ("a", "", "a", ""),
        ];
        for (before, after, old, new) in cases {
            assert_eq!(Hunk::between(before, after), Hunk { old: old.into(), new: new.into() });
        }
    }

    #[test]
    fn only_plain_paths_below_the_folder_are_in_the_project() {
        for path in ["/p/a", "a/b", "./a", "/p/.gitignore", "promise.toml", "docs/mise.md"] {
            assert!(is_in_project(path, "/p"), "{path}");
        }
        for path in ["/pp/a", "../a", "/p/a/../../b", "/p/.git/config", "/p/sub/.GIT/hooks/x", ".codex/config.toml"] {
            assert!(!is_in_project(path, "/p"), "{path}");
        }
        for path in ["mise.toml", "a/.mise.local.toml", ".config/mise/conf.d/a.toml", ".tool-versions"] {
            assert!(!is_in_project(path, "/p"), "{path}");
        }
    }
}
