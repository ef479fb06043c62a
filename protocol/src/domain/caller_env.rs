//! What is stored of the environment that a command came from.

use serde::{Deserialize, Serialize};

use crate::Env;
use crate::format::mask::{Masker, is_secret_name};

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
