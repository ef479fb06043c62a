//! Applies the difference between two trees to files that may have changed since. It works out the
//! whole change first, and makes none of it if a file would lose someone else's edit.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use drover_protocol::{Error, Result};

use super::{Git, fields, lossy, path};

const SUBMODULE: &str = "160000";

#[derive(Debug, Clone, PartialEq, Eq)]
struct Entry {
    mode: String,
    id: String,
}

/// A path's entry, if the tree has one.
type Side = Option<Entry>;

/// What each path is to become.
type Plan = BTreeMap<PathBuf, Side>;

pub enum Reverted {
    Files(Vec<String>),
    Clashes(Vec<String>),
}

impl Git {
    /// Changes the files `within` a folder from the tree `from` to the tree `to`. `now` is a snapshot of them, and
    /// this must be the top of the worktree.
    pub(super) fn revert(&self, from: &str, to: &str, now: &str, within: &Path, scratch: &Path) -> Result<Reverted> {
        let (mut plan, mut clashes, mut since) = (Plan::new(), Vec::new(), self.differences(from, now)?);
        for (file, (old, new)) in self.differences(from, to)?.into_iter().filter(|(file, _)| file.starts_with(within)) {
            let current = since.remove(&file).map_or_else(|| old.clone(), |(_, current)| current);
            if current == new || [&old, &new, &current].into_iter().flatten().any(|entry| entry.mode == SUBMODULE) {
                continue;
            }
            match if current == old { Some(new) } else { self.merge(&old, &current, &new, scratch)?.map(Some) } {
                // It is on disk but out of the snapshot's sight, as an ignored file is.
                Some(Some(wanted)) if current.is_none() && self.is_file(&file) => {
                    let found = self.call(&["hash-object", "--"]).arg(&file).text().ok();
                    if found != Some(wanted.id) {
                        clashes.push(file);
                    }
                }
                Some(wanted) => drop(plan.insert(file, wanted)),
                None => clashes.push(file),
            }
        }
        let written = plan.iter().filter(|(_, wanted)| wanted.is_some()).map(|(file, _)| file);
        clashes.extend(written.filter(|file| self.is_in_the_way(file, &plan)).cloned());
        if !clashes.is_empty() {
            return Ok(Reverted::Clashes(names(clashes.iter())));
        }
        let rules: Plan = plan.extract_if(.., |file, _| file.ends_with(".gitignore")).collect();
        let (new_rules, old_rules): (Plan, Plan) = rules.into_iter().partition(|(file, _)| !self.has_parent(file));
        self.apply(&old_rules, within, scratch)?;
        self.spare_ignored(&mut plan)?;
        plan.extend(new_rules);
        self.apply(&plan, within, scratch)?;
        plan.extend(old_rules);
        Ok(Reverted::Files(names(plan.keys())))
    }

    fn differences(&self, old: &str, new: &str) -> Result<BTreeMap<PathBuf, (Side, Side)>> {
        let raw = self.call(&["diff-tree", "-r", "-z", "--no-renames", old, new]).bytes()?;
        let (mut fields, mut found) = (fields(&raw), BTreeMap::new());
        while let (Some(line), Some(file)) = (fields.next().map(lossy), fields.next()) {
            if let [old_mode, new_mode, old_id, new_id, _] =
                line.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
            {
                let side =
                    |mode: &str, id: &str| (mode != "000000").then(|| Entry { mode: mode.into(), id: id.into() });
                found.insert(path(file).to_owned(), (side(old_mode, old_id), side(new_mode, new_id)));
            }
        }
        Ok(found)
    }

    /// Both changes to a file, where they don't meet.
    fn merge(&self, old: &Side, ours: &Side, theirs: &Side, scratch: &Path) -> Result<Option<Entry>> {
        let (Some(old), Some(ours), Some(theirs)) = (old, ours, theirs) else { return Ok(None) };
        if [old, ours, theirs].iter().any(|entry| !entry.mode.starts_with("100")) {
            return Ok(None);
        }
        let mode = if ours.mode == old.mode { &theirs.mode } else { &ours.mode }.clone();
        if ours.id == old.id || theirs.id == old.id {
            return Ok(Some(Entry { mode, id: if ours.id == old.id { &theirs.id } else { &ours.id }.clone() }));
        }
        let merger = self.seeing(scratch);
        let mut merging = merger.call(&["merge-file", "--stdout", "--quiet"]);
        for entry in [ours, old, theirs] {
            let copy = scratch.join(&entry.id);
            let file = fs::File::create(&copy).map_err(|cause| Error::io("merge a file", cause))?;
            self.call(&["cat-file", "blob", &entry.id]).writing(file).bytes()?;
            merging = merging.arg(copy);
        }
        let Ok(merged) = merging.bytes() else { return Ok(None) };
        Ok(Some(Entry { mode, id: self.call(&["hash-object", "-w", "--stdin"]).input(&merged).text()? }))
    }

    /// Anything but a folder.
    fn is_file(&self, file: &Path) -> bool {
        self.dir.join(file).symlink_metadata().is_ok_and(|found| !found.is_dir())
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
            for entry in fs::read_dir(self.dir.join(&folder)).into_iter().flatten().flatten() {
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
        let doomed = plan.iter().filter(|(file, _)| self.has_parent(file) && self.is_file(file));
        let listed: Vec<u8> =
            doomed.flat_map(|(file, _)| [b"./", file.as_os_str().as_bytes(), b"\0"].concat()).collect();
        let ignored = self.call(&["check-ignore", "-z", "--stdin"]).input(&listed).output(&[1])?.stdout;
        let ignored: HashSet<&Path> =
            fields(&ignored).map(|file| path(file.strip_prefix(b"./").unwrap_or(file))).collect();
        plan.retain(|file, _| !ignored.contains(file.as_path()));
        Ok(())
    }

    fn apply(&self, plan: &Plan, within: &Path, scratch: &Path) -> Result<()> {
        for (file, _) in plan.iter().filter(|(_, wanted)| wanted.is_none()) {
            self.dir.join(file).parent().map_or(Ok(()), |folder| self.require_held(folder))?;
            fs::remove_file(self.dir.join(file))
                .map_err(|cause| Error::io(format!("remove {}", file.display()), cause))?;
            let mut parents = file.ancestors().skip(1).take_while(|&parent| parent != within);
            let _ = parents.try_for_each(|parent| fs::remove_dir(self.dir.join(parent)));
        }
        let (mut listed, mut permissions) = (Vec::new(), Vec::new());
        for (file, Entry { mode, id }) in plan.iter().filter_map(|(file, wanted)| Some((file, wanted.as_ref()?))) {
            listed.extend([format!("{mode} {id}\t").as_bytes(), file.as_os_str().as_bytes(), b"\0"].concat());
            // git knows only whether a file is executable, and would open a private one to all.
            let found = self.dir.join(file).symlink_metadata().ok().filter(fs::Metadata::is_file);
            let fits = |found: &fs::Permissions| *mode == if found.mode() & 0o100 == 0 { "100644" } else { "100755" };
            permissions.extend(found.map(|found| found.permissions()).filter(fits).map(|found| (file, found)));
        }
        if listed.is_empty() {
            return Ok(());
        }
        let git = self.with_index(&scratch.join(drover_system::clock::new_id()));
        git.call(&["-c", "core.hooksPath=/dev/null", "update-index", "-z", "--index-info"]).input(&listed).bytes()?;
        git.run(&["checkout-index", "--all", "--force"])?;
        for (file, found) in permissions.into_iter().filter(|(file, _)| self.require_held(&self.dir.join(file)).is_ok())
        {
            let _ = fs::set_permissions(self.dir.join(file), found);
        }
        Ok(())
    }
}

fn names<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Vec<String> {
    files.map(|file| file.to_string_lossy().into_owned()).collect()
}
