//! An agent in its own terminal UI. Each part is a level of support, and all are optional.

use std::collections::BTreeMap;

use drover_protocol::domain::agent::{Capabilities, Flag};
use drover_protocol::domain::state::State;
use drover_protocol::{Code, Error, Result};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Access, Binary, Launch, MANIFEST_VERSION, Manifest, Mode, Wire};

/// Stands for the session's model in a terminal agent's arguments.
pub const MODEL: &str = "{{model}}";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terminal {
    /// For an agent with a structured wire, these replace the arguments of that.
    pub args: Vec<String>,
    /// A version whose help lacks this word is too old for the structured wire, and gets a plain terminal.
    pub wire_needs: Option<String>,
    /// Set when the installed version is too old for its structured wire, and so runs in a plain terminal.
    pub is_fallback: bool,
    /// Added when the session names a model.
    pub model: Vec<String>,
    /// Arguments that give a new conversation the UUID `{id}`.
    pub new: Vec<String>,
    /// Arguments that continue the conversation `{id}`.
    pub resume: Vec<String>,
    /// Arguments that continue a copy of the conversation `{id}`.
    pub branch: Vec<String>,
    /// What it prints before it exits, when it has no such conversation.
    pub lost: Option<String>,
    /// What it shows in front of the reason, when a hook has blocked a prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<String>,
    /// A regular expression for the end of what stands above the input box, when the model has failed. Its first group
    /// is the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
    /// Text in the input box of a new conversation, where that also shows until a resumed one is open.
    pub blank: Option<String>,
    /// Prompts that start a new conversation.
    pub clears: Vec<String>,
    /// The keys that end a turn, if that is not Ctrl-C.
    pub interrupt: Vec<String>,
    /// A model reads what is typed, so drover's notes may go in front of a prompt.
    pub reads_notes: bool,
    pub mcp: Option<McpStrategy>,
    #[serde(rename = "mode")]
    pub modes: Vec<Mode>,
    #[serde(rename = "rule")]
    pub rules: Vec<Rule>,
    pub hooks: Option<Hooks>,
    pub store: Option<Store>,
}

/// How an agent is given MCP servers, named after the agent that is known for that way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum McpStrategy {
    Claude,
    Codex,
    Gemini,
    Cursor,
    Pi,
    OpenCode,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub id: String,
    pub state: State,
    pub priority: u32,
    pub region: Region,
    /// How many lines the region `bottom` has.
    #[serde(default = "one")]
    pub lines: usize,
    /// A regular expression.
    pub matcher: String,
    /// It counts only once a second capture has confirmed it.
    #[serde(default)]
    pub weak: bool,
    /// It matches the input box with its content. An agent that has such a rule is typed to only when one matches.
    #[serde(default)]
    pub ready: bool,
    /// The dialog is the screen from the last line that this matches.
    #[serde(default)]
    pub dialog_from: Option<String>,
    /// The keys that answer it.
    #[serde(default)]
    pub allow: Vec<String>,
    #[serde(default)]
    pub deny: Vec<String>,
}

fn one() -> usize {
    1
}

/// Blank lines are part of no region.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Region {
    Title,
    Screen,
    Bottom,
    /// The cursor's line, up to the cursor.
    Cursor,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hooks {
    pub format: HookFormat,
    /// The agent's config file: the first whose `$VARIABLE` is set.
    pub files: Vec<String>,
    /// What a new such file holds besides the hooks.
    #[serde(default)]
    pub new_file: BTreeMap<String, Value>,
    /// Arguments that give it the hooks in `{file}` for one run, so that nothing need be installed.
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub opt_out: Option<OptOut>,
    /// The field of a hook's input that names the conversation.
    #[serde(default)]
    pub id_field: Option<String>,
    /// The field of a hook's input that holds the turn's last message.
    #[serde(default)]
    pub reply_field: Option<String>,
    /// Tools that wait on the user for as long as they run.
    #[serde(default)]
    pub waiting_tools: Vec<String>,
    #[serde(rename = "event")]
    pub events: Vec<HookEvent>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookFormat {
    /// `{"hooks": {EVENT: [{"hooks": [{"type": "command", "command": …}]}]}}`
    NestedJson,
    /// `{"hooks": {EVENT: [{"command": …}]}}`
    FlatJson,
    /// The same in YAML.
    Yaml,
    /// `[[hooks]]` tables with `event` and `command`.
    Toml,
}

/// A setting with which the user has switched the agent's hooks off.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OptOut {
    /// Beside the file of the hooks, in JSON or TOML.
    pub file: String,
    /// A JSON pointer.
    pub at: String,
    pub value: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HookEvent {
    pub name: String,
    #[serde(default)]
    pub state: Option<State>,
    /// The state counts only if the hook's input has these fields.
    #[serde(default)]
    pub when: BTreeMap<String, String>,
    /// It stays when the status hooks are off.
    #[serde(default)]
    pub identity: bool,
}

/// Where the agent lists its conversations.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Store {
    /// Arguments that make it print its conversations as a JSON array.
    pub args: Vec<String>,
    /// Or: a file for each, whose first line is JSON.
    pub files: Vec<String>,
    /// JSON pointers.
    pub id_at: String,
    pub dir_at: String,
    /// JSON pointers to epoch milliseconds. With `files`, each file's own times are used.
    pub created_at: String,
    pub updated_at: String,
    /// Where the line names no folder: a file that does, relative to the conversation's own.
    pub dir_file: Option<String>,
}

/// The agent's own files, which a sandbox lets in. A path starts with `~` or `$VARIABLE`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OwnFiles {
    /// One that ends in `/` is made if it is missing.
    pub write: Vec<String>,
    pub read: Vec<String>,
}

impl Manifest {
    /// The manifest of any program that has a terminal.
    pub fn of_terminal(program: &str, args: &[String], mcp: Option<McpStrategy>) -> Self {
        Self {
            version: MANIFEST_VERSION,
            wire: Wire::Terminal,
            binary: Binary { names: vec![program.to_owned()], ..Binary::default() },
            launch: Launch { args: args.to_vec(), ..Launch::default() },
            terminal: Terminal { mcp, reads_notes: mcp.is_some(), ..Terminal::default() },
            ..Self::default()
        }
        .with_terminal_flags()
    }

    pub fn is_terminal(&self) -> bool {
        self.wire == Wire::Terminal
    }

    /// The same agent in its own terminal UI.
    pub fn in_terminal(self) -> Result<Self> {
        if self.is_bundled() {
            return Err(
                Error::new(Code::Unsupported, format!("{} has no terminal", self.name)).hint("try: drover run shell")
            );
        }
        Ok(if self.is_terminal() { self } else { self.without_structured_wire() })
    }

    fn without_structured_wire(mut self) -> Self {
        self.wire = Wire::Terminal;
        self.fallback = None;
        self.launch.args = Vec::new();
        self.modes = Vec::new();
        self.with_terminal_flags()
    }

    /// For a version that is too old for its structured wire. The rules for today's UI may not fit it, so they go.
    pub(crate) fn into_plain_terminal(mut self) -> Self {
        self.terminal = Terminal { is_fallback: true, reads_notes: true, ..Terminal::default() };
        self.launch.briefing_arg = None;
        self.without_structured_wire()
    }

    /// A terminal agent's modes and flags follow from the parts that it has.
    pub(crate) fn with_terminal_flags(mut self) -> Self {
        let terminal = &mut self.terminal;
        self.launch.args.extend(terminal.args.clone());
        self.modes.extend(terminal.modes.clone());
        if self.modes.iter().all(|mode| mode.access != Access::Ask) {
            let description = "It keeps its own prompts.".to_owned();
            self.modes.insert(0, Mode { description, ..Access::Ask.plain_mode() });
        }
        self.capabilities = Capabilities::default();
        for (flag, is_on) in [
            (Flag::CanSteer, true),
            (Flag::CanAsk, terminal.rules.iter().any(|rule| !rule.allow.is_empty())),
            (Flag::CanResume, !terminal.resume.is_empty()),
            (Flag::CanBranch, !terminal.branch.is_empty()),
            (Flag::TakesMcpServers, terminal.mcp.is_some()),
            (Flag::HasAccounts, !self.account.variable.is_empty()),
            (Flag::ReadsSkills, self.skills.is_some()),
        ] {
            self.capabilities.set(flag, is_on);
        }
        self
    }

    /// Refuses a model that a terminal agent can't be given, and the lack of one that it needs.
    pub fn check_model(&self, model: Option<&str>) -> Result<()> {
        let name = &self.name;
        let needs_one = self.launch.args.iter().any(|arg| arg.contains(MODEL));
        match model {
            _ if !self.is_terminal() => Ok(()),
            None if needs_one => Err(Error::new(Code::Usage, format!("the command of {name} has {MODEL} in it"))
                .hint("name one with --model")),
            Some(_) if !needs_one && self.terminal.model.is_empty() => {
                Err(Error::new(Code::Unsupported, format!("{name} can't be given a model at its terminal"))
                    .hint(format!("add an agent with {MODEL} in its command")))
            }
            _ => Ok(()),
        }
    }
}

impl Terminal {
    /// Where the first mistake is, as a JSON pointer; what it is; and the fix.
    pub(crate) fn first_mistake(&self) -> Option<(String, String, String)> {
        let of_rule = |(index, rule): (usize, &Rule)| {
            let unreadable = |pattern: &String| Regex::new(pattern).err();
            let (key, problem, fix) = if let Some(cause) = unreadable(&rule.matcher) {
                ("matcher", cause.to_string(), "write a regular expression, in 'single quotes'")
            } else if let Some(cause) = rule.dialog_from.as_ref().and_then(unreadable) {
                ("dialog_from", cause.to_string(), "write a regular expression, in 'single quotes'")
            } else if matches!(rule.state, State::Paused | State::Done) {
                ("state", "a rule can't give the state paused or done".to_owned(), "write idle, working or needs_you")
            } else if rule.allow.is_empty() != rule.deny.is_empty() {
                ("id", "it has keys for only one of allow and deny".to_owned(), "give both, or neither")
            } else {
                return None;
            };
            Some((format!("/terminal/rule/{index}/{key}"), problem, fix.to_owned()))
        };
        let has_source = !self.new.is_empty()
            || self.store.is_some()
            || self.hooks.as_ref().is_some_and(|hooks| hooks.id_field.is_some());
        let is_odd = |event: &HookEvent| !event.name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let own = |at: &str, problem: &str, fix: &str| Some((at.to_owned(), problem.to_owned(), fix.to_owned()));
        if !self.resume.is_empty() && !has_source {
            let fix = "add new = [\"--session-id\", \"{id}\"], an id_field to its hooks, or a [terminal.store]";
            return own("/terminal/resume", "resume needs a way to learn the id of the conversation", fix);
        }
        if let Some(cause) = self.failed.as_ref().and_then(|pattern| Regex::new(pattern).err()) {
            return own("/terminal/failed", &cause.to_string(), "write a regular expression, in 'single quotes'");
        }
        if self.hooks.iter().flat_map(|hooks| &hooks.events).any(is_odd) {
            return own("/terminal/hooks", "an event's name is not one word", "use letters, digits and _");
        }
        self.rules.iter().enumerate().find_map(of_rule)
    }
}
