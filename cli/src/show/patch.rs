//! A patch in colours, and by file and line for `diff --stat` and for a review.

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::style::{ACTIVE, BAD, BOLD, DIM, GOOD, PLAIN, paint};
use super::text::inert;

const WIDEST_BAR: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    /// What git says of the file or of a hunk.
    Heading,
    Same,
    Added,
    Removed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PatchLine {
    pub kind: LineKind,
    /// In the new file, or for a removed line in the old one.
    pub number: Option<u64>,
    /// Without its sign.
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct FilePatch {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    pub added: usize,
    pub removed: usize,
    pub is_binary: bool,
    #[serde(skip)]
    pub lines: Vec<PatchLine>,
}

/// Any text will do, since a box has written it.
pub fn files_of(patch: &str) -> Vec<FilePatch> {
    let mut files: Vec<FilePatch> = Vec::new();
    // The next line's number in the old file and in the new one. None in front of the first hunk.
    let mut numbers: Option<[u64; 2]> = None;
    for line in patch.lines() {
        if let Some(names) = line.strip_prefix("diff --git ") {
            files.push(FilePatch { path: path_in_heading(names), ..FilePatch::default() });
            numbers = None;
            continue;
        }
        let Some(file) = files.last_mut() else { continue };
        if line.starts_with("@@") {
            numbers = Some(['-', '+'].map(|sign| start_of_hunk(line, sign)));
        }
        let (kind, sides) = match (line.chars().next(), numbers) {
            (_, None) => {
                file.take_heading(line);
                continue;
            }
            (Some('+'), _) => (LineKind::Added, 1..2),
            (Some('-'), _) => (LineKind::Removed, 0..1),
            (Some(' '), _) => (LineKind::Same, 0..2),
            _ => (LineKind::Heading, 0..0),
        };
        let mut number = None;
        for next in numbers.iter_mut().flat_map(|numbers| &mut numbers[sides.clone()]) {
            number = Some(std::mem::replace(next, next.saturating_add(1)));
        }
        file.added += usize::from(kind == LineKind::Added);
        file.removed += usize::from(kind == LineKind::Removed);
        file.lines.push(PatchLine { kind, number, text: line[usize::from(number.is_some())..].to_owned() });
    }
    files
}

impl FilePatch {
    fn take_heading(&mut self, line: &str) {
        if let Some(path) = line.strip_prefix("rename to ") {
            self.path = unquoted(path);
            return;
        }
        self.renamed_from = line.strip_prefix("rename from ").map(unquoted).or(self.renamed_from.take());
        self.is_binary |= line.starts_with("Binary files ");
        if !["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)) {
            let text = match &self.renamed_from {
                Some(path) if line.starts_with("rename ") => format!("renamed from {path}"),
                _ if self.is_binary => "a binary file".to_owned(),
                _ => line.to_owned(),
            };
            self.lines.push(PatchLine { kind: LineKind::Heading, number: None, text });
        }
    }
}

fn start_of_hunk(heading: &str, sign: char) -> u64 {
    let range = heading.split(' ').find_map(|word| word.strip_prefix(sign));
    range.and_then(|range| range.split(',').next()?.parse().ok()).unwrap_or(1)
}

/// `names` is `a/PATH b/PATH`. A path may hold spaces, so it is told by its length. A renamed file is named later.
fn path_in_heading(names: &str) -> String {
    let second = unquoted(names.get(names.len() / 2 + 1..).unwrap_or_default());
    second.strip_prefix("b/").unwrap_or(&second).to_owned()
}

/// git puts an unusual name in quotes, with escapes as in C.
fn unquoted(name: &str) -> String {
    let Some(quoted) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else { return name.to_owned() };
    let mut bytes = Vec::new();
    let mut rest = quoted.as_bytes();
    while let Some((byte, length)) = match *rest {
        [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
            Some(((a & 7) << 6 | (b & 7) << 3 | c & 7, 4))
        }
        [b'\\', b'n', ..] => Some((b'\n', 2)),
        [b'\\', b't', ..] => Some((b'\t', 2)),
        [b'\\', byte, ..] => Some((byte, 2)),
        [byte, ..] => Some((byte, 1)),
        [] => None,
    } {
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn coloured(patch: &str) -> String {
    let mut in_hunk = false;
    let line = |line: &str| {
        in_hunk = line.starts_with("@@") || in_hunk && !line.starts_with("diff ");
        let style = match line.as_bytes().first() {
            _ if !in_hunk => BOLD,
            Some(b'@') => ACTIVE,
            Some(b'+') => GOOD,
            Some(b'-') => BAD,
            _ => PLAIN,
        };
        paint(style, line) + "\n"
    };
    patch.lines().map(line).collect()
}

pub fn stat(files: &[FilePatch]) -> String {
    let label = |file: &FilePatch| {
        let from = file.renamed_from.as_ref().map(|path| format!("{path} → ")).unwrap_or_default();
        inert(&(from + &file.path)).replace('\n', "␊")
    };
    let width = files.iter().map(|file| label(file).width()).max().unwrap_or(0);
    let most = files.iter().map(|file| file.added + file.removed).max().unwrap_or(0);
    let scaled = |count: usize| (count * WIDEST_BAR).div_ceil(most.max(WIDEST_BAR));
    let row = |file: &FilePatch| {
        let label = label(file);
        let count = if file.is_binary { "binary".to_owned() } else { (file.added + file.removed).to_string() };
        let bar = paint(GOOD, &"+".repeat(scaled(file.added))) + &paint(BAD, &"-".repeat(scaled(file.removed)));
        format!(
            "{}{} | {count:>digits$} {bar}\n",
            paint(PLAIN, &label),
            " ".repeat(width - label.width()),
            digits = most.to_string().len()
        )
    };
    files.iter().map(row).collect::<String>() + &paint(DIM, &totals(files)) + "\n"
}

pub fn totals(files: &[FilePatch]) -> String {
    let added: usize = files.iter().map(|file| file.added).sum();
    let removed: usize = files.iter().map(|file| file.removed).sum();
    format!("{}, +{added} -{removed}", super::text::counted(files.len(), "file"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn files_keep_their_names_and_lines_their_numbers() {
        let patch = "diff --git a/a b/c b/a b/c\nindex 1..2\n--- a/a b/c\n+++ b/a b/c\n@@ -7,2 +9,2 @@ fn\n same\n--- old\n+++ new\n\
                     \\ No newline at end of file\ndiff --git a/ewe \"b/r\\303\\251 \\\"x\"\nrename from ewe\nrename to \"r\\303\\251 \\\"x\"\n\
                     diff --git \"a/\\347\\276\\212\" \"b/\\347\\276\\212\"\nBinary files a and b differ\n";
        let files = files_of(patch);
        assert_eq!(files.iter().map(|file| &*file.path).collect::<Vec<_>>(), ["a b/c", "ré \"x", "羊"]);
        let numbered: Vec<_> = files[0].lines.iter().filter_map(|line| Some((line.number?, &*line.text))).collect();
        assert_eq!(numbered, [(9, "same"), (8, "-- old"), (10, "++ new")]);
        let shown = anstream::adapter::strip_str(&stat(&files)).to_string();
        assert_eq!(shown, "a b/c       | 2 +-\newe → ré \"x | 0 \n羊          | binary \n3 files, +1 -1\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_is_read_and_no_changed_line_is_lost(patch in "((diff --git |@@ -9{0,22} \\+1|rename to |[-+ ])?[a羊\"\\\\0-7 ]{0,6}\n){0,12}") {
            let files = files_of(&format!("diff --git a/x b/x\n@@ -1 +1 @@\n+ewe\n{patch}"));
            prop_assert!(files[0].added >= 1 && stat(&files).lines().count() == files.len() + 1);
        }
    }
}
