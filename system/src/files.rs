//! Files that only their owner can read.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path};

/// Makes `dir` a 0700 folder of this user's, with its parents.
pub fn private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let found = fs::metadata(dir)?;
    if found.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it belongs to another user"));
    }
    if found.mode() & 0o077 != 0 {
        fs::set_permissions(dir, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// Opens a 0600 file for reading and writing, and makes it if it is missing.
pub fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Replaces the content of `path` atomically, and syncs it to disk.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_added_extension(format!("{}.new", std::process::id()));
    let written = open_private(&draft).and_then(|mut file| {
        file.set_len(0)?;
        file.write_all(content)?;
        file.sync_data()?;
        fs::rename(&draft, path)
    });
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written.and_then(|()| sync_parent(path))
}

/// Makes the creation or renaming of `path` last through a power cut.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}

/// Takes the exclusive `flock` on `path`, if nobody holds it. It lasts while the file is open.
pub fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = open_private(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(cause)) => Err(cause),
    }
}

/// Whether `path` still leads to this open file.
pub fn is_at(file: &File, path: &Path) -> bool {
    let identity = |found: fs::Metadata| (found.dev(), found.ino());
    file.metadata().is_ok_and(|open| path.metadata().is_ok_and(|named| identity(named) == identity(open)))
}

/// The names in `dir`, sorted. A folder that can't be read has none.
pub fn names_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Whether a path is relative and has no `..`, so that only a symbolic link can lead it out of a folder.
pub fn stays_below(path: impl AsRef<Path>) -> bool {
    path.as_ref().components().all(|part| matches!(part, Component::Normal(_)))
}

/// Whether other machines may see the same files.
pub fn is_on_network_disk(path: &Path) -> bool {
    crate::platform::is_network_disk(path)
}

pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// A new private folder, which is deleted when this value is dropped.
#[derive(Debug)]
pub struct Scratch(std::path::PathBuf);

impl Scratch {
    pub fn new(parent: &Path) -> io::Result<Self> {
        let dir = parent.join(crate::clock::new_id() + ".tmp");
        private_dir(&dir).map(|()| Self(dir))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Waits for the exclusive `flock` on `path`.
pub fn lock(path: &Path) -> io::Result<File> {
    let file = open_private(path)?;
    file.lock().map(|()| file)
}

/// Makes all that has been written to the disk that holds `path` last through a power cut.
pub fn sync_disk(path: &Path) -> io::Result<()> {
    crate::platform::sync_disk(&File::open(path)?)
}
