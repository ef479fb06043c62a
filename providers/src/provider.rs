//! What a keeper and a translator say to each other.

use std::collections::BTreeMap;

use drover_capabilities::{Manifest, Mode};
use drover_protocol::config::scenario::Scenario;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::ask::{AskRequest, Decision};
use drover_protocol::domain::content::Block;
use drover_protocol::domain::conversation::{Bookmark, Conversation, Model};
use drover_protocol::domain::mcp::McpServers;
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::session::client_settings::SystemPrompt;
use drover_protocol::session::event::Body;
use drover_protocol::{Error, Extra};
use serde_json::Value;

use crate::history::PastTurn;

/// What one agent process is started with.
#[derive(Debug, Clone)]
pub struct Settings {
    pub manifest: Manifest,
    /// The session's folder, absolute.
    pub dir: String,
    pub mode: Mode,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The native conversation to go on with.
    pub resume: Option<String>,
    /// Go on with a copy of a conversation instead, cut off here.
    pub fork: Option<Bookmark>,
    /// With their variables filled in.
    pub mcp_servers: McpServers,
    /// Set if the process only answers this query, and takes no prompt.
    pub errand: Option<AgentQuery>,
    /// A fresh UUID, for a wire on which the client names the conversation.
    pub fresh_uuid: String,
    /// The environment that the agent will inherit.
    pub env: BTreeMap<String, String>,
    pub scenario: Option<Scenario>,
    /// How many turns the conversation has had.
    pub earlier_turns: u64,
    /// The agent should keep no record of the conversation, where its wire can say so.
    pub is_ephemeral: bool,
    pub system_prompt: SystemPrompt,
}

impl Settings {
    /// For a new conversation, with the agent's own defaults.
    pub fn new(manifest: Manifest, mode: Mode, dir: String) -> Self {
        Self {
            manifest,
            dir,
            mode,
            model: None,
            effort: None,
            resume: None,
            fork: None,
            mcp_servers: McpServers::new(),
            errand: None,
            fresh_uuid: String::new(),
            env: BTreeMap::new(),
            scenario: None,
            earlier_turns: 0,
            is_ephemeral: false,
            system_prompt: SystemPrompt::default(),
        }
    }

    /// What goes on the command line before [`Spawn::args`].
    pub fn manifest_args(&self) -> Vec<String> {
        [&self.manifest.launch.args[..], &self.mode.args].concat()
    }
}

/// The one job of a process that takes no prompt. It ends with [`Output::Found`].
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentQuery {
    Models,
    /// This one ends with a `commands` event, if the agent has any.
    Commands,
    /// Only for an agent whose manifest names no history files.
    Conversations,
    /// Of the conversation to resume.
    History,
    /// Puts back the files that a bookmark of the conversation to resume names.
    RestoreFiles(String),
}

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Found {
    Models(Vec<Model>),
    Conversations(Vec<Conversation>),
    History(Vec<PastTurn>),
    FilesRestored,
}

/// What a wire adds to the manifest's launch tokens.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Spawn {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// The user's text as typed, and any images.
#[derive(Debug, Clone, PartialEq)]
pub struct Prompt {
    /// A fresh UUID, for a wire on which the client names messages.
    pub uuid: String,
    /// `text` and `image` blocks.
    pub content: Vec<Block>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ready {
    pub native_id: String,
    pub model: Option<String>,
    /// Flags of the manifest that this process turned out to lack.
    pub lacks: Vec<Flag>,
    /// More fields for `system/init`.
    pub extra: Extra,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Output {
    /// A line for the agent's stdin.
    Write(Value),
    /// Plain text for the agent's stdin, which is then closed.
    WriteLast(String),
    /// This process takes nothing more. The keeper ends it, and starts another for the next prompt.
    Spent,
    /// The handshake is over, and a prompt may come. Once per process, and once for each change of model.
    Ready(Ready),
    /// An event for the journal. Prompts, asks, results and states are the keeper's to write.
    Event(Body),
    /// In place of an `assistant` event whose text is too long to hold. The keeper fills the empty block with
    /// the text that was just streamed, and also the empty `result` of a turn that succeeds with no later text.
    Streamed(Block),
    /// `key` comes back with the answer, and is unique within the process.
    Ask {
        key: u64,
        request: AskRequest,
    },
    /// The agent no longer waits for this answer.
    AskWithdrawn {
        key: u64,
    },
    /// The agent went to work with no prompt, as when a background task has finished.
    TurnBegan,
    /// The keeper sets the duration, cancels open asks, and closes tool calls that have no result.
    TurnEnded(TurnResult),
    /// The user has approved a plan, and the agent goes on in the `ask` mode.
    LeftPlan,
    /// The agent's own settings rule its mode out, and it goes on in the `ask` mode.
    ModeRefused,
    Found(Found),
    /// Whether the agent has work running between turns.
    Background(bool),
    /// The conversation to resume is gone. The keeper starts a new one, and tells the user.
    ConversationLost,
    /// This process is of no more use. The keeper ends it, and fails the turn with this error.
    Failed(Error),
}

/// One agent process's wire. The keeper prompts only after [`Output::Ready`] and between turns,
/// and steers, answers and interrupts only within a turn.
pub trait Provider: Send {
    /// Called before [`Self::spawn`]. `read` gives the text of a config file of the agent's, by its
    /// absolute path, or of all the files that a name such as `*.toml` stands for.
    fn read_config(&mut self, _read: &dyn Fn(&str) -> Option<String>) {}

    /// Returns `self` if the agent has a screen instead of lines.
    fn terminal(&mut self) -> Option<&mut crate::terminal::Terminal> {
        None
    }

    /// When a terminal provider next has to be stepped, even if nothing happens.
    fn deadline(&self) -> Option<drover_protocol::Millis> {
        None
    }

    fn spawn(&self) -> Spawn;

    /// The process is running: begin the handshake.
    fn start(&mut self, out: &mut Vec<Output>);

    /// A fast path of [`Self::receive`] for a frequent kind of line. Returns false if it hasn't handled the line.
    fn receive_quickly(&mut self, _line: &[u8], _out: &mut Vec<Output>) -> bool {
        false
    }

    /// A JSON object from the agent's stdout.
    fn receive(&mut self, message: Value, out: &mut Vec<Output>);

    /// A line from the agent's stdout that is no JSON object.
    fn stray_line(&mut self, line: String, out: &mut Vec<Output>) {
        out.push(Output::Event(Body::notice(line)));
    }

    /// Between turns: switches the model or the effort that is given, and then says [`Output::Ready`] again.
    fn choose(&mut self, model: Option<String>, effort: Option<String>, out: &mut Vec<Output>);

    fn prompt(&mut self, prompt: Prompt, out: &mut Vec<Output>);

    /// Adds to the running turn. Returns false if the agent can't take it now; it is then queued.
    fn steer(&mut self, _prompt: Prompt, _out: &mut Vec<Output>) -> bool {
        false
    }

    /// Never [`Decision::Cancelled`], and [`Decision::Answer`] only for a question. The agent is allowed
    /// one call, whatever `always` says: the keeper holds that.
    fn answer(&mut self, key: u64, decision: &Decision, out: &mut Vec<Output>);

    /// Ends the turn, and settles with the agent any asks that are still open.
    fn interrupt(&mut self, out: &mut Vec<Output>);

    /// The process is about to be ended, or has died: complete any half-streamed message, and say
    /// goodbye where the wire has a way to.
    fn close(&mut self, out: &mut Vec<Output>);
}
