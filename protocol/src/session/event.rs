//! The one event shape: the Claude Agent SDK's message stream, numbered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::scenario::Scenario;
use crate::domain::access::GuardedTool;
use crate::domain::account::LimitWindow;
use crate::domain::agent::Capabilities;
use crate::domain::ask::{Ask, Decision};
use crate::domain::content::{Block, Message, Role, StreamEvent};
use crate::domain::conversation::Choices;
use crate::domain::lane::{Departure, Landing, Lane, LeftOut, PullRequest};
use crate::domain::state::{Hold, State};
use crate::domain::turn::TurnResult;
use crate::{Error, Extra, Millis};

/// The topic of the note that tells an agent where it is running.
pub const BRIEFING_TOPIC: &str = "briefing";

/// One line of a journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = describe_sdk_fields)]
pub struct Event {
    #[serde(flatten)]
    pub body: Body,
    pub session_id: String,
    /// 1, 2, 3… within the session.
    pub seq: u64,
    pub at: Millis,
    /// From 1. Absent between turns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<u64>,
}

/// `SdkFields` adds these to an event's line.
fn describe_sdk_fields(schema: &mut schemars::Schema) {
    let fields = [
        ("uuid", "string", "Derived from `session_id` and `seq`."),
        ("num_turns", "integer", "On a result: how often the model has answered a prompt or a tool result."),
        ("duration_api_ms", "integer", "On a result: how long the turn has waited for those answers."),
    ];
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for (name, kind, description) in fields {
            properties.insert(name.to_owned(), serde_json::json!({"description": description, "type": kind}));
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Body {
    /// A prompt, or tool results.
    User {
        message: Message,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_tool_use_id: Option<String>,
        /// On a prompt: the id of the command that brought it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        prompt_id: Option<String>,
        /// On a tool result: what the agent reports beside the text, such as an exit code or a patch.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tool_use_result: Option<Value>,
    },
    /// Complete blocks. Their text may have been streamed before.
    Assistant {
        message: Message,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_tool_use_id: Option<String>,
    },
    StreamEvent {
        event: StreamEvent,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_tool_use_id: Option<String>,
    },
    /// Exactly one ends each turn.
    Result(TurnResult),
    System(System),
    /// A type from a later version.
    #[serde(other)]
    Later,
}

impl Body {
    pub fn assistant(block: Block) -> Self {
        Self::Assistant { message: Message::new(Role::Assistant, vec![block]), parent_tool_use_id: None }
    }

    pub fn stream(event: StreamEvent) -> Self {
        Self::StreamEvent { event, parent_tool_use_id: None }
    }

    /// A `user` event that holds one `tool_result` block.
    pub fn tool_result(block: Block, tool_use_result: Option<Value>) -> Self {
        let message = Message::new(Role::User, vec![block]);
        Self::User { message, parent_tool_use_id: None, prompt_id: None, tool_use_result }
    }

    pub fn notice(text: impl Into<String>) -> Self {
        Self::System(System::Notice { text: text.into() })
    }

    pub fn unknown(original: Value) -> Self {
        Self::System(System::Unknown { original })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum System {
    /// The first event of every journal.
    Created {
        /// The version of the journal's format.
        version: u32,
        name: String,
        agent: String,
        dir: String,
        mode: String,
        /// The session that delegated to this one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<String>,
        /// The only host that serves its calls.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        owner: Option<String>,
        /// Absent for the agent's own login.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        account: Option<String>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        terminal: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        sandboxed: bool,
        /// Absent for the agent's default.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
        /// Likewise.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        effort: Option<String>,
    },
    /// An agent process is up.
    Init {
        agent: String,
        #[serde(default)]
        model: Option<String>,
        mode: String,
        flags: Capabilities,
        /// The agent's own name for the conversation.
        native_id: String,
        #[serde(flatten)]
        extra: Extra,
    },
    State {
        state: State,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        hold: Option<Hold>,
        /// The `interrupt`, `pause`, `resume` or `stop` that brought it about.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        command_id: Option<String>,
    },
    /// A prompt waits behind the running turn, or behind a hold.
    Queued {
        prompt_id: String,
        text: String,
    },
    /// A queued prompt has this text from now on. It keeps its place and its attachments.
    QueueEdited {
        prompt_id: String,
        text: String,
        command_id: String,
    },
    /// These prompts were taken out of the queue, and never run.
    Dequeued {
        prompt_ids: Vec<String>,
        command_id: String,
    },
    Ask(Ask),
    AskResolved {
        ask_id: String,
        #[serde(flatten)]
        decision: Decision,
        /// The command that answered it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        command_id: Option<String>,
    },
    /// The keeper allows the agent's asks whose `always_covers` is `covers`, until that is taken back, the
    /// user sets a mode, or the session moves.
    AlwaysAllowed {
        ask_id: String,
        tool_name: String,
        covers: String,
    },
    /// The `always` answers to these asks no longer hold.
    TakenBack {
        ask_ids: Vec<String>,
        command_id: String,
    },
    /// They hold from the next turn on.
    Changed {
        #[serde(flatten)]
        choices: Choices,
        /// Absent where approving a plan changed the mode.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        command_id: Option<String>,
    },
    /// The conversation goes on from the end of `to_turn`. The turns since stay in the journal.
    Rewound {
        to_turn: u64,
        /// The files were put back too.
        files: bool,
        command_id: String,
    },
    /// The turns before this event are copies of another session's.
    Branched {
        from_session: String,
    },
    /// The turns before this event were held outside drover.
    Adopted {
        native_id: String,
    },
    /// The session's worktree, whenever that or its list of files has changed.
    Lane(Lane),
    /// What this turn changed on disk.
    Checkpoint {
        files: Vec<String>,
        #[serde(flatten)]
        left_out: LeftOut,
    },
    /// A turn's change of files was taken back, or with `redo` made again.
    Undone {
        of_turn: u64,
        redo: bool,
        files: Vec<String>,
        command_id: String,
        #[serde(flatten)]
        left_out: LeftOut,
    },
    /// The lane's work has become part of its base.
    Landed(Landing),
    /// The lane's work was pushed to this pull request.
    Published(PullRequest),
    /// The session was removed or archived, and has been brought back under this name.
    Restored {
        name: String,
    },
    Renamed {
        name: String,
        command_id: String,
    },
    /// The session takes no prompt until it is restored, and its lane is taken away.
    Archived {
        command_id: String,
    },
    /// What the agent calls the conversation.
    Title {
        text: String,
    },
    /// The agent reads this before its next prompt. It replaces an unread note on its topic.
    Note {
        topic: String,
        text: String,
    },
    /// The unread notes went to the agent with this turn's prompt.
    NotesRead,
    /// The session goes on from another's turns, of which its agent has only a digest.
    Handoff {
        from_session: String,
        from_agent: String,
    },
    /// What the agent says that it is doing.
    Status {
        text: String,
    },
    /// One of the session's processes waits for the host.
    Call(BrokerCall),
    CallEnded {
        call_id: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<Error>,
    },
    /// The tools that have shims from here on.
    Guarded {
        tools: Vec<GuardedTool>,
    },
    Sealed(Departure),
    /// The move was given up.
    Unsealed,
    /// The session is on another machine from here on.
    Moved {
        move_id: String,
        from: String,
        to: String,
        dir: String,
    },
    /// Follows `moved`, if that was from a backup. Another machine may have had other events after `after_seq`.
    Rescued {
        epoch: u64,
        after_seq: u64,
        /// The agent has a digest of the turns, and not its conversation.
        with_handoff: bool,
    },
    /// A line on the agent's own wire, while `dump_wire` is on.
    Wire {
        to_agent: bool,
        line: Value,
    },
    /// Plan limits, as the agent reports them.
    Limits {
        windows: Vec<LimitWindow>,
        original: Value,
    },
    /// How full the model's context is.
    Context {
        used_tokens: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        max_tokens: Option<u64>,
    },
    /// The slash commands that the agent offers.
    Commands {
        commands: Vec<SlashCommand>,
    },
    /// Something to tell the user that is no part of the conversation.
    Notice {
        text: String,
    },
    /// A message of the agent's that has no translation, whole.
    Unknown {
        original: Value,
    },
    /// A subtype from a later version.
    #[serde(other)]
    Later,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SlashCommand {
    pub name: String,
    #[serde(default)]
    pub description: String,
}

/// A call that waits for the host.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Call")]
pub struct BrokerCall {
    pub call_id: String,
    pub tool: String,
    pub input: Value,
    /// The caller's, for a child that is fake too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scenario: Option<Scenario>,
}

/// False for the events that drover makes itself, which no scenario can send.
pub fn is_agent_event(body: &Body) -> bool {
    use System::{Ask, Commands, Context, Limits, Notice, Title, Unknown};
    match body {
        Body::User { prompt_id, .. } => prompt_id.is_none(),
        Body::Assistant { .. } | Body::StreamEvent { .. } | Body::Result(_) => true,
        Body::System(it) => {
            matches!(
                it,
                Ask(_)
                    | Commands { .. }
                    | Context { .. }
                    | Limits { .. }
                    | Notice { .. }
                    | Title { .. }
                    | Unknown { .. }
            )
        }
        Body::Later => false,
    }
}
