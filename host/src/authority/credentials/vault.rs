//! Keeps secrets in the OS keyring, or in 0600 files where there is none.

use std::path::{Path, PathBuf};

use drover_protocol::domain::access::{Secret, SecretStorage};
use drover_protocol::{Code, Error, Result};
use drover_system::{files, hash, log};

use crate::store::HostId;

const SERVICE: &str = "drover";

/// One secret's place.
pub struct Slot {
    /// A secret is put under the first. The others are those of the host's former ids.
    accounts: Vec<String>,
    pub file: PathBuf,
}

impl Slot {
    /// The host's id keeps the secrets of two homes apart in one keyring.
    pub fn new(home: &Path, host: &HostId, name: &str) -> Self {
        let file = home.join("secrets").join(format!("1-{}", &hash::of_bytes(name.as_bytes())[..16]));
        Self { accounts: host.all().map(|id| format!("{name} ({id})")).collect(), file }
    }

    /// Returns where the secret is, with a warning if that is not the keyring.
    pub async fn put(self, secret: Secret) -> Result<(SecretStorage, Option<String>)> {
        log::learn_secret(&secret.0);
        in_thread(move || match entry(&self.accounts[0]).and_then(|entry| entry.set_password(&secret.0)) {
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
        in_thread(move || match kept_in {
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
        in_thread(move || match kept_in {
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
