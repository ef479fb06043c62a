//! What the user has agreed to. Each consent is an empty file that is named by its hash, so that it
//! outlasts a lost database.

use std::path::PathBuf;

use drover_protocol::config::project::Project;
use drover_protocol::domain::lane::Home;
use drover_protocol::format::json;
use drover_protocol::{Error, Result};
use drover_system::{files, hash};
use serde::Serialize;

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Consent<'a> {
    /// This project's file may run its commands, with exactly this content.
    Project { project_id: &'a str, project: &'a Project },
    /// Commits may go between this checkout and lanes on that machine. Without it, a box could
    /// have any repository sent to it by calling that its lane's home.
    Exchange { home: &'a Home, machine: &'a str },
}

pub struct Consents(pub(super) PathBuf);

impl Consents {
    fn file(&self, consent: &Consent) -> PathBuf {
        self.0.join(format!("1-{}", hash::of_bytes(&json::line(consent))))
    }

    pub fn has(&self, consent: &Consent) -> bool {
        self.file(consent).exists()
    }

    pub fn give(&self, consent: &Consent) -> Result<()> {
        let stored = files::private_dir(&self.0).and_then(|()| files::replace(&self.file(consent), b""));
        stored.map_err(|cause| Error::io("store your consent", cause))
    }

    pub fn withdraw(&self, consent: &Consent) -> Result<()> {
        if !self.has(consent) {
            return Ok(());
        }
        std::fs::remove_file(self.file(consent)).map_err(|cause| Error::io("withdraw your consent", cause))
    }
}
