//! The manifest format.

use std::collections::BTreeMap;

use drover_protocol::agent::{Capabilities, Flag};
use drover_protocol::{Code, Error, Result, toml_file};
use serde::{Deserialize, Serialize};

use crate::{AcpQuirks, builtin};

pub const MANIFEST_VERSION: u32 = 1;

/// A manifest travels to sidecars of other versions, so unknown fields are no error here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    pub name: String,
    pub wire: Wire,
    /// The version of the real program that tests prove the flags against.
    #[serde(default)]
    pub verified_against: Option<String>,
    /// A shell command that installs the agent, to show to the user.
    #[serde(default)]
    pub install: Option<String>,
    #[serde(default)]
    pub binary: Binary,
    #[serde(default)]
    pub launch: Launch,
    #[serde(default)]
    pub sign_in: SignIn,
    #[serde(default)]
    pub acp: AcpQuirks,
    #[serde(default)]
    pub history: History,
    #[serde(rename = "mode")]
    pub modes: Vec<Mode>,
    pub capabilities: Capabilities,
}

/// The translator that an agent needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wire {
    Claude,
    Codex,
    Acp,
    /// Played by the sidecar's own binary.
    Fake,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Binary {
    /// Names to look for on `PATH`, or paths.
    pub names: Vec<String>,
    /// Where the vendor's installer puts it. May start with `~` and hold one `*`.
    pub folders: Vec<String>,
    /// Arguments that make it print its version.
    pub version_args: Vec<String>,
}

/// Tokens, never a shell string.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Variables that the agent must not inherit.
    pub strip_env: Vec<String>,
}

/// Signs of a login. Only their presence is checked, never their content.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SignIn {
    /// May start with `~` or `$VARIABLE`.
    pub files: Vec<String>,
    pub env: Vec<String>,
    /// The agent's own command for signing in, to show to the user.
    pub command: Option<String>,
    /// Text that the agent prints outside its wire when it waits for someone to sign in.
    pub prompts: Vec<String>,
}

/// The conversations that the agent keeps.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// The agent's own command that goes on with the conversation `{id}`, to show to the user.
    pub resume_command: Vec<String>,
    /// Where the wire lists none: its files of JSON lines, one to a conversation. The first pattern
    /// whose `$VARIABLE` is set counts.
    pub files: Vec<String>,
    /// JSON pointers into those lines. The first line that has each one decides.
    pub id_at: String,
    pub dir_at: String,
    pub title_at: Vec<String>,
    /// Where no line names the folder: a file that does, relative to the conversation's own.
    pub dir_file: Option<String>,
    /// A message or a title that starts with one of these is neither the user's nor the model's.
    pub noise: Vec<String>,
}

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
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mode {
    /// The portable mode that this is. The first entry with each answers to its name.
    pub access: Access,
    /// The agent's own name for it, where it has one.
    #[serde(default)]
    pub native: Option<String>,
    #[serde(default)]
    pub description: String,
}

impl Manifest {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        toml_file::parse(file, bytes, MANIFEST_VERSION)
    }

    /// The manifest of any program that speaks ACP. Its handshake narrows the flags. A program
    /// that a built-in manifest describes gets that one's quirks, without which its modes wouldn't hold.
    pub fn acp(name: &str, program: &str, args: &[String]) -> Self {
        let file_name = program.rsplit('/').next().unwrap_or(program);
        let is_same = |known: &&Self| known.wire == Wire::Acp && known.binary.names.iter().any(|own| own == file_name);
        let mut manifest = builtin().iter().find(is_same).cloned().unwrap_or_else(Self::plain_acp);
        name.clone_into(&mut manifest.name);
        manifest.binary.names = vec![program.to_owned()];
        manifest.launch.args = args.to_vec();
        manifest
    }

    fn plain_acp() -> Self {
        let mut capabilities = Capabilities::default();
        let offered =
            [Flag::TakesEffort, Flag::ListsModels, Flag::HasSlashCommands, Flag::TakesMcpServers, Flag::CanAdopt];
        for flag in [Flag::Structured, Flag::CanAsk, Flag::CanResume, Flag::AcceptsImages].into_iter().chain(offered) {
            capabilities.set(flag, true);
        }
        Self {
            version: MANIFEST_VERSION,
            name: String::new(),
            wire: Wire::Acp,
            verified_against: None,
            install: None,
            binary: Binary::default(),
            launch: Launch::default(),
            sign_in: SignIn::default(),
            acp: AcpQuirks::default(),
            history: History::default(),
            modes: Access::ALL.map(|access| Mode { access, native: None, description: String::new() }).into(),
            capabilities,
        }
    }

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

    /// Whether the agent is part of drover, and so needs no install and no login.
    pub fn is_bundled(&self) -> bool {
        self.wire == Wire::Fake
    }
}
