//! The outbox: a file for each prompt or answer that waits for its machine. A prompt is kept as typed, so it stays out of the database, where a
//! secret in it would outlast its deletion.

use std::path::PathBuf;

use drover_protocol::format::json;
use drover_protocol::ids::CommandId;
use drover_protocol::{Error, Result};
use drover_system::files;
use drover_system::log::OrLog;
use serde::{Deserialize, Serialize};

use super::OutboxEntry;

const ENTRY_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<L> {
    version: u32,
    #[serde(flatten)]
    entry: L,
}

pub struct Outbox(PathBuf);

impl Outbox {
    pub fn open(dir: PathBuf) -> Result<Self> {
        files::private_dir(&dir).map_err(|cause| Error::io(format!("make {}", dir.display()), cause))?;
        Ok(Self(dir))
    }

    /// Oldest first. A file that can't be read stays where it is.
    pub fn entries(&self) -> Vec<OutboxEntry> {
        let read = |name: String| {
            let envelope = std::fs::read(self.0.join(&name))
                .ok()
                .and_then(|bytes| json::parse::<Envelope<OutboxEntry>>(&bytes).ok());
            let entry = envelope.filter(|envelope| envelope.version <= ENTRY_VERSION).map(|envelope| envelope.entry);
            if entry.is_none() {
                tracing::warn!("can't read {name} in the outbox");
            }
            entry
        };
        let names = files::names_in(&self.0).into_iter().filter(|name| name.ends_with(".json"));
        let mut entries: Vec<OutboxEntry> = names.filter_map(read).collect();
        entries.sort_by_key(|entry| entry.order);
        entries
    }

    pub fn put(&self, entry: &OutboxEntry) -> Result<()> {
        files::replace(&self.path(&entry.id), &json::line(&Envelope { version: ENTRY_VERSION, entry }))
            .map_err(|cause| Error::io(format!("put it in the outbox, {}", self.0.display()), cause))
    }

    /// An entry that can't be deleted is sent again, and its keeper then ignores it.
    pub fn discard(&self, id: &CommandId) {
        std::fs::remove_file(self.path(id)).or_log("delete an entry of the outbox");
    }

    pub fn set_aside(&self, id: &CommandId) -> PathBuf {
        let path = self.path(id);
        let aside = self.0.join(format!("{id}.refused"));
        if std::fs::rename(&path, &aside).or_log("set an entry of the outbox aside").is_some() { aside } else { path }
    }

    fn path(&self, id: &CommandId) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }
}
