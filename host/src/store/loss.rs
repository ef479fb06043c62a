//! A loss of `host.db`. Until the user accepts it, each command warns of it, and what the lost rules allowed is refused.

use std::path::Path;

use drover_protocol::{Code, Error, Result};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::settings::write_preference;
use super::{Entry, Store, audit};

const LOSS: &str = "loss";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    /// Where the damaged file is now.
    kept_as: Option<String>,
    /// Only its latest changes are gone.
    is_partial: bool,
    /// It may have held targets, whose tools must not fall back on the user's own logins.
    pub may_have_had_targets: bool,
}

impl Loss {
    pub(super) fn new(home: &Path, kept_as: Option<&Path>) -> Self {
        Self {
            kept_as: kept_as.map(|path| path.display().to_string()),
            is_partial: false,
            may_have_had_targets: home.join(audit::HEAD_FILE).exists(),
        }
    }

    pub(super) fn write(&self, db: &Connection) -> rusqlite::Result<()> {
        write_preference(db, LOSS, self)
    }

    pub fn error(&self) -> Error {
        let cause = match &self.kept_as {
            Some(path) => format!("was damaged, and is now {path}"),
            None if self.is_partial => "has lost its latest changes".to_owned(),
            None => "was missing".to_owned(),
        };
        let message = format!(
            "the host's database {cause}\n\
             It held your machines, targets, rules, routes, profiles, notifications and audit log. Sessions are unharmed.\n\
             For now no credential is lent, and agents ask before they start others."
        );
        Error::new(Code::SettingsLost, message)
            .hint("add again what you need, then run drover doctor --accept-loss; or put a backup of host.db in place")
    }
}

impl Store {
    /// None once the user has accepted it.
    pub fn loss(&self) -> Result<Option<Loss>> {
        self.preference(LOSS)
    }

    /// What the user has to be told of the host's files.
    pub fn warnings(&self) -> Vec<Error> {
        match self.loss() {
            Ok(None) => Vec::new(),
            Ok(Some(loss)) => vec![loss.error()],
            Err(unreadable) => vec![unreadable],
        }
    }

    pub fn accept_loss(&self) -> Result<()> {
        self.set_preference(LOSS, &None::<Loss>)
    }

    /// An audit log that ends before its noted head shows that the database is an earlier one.
    pub(super) fn note_missing_audit_rows(&self, home: &Path) -> Result<()> {
        if self.stored_head()?.rows >= self.noted_head().rows {
            return Ok(());
        }
        let loss = self.loss()?.unwrap_or_else(|| Loss { is_partial: true, ..Loss::new(home, None) });
        self.audited(Entry { kind: audit::LOST, ..Entry::default() }, |db| loss.write(db))
    }
}
