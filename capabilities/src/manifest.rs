//! The manifest format.

use std::collections::BTreeMap;

use drover_protocol::domain::agent::{Capabilities, Flag};
use drover_protocol::format::toml_file;
use drover_protocol::session::client_settings::SystemPrompt;
use drover_protocol::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use crate::{Access, AcpQuirks, Mode, OwnFiles, Terminal, builtin, require};

pub const MANIFEST_VERSION: u32 = 1;

/// A manifest travels to sidecars of other versions, so unknown fields are no error here.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub wire: Wire,
    /// The version of the real program that tests prove the flags against.
    #[serde(default)]
    pub verified_against: Option<String>,
    /// What `agent install` installs.
    #[serde(default)]
    pub package: Option<Package>,
    /// Where there is no package: a shell command that installs the agent, to show to the user.
    #[serde(default)]
    pub install: Option<String>,
    /// The folder that it reads the user's skills from.
    #[serde(default)]
    pub skills: Option<String>,
    #[serde(default)]
    pub binary: Binary,
    #[serde(default)]
    pub launch: Launch,
    #[serde(default)]
    pub sign_in: SignIn,
    #[serde(default)]
    pub account: Isolation,
    #[serde(default)]
    pub acp: AcpQuirks,
    #[serde(default)]
    pub history: History,
    #[serde(default, rename = "mode")]
    pub modes: Vec<Mode>,
    #[serde(default)]
    pub capabilities: Capabilities,
    #[serde(default)]
    pub fallback: Option<Fallback>,
    #[serde(default)]
    pub terminal: Terminal,
    #[serde(default)]
    pub sandbox: OwnFiles,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Package {
    pub npm: String,
    pub version: String,
}

/// Another wire, for the versions of the agent that lack the first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fallback {
    /// The fallback is used if the agent's help lacks this word.
    pub unless_help_has: String,
    pub wire: Wire,
    #[serde(rename = "mode")]
    pub modes: Vec<Mode>,
    pub capabilities: Capabilities,
}

/// How one account is kept apart from another.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Isolation {
    /// The environment variable that is set to the account's folder.
    pub variable: String,
    /// What the variable stands for when it is unset. The paths below are relative to either.
    pub home: String,
    /// What every account links to, such as settings. `.` is everything.
    pub shared: Vec<String>,
    /// Exceptions to `shared`.
    pub private: Vec<String>,
    /// The files of the conversation `{id}`, which go along to another account or machine. Each part may hold one
    /// `*`. A part that is `{dir}` is the session's folder, with `-` for all but ASCII letters and digits.
    /// `{id8}` is the first eight characters of the id.
    pub conversation: Vec<String>,
    /// Where the agent chooses the name of `{dir}`: the file in it that holds the path of the session's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dir_file: Option<String>,
}

/// The translator that an agent needs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wire {
    Claude,
    Codex,
    #[default]
    Acp,
    /// The stream-json of `agy`.
    Antigravity,
    /// Cursor's print mode.
    CursorPrint,
    /// No wire: the agent's state is read from its screen.
    Terminal,
    /// Played by the sidecar's own binary.
    Fake,
}

impl Wire {
    pub fn takes_system_prompt(self) -> bool {
        matches!(self, Self::Claude | Self::Codex)
    }

    /// What this wire can't carry of a system prompt. That goes with drover's briefing.
    pub fn part_without_a_place(self, prompt: &SystemPrompt) -> Option<String> {
        match self {
            Self::Claude => prompt.addition.clone(),
            Self::Codex => None,
            _ => Some(prompt.joined()).filter(|text| !text.is_empty()),
        }
    }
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
    /// Arguments that make it print its help.
    pub help_args: Vec<String>,
    /// A program whose version and help both lack this text is another of the same name.
    pub marker: Option<String>,
    /// The oldest Node that runs it, such as `22.19`. An install fetches one if the machine's is older.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_node: Option<String>,
    /// Flags that are off unless its help has this word.
    pub help_has: BTreeMap<String, String>,
    /// Set by drover, for a session on a version that is being tried: no other program than that one is looked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_trial: Option<String>,
}

/// How the agent is started. No shell reads the arguments.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Variables that the agent must not inherit.
    pub strip_env: Vec<String>,
    /// Adds `{text}` to the agent's system prompt. Without it, drover's briefing goes in front of the first prompt.
    pub briefing_arg: Option<String>,
    /// Added while the session has shims, for an agent whose shell would lose them from the front of `PATH`.
    pub shim_args: Vec<String>,
    /// It calls a server of its own on the loopback address, which a proxy can't reach.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub calls_loopback: bool,
    /// The flags of an SDK program that the agent takes as they are.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sdk_flags: Vec<String>,
}

/// Signs of a login. Only their presence is checked, never their content.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SignIn {
    /// May start with `~` or `$VARIABLE`.
    pub files: Vec<String>,
    pub env: Vec<String>,
    /// The service of its item in the Keychain of macOS. For an account, a hash of that one's folder is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keychain: Option<String>,
    /// The arguments that make it sign in at a terminal.
    pub args: Option<Vec<String>>,
    /// Without `args`: a command that signs in, to show to the user.
    pub command: Option<String>,
    /// The arguments to use instead where the user can't see the machine's browser.
    pub remote_args: Option<Vec<String>>,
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
    /// Where the wire lists only some: arguments that make it print them all as a JSON array. Each item is read as
    /// such a line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub list_args: Vec<String>,
    /// JSON pointers into those lines. The first line that has each one decides.
    pub id_at: String,
    pub dir_at: String,
    pub title_at: Vec<String>,
    /// With `list_args`: a JSON pointer to epoch milliseconds.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub updated_at: String,
    /// Where no line names the folder: a file that does, relative to the conversation's own.
    pub dir_file: Option<String>,
    /// A message or a title that starts with one of these is neither the user's nor the model's.
    pub noise: Vec<String>,
    /// Where conversations are in a database: arguments that make it print the conversation `{id}`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub export_args: Vec<String>,
    /// Arguments that make it read such an export from stdin, as a conversation of the current folder.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub import_args: Vec<String>,
    /// Arguments that make it delete the conversation `{id}`, since an import leaves an older copy as it is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub delete_args: Vec<String>,
}

impl Manifest {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let manifest: Self = toml_file::parse(file, bytes, MANIFEST_VERSION)?;
        Ok(if manifest.is_terminal() { manifest.with_terminal_flags() } else { manifest })
    }

    /// The manifest of any program that speaks ACP. Its handshake narrows the flags. A program
    /// that a built-in manifest describes gets that one's quirks, without which its modes wouldn't hold.
    pub fn acp(name: &str, program: &str, args: &[String]) -> Self {
        let file_name = program.rsplit('/').next().unwrap_or(program);
        let is_same =
            |known: &&Self| known.wire == Wire::Acp && known.binary.names.first().is_some_and(|own| own == file_name);
        let known = builtin().iter().find(is_same).cloned().unwrap_or_else(Self::plain_acp);
        let binary = Binary { names: vec![program.to_owned()], marker: None, ..known.binary };
        let launch = Launch { args: args.to_vec(), ..known.launch };
        let terminal = Terminal { wire_needs: None, ..known.terminal };
        Self { name: name.to_owned(), verified_against: None, fallback: None, binary, launch, terminal, ..known }
    }

    pub(crate) fn plain_acp() -> Self {
        let mut capabilities = Capabilities::default();
        let offered =
            [Flag::TakesEffort, Flag::ListsModels, Flag::HasSlashCommands, Flag::TakesMcpServers, Flag::CanAdopt];
        for flag in [Flag::Structured, Flag::CanAsk, Flag::CanResume, Flag::CanBranch, Flag::AcceptsImages]
            .into_iter()
            .chain(offered)
        {
            capabilities.set(flag, true);
        }
        Self {
            version: MANIFEST_VERSION,
            modes: Access::ALL.map(Access::plain_mode).into(),
            capabilities,
            ..Self::default()
        }
    }

    /// Whether its program has to be run before it is known which one to start, or how.
    pub fn needs_probe(&self) -> bool {
        self.binary.marker.is_some() || self.fallback.is_some() || self.terminal.wire_needs.is_some()
    }

    /// The manifest for the version that prints this help.
    #[must_use]
    pub fn narrowed_by(mut self, help: &str) -> Self {
        let words = || help.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter));
        let lacks = |word: &str| !words().any(|found| found.eq_ignore_ascii_case(word));
        if !self.is_terminal() && self.terminal.wire_needs.as_deref().is_some_and(lacks) {
            return self.into_plain_terminal();
        }
        if let Some(Fallback { wire, modes, capabilities, .. }) =
            self.fallback.take().filter(|it| lacks(&it.unless_help_has))
        {
            self.wire = wire;
            self.modes = modes;
            self.capabilities = capabilities;
            self.launch.args = Vec::new();
        }
        for flag in Flag::ALL {
            if self.binary.help_has.get(flag.name()).is_some_and(|word| lacks(word)) {
                self.capabilities.set(flag, false);
            }
        }
        self
    }

    /// Whether a branch needs its copy of the conversation before the source goes on, and a process that makes it.
    pub fn copies_at_once(&self) -> bool {
        self.wire == Wire::Acp
    }

    /// Refuses an agent that can copy a conversation only as a whole. `action` completes "AGENT can't …".
    pub fn require_partial_copies(&self, action: &str) -> Result<()> {
        require(self, Flag::CanBranch, action)?;
        require(self, Flag::Structured, action)?;
        if !self.copies_at_once() {
            return Ok(());
        }
        let message =
            format!("{} can't {action}: it copies only a whole conversation (capability can_branch)", self.name);
        Err(Error::new(Code::Unsupported, message)
            .hint("between two turns, drover branch without --turn copies it all"))
    }

    pub fn install_hint(&self) -> String {
        match (&self.package, &self.install) {
            (Some(_), _) => format!("drover agent install {}", self.name),
            (None, Some(command)) => format!("run there: {command}"),
            (None, None) => format!("install it there, or name its path: drover agent locate {} PATH", self.name),
        }
    }

    /// The fake agent with another's modes and flags, except for those that need that agent's own files or program.
    #[must_use]
    pub fn like(mut self, other: &Self) -> Self {
        for flag in Flag::ALL {
            let can_play = self.capabilities.has(flag) || [Flag::TakesEffort, Flag::TakesMcpServers].contains(&flag);
            self.capabilities.set(flag, can_play && other.capabilities.has(flag));
        }
        self.capabilities.set(Flag::Structured, true);
        self.launch.briefing_arg.take_if(|_| other.launch.briefing_arg.is_none());
        Self { modes: other.modes.iter().map(|mode| Mode { args: Vec::new(), ..mode.clone() }).collect(), ..self }
    }

    /// Whether the agent is part of drover, and so needs no install and no login.
    pub fn is_bundled(&self) -> bool {
        self.wire == Wire::Fake
    }
}
