//! A scratch folder for the objects that drover makes. Those of a snapshot that is given up, or that is only
//! looked at, never reach the repository.

use std::fs::{self, File, Metadata, Permissions, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use drover_system::files::{self, Scratch};
use drover_system::folder::Folder;

use super::{Git, lines, object_id, quoted};

/// The objects that drover adds have these nanoseconds in their time. A git command that would write an object
/// which is there already sets its time instead. So the mark shows that nobody else has stored this content.
const MARK_NANOS: u32 = 271_828_000;

pub(super) fn is_marked(object: &Metadata) -> bool {
    object.mtime_nsec() == i64::from(MARK_NANOS)
}

pub(super) fn loose_path(id: &str) -> String {
    format!("{}/{}", id.get(..2).unwrap_or_default(), id.get(2..).unwrap_or_default())
}

fn failed(cause: io::Error) -> Error {
    Error::io("store a snapshot of the files", cause)
}

pub struct Quarantine {
    scratch: Scratch,
}

impl Quarantine {
    pub fn new(parent: &Path) -> Result<Self> {
        let quarantine = Self { scratch: Scratch::new(parent).map_err(failed)? };
        files::private_dir(&quarantine.objects().join("pack")).map_err(failed).map(|()| quarantine)
    }

    fn objects(&self) -> PathBuf {
        self.scratch.path().join("objects")
    }

    /// A new folder that goes with it.
    pub(super) fn folder(&self) -> Result<PathBuf> {
        let folder = self.scratch.path().join(clock::new_id());
        files::private_dir(&folder).map_err(failed).map(|()| folder)
    }

    /// Git that sees none of the repository's objects, so that it can't touch their times and remove their marks.
    pub(super) fn writer(&self, git: &Git) -> Git {
        let git = git.with("GIT_OBJECT_DIRECTORY", self.objects()).with("GIT_ALTERNATE_OBJECT_DIRECTORIES", "");
        git.without_fetching().writing_in(&self.objects())
    }

    /// Git that sees these objects beside the repository's.
    pub fn reader(&self, git: &Git) -> Git {
        let alternate = quoted(self.objects().as_os_str().as_bytes());
        git.with("GIT_ALTERNATE_OBJECT_DIRECTORIES", alternate).seeing(&self.objects())
    }

    pub(super) fn write_blob(&self, git: &Git, content: &[u8]) -> Result<String> {
        self.writer(git).call(&["hash-object", "-w", "--stdin"]).input(content).text()
    }

    /// As loose objects, whatever their size.
    pub(super) fn unpack(&self, git: &Git, pack: File) -> Result<()> {
        self.writer(git).call(&["unpack-objects", "-q"]).reading(pack).bytes().map(drop)
    }

    /// Gives the repository the objects that it lacks, and points these refs at theirs.
    pub(super) fn keep(&self, git: &Git, refs: &[(String, String)]) -> Result<()> {
        let owner = git.for_own_refs()?.without_fetching();
        let store = owner.object_folder()?;
        let _lock = owner.lock_objects(&store, File::try_lock_shared)?;
        let missing = owner.missing(&self.ids()?)?;
        let verified =
            if git.is_confined() && !owner.is_confined() { self.verify(git, &owner, &missing)? } else { None };
        let source = verified.as_ref().unwrap_or(self);
        let ids = verified.as_ref().map_or(Ok(missing), Self::ids)?;
        source.copy_to(&store, &ids, !owner.is_confined()).map_err(failed)?;
        let order = |(name, id): &(String, String)| Ok(format!("update {name}\0{}\0\0", object_id(id)?));
        let orders = refs.iter().map(order).collect::<Result<String>>()?;
        let owner = owner.to_the_end().without_hooks();
        owner.call(&["update-ref", "-z", "--stdin"]).input(orders.as_bytes()).bytes().map(drop)
    }

    fn ids(&self) -> Result<Vec<String>> {
        let names = Folder::open(&self.objects()).map_err(failed)?.files();
        Ok(names.iter().map(|name| name.replacen('/', "", 1)).filter(|id| object_id(id).is_ok()).collect())
    }

    /// What a sandbox has written goes through a pack, so that git works out each id anew.
    fn verify(&self, inside: &Git, outside: &Git, ids: &[String]) -> Result<Option<Self>> {
        if ids.is_empty() {
            return Ok(None);
        }
        let pack = self.folder()?.join("pack");
        let writer = self.writer(inside);
        let packing = writer.call(&["pack-objects", "--stdout", "--quiet", "--window=0", "--compression=0"]);
        packing.input(&lines(ids)).writing(File::create(&pack).map_err(failed)?).bytes()?;
        let verified = Self::new(self.scratch.path())?;
        verified.unpack(outside, File::open(&pack).map_err(failed)?).map(|()| Some(verified))
    }

    /// They get the permissions of the store itself, which a group may share.
    fn copy_to(&self, store: &Path, ids: &[String], is_trusted: bool) -> io::Result<()> {
        let source = Folder::open(&self.objects())?;
        let target = Folder::open(store)?;
        let permissions = store.metadata()?.permissions();
        let marked = UNIX_EPOCH + Duration::new((clock::now() / 1000).saturating_sub(1), MARK_NANOS);
        for name in ids.iter().map(|id| loose_path(id)).filter(|name| target.read(name).is_err()) {
            let folder = store.join(&name[..2]);
            if fs::create_dir(&folder).is_ok() && is_trusted {
                fs::set_permissions(&folder, permissions.clone())?;
            }
            let draft = format!("{}/tmp_obj_{}", &name[..2], clock::new_id());
            let copied = target.create(&draft).and_then(|mut copy| {
                io::copy(&mut source.read(&name)?, &mut copy)?;
                copy.set_modified(marked)?;
                let _ = copy.set_permissions(Permissions::from_mode(permissions.mode() & 0o444));
                target.rename(&draft, &name)
            });
            copied.inspect_err(|_| drop(target.remove(&draft)))?;
        }
        Ok(())
    }
}

impl Git {
    pub(super) fn object_folder(&self) -> Result<PathBuf> {
        self.path_of("objects")?.canonicalize().map_err(|cause| Error::io("find git's objects", cause))
    }

    /// A session holds this lock shared, from finding an object in the store until a ref points at it. To delete
    /// objects, it has to be held exclusively.
    pub(super) fn lock_objects(&self, store: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> Result<File> {
        let folder = File::open(store.join(".")).map_err(|cause| Error::io("open git's objects", cause))?;
        let began = Instant::now();
        while let Err(TryLockError::WouldBlock) = try_lock(&folder) {
            self.require_wanted()?;
            if began.elapsed() > self.limit {
                return Err(Error::new(Code::InUse, format!("another process keeps {} locked", store.display())));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(folder)
    }

    fn missing(&self, ids: &[String]) -> Result<Vec<String>> {
        let found = self.call(&["cat-file", "--batch-check", "--buffer"]).input(&lines(ids)).text()?;
        // git reports the empty tree even if it is not stored, but `git fsck` wants it on disk.
        let missing = |line: &str| Some(line.strip_suffix(" missing").or(line.strip_suffix(" tree 0"))?.to_owned());
        Ok(found.lines().filter_map(missing).collect())
    }
}
