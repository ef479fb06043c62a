//! The environment that a command came from: where it may go, and what is stored of it.

use serde::{Deserialize, Serialize};

use crate::Env;
use crate::format::mask::{Masker, is_secret_name};
use crate::ids::{LOCAL, MachineName};

/// A laptop gives a host on a box no environment, but a reference to one that it holds: a map with these two entries.
/// This one has the laptop's name.
pub const REFERENCE_MACHINE: &str = "DROVER_CALLER";
/// This one has the id under which the laptop holds the environment.
pub const REFERENCE_ID: &str = "DROVER_CALLER_ENV";

pub fn is_reference(env: &Env) -> bool {
    env.contains_key(REFERENCE_MACHINE)
}

/// A caller's environment goes to no other machine than their own.
pub fn env_for(machine: &MachineName, caller_env: Option<Env>) -> Option<Env> {
    caller_env.filter(|env| env.get(REFERENCE_MACHINE).map_or(LOCAL, String::as_str) == machine.as_str())
}

/// An environment without its secrets, which may be an agent's login and so are never stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CallerEnv {
    kept: Env,
    withheld: Vec<String>,
}

impl CallerEnv {
    pub fn new(env: &Env) -> Self {
        let masker = Masker::default();
        let mut stored = Self::default();
        // direnv packs all that it has loaded into this one, secrets too.
        for (name, value) in env.iter().filter(|(name, _)| *name != "DIRENV_DIFF") {
            let has_password = value.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
            if is_secret_name(name) || has_password || masker.mask(value) != *value {
                stored.withheld.push(name.clone());
            } else {
                stored.kept.insert(name.clone(), value.clone());
            }
        }
        stored
    }

    /// Returns the stored variables, and takes the values of the withheld ones from `inherited`.
    pub fn restore(&self, inherited: &Env) -> Env {
        let secrets = inherited.iter().filter(|(name, _)| self.withheld.contains(name));
        self.kept.iter().chain(secrets).map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}
