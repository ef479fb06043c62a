//! A recipe: the commands that create, watch, enter and destroy a machine on demand.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::format::mask::Masker;
use crate::format::toml_file;
use crate::{Code, Error, Result};

pub const RECIPE_VERSION: u32 = 1;

/// Each command is a script for `sh`. It finds the machine's name in `DROVER_NAME`, and the user's arguments in `"$@"`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MachineRecipe {
    pub version: u32,
    /// Fails if `create` would, and creates nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// Asks for the machine, and need not wait for it.
    pub create: String,
    /// Prints `gone`, `pending REASON` or `running`. The seconds that are left, and those of the whole limit, may follow `running`.
    pub status: String,
    /// Runs `sh` on the machine, with stdin and stdout passed on unchanged.
    pub attach: String,
    pub destroy: String,
    /// Whether the next machine has the home folder of the last. If not, its sessions are backed up.
    pub disk_lasts: bool,
}

impl MachineRecipe {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let recipe: Self = toml_file::parse(file, bytes, RECIPE_VERSION)?;
        let Self { create, status, attach, destroy, .. } = &recipe;
        for (key, script) in [("create", create), ("status", status), ("attach", attach), ("destroy", destroy)] {
            let refusal = |message: &str, hint: &str| {
                let error = Error::new(Code::BadFile, format!("{key} {message}")).hint(hint);
                Err(toml_file::locate(file, bytes, &format!("/{key}"), error))
            };
            if script.trim().is_empty() {
                return refusal("is empty", "give it a command for sh");
            }
            if Masker::default().mask(script) != **script {
                return refusal(
                    "holds something shaped like a secret",
                    "a recipe is stored and shown; read it from a file",
                );
            }
        }
        Ok(recipe)
    }
}
