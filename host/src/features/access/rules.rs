//! The user's rules, and the audit log.

use drover_protocol::domain::access::{AuditHead, AuditRow, Rule, Verdict};
use drover_protocol::format::json;
use drover_protocol::host::{Audit, Rules};
use drover_protocol::ids::MachineName;
use drover_protocol::{Code, Error, Result};

use super::TargetAccess;
use crate::store::Entry;

impl TargetAccess {
    /// Returns the rules after the change.
    pub fn change_rules(&self, Rules { add, remove }: Rules) -> Result<Vec<Rule>> {
        let mut rules = self.store.rules()?;
        if let Some(number) = remove {
            let unknown =
                || Error::new(Code::Usage, format!("there is no rule {number}")).hint("drover rule ls lists them");
            let index = number.checked_sub(1).filter(|&index| index < rules.len()).ok_or_else(unknown)?;
            let detail = json::to_value(&rules.remove(index)).to_string();
            self.store.set_rules(&rules, Entry { kind: "rule_removed", detail: &detail, ..Entry::default() })?;
        }
        if let Some(rule) = add.filter(|rule| !rules.contains(rule)) {
            self.require_known_names(&rule)?;
            let detail = json::to_value(&rule).to_string();
            rules.push(rule);
            self.store.set_rules(&rules, Entry { kind: "rule_added", detail: &detail, ..Entry::default() })?;
        }
        Ok(rules)
    }

    /// A rule with a misspelt name would guard nothing.
    fn require_known_names(&self, rule: &Rule) -> Result<()> {
        if let Some(name) = &rule.target {
            self.find_target(name)?;
        }
        if let Some(name) = &rule.machine {
            self.machines.require(&MachineName::new(name))?;
        }
        if let Some(name) = &rule.agent {
            self.store.manifest(name)?;
        }
        Ok(())
    }

    /// For a machine that is removed, so that the next one of its name inherits nothing.
    pub fn remove_rules_that_allow(&self, machine: &MachineName) -> Result<()> {
        let is_for_it =
            |rule: &Rule| rule.verdict == Verdict::Allow && rule.machine.as_deref() == Some(machine.as_str());
        let mut left = self.store.rules()?;
        while let Some(index) = left.iter().position(is_for_it) {
            left = self.change_rules(Rules { add: None, remove: Some(index + 1) })?;
        }
        Ok(())
    }

    pub fn audit_page(&self, wanted: Audit) -> Result<Vec<AuditRow>> {
        self.store.audit_page(wanted)
    }

    pub fn verify_audit(&self) -> Result<AuditHead> {
        self.store.verify_audit()
    }
}
