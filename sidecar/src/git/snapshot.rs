//! The files as they are on disk, taken without touching the user's index or adding to the repository.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStringExt;

use drover_protocol::domain::lane::name_some;
use drover_protocol::{Code, Error, Result};

use super::budget::{self, Candidate};
use super::conversion::Conversion;
use super::notes::{Form, Notes, Omissions, Reason};
use super::quarantine::Quarantine;
use super::scan::{Found, Scan, WorktreeFiles};
use super::stat_cache::StatCache;
use super::tree::{Entries, Entry, Folders, LINK, Name, folders_above, parent};
use super::{Git, fields, lines, lossy, path, quoted};

/// What git says of a file that has gone, is closed to it, or changed while it was read.
const UNREADABLE: [&str; 4] = ["for reading", "Cannot open", "short read", "unstable object source"];

/// A folder in a worktree, whose files are taken.
pub struct CoveredFolder {
    pub git: Git,
    pub top: Git,
    pub prefix: Name,
}

/// Files of which some are yet to be read.
pub struct PendingSnapshot {
    form: Form,
    pub entries: Entries,
    pub omissions: Omissions,
    pub unread: BTreeMap<Name, Found>,
    stamps: BTreeMap<Name, u64>,
}

pub struct Snapshot {
    pub tree: String,
    pub notes: Notes,
    pub cache: StatCache,
}

impl Git {
    /// A tree of every file here that git doesn't ignore, byte for byte and whatever its size.
    pub fn snapshot(&self, quarantine: &Quarantine) -> Result<String> {
        let covered = self.covered()?;
        let mut scan = self.scan(&covered.top)?;
        scan.repositories.clear();
        let known = covered.known_ids(&scan, Form::Verbatim, &StatCache::default())?;
        let mut draft = PendingSnapshot::new(scan, known, Form::Verbatim, Omissions::default());
        covered.read(&mut draft, quarantine)?;
        let unreadable = draft.omissions.names();
        if !unreadable.is_empty() {
            let message = format!("can't read these in {}: {}", covered.top.dir.display(), name_some(&unreadable, 10));
            return Err(Error::new(Code::Io, message).hint("make them readable or have git ignore them, and try again"));
        }
        quarantine.writer(self).write_trees(&draft.entries, &mut Folders::new())
    }

    pub(super) fn covered(&self) -> Result<CoveredFolder> {
        let top = self.at(self.text(&["rev-parse", "--show-toplevel"])?);
        top.require_held(&top.dir)?;
        let mut prefix = self.call(&["rev-parse", "--show-prefix"]).bytes()?;
        prefix.pop();
        Ok(CoveredFolder { git: self.clone(), top, prefix })
    }

    /// Stores each file, and gives its id. None for one that can't be read.
    pub(super) fn hash_files(&self, files: &[Name], form: Form) -> Result<Vec<Option<String>>> {
        // git would put a large file in a pack.
        let hash = ["-c", "core.bigFileThreshold=1024g", "hash-object", "-w", "--stdin-paths"];
        let options: &[&str] = if form == Form::Verbatim { &["--no-filters"] } else { &[] };
        let mut ids = Vec::new();
        while ids.len() < files.len() {
            let rest = lines(files[ids.len()..].iter().map(|file| quoted(file)));
            let output = self.call(&hash).args(options).input(&rest).output(&[128])?;
            ids.extend(lossy(&output.stdout).lines().map(|id| Some(id.to_owned())));
            if ids.len() < files.len() {
                if !UNREADABLE.iter().any(|words| lossy(&output.stderr).contains(words)) {
                    return Err(self.failure("hash-object", &output));
                }
                ids.push(None);
            }
        }
        Ok(ids)
    }
}

impl CoveredFolder {
    /// Within the budget. `cache` is of an earlier snapshot in the same form, whose objects the repository has.
    pub fn snapshot(&self, form: Form, cache: &StatCache, quarantine: &Quarantine) -> Result<Snapshot> {
        self.snapshot_of(self.scan()?, form, cache, quarantine)
    }

    pub fn scan(&self) -> Result<Scan> {
        self.git.scan(&self.top)
    }

    pub fn snapshot_of(&self, scan: Scan, form: Form, cache: &StatCache, quarantine: &Quarantine) -> Result<Snapshot> {
        let mut draft = self.draft(scan, form, cache)?;
        self.read(&mut draft, quarantine)?;
        let PendingSnapshot { entries, omissions, stamps, .. } = draft;
        // A sandbox's last commit may not be in the repository yet.
        let head = (cache.top_tree().is_none() && !self.git.is_confined()).then(|| StatCache::of_head(&self.top));
        let mut folders = head.as_ref().unwrap_or(cache).folders_unchanged_in(&entries);
        let tree = quarantine.writer(&self.git).write_trees(&entries, &mut folders)?;
        let cache = StatCache { entries, stamps, folders, ignored: omissions.ignored().cloned().collect() };
        Ok(Snapshot { tree, notes: Notes { form, omissions }, cache })
    }

    /// Decides what is within the budget, before any of it is read.
    pub fn draft(&self, mut scan: Scan, form: Form, cache: &StatCache) -> Result<PendingSnapshot> {
        let mut omissions = Omissions::default();
        for folder in &scan.repositories {
            scan.unread.remove(&folder[..folder.len() - 1]);
        }
        let mut disk = WorktreeFiles::new(&self.top);
        for name in cache.entries.keys().chain(&cache.ignored).filter(|name| !scan.files.contains_key(*name)) {
            if disk.look_at(name).is_ok_and(|found| found.is_some_and(|it| it.is_file() || it.is_symlink())) {
                omissions.add(name, Reason::Ignored, 0);
            }
        }
        let known = self.known_ids(&scan, form, cache)?;
        let mut tracked_folders: HashSet<&[u8]> = folders_above(&self.prefix).chain([&self.prefix[..]]).collect();
        let mut candidates = Vec::new();
        for ((name, found), id) in scan.files.iter().zip(&known) {
            let is_tracked = found.staged.is_some();
            if is_tracked && !tracked_folders.contains(parent(name)) {
                tracked_folders.extend(folders_above(name));
            }
            if id.is_none() || id.as_ref() != found.staged.as_ref().map(|staged| &staged.id) {
                let Found { bytes, modified, .. } = *found;
                candidates.push(Candidate { name, bytes, modified, is_tracked, fingerprint: found.stamp });
            }
        }
        budget::leave_out(candidates, &tracked_folders, &mut omissions);
        Ok(PendingSnapshot::new(scan, known, form, omissions))
    }

    /// For each file in turn: its id, if the cache or the user's index has that.
    fn known_ids(&self, scan: &Scan, form: Form, cache: &StatCache) -> Result<Vec<Option<String>>> {
        let cached = |(name, found): (&Name, &Found)| cache.id_of(name, found.stamp).cloned();
        let mut ids: Vec<Option<String>> = scan.files.iter().map(cached).collect();
        let unknown = scan.files.iter().zip(&mut ids).filter(|((_, found), id)| id.is_none() && found.is_watched);
        let mut as_staged: Vec<(&Name, u64, &Entry, &mut Option<String>)> =
            unknown.filter_map(|((name, found), id)| Some((name, found.bytes, found.staged.as_ref()?, id))).collect();
        if as_staged.is_empty() {
            return Ok(ids);
        }
        let changed = ["diff-files", "-z", "--name-only", "--ignore-submodules", "--", "."];
        let changed = self.git.call(&changed).bytes()?;
        let changed: HashSet<&[u8]> = fields(&changed).collect();
        as_staged.retain(|(name, ..)| !changed.contains(&name[..]));
        if form == Form::Verbatim && !as_staged.is_empty() {
            // A blob has the bytes of its file only if git has not converted them.
            let conversions = self.top.conversions(as_staged.iter().map(|(name, ..)| *name))?;
            let blobs = lines(as_staged.iter().map(|(_, _, staged, _)| &staged.id));
            let git = self.git.without_fetching();
            let sizes = git.call(&["cat-file", "--batch-check=%(objectsize)", "--buffer"]).input(&blobs).text()?;
            let mut sizes = sizes.lines().map(|size| size.parse().ok());
            as_staged.retain(|(name, bytes, ..)| {
                sizes.next().flatten() == Some(*bytes) && conversions.get(*name) != Some(&Conversion::Opaque)
            });
        }
        for (_, _, staged, id) in as_staged {
            *id = Some(staged.id.clone());
        }
        Ok(ids)
    }

    pub fn read(&self, draft: &mut PendingSnapshot, quarantine: &Quarantine) -> Result<()> {
        let (links, files): (Vec<_>, Vec<_>) =
            std::mem::take(&mut draft.unread).into_iter().partition(|(_, found)| found.mode == LINK);
        // git would follow a link, so it is given a file that holds the link's target.
        let targets = quarantine.folder()?;
        let copy_target = |(number, (name, _)): (usize, &(Name, Found))| {
            let copy = targets.join(number.to_string());
            if let Ok(target) = fs::read_link(self.top.dir.join(path(name))) {
                fs::write(&copy, target.into_os_string().into_vec())
                    .map_err(|cause| Error::io("take a snapshot of the files", cause))?;
            }
            Ok(copy.into_os_string().into_vec())
        };
        let copies = links.iter().enumerate().map(copy_target).collect::<Result<Vec<_>>>()?;
        let names: Vec<Name> = files.iter().map(|(name, _)| name.clone()).collect();
        let writer = quarantine.writer(&self.top).seeing(&targets);
        let ids = [writer.hash_files(&copies, Form::Verbatim)?, writer.hash_files(&names, draft.form)?].concat();
        let mut disk = WorktreeFiles::new(&self.top);
        for ((name, found), id) in links.into_iter().chain(files).zip(ids) {
            match id {
                Some(id) => draft.add(name, found, id),
                None if matches!(disk.look_at(&name), Ok(None)) => {}
                None => draft.omit(name, found.stamp, found.staged),
            }
        }
        Ok(())
    }
}

impl PendingSnapshot {
    fn new(scan: Scan, known: Vec<Option<String>>, form: Form, omissions: Omissions) -> Self {
        let mut draft =
            Self { form, entries: scan.unread, omissions, unread: BTreeMap::new(), stamps: BTreeMap::new() };
        for ((name, found), id) in scan.files.into_iter().zip(known) {
            match id {
                _ if draft.omissions.covers(&name) => draft.entries.extend(found.staged.map(|staged| (name, staged))),
                Some(id) => draft.add(name, found, id),
                None => _ = draft.unread.insert(name, found),
            }
        }
        scan.repositories.into_iter().for_each(|folder| draft.omit(folder, 0, None));
        scan.unreadable.into_iter().for_each(|(name, staged)| draft.omit(name, 0, staged));
        draft
    }

    fn add(&mut self, name: Name, found: Found, id: String) {
        if !found.is_fresh {
            self.stamps.insert(name.clone(), found.stamp);
        }
        self.entries.insert(name, Entry { mode: found.mode, id });
    }

    /// A tracked file keeps git's content, so that the tree doesn't show it as deleted.
    fn omit(&mut self, name: Name, fingerprint: u64, staged: Option<Entry>) {
        self.omissions.add(&name, Reason::Unfit, fingerprint);
        self.entries.extend(staged.map(|staged| (name, staged)));
    }
}
