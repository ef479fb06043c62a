//! Whether a server's key is the one that `known_hosts` has for it.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_protocol::host::Progress;
use drover_protocol::{Code, Error, Result};
use hmac::{Hmac, KeyInit, Mac};
use russh::keys::{Algorithm, HashAlg, PublicKey, parse_public_key_base64};

use super::settings::{NewKey, Settings};
use crate::sign_in::{self, SignIn};
use drover_protocol::text::pattern;

struct Entry {
    place: String,
    key: PublicKey,
    is_revoked: bool,
}

/// The entries for one host.
pub struct KnownHosts {
    host: String,
    entries: Vec<Entry>,
    new_key: NewKey,
    file_for_new_keys: Option<PathBuf>,
}

impl KnownHosts {
    pub fn read(settings: &Settings) -> Result<Self> {
        let host = settings.known_as.clone();
        let mut entries = Vec::new();
        for file in settings.user_known_hosts.iter().chain(&settings.global_known_hosts) {
            match fs::read(file) {
                Ok(text) => entries.extend(parse(&String::from_utf8_lossy(&text), file, &host)),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => return Err(Error::io(format!("read {}", file.display()), cause)),
            }
        }
        Ok(Self {
            host,
            entries,
            new_key: settings.new_key,
            file_for_new_keys: settings.user_known_hosts.first().cloned(),
        })
    }

    /// A server has keys of several kinds, and must be asked for one that we know.
    pub fn has_kind(&self, kind: &Algorithm) -> bool {
        let mut kinds = self.entries.iter().filter(|entry| !entry.is_revoked).map(|entry| entry.key.algorithm());
        kinds.any(|known| known == *kind || (known.is_rsa() && kind.clone().is_rsa()))
    }

    pub async fn check(&self, key: &PublicKey, sign_in: &SignIn) -> Result<()> {
        let host = &self.host;
        let name = &sign_in.name;
        let shown = format!("{} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256));
        let is_same = |entry: &&Entry| entry.key.key_data() == key.key_data();
        if let Some(entry) = self.entries.iter().filter(is_same).find(|entry| entry.is_revoked) {
            return Err(sign_in::host_key_changed(
                name,
                &format!("{host} has {shown}\nit is revoked in {}", entry.place),
            ));
        }
        if self.entries.iter().any(|entry| is_same(&entry)) {
            return Ok(());
        }
        if let Some(entry) = self.entries.iter().find(|entry| !entry.is_revoked) {
            return Err(sign_in::host_key_changed(
                name,
                &format!("{host} now has {shown}\nthe old key is in {}", entry.place),
            ));
        }
        let unknown = format!("The host key of {host} is not known yet: {shown}");
        match self.new_key {
            NewKey::Accept => {}
            NewKey::Refuse => {
                return Err(Error::new(Code::NeedsSignIn, format!("can't trust {name}\n{unknown}"))
                    .hint("StrictHostKeyChecking is on, so add the key to known_hosts yourself"));
            }
            NewKey::Ask => {
                let answer = sign_in.ask(&format!("{unknown}\nTrust it and connect (yes/no)?"), false).await?;
                if !answer.trim().eq_ignore_ascii_case("yes") {
                    return Err(sign_in::needed(name, &unknown));
                }
            }
        }
        if let Some(file) = &self.file_for_new_keys {
            let text = match append_key(file, host, key) {
                Ok(()) => format!("Added the key of {host} to {}", file.display()),
                Err(cause) => format!("Can't add the key of {host} to {}: {cause}", file.display()),
            };
            sign_in.user.tell(Progress::Notice { text });
        }
        Ok(())
    }
}

fn parse(text: &str, file: &Path, host: &str) -> Vec<Entry> {
    let entry = |(index, line): (usize, &str)| {
        let mut fields = line.split_whitespace().peekable();
        let is_revoked = fields.next_if_eq(&"@revoked").is_some();
        fields.next().filter(|hosts| !hosts.starts_with(['#', '@']) && names(hosts, host))?;
        let key = parse_public_key_base64(fields.nth(1)?).ok()?;
        Some(Entry { place: format!("{}:{}", file.display(), index + 1), key, is_revoked })
    };
    text.trim_start_matches('\u{feff}').lines().enumerate().filter_map(entry).collect()
}

fn names(hosts: &str, host: &str) -> bool {
    let Some(hashed) = hosts.strip_prefix("|1|") else {
        return pattern::fits_list(hosts.to_lowercase().split(','), &host.to_lowercase());
    };
    let verified = hashed.split_once('|').and_then(|(salt, hash)| {
        let mac = Hmac::<sha1::Sha1>::new_from_slice(&BASE64_STANDARD.decode(salt).ok()?).ok()?;
        mac.chain_update(host).verify_slice(&BASE64_STANDARD.decode(hash).ok()?).ok()
    });
    verified.is_some()
}

fn append_key(file: &Path, host: &str, key: &PublicKey) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(file.with_file_name(""))?;
    let is_mid_line = fs::read(file).is_ok_and(|text| text.last().is_some_and(|&last| last != b'\n'));
    let line =
        format!("{}{host} {}\n", if is_mid_line { "\n" } else { "" }, key.to_openssh().map_err(io::Error::other)?);
    OpenOptions::new().append(true).create(true).open(file)?.write_all(line.as_bytes())
}

#[cfg(test)]
mod tests {
    use russh::keys::ssh_key::private::Ed25519Keypair;

    use super::*;
    use crate::User;

    fn key(seed: u8) -> PublicKey {
        russh::keys::PrivateKey::from(Ed25519Keypair::from_seed(&[seed; 32])).public_key().clone()
    }

    #[tokio::test]
    async fn only_a_listed_key_is_trusted() {
        let sign_in = SignIn::new("box", &User::default(), std::time::Duration::MAX);
        for (text, expected) in [
            ("a.example KEY", None),
            ("\u{feff}other,*.EXAMPLE\tKEY a comment\r\n", None),
            ("a.example OLD\n\nnonsense\na.example KEY", None),
            ("a.example OLD", Some(Code::HostKeyChanged)),
            ("a.example KEY\n@revoked * KEY", Some(Code::HostKeyChanged)),
            ("*.example,!a.example KEY", Some(Code::NeedsSignIn)),
            ("#x,a.example KEY\n@cert-authority a.example KEY\n[a.example]:2 KEY", Some(Code::NeedsSignIn)),
        ] {
            let file = text.replace("KEY", &key(1).to_string()).replace("OLD", &key(2).to_string());
            let entries = parse(&file, Path::new("known_hosts"), "a.example");
            let known = KnownHosts { host: "a.example".into(), entries, new_key: NewKey::Ask, file_for_new_keys: None };
            assert_eq!(known.check(&key(1), &sign_in).await.err().map(|error| error.code), expected, "{text}");
        }
    }
}
