//! A host's files as one archive, and that archive's way over a link into a staging folder.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use drover_protocol::domain::access::SecretStorage;
use drover_protocol::{Error, Result};
use drover_system::files::{self, Scratch};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use crate::authority::credentials::vault::Vault;
use crate::features::notify;
use crate::server::gate_link::broken;
use crate::store::placement::{self, HOST_FILES, Placement, SECRETS};
use crate::store::{Entry, HostId, Store};

const STEP_BYTES: usize = 64 << 10;
/// A link that carries nothing for this long is given up, which lets the host start again.
const STEP_TIMEOUT: Duration = Duration::from_secs(60);

fn failed(cause: io::Error) -> Error {
    Error::io("copy the host's files", cause)
}

/// A file with no name, so that no crash leaves it behind.
pub struct Archive {
    file: File,
    pub bytes: u64,
}

impl Archive {
    fn build(dir: &Path, fill: impl FnOnce(&mut tar::Builder<File>) -> io::Result<()>) -> Result<Self> {
        let build = || {
            let mut builder = tar::Builder::new(tempfile::tempfile_in(dir)?);
            fill(&mut builder)?;
            let mut file = builder.into_inner()?;
            let bytes = file.stream_position()?;
            file.rewind().map(|()| Self { file, bytes })
        };
        build().map_err(failed)
    }

    pub fn of_files(dir: &Path, paths: &[PathBuf]) -> Result<Self> {
        Self::build(dir, |builder| {
            paths.iter().try_for_each(|path| builder.append_path_with_name(path, path.file_name().unwrap_or_default()))
        })
    }

    /// The host of `home`, which is not running. `there` is the placement that it will have.
    pub async fn of_host(home: &Path, there: &Placement) -> Result<Self> {
        let is_homeward = *there == Placement::Here;
        let mut loose = vec![(PathBuf::from(placement::FILE), there.to_bytes())];
        // Closing the store moves its logs into the databases.
        let secrets = secrets_of_host(&Store::open(home)?)?;
        let vault = Vault::new(home, Rc::new(HostId::open(home, || Ok(Vec::new()))?), !is_homeward, None);
        // What the laptop had in its keyring is still there.
        for (name, kept_in) in
            secrets.into_iter().filter(|(_, kept_in)| !is_homeward || *kept_in == SecretStorage::File)
        {
            let slot = vault.slot(&name);
            let path = Path::new(SECRETS).join(slot.file.file_name().unwrap_or_default());
            let secret = slot.get(kept_in).await.map_err(|error| Error {
                message: format!("can't take the secret of {name} along: {error}"),
                ..error
            })?;
            loose.push((path, secret.0.into_bytes()));
        }
        Self::build(home, |builder| {
            for name in HOST_FILES {
                match home.join(name) {
                    path if path.is_dir() => builder.append_dir_all(name, path)?,
                    path if path.exists() => builder.append_path_with_name(path, name)?,
                    _ => {}
                }
            }
            for (path, content) in loose {
                let mut header = tar::Header::new_gnu();
                header.set_size(content.len() as u64);
                header.set_mode(0o600);
                builder.append_data(&mut header, path, &content[..])?;
            }
            Ok(())
        })
    }

    /// `report` gets the bytes so far.
    pub async fn send(self, link: &mut (impl AsyncWrite + Unpin), report: impl Fn(u64)) -> Result<()> {
        copy(&mut tokio::fs::File::from_std(self.file), link, self.bytes, report, (failed, broken)).await
    }

    pub async fn receive(
        dir: &Path,
        link: &mut (impl AsyncRead + Unpin),
        bytes: u64,
        report: impl Fn(u64),
    ) -> Result<Self> {
        let mut file = tokio::fs::File::from_std(tempfile::tempfile_in(dir).map_err(failed)?);
        copy(link, &mut file, bytes, report, (broken, failed)).await?;
        let mut file = file.into_std().await;
        file.rewind().map(|()| Self { file, bytes }).map_err(failed)
    }

    /// It comes from another machine, so only plain files are taken.
    pub fn unpack(self, folder: &Path) -> Result<()> {
        let unpack = || {
            files::private_dir(folder)?;
            for entry in tar::Archive::new(self.file).entries()? {
                let mut entry = entry?;
                if entry.header().entry_type().is_file() {
                    entry.unpack_in(folder)?;
                }
            }
            files::sync_disk(folder)
        };
        unpack().map_err(failed)
    }

    /// The staging folder appears whole or not at all, and only if this drover can open what is in it.
    pub fn stage(self, home: &Path, move_id: &str) -> Result<()> {
        let staged = placement::staging_folder(home, move_id)?;
        // A move's id starts with its host's. That host runs elsewhere, so its earlier moves to here have all failed.
        let is_of_same_host = |other: &String| other.split('-').next() == move_id.split('-').next();
        for earlier in placement::staged_moves(home).into_iter().filter(is_of_same_host) {
            placement::remove(&placement::staging_folder(home, &earlier)?).map_err(failed)?;
        }
        for draft in files::names_in(home).into_iter().filter(|name| name.ends_with(".tmp")) {
            placement::remove(&home.join(draft)).map_err(failed)?;
        }
        let draft = Scratch::new(home).map_err(failed)?;
        self.unpack(draft.path())?;
        let destination = match Placement::read(draft.path())? {
            Some(Placement::OnBox { machine, .. }) => machine,
            _ => "its laptop".to_owned(),
        };
        Store::open(draft.path())?.audit(Entry {
            kind: "host_moved",
            detail: &format!("to {destination}"),
            ..Entry::default()
        })?;
        let commit = || {
            files::sync_disk(draft.path())?;
            fs::rename(draft.path(), &staged)?;
            files::sync_parent(&staged)
        };
        commit().map_err(failed)
    }
}

/// The secrets that a host needs while its laptop is away, by the name of their slot.
fn secrets_of_host(store: &Store) -> Result<Vec<(String, SecretStorage)>> {
    let targets = store.targets()?.into_iter().filter(|target| target.on_host);
    Ok(targets.map(|target| (target.name, target.kept_in)).chain(notify::secrets(store)?).collect())
}

type Blame = fn(io::Error) -> Error;

/// The two functions make the errors of the reader and of the writer.
async fn copy(
    reader: &mut (impl AsyncRead + Unpin),
    writer: &mut (impl AsyncWrite + Unpin),
    bytes: u64,
    report: impl Fn(u64),
    (of_reader, of_writer): (Blame, Blame),
) -> Result<()> {
    let mut buffer = vec![0; STEP_BYTES];
    let mut done = 0;
    while done < bytes {
        let piece = &mut buffer[..usize::try_from(bytes - done).unwrap_or(STEP_BYTES).min(STEP_BYTES)];
        timeout(STEP_TIMEOUT, reader.read_exact(piece)).await.map_err(broken)?.map_err(of_reader)?;
        timeout(STEP_TIMEOUT, writer.write_all(piece)).await.map_err(broken)?.map_err(of_writer)?;
        done += piece.len() as u64;
        report(done);
    }
    writer.flush().await.map_err(of_writer)
}
