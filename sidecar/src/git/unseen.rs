//! Work in a worktree that `git status` doesn't show, and that no commit would hold.

use std::collections::BTreeSet;
use std::path::Path;

use drover_protocol::domain::lane::name_some;
use drover_protocol::{Code, Error, Result};

use super::{Git, fields, lossy, path};

/// So many names fit on any command line.
const FILES_AT_ONCE: usize = 200;

/// A line of `ls-files --stage -v`.
struct Entry<'a> {
    /// git takes the file to be unchanged, by `assume-unchanged` or `skip-worktree`.
    is_unwatched: bool,
    is_submodule: bool,
    object: &'a [u8],
    file: &'a Path,
}

fn entry(line: &[u8]) -> Option<Entry<'_>> {
    let (words, file) = line.split_at(memchr::memchr(b'\t', line)?);
    let [[tag], mode, object, _stage] = words.split(|&byte| byte == b' ').collect::<Vec<_>>()[..] else { return None };
    let is_unwatched = tag.is_ascii_lowercase() || *tag == b'S';
    Some(Entry { is_unwatched, is_submodule: mode == b"160000", object, file: path(&file[1..]) })
}

impl Git {
    /// Each kind of unseen work that the worktree has, with its paths.
    pub fn unseen_work(&self) -> Result<Vec<(&'static str, Vec<String>)>> {
        let listed = self.call(&["ls-files", "-z", "--stage", "-v"]).bytes()?;
        let entries: Vec<Entry> = fields(&listed).filter_map(entry).collect();
        let mut kinds = vec![
            ("changed, though git is told to overlook them", self.changed_unwatched(&entries)?),
            ("repositories in tracked folders", self.repositories_around(&entries)),
            ("files in submodules that are not checked out", self.filled_placeholders(&entries)),
        ];
        kinds.retain(|(_, paths)| !paths.is_empty());
        Ok(kinds)
    }

    /// The files that have changed, though they are marked `assume-unchanged` or `skip-worktree`.
    pub fn overlooked_changes(&self) -> Result<Vec<String>> {
        let listed = self.call(&["ls-files", "-z", "--stage", "-v"]).bytes()?;
        self.changed_unwatched(&fields(&listed).filter_map(entry).collect::<Vec<_>>())
    }

    /// A merge that fails resets such a file, unless it is marked `skip-worktree`.
    pub fn refuse_changes_assumed_away(&self) -> Result<()> {
        let listed = self.call(&["ls-files", "-z", "--stage", "-v"]).bytes()?;
        let assumed: Vec<Entry> = fields(&listed).filter(|line| line.starts_with(b"h ")).filter_map(entry).collect();
        let changed = self.changed_unwatched(&assumed)?;
        if changed.is_empty() {
            return Ok(());
        }
        let files = name_some(&changed, 10);
        Err(Error::new(Code::InUse, format!("a merge could lose the changes that git assumes away, in {files}")).hint(
            "run git update-index on them: with --no-assume-unchanged to commit them, or with --skip-worktree not to",
        ))
    }

    fn changed_unwatched(&self, entries: &[Entry]) -> Result<Vec<String>> {
        let is_file = |entry: &&Entry| self.dir.join(entry.file).symlink_metadata().is_ok_and(|it| it.is_file());
        let unwatched: Vec<&Entry> = entries.iter().filter(|entry| entry.is_unwatched).filter(is_file).collect();
        let mut changed = Vec::new();
        for some in unwatched.chunks(FILES_AT_ONCE) {
            let hashes = some.iter().fold(self.call(&["hash-object", "--"]), |call, it| call.arg(it.file)).text()?;
            let differing = some.iter().zip(hashes.lines()).filter(|(entry, hash)| lossy(entry.object) != *hash);
            changed.extend(differing.map(|(entry, _)| entry.file.display().to_string()));
        }
        Ok(changed)
    }

    fn repositories_around(&self, entries: &[Entry]) -> Vec<String> {
        let folders: BTreeSet<&Path> = entries.iter().flat_map(|entry| entry.file.ancestors().skip(1)).collect();
        let is_repository = |folder: &&Path| *folder != Path::new("") && self.dir.join(folder).join(".git").is_dir();
        folders.into_iter().filter(is_repository).map(|folder| folder.display().to_string()).collect()
    }

    fn filled_placeholders(&self, entries: &[Entry]) -> Vec<String> {
        let is_filled = |entry: &&Entry| {
            let folder = self.dir.join(entry.file);
            !folder.join(".git").exists() && folder.read_dir().is_ok_and(|mut names| names.next().is_some())
        };
        entries.iter().filter(|it| it.is_submodule).filter(is_filled).map(|it| it.file.display().to_string()).collect()
    }
}
