//! git's conversions between a file and its blob: line endings, `ident`, encodings and filters.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::{fs, io};

use drover_protocol::{Error, Result};
use drover_system::files;

use super::notes::Form;
use super::quarantine::Quarantine;
use super::tree::{Entries, Name, SUBMODULE, folders_above};
use super::{Git, nul_ended, path};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Conversion {
    /// Line endings or `ident`. Any change also changes the file's size, and converting twice does no harm.
    Text,
    /// A filter or an encoding. Neither of those two things holds for it.
    Opaque,
}

fn failed(cause: io::Error) -> Error {
    Error::io("write a scratch file", cause)
}

/// All of these take the top of the worktree.
impl Git {
    /// The conversion of each of these files that git converts.
    pub(super) fn conversions<'a>(&self, names: impl Iterator<Item = &'a Name>) -> Result<HashMap<Name, Conversion>> {
        let names: Vec<&[u8]> = names.map(Vec::as_slice).collect();
        let mut found = HashMap::new();
        if names.is_empty() {
            return Ok(found);
        }
        let setting = self.call(&["config", "--bool-or-str", "core.autocrlf"]).output(&[1, 129])?;
        if setting.status.code() != Some(1) && setting.stdout != b"false\n" {
            found.extend(names.iter().map(|name| (name.to_vec(), Conversion::Text)));
        }
        let listed = self.call(&["check-attr", "-z", "--all", "--stdin"]).input(&nul_ended(names)).bytes()?;
        for record in listed.split(|&byte| byte == 0).collect::<Vec<_>>().chunks_exact(3) {
            let conversion = match record[1] {
                _ if record[2] == b"unset" => continue,
                b"filter" | b"working-tree-encoding" => Conversion::Opaque,
                b"text" | b"eol" | b"crlf" | b"ident" => Conversion::Text,
                _ => continue,
            };
            found.entry(record[0].to_vec()).and_modify(|it| *it = conversion.max(*it)).or_insert(conversion);
        }
        Ok(found)
    }

    /// Git that writes each blob to `worktree` as it is, and has an empty index. Only a repository's own list of
    /// attributes overrules all others, so this is a scratch repository with the same objects.
    fn verbatim(&self, worktree: &Path, id: &str, quarantine: &Quarantine) -> Result<Self> {
        let repository = quarantine.folder()?;
        let sha256 = "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n";
        let contents = [
            ("HEAD", "ref: refs/heads/none\n"),
            ("config", if id.len() == 64 { sha256 } else { "" }),
            ("info/attributes", "* -text -eol -ident -filter !working-tree-encoding\n"),
        ];
        ["refs", "info"].iter().try_for_each(|name| fs::create_dir(repository.join(name))).map_err(failed)?;
        contents.iter().try_for_each(|(name, text)| fs::write(repository.join(name), text)).map_err(failed)?;
        let git = self.with("GIT_OBJECT_DIRECTORY", self.dir.join(self.text(&["rev-parse", "--git-path", "objects"])?));
        let git = git.with("GIT_DIR", &repository).with("GIT_WORK_TREE", worktree);
        Ok(git.at(worktree).without_hooks().writing_in(&repository))
    }

    /// Writes these files below `worktree`. Those in the committed form are converted as a checkout does it.
    pub(super) fn check_out(
        &self,
        files: &Entries,
        form: Form,
        worktree: &Path,
        quarantine: &Quarantine,
    ) -> Result<()> {
        let Some(first) = files.values().next() else { return Ok(()) };
        let git = match form {
            Form::Verbatim => self.verbatim(worktree, &first.id, quarantine)?,
            Form::Committed => self.with_index(&quarantine.folder()?.join("index")).without_hooks(),
        };
        let mut listed = Vec::new();
        files.iter().for_each(|(name, entry)| entry.write(name, &mut listed));
        git.call(&["-c", "core.splitIndex=false", "update-index", "-z", "--index-info"]).input(&listed).bytes()?;
        git.run(&["checkout-index", "--all", "--force"])
    }

    /// Turns a fresh checkout of `HEAD` into the files of a [snapshot](Self::snapshot), byte for byte. Those that are
    /// `off_disk` stay so.
    pub fn check_out_snapshot(&self, tree: &str, off_disk: &[Name], quarantine: &Quarantine) -> Result<()> {
        let git = self.verbatim(&self.dir, tree, quarantine)?;
        git.run(&["read-tree", &self.text(&["rev-parse", "HEAD"])?])?;
        git.keep_off_disk(off_disk)?;
        git.run(&["read-tree", "--reset", "-u", "--no-recurse-submodules", tree])
    }

    /// Writes those files of a [snapshot](Self::snapshot) again that have changed or gone since. New files stay.
    pub fn put_back_snapshot(&self, tree: &str, quarantine: &Quarantine) -> Result<()> {
        let changes = quarantine.reader(self).differences(tree, &self.snapshot(quarantine)?)?;
        let earlier = changes.into_iter().filter_map(|(name, (old, _))| Some((name, old?)));
        let files = earlier.filter(|(_, entry)| entry.mode != SUBMODULE).collect();
        self.check_out(&files, Form::Verbatim, &self.dir, quarantine)
    }

    /// The regular files among `files` as a commit would hold them.
    pub(super) fn as_committed(&self, mut files: Entries, quarantine: &Quarantine) -> Result<Entries> {
        files.retain(|name, entry| entry.is_regular() && !path(name).ends_with(".gitattributes"));
        if files.is_empty() {
            return Ok(files);
        }
        let worktree = quarantine.folder()?;
        for folder in files.keys().flat_map(|name| folders_above(name)).collect::<BTreeSet<_>>() {
            let rules = path(folder).join(".gitattributes");
            let source = self.dir.join(&rules);
            if source.symlink_metadata().is_ok_and(|found| found.is_file()) && self.require_held(&source).is_ok() {
                files::private_dir(&worktree.join(path(folder))).map_err(failed)?;
                fs::copy(source, worktree.join(rules)).map_err(failed)?;
            }
        }
        let git = self.writing_in(&worktree);
        git.check_out(&files, Form::Verbatim, &worktree, quarantine)?;
        let repository = self.text(&["rev-parse", "--absolute-git-dir"])?;
        let git = git.with("GIT_DIR", repository).with("GIT_WORK_TREE", &worktree).at(&worktree);
        let ids = quarantine.writer(&git).hash_files(&files.keys().cloned().collect::<Vec<_>>(), Form::Committed)?;
        for (entry, id) in files.values_mut().zip(ids) {
            entry.id = id.unwrap_or(std::mem::take(&mut entry.id));
        }
        Ok(files)
    }
}
