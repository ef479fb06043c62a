//! Puts a removed lane back where it was. Any step may have been done by a sidecar that died.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use drover_protocol::domain::lane::Lane;
use drover_protocol::sidecar::{Restore, RestoredLane};
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use drover_system::{clock, files};

use super::LaneStore;
use super::removed::{Manifest, Removed, move_if_there};
use crate::git::Git;
use crate::session;
use crate::store::{SessionFiles, private};

fn failed(cause: io::Error) -> Error {
    Error::io("restore the lane", cause)
}

impl LaneStore<'_> {
    pub fn restore(&self, Restore { removed_id, name }: &Restore) -> Result<RestoredLane> {
        let removed_id = &self.id_it_is_kept_under(removed_id)?;
        let files = self.files_of_removed(removed_id)?;
        // A removal takes these two in the same order.
        let project = self.find_removed(removed_id).map(|removed| removed.manifest.lane.project_id);
        let _repo_lock = project.map(|project| self.lock("repo", &project)).transpose()?;
        let _removed_lock = self.lock_removed();
        let Some(mut removed) = self.find_removed(removed_id) else {
            // The command may have come again.
            let lane = files.summary().ok().and_then(|summary| summary.lane);
            let lane = lane.filter(|lane| Path::new(&lane.root).exists()).ok_or_else(|| {
                Error::new(Code::UnknownSession, "that lane is no longer kept")
                    .hint("drover restore lists those that are")
            })?;
            return Ok(RestoredLane { seq: Some(files.recorded()?.seq), lane });
        };
        let copy_hint = format!("fix that, and try again; or copy its files from {}", removed.files().display());
        let lane = self.restore_worktree(&mut removed).map_err(|error| error.hint(copy_hint))?;
        let has_session = removed.manifest.moved_to.is_none();
        if has_session && !files.exists() {
            let kept = SessionFiles { dir: removed.session(), ..files.clone() };
            note_return(&kept, name, &lane).and_then(|()| fs::rename(&kept.dir, &files.dir)).map_err(failed)?;
            files::sync_parent(&files.dir).or_log("sync the restored session to disk");
        }
        removed.delete().or_log("delete what was kept of a restored lane");
        let seq = has_session.then(|| files.recorded()).transpose()?.map(|recorded| recorded.seq);
        Ok(RestoredLane { seq, lane })
    }

    fn files_of_removed(&self, removed_id: &str) -> Result<SessionFiles> {
        self.store.files(removed_id.split('-').next().unwrap_or_default())
    }

    /// An archived session's lane is kept under the last session that has left it.
    fn id_it_is_kept_under(&self, removed_id: &str) -> Result<String> {
        let archived = self.files_of_removed(removed_id)?.summary().ok().filter(|summary| summary.archived);
        let root = archived.and_then(|summary| summary.lane).map(|lane| lane.root);
        let is_same = |kept: &Removed| Some(&kept.manifest.lane.root) == root.as_ref();
        let Some(kept) = self.all_removed().into_iter().find(is_same) else { return Ok(removed_id.to_owned()) };
        let id = kept.view().id;
        if self.files_of_removed(&id)?.exists() {
            return Ok(id);
        }
        let name = &kept.manifest.name;
        Err(Error::new(Code::InUse, format!("its lane was removed with {name}"))
            .hint(format!("first: drover restore {id}")))
    }

    fn restore_worktree(&self, removed: &mut Removed) -> Result<Lane> {
        let Manifest { lane, entry, tip, sandboxed, .. } = removed.manifest.clone();
        let repo = self.repo_of(&lane, sandboxed);
        if entry.is_some() && !repo.dir.exists() {
            return Err(Error::new(Code::NoSuchDir, format!("its repository {} is gone", lane.repo)));
        }
        if let Ok(pack) = File::open(removed.pack()) {
            repo.call(&["index-pack", "--stdin"]).reading(pack).bytes()?;
        }
        if let Some(tip) = &tip {
            repo.run(&["rev-list", "--objects", "--quiet", tip, "--not", "--branches", "--"])?;
        }
        let branch = match removed.manifest.restored_branch.clone() {
            Some(branch) => branch,
            None => branch_for(&repo, &lane.branch, tip.as_deref())?,
        };
        removed.manifest.restored_branch = Some(branch.clone());
        removed.save()?;
        let [old, new] = [&lane.branch, &branch].map(|name| format!("refs/heads/{name}"));
        if let Some(tip) = tip.filter(|_| repo.resolve(&new).is_none()) {
            repo.set_ref(&new, &tip)?;
        }
        let head = removed.entry().join("HEAD");
        if head.is_file() && fs::read_to_string(&head).is_ok_and(|text| text == format!("ref: {old}\n")) {
            files::replace(&head, format!("ref: {new}\n").as_bytes()).map_err(failed)?;
        }
        // An entry without its worktree is one that git may prune.
        self.folder("lanes")?;
        move_if_there(&removed.files(), Path::new(&lane.root)).map_err(failed)?;
        if let Some(entry) = &entry {
            entry.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
            move_if_there(&removed.entry(), entry).map_err(failed)?;
        }
        Ok(Lane { branch, ..lane })
    }
}

/// The branch's old name, or a new one if other work has taken that since.
fn branch_for(repo: &Git, own: &str, tip: Option<&str>) -> Result<String> {
    let Some(tip) = tip else { return Ok(own.to_owned()) };
    let found = repo.text(&["for-each-ref", "--format=%(objectname)%(worktreepath)", &format!("refs/heads/{own}")])?;
    if found.is_empty() || found == tip {
        return Ok(own.to_owned());
    }
    let stem = own.rsplit_once('-').map_or(own, |(stem, _)| stem);
    let taken = repo.lane_branches()?;
    Ok((1..).map(|number| format!("{stem}-{number}")).find(|name| !taken.contains(name)).unwrap_or_default())
}

/// A session whose files were damaged comes back as it was.
fn note_return(kept: &SessionFiles, name: &str, lane: &Lane) -> io::Result<()> {
    let Ok(private::Private { mut stored, journal_offset, .. }) = kept.load() else { return Ok(()) };
    let lines = session::restore(&mut stored, name, lane, clock::now());
    let mut journal = File::options().append(true).open(kept.journal())?;
    journal.set_len(journal_offset)?;
    journal.write_all(&lines)?;
    journal.sync_data()?;
    files::replace(&kept.private(), &private::encode(stored, journal_offset + lines.len() as u64))
}
