//! What a program that drives a session, such as one of an SDK, gives its agent.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::mcp::McpServers;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClientSettings {
    pub system_prompt: SystemPrompt,
    /// For the agent's command line, as `--name=value`. Its manifest has to list each under `sdk_flags`.
    pub flags: Vec<String>,
    /// Besides those that the session was started with.
    pub mcp_servers: McpServers,
    /// The MCP servers that run in the client, by name. A request to one is a `call` event of the tool `client_mcp`, which
    /// the client ends with `answer_call`.
    pub own_servers: BTreeMap<String, ClientServer>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SystemPrompt {
    /// In place of the agent's own.
    pub replacement: Option<String>,
    /// After that.
    pub addition: Option<String>,
}

impl SystemPrompt {
    /// For an agent that has one place for both parts.
    pub fn joined(&self) -> String {
        self.replacement.iter().chain(&self.addition).map(String::as_str).collect::<Vec<_>>().join("\n\n")
    }
}

/// The keeper gives these results itself, so that an agent can start while the link is down.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClientServer {
    /// The result of `initialize`.
    pub introduction: Value,
    /// The result of `tools/list`.
    pub tools: Value,
}
