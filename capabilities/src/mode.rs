//! An agent's modes: the portable four, and its own names for them.

use drover_protocol::domain::agent::ModeInfo;
use drover_protocol::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use crate::Manifest;

/// The four portable modes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Asks before edits and commands.
    Ask,
    /// Edits go through; commands ask.
    Edit,
    /// Read only.
    Plan,
    /// Nothing asks.
    Full,
}

impl Access {
    pub const ALL: [Self; 4] = [Self::Ask, Self::Edit, Self::Plan, Self::Full];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ask => "ask",
            Self::Edit => "edit",
            Self::Plan => "plan",
            Self::Full => "full",
        }
    }

    /// The mode for an agent that asks before it acts: drover enforces the mode by answering those asks.
    pub(crate) fn plain_mode(self) -> Mode {
        let description = match self {
            Self::Ask => "You get all that the agent asks.",
            Self::Edit => "Edits in the session's folder are allowed; you get its other asks.",
            Self::Plan => "Edits and commands are refused when the agent asks.",
            Self::Full => "All that the agent asks is allowed.",
        };
        Mode { access: self, native: None, description: description.to_owned(), args: Vec::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mode {
    /// The portable mode that this is. If several entries share one, its name selects the first.
    pub access: Access,
    /// The agent's own name for it, where it has one.
    #[serde(default)]
    pub native: Option<String>,
    #[serde(default)]
    pub description: String,
    /// Added to the command line.
    #[serde(default)]
    pub args: Vec<String>,
}

impl Manifest {
    /// The mode with this portable name, else with this native one.
    pub fn mode(&self, name: &str) -> Result<&Mode> {
        let portable = self.modes.iter().find(|mode| mode.access.name() == name);
        portable.or_else(|| self.modes.iter().find(|mode| mode.native.as_deref() == Some(name))).ok_or_else(|| {
            Error::new(Code::UnknownMode, format!("{} has no mode \"{name}\"", self.name))
                .hint(format!("use one of: {}", self.mode_names().join(", ")))
        })
    }

    /// Every name that [`Self::mode`] takes, the portable ones first.
    pub fn mode_names(&self) -> Vec<String> {
        let portable = self.modes.iter().map(|mode| mode.access.name());
        let mut names = Vec::new();
        for name in portable.chain(self.modes.iter().filter_map(|mode| mode.native.as_deref())) {
            if !names.iter().any(|known| known == name) {
                names.push(name.to_owned());
            }
        }
        names
    }

    pub fn mode_help(&self) -> Vec<ModeInfo> {
        let info = |mode: &Mode| {
            let mut names = self.mode_names();
            names.retain(|name| self.mode(name).is_ok_and(|named| named == mode));
            ModeInfo { names, description: mode.description.clone() }
        };
        self.modes.iter().map(info).collect()
    }
}
