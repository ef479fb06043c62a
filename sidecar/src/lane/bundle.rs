//! A bundle is a tar file that the host copies from one machine to another, piece by piece. The wire and the folder
//! on disk call it `cargo`.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use drover_protocol::sidecar::{
    Bytes, CARGO_PIECE_BYTES, OpenRepo, PackCommit, Packed, ReadCargo, RepoContents, WriteCargo,
};
use drover_protocol::{Code, Error, Result};
use drover_system::files::{self, Scratch};
use drover_system::{clock, identity};

use super::{LaneStore, included};
use crate::git::pack::Wanted;
use crate::git::{Git, Repository, object_id};
use crate::link::start;

/// A bundle this old was left by a host that died.
const STALE_BUNDLE_AGE: Duration = Duration::from_secs(24 * 60 * 60);

impl LaneStore<'_> {
    pub(super) fn bundle_file(&self, bundle: &str) -> Result<PathBuf> {
        if !clock::is_id(bundle) {
            return Err(Error::new(Code::BadRequest, "a bundle is named by a ULID, in capitals"));
        }
        Ok(self.folder("cargo")?.join(bundle))
    }

    pub(super) fn scratch(&self) -> Result<Scratch> {
        Scratch::new(&self.folder("cargo")?).map_err(|cause| Error::io("make room for a bundle", cause))
    }

    /// Makes a bundle of these files and folders, each under its name.
    pub(super) fn pack_bundle(&self, bundle: &str, parts: &[(PathBuf, PathBuf)]) -> Result<Packed> {
        let path = self.bundle_file(bundle)?;
        let scratch = self.scratch()?;
        let draft = scratch.path().join("draft");
        let write = || {
            let mut archive = tar::Builder::new(io::BufWriter::new(files::open_private(&draft)?));
            archive.follow_symlinks(false);
            for (name, source) in parts {
                if source.symlink_metadata()?.is_dir() {
                    archive.append_dir_all(name, source)?;
                } else {
                    archive.append_path_with_name(source, name)?;
                }
            }
            archive.into_inner()?.into_inner()?;
            fs::rename(&draft, &path)?;
            io::Result::Ok(Packed { bytes: path.metadata()?.len() })
        };
        write().map_err(|cause| Error::io("pack the bundle", cause))
    }

    /// Another machine made the bundle, so only the files that the user includes may be links.
    pub(super) fn unpack_bundle(&self, bundle: &str) -> Result<Scratch> {
        let path = self.bundle_file(bundle)?;
        let scratch = self.scratch()?;
        let read = || {
            for entry in tar::Archive::new(io::BufReader::new(File::open(&path)?)).entries()? {
                let mut entry = entry?;
                let kind = entry.header().entry_type();
                let is_included = entry.path()?.parent().is_some_and(|parent| parent.starts_with(included::FOLDER));
                if kind.is_file() || kind.is_dir() || kind.is_gnu_sparse() || (kind.is_symlink() && is_included) {
                    entry.unpack_in(scratch.path())?;
                }
            }
            io::Result::Ok(())
        };
        read().map_err(|cause| Error::io("unpack the bundle", cause)).map(|()| scratch)
    }

    /// Gives a repository the commits in this bundle, if there is any.
    pub(super) fn take_commits(&self, git: &Git, bundle: Option<&str>) -> Result<Option<Scratch>> {
        let unpacked = bundle.map(|bundle| self.unpack_bundle(bundle)).transpose()?;
        if let Some(folder) = &unpacked {
            git.unpack(&folder.path().join("git"))?;
        }
        Ok(unpacked)
    }

    pub fn pack_commit(&self, pack: &PackCommit) -> Result<Packed> {
        let git = self.git(&pack.dir);
        let scratch = self.scratch()?;
        let commit = &object_id(&pack.commit)?.to_owned();
        let partial = pack.partial.as_ref();
        if partial.is_some() {
            git.fetch_files_of(commit, self.scratch()?.path())?;
        }
        git.pack(
            &Wanted { objects: std::slice::from_ref(commit), base: commit, except: &pack.except, partial },
            scratch.path(),
        )?;
        let mut parts = vec![("git".into(), scratch.path().to_owned())];
        if pack.with_included {
            parts.extend(included::bundle_entries(&git)?);
        }
        self.pack_bundle(&pack.cargo, &parts)
    }

    pub fn read_bundle(&self, read: &ReadCargo) -> Result<Bytes> {
        let path = self.bundle_file(&read.cargo)?;
        let mut piece = Vec::new();
        let outcome = File::open(path).and_then(|mut file| {
            file.seek(SeekFrom::Start(read.offset))?;
            file.take(CARGO_PIECE_BYTES).read_to_end(&mut piece)
        });
        outcome.map_err(|cause| Error::io("read the bundle", cause)).map(|_| Bytes::new(&piece))
    }

    pub fn write_bundle(&self, write: &WriteCargo) -> Result<()> {
        let path = self.bundle_file(&write.cargo)?;
        let piece = write.bytes.decode()?;
        let written = files::open_private(&path).and_then(|file| file.write_all_at(&piece, write.offset));
        written.map_err(|cause| Error::io("store the bundle", cause))
    }

    pub fn drop_bundle(&self, bundle: &str) -> Result<()> {
        let _ = fs::remove_file(self.bundle_file(bundle)?);
        let is_old = |path: &Path| {
            path.metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > STALE_BUNDLE_AGE))
        };
        let folder = self.folder("cargo")?;
        for path in files::names_in(&folder).iter().map(|name| folder.join(name)).filter(|path| is_old(path)) {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
        Ok(())
    }

    pub fn open_repo(&self, OpenRepo { project_id, dir }: OpenRepo) -> Result<RepoContents> {
        let format = if object_id(&project_id)?.len() == 64 { &["--object-format=sha256"][..] } else { &[] };
        let _lock = self.lock("repo", &project_id)?;
        let is_ours = dir.is_none();
        let path = match dir {
            Some(dir) => identity::home().join(dir.strip_prefix("~/").unwrap_or(&dir)),
            None => self.folder("repos")?.join(format!("{}.git", &project_id[..16])),
        };
        let is_new = !path.exists();
        // A sidecar may have died while it made the copy.
        if is_new || is_ours && !self.git(&path).with("GIT_DIR", &path).succeeds(&["rev-parse", "--git-dir"]) {
            let args = [&["init", "--quiet"][..], format, if is_ours { &["--bare"] } else { &[] }].concat();
            self.git(&self.store.root).call(&args).arg("--").arg(&path).bytes()?;
        }
        let git = self.git(start::folder(Some(path.to_string_lossy().into_owned()))?).top()?;
        if let Some(kind) = is_ours.then_some(Repository::Copy).or(is_new.then_some(Repository::Clone)).or(git.kind()) {
            git.configure_as(kind)?;
        }
        let repo = git.dir.to_string_lossy().into_owned();
        let commits = git.latest_commits()?;
        if !is_ours && !commits.is_empty() && !git.has_commit(&project_id) && !git.path_of("shallow")?.exists() {
            return Err(Error::new(Code::NoRepo, format!("{repo} holds another project")).hint(
                "name a clone of the same repository; run, move and rescue also take a folder that doesn't exist yet",
            ));
        }
        Ok(RepoContents { repo, commits, partial: git.partial_history()? })
    }
}
