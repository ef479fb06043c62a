//! A folder that an untrusted process writes in too. No link in it is followed.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, Dir, Mode, OFlags};

const SAFE: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);

/// Deeper folders are not listed.
const DEEPEST: usize = 16;

/// The paths that its methods take are relative, and have no `..`.
pub struct Folder(OwnedFd);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::open(path, SAFE | OFlags::DIRECTORY, Mode::empty())?))
    }

    fn child(&self, name: &str) -> io::Result<Self> {
        Ok(Self(rustix::fs::openat(&self.0, name, SAFE | OFlags::DIRECTORY, Mode::empty())?))
    }

    /// The folder that holds `path`, and the name in it.
    fn parent_of<'a>(&self, path: &'a str, is_made: bool) -> io::Result<(Self, &'a str)> {
        let (folders, name) = path.rsplit_once('/').unwrap_or((".", path));
        let mut parent = self.child(".")?;
        for folder in folders.split('/') {
            if is_made {
                let _ = rustix::fs::mkdirat(&parent.0, folder, Mode::RWXU);
            }
            parent = parent.child(folder)?;
        }
        Ok((parent, name))
    }

    /// The paths of all entries below this folder, except the folders.
    pub fn files(&self) -> Vec<String> {
        let mut found = Vec::new();
        self.list("", &mut found);
        found
    }

    fn list(&self, prefix: &str, found: &mut Vec<String>) {
        let Ok(entries) = Dir::read_from(&self.0) else { return };
        for entry in entries.map_while(Result::ok) {
            let Some(name) = entry.file_name().to_str().ok().filter(|name| !matches!(*name, "." | "..")) else {
                continue;
            };
            match self.child(name) {
                Ok(_) if prefix.matches('/').count() >= DEEPEST => {}
                Ok(folder) => folder.list(&format!("{prefix}{name}/"), found),
                Err(_) => found.push(format!("{prefix}{name}")),
            }
        }
    }

    /// Opens a regular file for reading.
    pub fn read(&self, path: &str) -> io::Result<File> {
        let (parent, name) = self.parent_of(path, false)?;
        let file = File::from(rustix::fs::openat(&parent.0, name, SAFE, Mode::empty())?);
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::ErrorKind::InvalidInput.into()) }
    }

    /// Makes a file that does not exist yet, with its folders.
    pub fn create(&self, path: &str) -> io::Result<File> {
        let (parent, name) = self.parent_of(path, true)?;
        let flags = SAFE | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        Ok(rustix::fs::openat(&parent.0, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// Makes the folders of `to`.
    pub fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (source, old) = self.parent_of(from, false)?;
        let (target, new) = self.parent_of(to, true)?;
        Ok(rustix::fs::renameat(&source.0, old, &target.0, new)?)
    }

    pub fn remove(&self, path: &str) -> io::Result<()> {
        let (parent, name) = self.parent_of(path, false)?;
        Ok(rustix::fs::unlinkat(&parent.0, name, AtFlags::empty())?)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_link_leads_out_of_it() {
        let scratch = tempfile::tempdir().unwrap();
        let inside = scratch.path().join("inside");
        fs::create_dir(&inside).unwrap();
        fs::write(scratch.path().join("kept"), "wool").unwrap();
        symlink("..", inside.join("up")).unwrap();
        symlink("../kept", inside.join("file")).unwrap();
        let folder = Folder::open(&inside).unwrap();
        folder.create("a/b").unwrap();
        let mut files = folder.files();
        files.sort();
        assert_eq!(files, ["a/b", "file", "up"]);
        assert!(folder.read("file").is_err() && folder.read("up/kept").is_err() && folder.remove("up/kept").is_err());
        assert!(folder.create("file").is_err() && folder.create("up/new").is_err());
        assert!(folder.rename("a/b", "up/kept").is_err());
        assert_eq!(fs::read_to_string(scratch.path().join("kept")).unwrap(), "wool");
    }
}
