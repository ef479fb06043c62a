//! Targets, rules, grants and loans. Each change is stored together with its audit row, or not at all.

use drover_protocol::Result;
use drover_protocol::domain::access::{Grant, GrantState, Rule, Target};
use rusqlite::{Connection, params};

use super::audit::Entry;
use super::settings::write_preference;
use super::{Store, to_json};

const TARGETS: &str = "targets";
const RULES: &str = "rules";

impl Store {
    pub fn targets(&self) -> Result<Vec<Target>> {
        self.preference(TARGETS)
    }

    /// Adds or replaces a target. With None, removes the target that the audit entry names.
    pub fn set_target(&self, target: Option<&Target>, entry: Entry) -> Result<()> {
        let mut targets = self.targets()?;
        targets.retain(|known| known.name != entry.target);
        targets.extend(target.cloned());
        self.audited(entry, |db| write_preference(db, TARGETS, &targets))
    }

    pub fn rules(&self) -> Result<Vec<Rule>> {
        self.preference(RULES)
    }

    pub fn set_rules(&self, rules: &[Rule], entry: Entry) -> Result<()> {
        self.audited(entry, |db| write_preference(db, RULES, &rules))
    }

    /// The latest 1,000, oldest first.
    pub fn grants(&self) -> Result<Vec<Grant>> {
        self.select_json(
            "SELECT body FROM (SELECT * FROM grants ORDER BY is_open DESC, id DESC LIMIT 1000) ORDER BY id",
            [],
        )
    }

    pub fn open_grants(&self) -> Result<Vec<Grant>> {
        self.select_json("SELECT body FROM grants WHERE is_open = 1 ORDER BY id", [])
    }

    pub fn grant(&self, id: &str) -> Result<Option<Grant>> {
        Ok(self.select_json("SELECT body FROM grants WHERE id = ?", [id])?.pop())
    }

    /// `loan_id` names the loan that the grant is being used for.
    pub fn save_grant(&self, grant: &Grant, loan_id: Option<&str>, entry: Entry) -> Result<()> {
        let is_open = matches!(grant.state, GrantState::Requested | GrantState::Active);
        self.audited(entry, |db: &Connection| {
            db.execute("INSERT OR REPLACE INTO grants VALUES (?, ?, ?)", params![grant.id, is_open, to_json(grant)])?;
            if let Some(loan_id) = loan_id {
                db.execute("INSERT OR REPLACE INTO loans VALUES (?, ?)", [loan_id, &grant.id])?;
            }
            Ok(())
        })
    }

    pub fn grant_of_loan(&self, loan_id: &str) -> Result<Option<Grant>> {
        let query = "SELECT body FROM grants JOIN loans ON grant_id = grants.id WHERE loans.id = ?";
        Ok(self.select_json(query, [loan_id])?.pop())
    }

    pub fn end_loan(&self, loan_id: &str, entry: Entry) -> Result<()> {
        self.audited(entry, |db| db.execute("DELETE FROM loans WHERE id = ?", [loan_id]).map(drop))
    }
}
