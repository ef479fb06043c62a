//! Access as the user deals with it: targets, rules and grants. What agents ask for is in `broker`.

pub mod grants;
pub mod targets;

use drover_protocol::access::{Rule, Rules, Verdict};
use drover_protocol::{Code, Error, Result, json};

use super::Host;
use crate::store::Entry;

pub fn rules(host: &Host, Rules { add, remove }: Rules) -> Result<Vec<Rule>> {
    let mut state = host.lock();
    let mut rules = state.store.rules()?;
    if let Some(number) = remove {
        let unknown =
            || Error::new(Code::Usage, format!("there is no rule {number}")).hint("drover rule ls lists them");
        let removed = rules.remove(number.checked_sub(1).filter(|&at| at < rules.len()).ok_or_else(unknown)?);
        state.store.set_rules(
            &rules,
            Entry { kind: "rule_removed", detail: &json::to_value(&removed).to_string(), ..Entry::default() },
        )?;
    }
    if let Some(rule) = add.filter(|rule| !rules.contains(rule)) {
        // A rule with a misspelt name would guard nothing.
        if let Some(name) = &rule.target {
            targets::find(&state.store, name)?;
        }
        if let Some(name) = &rule.machine {
            state.machine(name)?;
        }
        if let Some(name) = &rule.agent {
            super::commands::agents::manifest(&state.store, name)?;
        }
        let detail = json::to_value(&rule).to_string();
        rules.push(rule);
        state.store.set_rules(&rules, Entry { kind: "rule_added", detail: &detail, ..Entry::default() })?;
    }
    Ok(rules)
}

/// For a machine that is removed, so that the next one of its name inherits nothing.
pub fn remove_rules_that_allow(host: &Host, machine: &str) -> Result<()> {
    let is_for_it = |rule: &Rule| rule.verdict == Verdict::Allow && rule.machine.as_deref() == Some(machine);
    let mut left = host.lock().store.rules()?;
    while let Some(index) = left.iter().position(is_for_it) {
        left = rules(host, Rules { add: None, remove: Some(index + 1) })?;
    }
    Ok(())
}
