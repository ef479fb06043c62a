//! Packs what a move would carry, while the session goes on. Only what the host lacks is sent.
//!
//! A backup is a tar file in chunks. They are cut where each file starts, so a file that has only grown keeps its earlier
//! chunks. Git's objects come in a new folder for each backup, which holds those that no earlier one has.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use drover_protocol::format::json;
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::{BACKUP_CHUNK_BYTES, BackupChunk, PackBackup, PackedBackup};
use drover_protocol::{Code, Error, Result};
use drover_system::{files, hash};

use super::moving::MANIFEST_FILE;
use super::{LaneStore, conversation, included};
use crate::git::Git;
use crate::git::pack::Wanted;
use crate::git::quarantine::Quarantine;
use crate::store::{SessionFiles, private};

const TAR_BLOCK_BYTES: u64 = 512;

fn failed(cause: io::Error) -> Error {
    Error::io("pack the backup", cause)
}

/// The folders of git's objects in a bundle, oldest first. A move has one.
pub(super) fn object_folders(bundle: &Path) -> Vec<PathBuf> {
    let mut names = files::names_in(bundle);
    names.retain(|name| name == "git" || name.starts_with("git-"));
    names.sort();
    names.iter().map(|name| bundle.join(name)).collect()
}

impl LaneStore<'_> {
    pub fn pack_backup(&self, pack: &PackBackup) -> Result<PackedBackup> {
        let files = self.store.existing(&pack.session_id)?;
        let (added, current) = (self.scratch()?, self.scratch()?);
        let summary = self.copy_session(&files, current.path())?;
        let turn = summary.turn - u64::from(summary.in_turn);
        let mut backup = PackedBackup {
            turn,
            last_seq: summary.last_seq,
            added: Vec::new(),
            current: Vec::new(),
            objects: Vec::new(),
            base: None,
        };
        let mut included = Vec::new();
        match self.git_of(&files, &summary, None)?.at(&summary.dir).top() {
            Err(error) if error.code == Code::NoRepo && summary.lane.is_none() => {}
            git => {
                let git = git?;
                git.require_held(&git.dir)?;
                let git = git.seeing(&git.dir);
                self.pack_worktree(&git, (&files, &summary), pack, [added.path(), current.path()], &mut backup)?;
                included = included::bundle_entries(&git)?;
            }
        }
        let entries = |dir: &Path| -> Vec<(PathBuf, PathBuf)> {
            files::names_in(dir).into_iter().map(|name| (name.clone().into(), dir.join(name))).collect()
        };
        let new_chunks = self.scratch()?;
        let mut sent = NewChunks::create(&new_chunks.path().join("chunks"), &pack.have).map_err(failed)?;
        let cargo = self.bundle_file(&pack.cargo)?;
        self.pack_bundle(&pack.cargo, &entries(added.path()))?;
        backup.added = sent.add_archive(&cargo).map_err(failed)?;
        self.pack_bundle(&pack.cargo, &[entries(current.path()), included].concat())?;
        backup.current = sent.add_archive(&cargo).map_err(failed)?;
        sent.file.flush().and_then(|()| fs::rename(new_chunks.path().join("chunks"), cargo)).map_err(failed)?;
        Ok(backup)
    }

    /// The keeper and the agent may be writing, and a file that grows while it is archived would spoil the archive.
    fn copy_session(&self, files: &SessionFiles, to: &Path) -> Result<Summary> {
        let private::Private { stored, journal_offset, .. } = files.load()?;
        let summary = stored.ledger.summary.clone();
        let env = stored.config.env_under(summary.account.as_deref(), self.env, None);
        let exports = self.scratch()?;
        let mut parts = conversation::bundle_entries(&stored, &env, exports.path())?;
        parts.push(("session/attachments".into(), files.dir.join("attachments")));
        let copy = SessionFiles { dir: to.join("session"), ..files.clone() };
        let write = || {
            files::private_dir(&copy.dir)?;
            io::copy(
                &mut File::open(files.journal())?.take(journal_offset),
                &mut files::open_private(&copy.journal())?,
            )?;
            files::open_private(&copy.private())?.write_all(&private::encode(stored, journal_offset))?;
            for (name, source) in parts {
                let below = included::files_below(&source).into_iter().map(|it| (name.join(&it), source.join(it)));
                for (name, source) in below.chain([(name.clone(), source.clone())]) {
                    if source.symlink_metadata().is_ok_and(|it| it.is_file()) {
                        to.join(&name).parent().map_or(Ok(()), files::private_dir)?;
                        fs::copy(source, to.join(name))?;
                    }
                }
            }
            Ok(())
        };
        write().map_err(failed).map(|()| summary)
    }

    fn pack_worktree(
        &self,
        git: &Git,
        (files, summary): (&SessionFiles, &Summary),
        pack: &PackBackup,
        [added, current]: [&Path; 2],
        backup: &mut PackedBackup,
    ) -> Result<()> {
        let quarantine = Quarantine::new(&files.dir)?;
        let manifest = self.bundle_manifest(git, files, summary, &quarantine)?;
        fs::write(current.join(MANIFEST_FILE), json::line(&manifest)).map_err(failed)?;
        let (objects, snapshots) = manifest.objects_and_snapshots();
        backup.base = Some(manifest.base.clone()).filter(|_| pack.leaves_out_base && pack.objects.is_empty());
        if objects.iter().chain(&snapshots).all(|id| pack.objects.contains(id)) {
            backup.objects.clone_from(&pack.objects);
            return Ok(());
        }
        let except: Vec<String> = pack.objects.iter().chain(&backup.base).cloned().collect();
        let folder = added.join(format!("git-{:012}", pack.number));
        files::private_dir(&folder).map_err(failed)?;
        let wanted = Wanted { objects: &objects, base: &manifest.base, except: &except, partial: None };
        backup.objects = quarantine.reader(git).pack_increment(&wanted, &snapshots, &folder)?;
        Ok(())
    }
}

/// A file that gets each chunk once, unless the host has it.
struct NewChunks {
    file: BufWriter<File>,
    known: HashSet<String>,
}

impl NewChunks {
    fn create(path: &Path, known: &[String]) -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(files::open_private(path)?), known: known.iter().cloned().collect() })
    }

    /// Returns all of its chunks. They leave its end mark out, so that another archive can follow.
    fn add_archive(&mut self, path: &Path) -> io::Result<Vec<BackupChunk>> {
        let file = File::open(path)?;
        let mut cuts = vec![0];
        let mut archive = tar::Archive::new(&file);
        for entry in archive.entries_with_seek()?.raw(true) {
            let entry = entry?;
            let start = entry.raw_file_position();
            cuts.extend([start, start + entry.header().entry_size()?.next_multiple_of(TAR_BLOCK_BYTES)]);
        }
        let mut chunks = Vec::new();
        for (&start, &end) in cuts.iter().zip(&cuts[1..]) {
            for offset in (start..end).step_by(BACKUP_CHUNK_BYTES as usize) {
                let bytes = BACKUP_CHUNK_BYTES.min(end - offset);
                let mut chunk = vec![0; bytes as usize];
                file.read_exact_at(&mut chunk, offset)?;
                let hash = hash::of_bytes(&chunk);
                if self.known.insert(hash.clone()) {
                    self.file.write_all(&chunk)?;
                }
                chunks.push(BackupChunk { hash, bytes });
            }
        }
        Ok(chunks)
    }
}
