//! Applies the difference between two trees to files that may have changed since. It works out the
//! whole change first, and makes none of it if a file would lose someone else's edit.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use drover_protocol::{Error, Result};
use drover_system::log::OrLog;

use super::notes::{Form, Omissions, Reason};
use super::quarantine::Quarantine;
use super::snapshot::Snapshot;
use super::tree::{Entries, Entry, FILE, PROGRAM, SUBMODULE};
use super::{Git, fields, path};

/// A path's entry, if the tree has one.
type Side = Option<Entry>;

/// What each path is to become.
type Plan = BTreeMap<PathBuf, Side>;

pub enum Reverted {
    Files(Vec<String>),
    Clashes(Vec<String>),
}

pub struct Revert<'a> {
    /// At the top of the worktree, and with the quarantine's objects.
    pub git: Git,
    /// No file outside this folder changes.
    pub within: &'a [u8],
    /// The files as they are, in the form of the two trees.
    pub now: &'a Snapshot,
    pub quarantine: &'a Quarantine,
}

impl Revert<'_> {
    /// Changes the files from the tree `from` to the tree `to`, but for those in `spared`. It adds there the files
    /// that would change, and of which no copy could be kept.
    pub fn run(mut self, from: &str, to: &str, spared: &mut Omissions) -> Result<Reverted> {
        let mut plan = Plan::new();
        let mut clashes = Vec::new();
        let mut since = self.git.differences(from, &self.now.tree)?;
        let changes = self.git.differences(from, to)?;
        // A folder that stops being a repository seems to get new files, and those were there all along.
        for (name, (old, new)) in &changes {
            if [old, new].into_iter().flatten().any(|entry| entry.mode == SUBMODULE) {
                spared.add(&[name, &b"/"[..]].concat(), Reason::Unfit, 0);
            }
        }
        for (name, (old, new)) in changes {
            if !name.starts_with(self.within) || spared.covers(&name) {
                continue;
            }
            if self.now.notes.omissions.covers(&name) {
                let is_ignored = self.now.notes.omissions.ignored().any(|it| *it == name);
                spared.add(&name, if is_ignored { Reason::Ignored } else { Reason::Unfit }, 0);
                continue;
            }
            let current = since.remove(&name).map_or_else(|| old.clone(), |(_, current)| current);
            if current == new || [&old, &new, &current].into_iter().flatten().any(|entry| entry.mode == SUBMODULE) {
                continue;
            }
            let file = path(&name).to_owned();
            let merged = if current == old { Some(new) } else { self.merge(&name, &old, &current, &new)?.map(Some) };
            match merged {
                // It is on disk but out of the snapshot's sight, as an ignored file is.
                Some(Some(wanted)) if current.is_none() && self.is_file(&file) => {
                    let is_regular = self.git.dir.join(&file).is_file();
                    let writer = self.quarantine.writer(&self.git);
                    if !is_regular || writer.hash_files(&[name], self.now.notes.form)? != [Some(wanted.id)] {
                        clashes.push(file);
                    }
                }
                Some(wanted) => drop(plan.insert(file, wanted)),
                None => clashes.push(file),
            }
        }
        let written = plan.iter().filter(|(_, wanted)| wanted.is_some()).map(|(file, _)| file);
        clashes.extend(written.filter(|file| self.is_in_the_way(file, &plan)).cloned());
        self.git.require_wanted()?;
        if !clashes.is_empty() {
            return Ok(Reverted::Clashes(names(clashes.iter())));
        }
        self.git = self.git.to_the_end();
        let rules: Plan = plan.extract_if(.., |file, _| file.ends_with(".gitignore")).collect();
        let (new_rules, old_rules): (Plan, Plan) = rules.into_iter().partition(|(file, _)| !self.has_parent(file));
        self.apply(&old_rules)?;
        self.spare_ignored(&mut plan)?;
        plan.extend(new_rules);
        self.apply(&plan)?;
        plan.extend(old_rules);
        Ok(Reverted::Files(names(plan.keys())))
    }

    /// Merges two changes to a file. None if they conflict.
    fn merge(&self, name: &[u8], old: &Side, ours: &Side, theirs: &Side) -> Result<Option<Entry>> {
        let (Some(old), Some(ours), Some(theirs)) = (old, ours, theirs) else { return Ok(None) };
        if ![old, ours, theirs].into_iter().all(Entry::is_regular) {
            return Ok(None);
        }
        let mode = if ours.mode == old.mode { theirs.mode } else { ours.mode };
        if ours.id == old.id || theirs.id == old.id {
            return Ok(Some(Entry { mode, id: if ours.id == old.id { &theirs.id } else { &ours.id }.clone() }));
        }
        let ids = [ours, old, theirs].map(|entry| entry.id.clone());
        let merged = match self.merge_blobs(&ids)? {
            // The file may have other line endings than a checkout would give it.
            None if self.now.notes.form == Form::Verbatim => [&[][..], &["-c", "core.autocrlf=false"]]
                .into_iter()
                .find_map(|settings| self.merge_converted(name, &ids, settings).ok()?),
            merged => merged,
        };
        Ok(merged.map(|id| Entry { mode, id }))
    }

    /// `ids` are our blob, the common one and theirs.
    fn merge_blobs(&self, ids: &[String]) -> Result<Option<String>> {
        let scratch = self.quarantine.folder()?;
        let merger = self.git.seeing(&scratch);
        let mut merging = merger.call(&["merge-file", "--stdout", "--quiet"]);
        for id in ids {
            let copy = scratch.join(id);
            let file = fs::File::create(&copy).map_err(|cause| Error::io("merge a file", cause))?;
            self.git.call(&["cat-file", "blob", id]).writing(file).bytes()?;
            merging = merging.arg(copy);
        }
        let Ok(merged) = merging.bytes() else { return Ok(None) };
        self.quarantine.write_blob(&self.git, &merged).map(Some)
    }

    /// A file in UTF-16, say, has lines only once git has converted it. That must lose none of its bytes.
    fn merge_converted(&self, name: &[u8], ids: &[String], settings: &[&str]) -> Result<Option<String>> {
        let writer = self.quarantine.writer(&self.git);
        let smudge = |id: &str| {
            self.git.call(&[settings, &["cat-file", "--filters", "--path"]].concat()).arg(path(name)).arg(id).bytes()
        };
        let mut cleaned = Vec::new();
        for id in ids {
            let content = self.git.call(&["cat-file", "blob", id]).bytes()?;
            let cleaning = writer.call(&[settings, &["hash-object", "-w", "--stdin", "--path"]].concat());
            let clean = cleaning.arg(path(name)).input(&content).text()?;
            if smudge(&clean)? != content {
                return Ok(None);
            }
            cleaned.push(clean);
        }
        let Some(merged) = self.merge_blobs(&cleaned)? else { return Ok(None) };
        self.quarantine.write_blob(&self.git, &smudge(&merged)?).map(Some)
    }

    /// Whether anything but a folder is at this path.
    fn is_file(&self, file: &Path) -> bool {
        self.git.dir.join(file).symlink_metadata().is_ok_and(|found| !found.is_dir())
    }

    fn has_parent(&self, file: &Path) -> bool {
        !file.ancestors().skip(1).any(|parent| self.is_file(parent))
    }

    /// Whether writing `file` would replace a file that stays: one in place of its folder, or one below it.
    fn is_in_the_way(&self, file: &Path, plan: &Plan) -> bool {
        let stays = |other: &Path| plan.get(other) != Some(&None);
        if let Some(parent) = file.ancestors().skip(1).filter(|parent| self.is_file(parent)).last() {
            return stays(parent);
        }
        let mut folders: Vec<PathBuf> = (!self.is_file(file)).then(|| file.to_owned()).into_iter().collect();
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.git.dir.join(&folder)).into_iter().flatten().flatten() {
                match folder.join(entry.file_name()) {
                    below if !self.is_file(&below) => folders.push(below),
                    below if stays(&below) => return true,
                    _ => {}
                }
            }
        }
        false
    }

    /// A checkpoint may hold a file from before it was ignored, or from while a rule was gone. It may be the user's.
    fn spare_ignored(&self, plan: &mut Plan) -> Result<()> {
        // A turn that has staged an ignored file seems to have made it, so the index has no say in what is deleted.
        for (is_deleted, options) in [(true, &["--no-index"][..]), (false, &[])] {
            let affected = plan.iter().filter(|(_, wanted)| wanted.is_none() == is_deleted).map(|(file, _)| file);
            let affected = affected.filter(|file| self.has_parent(file) && self.is_file(file));
            let listed: Vec<u8> =
                affected.flat_map(|file| [b"./", file.as_os_str().as_bytes(), b"\0"].concat()).collect();
            let asking = self.git.call(&["check-ignore", "-z", "--stdin"]).args(options);
            let ignored = asking.input(&listed).output(&[1])?.stdout;
            let ignored: HashSet<&Path> =
                fields(&ignored).map(|file| path(file.strip_prefix(b"./").unwrap_or(file))).collect();
            plan.retain(|file, _| !ignored.contains(file.as_path()));
        }
        Ok(())
    }

    fn apply(&self, plan: &Plan) -> Result<()> {
        for (file, _) in plan.iter().filter(|(_, wanted)| wanted.is_none()) {
            self.git.dir.join(file).parent().map_or(Ok(()), |folder| self.git.require_held(folder))?;
            fs::remove_file(self.git.dir.join(file))
                .map_err(|cause| Error::io(format!("remove {}", file.display()), cause))?;
            let mut parents = file.ancestors().skip(1).take_while(|&parent| parent != path(self.within));
            let _ = parents.try_for_each(|parent| fs::remove_dir(self.git.dir.join(parent)));
        }
        let mut written = Entries::new();
        let mut permissions = Vec::new();
        for (file, entry) in plan.iter().filter_map(|(file, wanted)| Some((file, wanted.as_ref()?))) {
            written.insert(file.as_os_str().as_bytes().to_vec(), entry.clone());
            // git knows only whether a file is executable, and would open a private one to all.
            let found = self.git.dir.join(file).symlink_metadata().ok().filter(fs::Metadata::is_file);
            let fits = |found: &fs::Permissions| entry.mode == if found.mode() & 0o100 == 0 { FILE } else { PROGRAM };
            permissions.extend(found.map(|found| found.permissions()).filter(fits).map(|found| (file, found)));
        }
        self.git.check_out(&written, self.now.notes.form, &self.git.dir, self.quarantine)?;
        for (file, found) in
            permissions.into_iter().filter(|(file, _)| self.git.require_held(&self.git.dir.join(file)).is_ok())
        {
            fs::set_permissions(self.git.dir.join(file), found).or_log("restore a file's permissions");
        }
        Ok(())
    }
}

fn names<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Vec<String> {
    files.map(|file| file.to_string_lossy().into_owned()).collect()
}
