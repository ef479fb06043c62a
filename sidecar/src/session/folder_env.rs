//! The variables of a session's folder. They may be secrets, so they reach a keeper in its environment, and are never
//! stored. There they have a prefix, since they are meant for the agent alone.

use std::collections::BTreeMap;

use drover_protocol::Env;

const PREFIX: &str = "DROVER_FOLDER_";
const SET: &str = "SET_";
const UNSET: &str = "UNSET_";
const WARNING: &str = "WARNING_";

#[derive(Debug, Default, PartialEq)]
pub struct FolderEnv {
    /// None unsets the variable.
    pub changes: BTreeMap<String, Option<String>>,
    pub warnings: Vec<String>,
}

impl FolderEnv {
    pub fn to_variables(&self) -> Env {
        let changes = self.changes.iter().map(|(name, value)| match value {
            Some(value) => (format!("{PREFIX}{SET}{name}"), value.clone()),
            None => (format!("{PREFIX}{UNSET}{name}"), String::new()),
        });
        let warnings =
            self.warnings.iter().enumerate().map(|(nth, text)| (format!("{PREFIX}{WARNING}{nth}"), text.clone()));
        changes.chain(warnings).collect()
    }

    pub fn from_variables(env: &Env) -> Self {
        let mut found = Self::default();
        for (name, value) in env {
            let Some(name) = name.strip_prefix(PREFIX) else { continue };
            if let Some(name) = name.strip_prefix(SET) {
                found.changes.insert(name.to_owned(), Some(value.clone()));
            } else if let Some(name) = name.strip_prefix(UNSET) {
                found.changes.insert(name.to_owned(), None);
            } else if name.starts_with(WARNING) {
                found.warnings.push(value.clone());
            }
        }
        found
    }

    pub fn apply_to(&self, env: &mut Env) {
        env.retain(|name, _| !name.starts_with(PREFIX));
        for (name, value) in &self.changes {
            match value {
                Some(value) => env.insert(name.clone(), value.clone()),
                None => env.remove(name),
            };
        }
    }
}
