//! Keeps secrets in the OS keyring, or in 0600 files where there is none.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use drover_protocol::domain::access::{Secret, SecretStorage};
use drover_protocol::{Code, Error, Result};
use drover_system::{files, hash, log};

use crate::store::HostId;
use crate::store::placement::SECRETS;

const SERVICE: &str = "drover";

pub struct Vault {
    folder: PathBuf,
    host_id: Rc<HostId>,
    /// Not on a box, where nobody is there to unlock one.
    uses_keyring: bool,
    /// On a laptop that has joined another's host: that host's id.
    joined: Option<String>,
}

/// One secret's place.
pub struct Slot {
    /// A secret is put under the first. The others are those of the host's former ids. With none, it is in its file.
    accounts: Vec<String>,
    pub file: PathBuf,
}

impl Vault {
    pub fn new(home: &Path, host_id: Rc<HostId>, uses_keyring: bool, joined: Option<String>) -> Self {
        Self { folder: home.join(SECRETS), host_id, uses_keyring, joined }
    }

    /// The host's id keeps the secrets of two homes apart in one keyring.
    pub fn slot(&self, name: &str) -> Slot {
        let name = self.joined.as_ref().map_or_else(|| name.to_owned(), |host| format!("{name} of {host}"));
        let file = self.folder.join(format!("1-{}", &hash::of_bytes(name.as_bytes())[..16]));
        let ids = self.host_id.all().filter(|_| self.uses_keyring);
        Slot { accounts: ids.map(|id| format!("{name} ({id})")).collect(), file }
    }
}

impl Slot {
    fn place(&self, kept_in: SecretStorage) -> SecretStorage {
        if self.accounts.is_empty() { SecretStorage::File } else { kept_in }
    }

    fn put_in_keyring(&self, secret: &Secret) -> Result<(), String> {
        let account = self.accounts.first().ok_or("the host is on a box")?;
        entry(account).and_then(|entry| entry.set_password(&secret.0)).map_err(|cause| cause.to_string())
    }

    /// Returns where the secret is, with a warning if that is not the keyring.
    pub async fn put(self, secret: Secret) -> Result<(SecretStorage, Option<String>)> {
        log::learn_secret(&secret.0);
        in_thread(move || match self.put_in_keyring(&secret) {
            Ok(()) => Ok((SecretStorage::Keyring, None)),
            Err(cause) => {
                let written = self
                    .file
                    .parent()
                    .map_or(Ok(()), files::private_dir)
                    .and_then(|()| files::replace(&self.file, secret.0.as_bytes()));
                written.map_err(|cause| Error::io("store the secret", cause))?;
                let warning = format!(
                    "no keyring can be used, so the secret is in {}, which only you can read ({cause})",
                    self.file.display()
                );
                Ok((SecretStorage::File, Some(warning)))
            }
        })
        .await
    }

    pub async fn get(self, kept_in: SecretStorage) -> Result<Secret> {
        in_thread(move || match self.place(kept_in) {
            SecretStorage::File => {
                std::fs::read_to_string(&self.file).map(Secret).map_err(|cause| Error::io("read the secret", cause))
            }
            SecretStorage::Keyring => {
                for account in &self.accounts {
                    match entry(account).and_then(|entry| entry.get_password()) {
                        Err(keyring::Error::NoEntry) => {}
                        found => return found.map(Secret).map_err(keyring_failure),
                    }
                }
                Err(Error::new(Code::Io, format!("the keyring has no entry {:?} for {SERVICE}", self.accounts[0]))
                    .hint("remove what it was the secret of, and add that again"))
            }
        })
        .await
        .inspect(|secret| log::learn_secret(&secret.0))
    }

    pub async fn remove(self, kept_in: SecretStorage) -> Result<()> {
        in_thread(move || match self.place(kept_in) {
            SecretStorage::File if !self.file.exists() => Ok(()),
            SecretStorage::File => {
                std::fs::remove_file(&self.file).map_err(|cause| Error::io("remove the secret", cause))
            }
            SecretStorage::Keyring => self.accounts.iter().try_for_each(|account| {
                match entry(account).and_then(|entry| entry.delete_credential()) {
                    Ok(()) | Err(keyring::Error::NoEntry) => Ok(()),
                    Err(cause) => Err(keyring_failure(cause)),
                }
            }),
        })
        .await
    }
}

fn entry(account: &str) -> keyring::Result<keyring::Entry> {
    keyring::Entry::new(SERVICE, account)
}

fn keyring_failure(cause: keyring::Error) -> Error {
    Error::new(Code::Io, format!("can't use the keyring: {cause}"))
        .hint("unlock it; if the host was started outside your desktop, run drover shutdown there")
}

/// A keyring may wait for the user to unlock it, which must not block the host's thread.
async fn in_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| Error::io("use the keyring", cause))?
}
