//! The ignored files that `.worktreeinclude` names, such as `.env`. They never enter git's objects.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use drover_protocol::{Error, Result};

use crate::git::{Git, fields, path};

const PATTERNS: &str = ".worktreeinclude";

/// Their folder in a bundle.
pub const FOLDER: &str = "included";

pub fn list(checkout: &Git) -> Result<Vec<PathBuf>> {
    if !checkout.dir.join(PATTERNS).is_file() {
        return Ok(Vec::new());
    }
    let untracked = |rules: &str| checkout.call(&["ls-files", "-z", "--others", "--ignored", rules]).bytes();
    let named = untracked(&format!("--exclude-from={PATTERNS}"))?;
    let ignored = untracked("--exclude-standard")?;
    let ignored: HashSet<&[u8]> = fields(&ignored).collect();
    // The list itself comes too where it is ignored, so that the files can move on with the lane.
    let wanted =
        fields(&named).chain([PATTERNS.as_bytes()]).filter(|file| ignored.contains(file) && !file.ends_with(b"/"));
    Ok(wanted.map(|file| path(file).to_owned()).collect())
}

pub fn bundle_entries(checkout: &Git) -> Result<Vec<(PathBuf, PathBuf)>> {
    let is_held = |file: &PathBuf| checkout.dir.join(file).parent().is_some_and(|it| checkout.require_held(it).is_ok());
    Ok(list(checkout)?
        .into_iter()
        .filter(is_held)
        .map(|file| (Path::new(FOLDER).join(&file), checkout.dir.join(file)))
        .collect())
}

/// All but the folders below `dir`, relative to it.
pub fn files_below(dir: &Path) -> Vec<PathBuf> {
    let mut folders = vec![PathBuf::new()];
    let mut files = Vec::new();
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(dir.join(&folder)).into_iter().flatten().flatten() {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let list = if is_folder { &mut folders } else { &mut files };
            list.push(folder.join(entry.file_name()));
        }
    }
    files
}

/// Copies those of the files in `from` again that differ in `to` by now.
pub fn put_back(from: &Path, to: &Path) -> Result<()> {
    let files = files_below(from);
    for file in files.iter().filter(|file| !is_unfit(file, to) && !from.join(file).is_symlink()) {
        if fs::read(from.join(file)).ok() != fs::read(to.join(file)).ok() {
            let _ = fs::remove_file(to.join(file));
        }
    }
    copy(&files, from, to)
}

fn is_unfit(file: &Path, to: &Path) -> bool {
    file.ancestors().any(|part| part.ends_with(".git") || to.join(part).is_symlink())
}

/// Replaces nothing, and writes through no link.
pub fn copy(files: &[PathBuf], from: &Path, to: &Path) -> Result<()> {
    for file in files {
        let source = from.join(file);
        let target = to.join(file);
        if target.exists() || is_unfit(file, to) {
            continue;
        }
        let copy = || -> io::Result<()> {
            target.parent().map_or(Ok(()), fs::create_dir_all)?;
            match fs::read_link(&source) {
                Ok(link) => std::os::unix::fs::symlink(link, &target),
                Err(_) => fs::copy(&source, &target).map(drop),
            }
        };
        copy().map_err(|cause| Error::io(format!("copy {} into the lane", file.display()), cause))?;
    }
    Ok(())
}
