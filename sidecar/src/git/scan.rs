//! The files in a folder that git doesn't ignore, as the disk and the user's index describe them. It reads none.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use drover_protocol::Result;
use drover_system::{clock, hash};

use super::tree::{Entries, Entry, FILE, LINK, Name, PROGRAM, SUBMODULE, parent, split_record};
use super::{Git, fields, lossy, path};

/// A file or a link.
pub struct Found {
    pub mode: u32,
    pub bytes: u64,
    pub modified: i64,
    /// Changes when the file does, unless it `is_fresh`.
    pub stamp: u64,
    /// It changed so lately that another change could leave it the same times.
    pub is_fresh: bool,
    pub staged: Option<Entry>,
    /// git would notice that it differs from `staged`.
    pub is_watched: bool,
}

#[derive(Default)]
pub struct Scan {
    pub files: BTreeMap<Name, Found>,
    /// Submodules, nested repositories, and what a sparse checkout leaves off the disk.
    pub unread: Entries,
    /// The folders of the repositories that git doesn't track.
    pub repositories: Vec<Name>,
    /// With the entry that git has staged.
    pub unreadable: Vec<(Name, Option<Entry>)>,
    /// Two scans with the same digest have found the same. None if that can't be told.
    pub digest: Option<String>,
}

/// Looks at a worktree's files, and at none behind a link.
pub struct WorktreeFiles {
    top: PathBuf,
    is_folder: HashMap<Name, bool>,
    /// The last path that was found to be a folder. The next file is likely to be in it too.
    latest_folder: Name,
}

impl WorktreeFiles {
    pub fn new(top: &Git) -> Self {
        Self { top: top.dir.clone(), is_folder: HashMap::from([(Name::new(), true)]), latest_folder: Name::new() }
    }

    pub fn look_at(&mut self, name: &[u8]) -> io::Result<Option<Metadata>> {
        let folder = parent(name);
        if folder != self.latest_folder {
            if !self.is_folder.contains_key(folder) {
                let is_folder = self.look_at(&folder[..folder.len() - 1])?.is_some_and(|found| found.is_dir());
                self.is_folder.insert(folder.to_vec(), is_folder);
            }
            if !self.is_folder[folder] {
                return Ok(None);
            }
            self.latest_folder = folder.to_vec();
        }
        match self.top.join(path(name)).symlink_metadata() {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            found => found.map(Some),
        }
    }
}

impl Git {
    pub(super) fn has_modes(&self) -> Result<bool> {
        Ok(self.call(&["config", "--bool", "core.fileMode"]).output(&[1])?.stdout != b"false\n")
    }

    pub(super) fn scan(&self, top: &Self) -> Result<Scan> {
        let has_modes = self.has_modes()?;
        let tracked = self.call(&["ls-files", "-z", "--full-name", "--stage", "-v"]).bytes()?;
        let others = self.call(&["ls-files", "-z", "--full-name", "--others", "--exclude-standard"]).output(&[])?;
        let mut seen = [&tracked[..], &others.stdout, &[has_modes.into()]].join(&0);
        let mut files = Vec::new();
        let tracked = fields(&tracked).filter_map(|record| {
            let (words, name) = split_record(record)?;
            let [tag, mode, id, _] = words[..] else { return None };
            Some((name, tag, Entry::parse(mode, id)))
        });
        let mut scan = Scan { unreadable: closed_folders(&others.stderr), ..Scan::default() };
        let mut disk = WorktreeFiles::new(top);
        let began = clock::now().cast_signed().saturating_mul(1_000_000);
        for (name, tag, staged) in tracked.chain(fields(&others.stdout).map(|name| (name, "?", None))) {
            self.require_wanted()?;
            if let Some(folder) = name.strip_suffix(b"/") {
                scan.repositories.push(name.to_vec());
                scan.unread.extend(top.checked_out_in(folder).map(|head| (folder.to_vec(), head)));
                continue;
            }
            match disk.look_at(name) {
                Ok(Some(found)) if found.is_file() || found.is_symlink() => {
                    let mode =
                        if found.is_symlink() { LINK } else { regular_mode(found.mode(), staged.as_ref(), has_modes) };
                    let found = describe(&found, began, mode, staged, tag == "H");
                    seen.extend_from_slice(&found.stamp.to_le_bytes());
                    files.push((name.to_vec(), found));
                }
                Ok(Some(found)) if found.is_dir() => {
                    if let Some(staged) = staged.filter(|staged| staged.mode == SUBMODULE) {
                        scan.unread.insert(name.to_vec(), top.checked_out_in(name).unwrap_or(staged));
                    }
                }
                Ok(None) if tag.eq_ignore_ascii_case("S") => scan.unread.extend(staged.map(|it| (name.to_vec(), it))),
                Ok(None) => {}
                Ok(Some(_)) | Err(_) => scan.unreadable.push((name.to_vec(), staged)),
            }
        }
        if scan.unreadable.is_empty() && !files.iter().any(|(_, found)| found.is_fresh) {
            scan.unread.iter().for_each(|(name, entry)| entry.write(name, &mut seen));
            scan.digest = Some(hash::of_bytes(&seen));
        }
        scan.files = files.into_iter().collect();
        // A conflict, or a sparse checkout, may list a file where the disk has a folder.
        let is_clear = |name: &Name| {
            let folder = [name, &b"/"[..]].concat();
            !scan.files.contains_key(name)
                && scan.files.range(folder.clone()..).next().is_none_or(|(below, _)| !below.starts_with(&folder))
                && !super::tree::folders_above(name).any(|it| scan.files.contains_key(&it[..it.len().max(1) - 1]))
        };
        scan.unread.retain(|name, _| is_clear(name));
        Ok(scan)
    }

    fn checked_out_in(&self, folder: &[u8]) -> Option<Entry> {
        let inner = Some(self.at(self.dir.join(path(folder)))).filter(|inner| inner.dir.join(".git").exists())?;
        Some(Entry { mode: SUBMODULE, id: inner.resolve("HEAD")? })
    }
}

/// Where the disk's modes don't count, a file keeps the one that git has for it.
pub(super) fn regular_mode(permissions: u32, known: Option<&Entry>, has_modes: bool) -> u32 {
    match known {
        Some(known) if !has_modes && known.is_regular() => known.mode,
        _ if has_modes && permissions & 0o100 != 0 => PROGRAM,
        _ => FILE,
    }
}

/// Times are in nanoseconds.
fn describe(found: &Metadata, now: i64, mode: u32, staged: Option<Entry>, is_watched: bool) -> Found {
    let modified = found.mtime().saturating_mul(1_000_000_000).saturating_add(found.mtime_nsec());
    let changed = found.ctime().saturating_mul(1_000_000_000).saturating_add(found.ctime_nsec());
    // Some disks count in whole seconds, or in twos.
    let tick = if found.ctime_nsec() == 0 { 2_000_000_000 } else { 20_000_000 };
    // The stamp is stored, so it can't come from Rust's hasher, which may change between versions.
    let mix = |sum: u64, part: u64| (sum ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let stamp = mix(mix(mix(mix(0, found.len()), modified.cast_unsigned()), changed.cast_unsigned()), found.ino());
    Found {
        mode,
        bytes: found.len(),
        modified,
        stamp,
        is_fresh: changed.saturating_add(tick) > now,
        staged,
        is_watched,
    }
}

/// git only warns of a folder that it can't list.
fn closed_folders(stderr: &[u8]) -> Vec<(Name, Option<Entry>)> {
    let folder = |line: &str| Some(line.split_once("could not open directory '")?.1.rsplit_once("': ")?.0.into());
    lossy(stderr).lines().filter_map(folder).map(|name| (name, None)).collect()
}
