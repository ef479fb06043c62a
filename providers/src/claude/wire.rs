//! What Claude Code prints, as far as we read it. A message that doesn't fit passes through whole.

use std::collections::BTreeMap;

use drover_protocol::Extra;
use drover_protocol::domain::content::{Message, StreamEvent, ToolOutput};
use drover_protocol::session::event::SlashCommand;
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Incoming {
    StreamEvent(Streamed),
    Assistant(AssistantLine),
    User(UserLine),
    Result(Outcome),
    System(Report),
    CommandLifecycle {
        command_uuid: String,
        state: Lifecycle,
    },
    /// The request stays raw, because one that we can't read still needs its answer.
    ControlRequest {
        request_id: Value,
        #[serde(default)]
        request: Value,
    },
    ControlCancelRequest {
        request_id: Value,
    },
    ControlResponse {
        response: Response,
    },
    RateLimitEvent {
        rate_limit_info: Value,
    },
    ConversationReset {},
    KeepAlive {},
    /// Only the time that a tool has run.
    ToolProgress {},
}

#[derive(Debug, Deserialize)]
pub struct Streamed {
    pub event: StreamEvent,
    pub parent_tool_use_id: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct AssistantLine {
    pub message: Message,
    pub parent_tool_use_id: Option<String>,
    pub uuid: Option<String>,
    /// The kind of API failure that this message stands in for.
    pub error: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct UserLine {
    pub message: UserMessage,
    pub parent_tool_use_id: Option<String>,
    pub tool_use_result: Option<Value>,
}

#[derive(Debug, Deserialize)]
pub struct UserMessage {
    pub content: ToolOutput,
}

/// A `result`.
#[derive(Debug, Deserialize)]
pub struct Outcome {
    pub subtype: String,
    pub is_error: bool,
    pub result: Option<String>,
    #[serde(default)]
    pub errors: Vec<String>,
    pub terminal_reason: Option<String>,
    pub startup_failure_reason: Option<String>,
    pub api_error_status: Option<u16>,
    pub user_message_uuids: Option<Vec<String>>,
    /// Present when something other than a prompt set Claude to work.
    pub origin: Option<Value>,
    /// Of the main conversation alone, without subagents and side calls.
    pub usage: Option<drover_protocol::domain::content::Usage>,
    pub model_usage_since_last_result: Option<BTreeMap<String, ModelUsage>>,
    /// Since the conversation began.
    #[serde(default, rename = "modelUsage")]
    pub model_usage: BTreeMap<String, ModelUsage>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelUsage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub thinking_tokens: u64,
    pub web_search_requests: u64,
    #[serde(rename = "costUSD")]
    pub cost_usd: f64,
    pub context_window: Option<u64>,
}

/// Where one of our prompts is in Claude's own queue.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifecycle {
    Queued,
    /// Started, completed, cancelled or refused.
    #[serde(other)]
    Taken,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Idle,
    Running,
    RequiresAction,
}

/// A `system` message.
#[derive(Debug, Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum Report {
    Init(Init),
    SessionStateChanged {
        state: Activity,
    },
    Status {
        status: Option<String>,
        compact_error: Option<String>,
    },
    CompactBoundary {
        compact_metadata: Compaction,
    },
    CommandsChanged {
        commands: Vec<SlashCommand>,
    },
    ApiRetry {
        attempt: u64,
        max_retries: u64,
        error: String,
        error_status: Option<u16>,
    },
    #[serde(alias = "local_command_output", alias = "model_refusal_fallback", alias = "model_refusal_no_fallback")]
    #[serde(alias = "model_fallback")]
    Informational {
        content: String,
        /// Set if a hook has kept the prompt from the model.
        prompt_submit_outcome: Option<BlockedPrompt>,
    },
    Notification {
        text: String,
    },
    BackgroundTasksChanged {
        tasks: Vec<Task>,
    },
    TaskUpdated {
        patch: TaskPatch,
    },
    TaskNotification {
        status: String,
        summary: String,
        #[serde(default)]
        output_file: String,
    },
    HookResponse {
        hook_name: String,
        outcome: String,
        output: String,
    },
    /// Each repeats what a tool call, its result or the turn's usage says.
    #[serde(rename = "task_started", alias = "task_progress", alias = "permission_denied")]
    #[serde(alias = "thinking_tokens", alias = "hook_started", alias = "hook_progress")]
    Bookkeeping {},
}

/// Comes at the start of every turn.
#[derive(Debug, Deserialize)]
pub struct Init {
    pub session_id: String,
    pub model: Option<String>,
    #[serde(rename = "permissionMode")]
    pub permission_mode: Option<String>,
    #[serde(default)]
    pub mcp_servers: Vec<McpServer>,
    #[serde(default)]
    pub plugin_errors: Vec<PluginError>,
}

#[derive(Debug, Deserialize)]
pub struct McpServer {
    pub name: String,
    pub status: String,
}

#[derive(Debug, Deserialize)]
pub struct PluginError {
    pub plugin: String,
    pub message: String,
}

#[derive(Debug, Deserialize)]
pub struct Compaction {
    pub pre_tokens: u64,
    pub post_tokens: Option<u64>,
}

#[derive(Debug, Deserialize)]
pub struct Task {
    /// A watcher that is no work of its own.
    #[serde(default)]
    pub ambient: bool,
}

#[derive(Debug, Deserialize)]
pub struct BlockedPrompt {
    pub reason: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct TaskPatch {
    pub error: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Response {
    pub request_id: String,
    #[serde(default)]
    pub response: Value,
    pub error: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum Request {
    CanUseTool(ToolRequest),
    Elicitation(Elicitation),
}

#[derive(Debug, Deserialize)]
pub struct Elicitation {
    pub mcp_server_name: String,
    pub message: String,
    pub url: Option<String>,
    #[serde(default)]
    pub requested_schema: Value,
}

#[derive(Debug, Deserialize)]
pub struct ToolRequest {
    pub tool_name: String,
    pub input: Extra,
    pub tool_use_id: Option<String>,
    /// Changes that would let the like of this call through.
    pub permission_suggestions: Option<Vec<Extra>>,
    /// Present when there is more reason to ask than the mode's usual one.
    pub decision_reason_type: Option<String>,
    pub decision_reason: Option<String>,
    pub blocked_path: Option<String>,
    pub suppress_always_allow_rule: Option<bool>,
    /// The user's ask rule, where the reason names something else.
    pub matched_ask_rule: Option<Value>,
    /// Present for a safety check, and false where only a person may approve.
    pub classifier_approvable: Option<bool>,
    pub requires_user_interaction: Option<bool>,
}
