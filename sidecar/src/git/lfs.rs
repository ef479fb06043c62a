//! The content of Git LFS files, which git's objects only point to. It travels beside them, so that a box needs no
//! access to the LFS server. None of this runs `git-lfs`, except to switch its filter on.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use drover_protocol::domain::lane::name_some;
use drover_protocol::{Code, Error, Result};
use drover_system::folder::Folder;
use drover_system::{clock, files, hash};

use super::{Git, fields, lines, lossy, path};

/// In a pack's folder: a file for each content, named by its SHA-256.
const FOLDER: &str = "lfs";

const POINTER_START: &str = "version https://git-lfs.github.com/spec/v1";

/// The LFS specification keeps a pointer below 1024 bytes, and its three lines need more than 100.
const POINTER_BYTES: std::ops::Range<u64> = 100..1024;

/// A longer list would weigh more than it saves.
const MOST_LISTED: usize = 20_000;

fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn stored_path(oid: &str) -> String {
    format!("objects/{}/{}/{oid}", &oid[..2], &oid[2..4])
}

impl Git {
    /// The folder that holds the repository's LFS content. A sandboxed agent may write in it.
    pub(super) fn lfs_storage(&self) -> Result<PathBuf> {
        let common = self.common_dir()?;
        let storage = common.join(self.text(&["config", "--path", "lfs.storage"]).unwrap_or_else(|_| "lfs".to_owned()));
        let storage = storage.canonicalize().unwrap_or(storage);
        self.require_held(&storage).map(|()| storage)
    }

    pub(super) fn lfs_contents(&self) -> Vec<String> {
        let Some(storage) = self.lfs_storage().ok().and_then(|path| Folder::open(&path).ok()) else {
            return Vec::new();
        };
        let oid = |path: &String| Some(path.strip_prefix("objects/")?.rsplit('/').next()?.to_owned());
        storage.files().iter().filter_map(oid).filter(|oid| is_sha256(oid)).take(MOST_LISTED).collect()
    }

    /// Adds the content of each pointer that `revisions` lead to, if this repository has it and `except` doesn't.
    pub(super) fn pack_lfs(&self, revisions: &[String], except: &[String], folder: &Path) -> Result<()> {
        let Some(storage) = self.lfs_storage().ok().and_then(|path| Folder::open(&path).ok()) else { return Ok(()) };
        let mut wanted = self.lfs_pointers(revisions)?;
        for oid in except {
            wanted.remove(oid);
        }
        let failed = |cause| Error::io("pack the Git LFS files", cause);
        for oid in wanted {
            let Ok(mut content) = storage.read(&stored_path(&oid)) else { continue };
            files::private_dir(&folder.join(FOLDER)).map_err(failed)?;
            let mut copy = File::create(folder.join(FOLDER).join(oid)).map_err(failed)?;
            io::copy(&mut content, &mut copy).map_err(failed)?;
        }
        Ok(())
    }

    fn lfs_pointers(&self, revisions: &[String]) -> Result<BTreeSet<String>> {
        let git = self.without_fetching();
        let objects = git.list_objects(&[], revisions)?.present;
        let ids = lines(objects.iter().map(|object| &object.id));
        let sizes = git.call(&["cat-file", "--batch-check", "--buffer"]).input(&ids).text()?;
        let small_blobs = sizes.lines().filter_map(|line| {
            let (id, bytes) = line.split_once(" blob ")?;
            POINTER_BYTES.contains(&bytes.parse().ok()?).then_some(id)
        });
        let texts = git.call(&["cat-file", "--batch", "--buffer"]).input(&lines(small_blobs)).text()?;
        let oids = texts.lines().filter_map(|line| line.strip_prefix("oid sha256:"));
        Ok(oids.filter(|oid| is_sha256(oid)).map(str::to_owned).collect())
    }

    /// Another machine has made the folder, so each file is checked against its name.
    pub(super) fn unpack_lfs(&self, folder: &Path) -> Result<()> {
        let folder = folder.join(FOLDER);
        let oids = files::names_in(&folder);
        if oids.is_empty() {
            return Ok(());
        }
        let failed = |cause| Error::io("store the Git LFS files", cause);
        let path = self.lfs_storage()?;
        let storage = fs::create_dir_all(&path).and_then(|()| Folder::open(&path)).map_err(failed)?;
        for oid in oids {
            let source = folder.join(&oid);
            if hash::of_file(&source).map_err(failed)? != oid {
                return Err(Error::new(Code::BadFile, format!("the Git LFS file {oid:.64} is damaged"))
                    .hint("git lfs fsck finds it in the repository that it comes from"));
            }
            let draft = format!("tmp/drover-{}", clock::new_id());
            let copied = storage.create(&draft).and_then(|mut copy| {
                io::copy(&mut File::open(&source)?, &mut copy)?;
                copy.set_permissions(source.metadata()?.permissions())?;
                // The lane that holds the only other copy may be removed next.
                copy.sync_data()?;
                storage.rename(&draft, &stored_path(&oid))
            });
            copied.inspect_err(|_| drop(storage.remove(&draft))).map_err(failed)?;
        }
        Ok(())
    }

    /// For a repository that drover has made. `git-lfs` may be installed, though `git lfs install` was never run.
    pub(super) fn switch_lfs_on(&self) -> Result<()> {
        if !self.succeeds(&["config", "filter.lfs.clean"]) && self.succeeds(&["lfs", "version"]) {
            self.run(&["lfs", "install", "--local", "--skip-repo"])?;
        }
        Ok(())
    }

    /// The LFS files of this worktree that are on disk as pointers, and not with their content.
    pub fn lfs_pointers_on_disk(&self) -> Result<Vec<String>> {
        let listed = self.call(&["ls-files", "-zco", "--exclude-standard", "--", ":(attr:filter=lfs)"]).bytes()?;
        let starts_as_pointer = |name: &&[u8]| self.starts_with(name, POINTER_START.as_bytes());
        Ok(fields(&listed)
            .filter(starts_as_pointer)
            .map(lossy)
            .filter(|name| self.pointed_to(name).is_some())
            .collect())
    }

    /// Whether this file on disk does.
    pub(super) fn starts_with(&self, name: &[u8], wanted: &[u8]) -> bool {
        let mut start = vec![0; wanted.len()];
        let file = Folder::open(&self.dir).and_then(|worktree| worktree.read(&path(name).to_string_lossy()));
        file.and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == wanted
    }

    /// The SHA-256 that this file on disk points to, if it is a whole pointer and nothing more.
    fn pointed_to(&self, name: &str) -> Option<String> {
        let mut text = String::new();
        Folder::open(&self.dir).ok()?.read(name).ok()?.take(POINTER_BYTES.end).read_to_string(&mut text).ok()?;
        let (start, size) = text.trim_end().rsplit_once("size ")?;
        size.parse::<u64>().ok()?;
        let oid = start.lines().next_back()?.strip_prefix("oid sha256:")?;
        is_sha256(oid).then(|| oid.to_owned())
    }

    /// For files that come from a machine without Git LFS. Those whose content is not here stay pointers.
    /// `git lfs checkout` would also bring back the files that the agent has deleted.
    pub fn fill_lfs_pointers(&self) -> Result<()> {
        let storage = self.lfs_storage().ok().and_then(|path| Folder::open(&path).ok());
        let Some(storage) = storage.filter(|_| self.succeeds(&["config", "filter.lfs.clean"])) else { return Ok(()) };
        for name in self.lfs_pointers_on_disk()? {
            let content = self.pointed_to(&name).and_then(|oid| storage.read(&stored_path(&oid)).ok());
            let Some(mut content) = content else { continue };
            let copied = File::create(self.dir.join(&name)).and_then(|mut file| io::copy(&mut content, &mut file));
            copied.map_err(|cause| Error::io(format!("write {name}"), cause))?;
        }
        Ok(())
    }

    /// Git LFS would store such a file as new content, in the place of the real one.
    pub fn refuse_edited_pointers(&self) -> Result<()> {
        let changed = ["ls-files", "-zom", "--exclude-standard", "--", ":(attr:filter=lfs)"];
        let mut edited = self.names(&changed)?;
        edited.retain(|name| {
            self.starts_with(name.as_bytes(), POINTER_START.as_bytes()) && self.pointed_to(name).is_none()
        });
        if edited.is_empty() {
            return Ok(());
        }
        let message =
            format!("these files were edited while they were only Git LFS pointers: {}", name_some(&edited, 10));
        let hint = format!(
            "in {}, git checkout -- FILE brings the content back, under its old name if it was renamed; then edit it again",
            self.dir.display()
        );
        Err(Error::new(Code::Conflict, message).hint(hint))
    }
}
