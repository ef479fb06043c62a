//! A file for each letter. A prompt is kept as typed, and so stays out of the database, where a
//! secret in it would outlast its deletion.

use std::path::PathBuf;

use drover_protocol::{Error, Result, json};
use drover_system::files;
use serde::{Deserialize, Serialize};

use crate::station::Letter;

const LETTER_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<L> {
    version: u32,
    #[serde(flatten)]
    letter: L,
}

pub struct Outbox(PathBuf);

impl Outbox {
    pub fn open(dir: PathBuf) -> Result<Self> {
        files::private_dir(&dir).map_err(|cause| Error::io(format!("make {}", dir.display()), cause))?;
        Ok(Self(dir))
    }

    /// Oldest first. A file that can't be read stays where it is.
    pub fn letters(&self) -> Vec<Letter> {
        let read = |name: String| {
            let envelope =
                std::fs::read(self.0.join(&name)).ok().and_then(|bytes| json::parse::<Envelope<Letter>>(&bytes).ok());
            let letter = envelope.filter(|envelope| envelope.version <= LETTER_VERSION).map(|envelope| envelope.letter);
            if letter.is_none() {
                eprintln!("can't read {name} in the outbox");
            }
            letter
        };
        let names = files::names_in(&self.0).into_iter().filter(|name| name.ends_with(".json"));
        let mut letters: Vec<Letter> = names.filter_map(read).collect();
        letters.sort_by_key(|letter| letter.order);
        letters
    }

    pub fn put(&self, letter: &Letter) -> Result<()> {
        files::replace(&self.path(&letter.id), &json::line(&Envelope { version: LETTER_VERSION, letter }))
            .map_err(|cause| Error::io(format!("put it in the outbox, {}", self.0.display()), cause))
    }

    /// A letter that stays by mishap is sent again, which does nothing.
    pub fn discard(&self, id: &str) {
        let _ = std::fs::remove_file(self.path(id));
    }

    pub fn set_aside(&self, id: &str) -> PathBuf {
        let (path, aside) = (self.path(id), self.0.join(format!("{id}.refused")));
        if std::fs::rename(&path, &aside).is_ok() { aside } else { path }
    }

    fn path(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }
}
