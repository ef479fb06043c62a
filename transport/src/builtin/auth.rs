//! Proves who the user is: with the agent's keys, key files, the server's questions, then a password.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use russh::MethodKind;
use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Challenge};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{self, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey};

use super::settings::Settings;
use super::{Client, Failure};
use crate::sign_in::{self, SignIn};

const TRIES: usize = 3;

struct Login<'a> {
    server: &'a mut Handle<Client>,
    settings: &'a Settings,
    sign_in: &'a SignIn,
    /// The server's reply to the latest attempt.
    verdict: AuthResult,
    /// Why keys were passed over.
    remarks: Vec<String>,
}

pub async fn log_in(server: &mut Handle<Client>, settings: &Settings, sign_in: &SignIn) -> Result<(), Failure> {
    let verdict = server.authenticate_none(&settings.user).await?;
    let mut login = Login { server, settings, sign_in, verdict, remarks: Vec::new() };
    let had_to_wait = !login.takes(MethodKind::PublicKey);
    login.offer_keys().await?;
    for _ in 0..TRIES {
        login.answer_questions().await?;
    }
    for _ in 0..TRIES {
        login.give_password().await?;
    }
    // A server that wants two proofs may want the key second.
    if had_to_wait {
        login.offer_keys().await?;
    }
    let AuthResult::Failure { remaining_methods, .. } = &login.verdict else { return Ok(()) };
    // A hang-up reads as a refusal that leaves no method.
    if remaining_methods.is_empty() {
        return Err(russh::Error::Disconnect.into());
    }
    let methods = remaining_methods.iter().map(<&str>::from).collect::<Vec<_>>().join(",");
    login.remarks.insert(0, format!("{}@{}: Permission denied ({methods})", settings.user, settings.host));
    Err(sign_in::refused(&sign_in.name, &login.remarks.join("\n")).into())
}

impl Login<'_> {
    fn takes(&self, method: MethodKind) -> bool {
        matches!(&self.verdict, AuthResult::Failure { remaining_methods, .. } if remaining_methods.contains(&method))
    }

    async fn offer_keys(&mut self) -> Result<(), Failure> {
        let offered = self.offer_agent_keys().await?;
        let is_new = |file: &&Path| public_half(file).is_none_or(|key| !is_among(&key, &offered));
        let files = self.settings.identity_files.iter().map(AsRef::as_ref).filter(is_new);
        let mut locked = Vec::new();
        for (file, text) in files.filter_map(|file| Some((file, fs::read_to_string(file).ok()?))).collect::<Vec<_>>() {
            match keys::decode_secret_key(&text, None) {
                Ok(key) => self.offer(key).await?,
                Err(cause) if matches!(cause, keys::Error::KeyIsEncrypted) || text.contains("ENCRYPTED") => {
                    locked.push((file, text));
                }
                Err(cause) => self.remarks.push(format!("can't use {}: {cause}", file.display())),
            }
        }
        for (file, text) in locked {
            if let Some(key) = self.unlock(file, text).await? {
                self.offer(key).await?;
            }
        }
        Ok(())
    }

    async fn offer_agent_keys(&mut self) -> Result<Vec<PublicKey>, Failure> {
        let mut offered = Vec::new();
        let Some(socket) = self.settings.agent.clone() else { return Ok(offered) };
        let Ok(mut agent) = AgentClient::connect_uds(socket).await else {
            tracing::debug!("can't reach the ssh agent, so only key files are offered");
            return Ok(offered);
        };
        let named: Vec<_> = self.settings.identity_files.iter().filter_map(|file| public_half(file)).collect();
        let mut held = Vec::new();
        for identity in agent.request_identities().await.unwrap_or_default() {
            if let AgentIdentity::PublicKey { key, .. } = identity {
                held.push(key);
            }
        }
        held.retain(|key| !self.settings.identities_only || is_among(key, &named));
        // A server hangs up after a few keys, so those that the config names go first.
        held.sort_by_key(|key| !is_among(key, &named));
        for key in held {
            if self.takes(MethodKind::PublicKey) {
                let hash = self.hash_for(&key).await?;
                let verdict =
                    self.server.authenticate_publickey_with(&self.settings.user, key.clone(), hash, &mut agent).await;
                self.verdict =
                    verdict.map_err(|cause| sign_in::needed(&self.sign_in.name, &format!("ssh-agent: {cause}")))?;
                offered.push(key);
            }
        }
        Ok(offered)
    }

    async fn unlock(&mut self, file: &Path, text: String) -> Result<Option<PrivateKey>, Failure> {
        for _ in 0..TRIES {
            if !self.takes(MethodKind::PublicKey) {
                break;
            }
            let passphrase = self.sign_in.ask(&format!("Enter passphrase for key '{}':", file.display()), true).await?;
            if passphrase.is_empty() {
                break;
            }
            let text = text.clone();
            if let Ok(Ok(key)) =
                tokio::task::spawn_blocking(move || keys::decode_secret_key(&text, Some(&passphrase))).await
            {
                return Ok(Some(key));
            }
        }
        self.remarks.push(format!("{} stayed locked", file.display()));
        Ok(None)
    }

    async fn offer(&mut self, key: PrivateKey) -> Result<(), Failure> {
        if self.takes(MethodKind::PublicKey) {
            let hash = self.hash_for(key.public_key()).await?;
            let key = PrivateKeyWithHashAlg::new(Arc::new(key), hash);
            self.verdict = self.server.authenticate_publickey(&self.settings.user, key).await?;
        }
        Ok(())
    }

    async fn hash_for(&mut self, key: &PublicKey) -> Result<Option<HashAlg>, Failure> {
        if !key.algorithm().is_rsa() {
            return Ok(None);
        }
        Ok(self.server.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256)))
    }

    async fn answer_questions(&mut self) -> Result<(), Failure> {
        if !self.takes(MethodKind::KeyboardInteractive) {
            return Ok(());
        }
        let mut challenge = self.server.authenticate_keyboard_interactive_start(&self.settings.user, None).await?;
        self.verdict = loop {
            match challenge {
                Challenge::Success => break AuthResult::Success,
                Challenge::Failure { remaining_methods, partial_success } => {
                    break AuthResult::Failure { remaining_methods, partial_success };
                }
                Challenge::InfoRequest { name, instructions, prompts } => {
                    self.sign_in.announce(&format!("{name}\n{instructions}"));
                    let mut answers = Vec::new();
                    for prompt in prompts {
                        // The prefix keeps a server from passing its question off as one of ours.
                        let text = format!("({}@{}) {}", self.settings.user, self.settings.host, prompt.prompt.trim());
                        answers.push(self.sign_in.ask(&text, !prompt.echo).await?);
                    }
                    challenge = self.server.authenticate_keyboard_interactive_respond(answers).await?;
                }
            }
        };
        Ok(())
    }

    async fn give_password(&mut self) -> Result<(), Failure> {
        if self.takes(MethodKind::Password) {
            let Settings { user, host, .. } = self.settings;
            let password = self.sign_in.ask(&format!("{user}@{host}'s password:"), true).await?;
            self.verdict = self.server.authenticate_password(user, password).await?;
        }
        Ok(())
    }
}

fn is_among(key: &PublicKey, keys: &[PublicKey]) -> bool {
    keys.iter().any(|other| other.key_data() == key.key_data())
}

/// An `IdentityFile` may name either half of a key, and a locked one shows its public half.
fn public_half(file: &Path) -> Option<PublicKey> {
    let inside = || Some(PrivateKey::from_openssh(fs::read(file).ok()?).ok()?.public_key().clone());
    keys::load_public_key(file.with_added_extension("pub"))
        .ok()
        .or_else(inside)
        .or_else(|| keys::load_public_key(file).ok())
}
