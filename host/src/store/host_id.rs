//! What tells this host from others, in the keyring and in the sessions that it owns. It is a file of its own,
//! so that it outlasts a lost database and any change of the machine's name.

use std::path::Path;

use drover_protocol::format::json;
use drover_protocol::{Code, Error, Result};
use drover_system::{clock, files, hash, identity};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

pub(super) const FILE: &str = "host.id";
const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct HostId {
    version: u32,
    pub id: String,
    /// The ids that this home had before it stored one.
    former_ids: Vec<String>,
    /// It never leaves the host, so no machine can foresee an id that is derived with it.
    salt: String,
}

impl HostId {
    /// `local_owners` gives the owners of the sessions that began in this home, all of which were this host.
    pub fn open(home: &Path, local_owners: impl FnOnce() -> Result<Vec<String>>) -> Result<Self> {
        let path = home.join(FILE);
        let stored = std::fs::read(&path).ok().and_then(|bytes| json::parse::<Self>(&bytes).ok());
        let mut own = stored.clone().unwrap_or_else(|| Self::first(home));
        if own.version > VERSION {
            let message =
                format!("{} has version {}, and this drover reads up to {VERSION}", path.display(), own.version);
            return Err(Error::new(Code::NewerFormat, message).hint("upgrade drover"));
        }
        if stored.is_none() {
            for owner in local_owners()? {
                if !own.is_own(&owner) {
                    own.former_ids.push(owner);
                }
            }
            files::replace(&path, &json::line(&own)).map_err(|cause| Error::io("store the host's id", cause))?;
        }
        Ok(own)
    }

    /// None for a home that has none.
    pub fn of(home: &Path) -> Option<String> {
        Some(json::parse::<Self>(&std::fs::read(home.join(FILE)).ok()?).ok()?.id)
    }

    /// Shows that this host has made `message`, in 32 hex digits.
    pub fn sign(&self, message: &[u8]) -> String {
        let Ok(mac) = Hmac::<Sha256>::new_from_slice(self.salt.as_bytes()) else { unreachable!("HMAC takes any key") };
        hash::hex(&mac.chain_update(message).finalize().into_bytes()[..16])
    }

    /// The id that a home has derived from its machine and its path so far.
    fn first(home: &Path) -> Self {
        let place = format!("{} {}", identity::machine().id, home.display());
        Self {
            version: VERSION,
            id: hash::of_bytes(place.as_bytes())[..16].to_owned(),
            former_ids: Vec::new(),
            salt: format!("{:020x}{:020x}", clock::random(), clock::random()),
        }
    }

    /// The present id, then the former ones.
    pub fn all(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.id).chain(&self.former_ids).map(String::as_str)
    }

    pub fn is_own(&self, id: &str) -> bool {
        self.all().any(|own| own == id)
    }

    /// A ULID that is the same whenever this host makes it of the same seed. Its time is that of `like`.
    pub fn derive(&self, like: &str, seed: &str) -> String {
        let time = ulid::Ulid::from_string(like).map_or(0, |id| id.timestamp_ms());
        clock::derived_id(time, &format!("{} {seed}", self.salt))
    }
}
