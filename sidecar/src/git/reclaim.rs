//! Deletes the objects that only a removed session's checkpoints held. An object goes only if drover added it,
//! no git command has wanted to store it since, and nothing in the repository leads to it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;

use drover_protocol::{Error, Result};
use drover_system::folder::Folder;
use drover_system::log::OrLog;
use drover_system::{clock, files};

use super::quarantine::{is_marked, loose_path};
use super::{Git, lines};

fn failed(cause: io::Error) -> Error {
    Error::io("give back the checkpoints' disk space", cause)
}

impl Git {
    /// `tips` are what the session's refs pointed at. If anything fails, the objects stay for `git gc`.
    pub(super) fn reclaim(&self, tips: &[String]) -> Result<()> {
        let path = self.object_folder()?;
        let store = Folder::open(&path).map_err(failed)?;
        let mut unneeded = HashSet::new();
        // Somebody may be about to commit a tree that has lost its mark, and then needs all that is in it.
        let mut roots = Vec::new();
        self.walk(&[], tips, |id| match store.read(&loose_path(id)).and_then(|file| file.metadata()) {
            Ok(object) if is_marked(&object) => _ = unneeded.insert(id.to_owned()),
            Ok(_) => roots.push(id.to_owned()),
            Err(_) => {}
        })?;
        if unneeded.is_empty() {
            return Ok(());
        }
        roots.extend(self.worktrees_own_refs()?);
        self.walk(&["--all", "--reflog", "--indexed-objects"], &roots, |id| _ = unneeded.remove(id))?;
        // The whole history takes long, so checkpoints wait only while what may be new is walked again.
        let _alone = self.lock_objects(&path, File::try_lock)?;
        self.walk(&["--glob=refs/drover/*", "--indexed-objects"], &[], |id| _ = unneeded.remove(id))?;
        for name in unneeded.iter().map(|id| loose_path(id)) {
            remove_if_marked(&store, &name).or_log("delete an object of the session's checkpoints");
            let _ = fs::remove_dir(path.join(&name[..2]));
        }
        Ok(())
    }

    /// Calls `visit` with the id of each object that the options or `roots` lead to.
    fn walk(&self, options: &[&str], roots: &[String], mut visit: impl FnMut(&str) + Send) -> Result<()> {
        let (reader, writer) = io::pipe().map_err(failed)?;
        let list = ["--no-replace-objects", "rev-list", "--objects", "--no-object-names", "--missing=allow-any"];
        let roots = lines(roots);
        let listing = self.call(&list).args(options).arg("--stdin").input(&roots).writing(OwnedFd::from(writer).into());
        std::thread::scope(|threads| {
            let read = threads.spawn(move || BufReader::new(reader).lines().try_for_each(|id| id.map(|id| visit(&id))));
            listing.bytes()?;
            read.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())).map_err(failed)
        })
    }

    /// `--all` has other worktrees' heads, but not these.
    fn worktrees_own_refs(&self) -> Result<Vec<String>> {
        let common = self.common_dir()?;
        let linked = common.join("worktrees");
        let entries = files::names_in(&linked).into_iter().map(|name| linked.join(name));
        let mut ids = Vec::new();
        for entry in entries.chain([common]).filter(|entry| entry.join("HEAD").exists()) {
            let list = ["for-each-ref", "--format=%(objectname)", "refs/worktree", "refs/bisect", "refs/rewritten"];
            match self.with("GIT_DIR", &entry).text(&list) {
                Ok(listed) => ids.extend(listed.lines().map(str::to_owned)),
                Err(error) if entry.exists() => return Err(error),
                // Another session's lane has just been removed.
                Err(_) => {}
            }
        }
        Ok(ids)
    }
}

/// A git that comes after the rename writes its own copy. One that came before it has taken the mark off.
fn remove_if_marked(store: &Folder, name: &str) -> io::Result<()> {
    let object = store.read(name)?;
    if !is_marked(&object.metadata()?) {
        return Ok(());
    }
    let aside = format!("{}/tmp_obj_{}", &name[..2], clock::new_id());
    store.rename(name, &aside)?;
    if object.metadata().is_ok_and(|it| is_marked(&it)) { store.remove(&aside) } else { store.rename(&aside, name) }
}
