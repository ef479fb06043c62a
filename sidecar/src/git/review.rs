//! A comparison as a list of files, and the patch of one file in pieces.

use drover_protocol::domain::lane::LeftOut;
use drover_protocol::domain::review::{FileChange, LineCounts, PatchPiece, Review};
use drover_protocol::{Code, Error, Result};
use drover_system::hash;

use super::comparison::Comparison;
use super::lossy;

const PIECE_BYTES: usize = 4 << 20;
const RAW: [&str; 2] = ["-z", "--raw"];

impl Comparison {
    /// A file that is left out counts by its name alone, since nobody has seen its content.
    pub fn version(&self) -> Result<String> {
        let left_out = self.notes.omissions.names().join("\0");
        Ok(hash::of_bytes(&[self.read_diff(&["-z", "--raw", "--no-renames"])?, left_out.into_bytes()].concat()))
    }

    pub fn review(&self) -> Result<Review> {
        let files = parse_changes(&self.read_diff(&[&RAW[..], &["--numstat"]].concat())?);
        Ok(Review { version: self.version()?, files, left_out: LeftOut::new(self.notes.omissions.names()) })
    }

    /// For a comparison of that file alone.
    pub fn piece_of(&self, file: &FileChange, offset: u64) -> Result<PatchPiece> {
        if !parse_changes(&self.read_diff(&RAW)?).iter().any(|found| found.id == file.id) {
            let message = format!("{} has changed since it was listed", file.path);
            return Err(Error::new(Code::Outdated, message).hint("list the changes again"));
        }
        // It is masked whole, so that no secret is cut in two.
        let patch = self.masked(&self.read_diff(&["--patch"])?);
        let start = patch.floor_char_boundary(usize::try_from(offset).unwrap_or(usize::MAX));
        let end = patch.floor_char_boundary(start + PIECE_BYTES);
        Ok(PatchPiece { text: patch[start..end].to_owned(), next: (end < patch.len()).then_some(end as u64) })
    }
}

/// Reads `diff-tree -z --raw`, and the counts that `--numstat` puts after it in the same order.
fn parse_changes(output: &[u8]) -> Vec<FileChange> {
    let mut fields = output.split(|&byte| byte == 0).peekable();
    let mut files = Vec::new();
    while let Some(head) = fields.next_if(|field| field.starts_with(b":")) {
        let head_text = lossy(&head[1..]);
        let [old_mode, new_mode, _, _, status] = head_text.split(' ').collect::<Vec<_>>()[..] else { break };
        let old_name = if status.starts_with('R') { fields.next() } else { None };
        let Some(name) = fields.next() else { break };
        let mode = |mode: &str| (mode != "000000").then(|| mode.to_owned());
        files.push(FileChange {
            id: hash::of_bytes(&[head, old_name.unwrap_or_default(), name].join(&0)),
            path: lossy(name),
            old_path: old_name.map(lossy),
            old_mode: mode(old_mode),
            new_mode: mode(new_mode),
            lines: None,
        });
    }
    for file in &mut files {
        let Some(counts) = fields.next().map(lossy) else { break };
        let mut numbers = counts.split('\t').map_while(|number| number.parse().ok());
        file.lines = numbers.next().zip(numbers.next()).map(|(added, removed)| LineCounts { added, removed });
        if file.old_path.is_some() {
            // Its two names follow.
            fields.nth(1);
        }
    }
    files
}
