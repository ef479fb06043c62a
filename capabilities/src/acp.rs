//! What sets one ACP agent apart from another.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AcpQuirks {
    /// The `authenticate` methods that need no browser, each with the variable that must be set
    /// for it. Without a list, any method that takes an API key is used.
    pub auth_methods: BTreeMap<String, String>,
    /// Where a tool call's id starts with the tool's name: the mark that follows the name.
    pub tool_name_in_id: Option<String>,
    /// A permission request may come before the call's input, which then follows unprompted.
    pub input_follows_ask: bool,
    /// A prompt that comes mid-turn joins the running turn.
    pub prompt_steers: bool,
    /// A chunk of text that starts with this reports a change of mode, and is not the model's.
    pub mode_marker: Option<String>,
    /// A turn whose last chunk of text starts with this has failed, whatever the agent replies.
    pub error_marker: Option<String>,
    /// The usage in a prompt's reply is that of all the turns of the process.
    pub usage_adds_up: bool,
    /// A permission request with `questions` in its input takes `answers` in its reply.
    pub questions_as_permissions: bool,
    /// Until a call runs, its input comes only as JSON in its text. A subagent's calls show only as asks.
    pub input_as_json_text: bool,
    /// A call comes as it starts, with words in place of its input. Its ask has another id and may lapse, and its result
    /// may never come.
    pub calls_in_words: bool,
    /// A turn whose model call has failed ends like any other, but without an answer.
    pub fails_without_answer: bool,
    /// A turn whose model call has failed ends like any other, with the error as its text, but without usage.
    pub fails_without_usage: bool,
    /// It takes MCP servers over HTTP, and doesn't say so.
    pub takes_http_servers: bool,
    /// It lacks `can_ask` only because it edits unasked in a git repository.
    pub asks_outside_git: bool,
    /// JSON pointers into an update. One that has its value there says that the turn fails, with its text as the error.
    pub failure_marks: BTreeMap<String, String>,
    /// After it has answered an interrupt with an error, it takes no prompt until it is started again.
    pub jams_after_interrupt: bool,
    /// It names its default mode for a resumed session, whichever mode that is in.
    pub misreports_resumed_mode: bool,
    pub rules: Option<Rules>,
    /// A mode of the agent's in which it skips the user's rules. It is set only to learn whether the agent
    /// permits it, and then kept by answering in the mode that asks.
    pub skips_rules_in: Option<String>,
    /// Policy files in Gemini CLI's format, named as in [`Rules::files`]. If one asks about edits, so does `edit`.
    pub policy_files: Vec<String>,
}

/// For an agent that asks only when the `allow`, `ask` and `deny` rules of its JSON config say so.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    /// Holds config that the agent merges over its files. The user's own value is kept.
    pub variable: String,
    /// Its config files, the strongest last. A name that starts with neither `~` nor `$VARIABLE`
    /// is looked for in the session's folder and those above it.
    pub files: Vec<String>,
    /// JSON pointers to the sets of rules.
    pub roots: Vec<String>,
    /// An `allow` that is reached from a root through these keys alone becomes `ask`.
    pub blanket_keys: Vec<String>,
    /// Merged in for every mode but `full`.
    pub ask: Value,
    /// Merged in after that for `plan`.
    pub plan: Value,
}
