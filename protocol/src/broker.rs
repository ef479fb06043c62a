//! What an agent may ask of drover: the tools of its MCP server, which reach its keeper on a socket of
//! their own. A call that needs the host is an event, so it waits through a cut link or a dead host.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use crate::deprecated::in_broker::*;
use crate::domain::access::{Scopes, Secret};
use crate::domain::ask::Ask;
use crate::wire::command::commands;
use crate::{Code, Error, Result};

/// The MCP server's name.
pub const SERVER: &str = crate::domain::mcp::OWN_SERVER;

/// In an agent's environment: the keeper's socket.
pub const SOCKET_VARIABLE: &str = "DROVER_BROKER";
/// In an agent's environment: the token that the keeper expects from this session.
pub const PASS_VARIABLE: &str = "DROVER_PASS";

/// The name of [`Tool::ClientMcp`].
pub const CLIENT_MCP: &str = "client_mcp";

/// MCP's description of each tool.
pub const TOOLS: &str = include_str!("broker_tools.json");

/// A session's open calls are part of its summary, so there are few, and they are small.
pub const MAX_OPEN_CALLS: usize = 32;
pub const MAX_CALL_BYTES: usize = 256 << 10;

commands! {
    /// Any command that a keeper takes from its session's processes.
    #[non_exhaustive]
    BrokerCommand {
        "call" => CallTool -> Value,
    }
}

/// Replies when the tool has its answer. Hanging up withdraws the call.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CallTool {
    pub pass: String,
    pub tool: String,
    pub input: Value,
}

/// Ends a call.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Return {
    pub session_id: String,
    pub call_id: String,
    /// It goes to the caller, and not into the journal.
    #[serde(default)]
    pub output: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// To be masked in the journal from now on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<Secret>,
}

/// Shows an ask that the host makes about a call. Only an answer that the host has taken itself counts there.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Raise {
    pub session_id: String,
    pub call_id: String,
    pub ask: Ask,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(tag = "tool", content = "input", rename_all = "snake_case", deny_unknown_fields)]
pub enum Tool {
    AskUser {
        question: String,
        #[serde(default)]
        options: Vec<String>,
    },
    ReportStatus {
        status: String,
    },
    Land {
        session: Option<String>,
        message: Option<String>,
    },
    ListAgents {},
    Delegate(Delegate),
    Send {
        session: String,
        prompt: String,
    },
    Wait {
        #[serde(default)]
        sessions: Vec<String>,
        timeout_seconds: Option<f64>,
    },
    Read {
        session: String,
    },
    Cancel {
        session: String,
    },
    RequestAccess {
        target: String,
        scopes: Scopes,
        minutes: Option<f64>,
        reason: String,
    },
    CheckGrant {
        target: Option<String>,
    },
    GetCredential {
        target: String,
        reason: String,
    },
    /// Only the shims call this tool and those below it. They are not listed to the agent.
    Borrow {
        tool: String,
        args: Vec<String>,
        target: Option<String>,
    },
    Sign {
        loan_id: String,
        message: String,
    },
    /// It is answered at once, and stays open until the host has heard it.
    GiveBack {
        loan_id: String,
        exit_code: i32,
    },
    /// A JSON-RPC request to an MCP server that runs in the session's client. The host leaves it to that client.
    ClientMcp {
        server: String,
        message: Value,
    },
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Delegate {
    pub agent: String,
    pub prompt: String,
    pub machine: Option<String>,
    pub name: Option<String>,
    pub mode: Option<String>,
    pub model: Option<String>,
    pub lane: Option<bool>,
}

impl Tool {
    pub fn parse(tool: &str, input: &Value) -> Result<Self> {
        let input = if input.is_null() { &json!({}) } else { input };
        Self::deserialize(json!({"tool": tool, "input": input}))
            .map_err(|cause| Error::new(Code::BadRequest, format!("can't read the call of {tool:.80}: {cause}")))
    }
}

/// Whether `name`, as it appears in events, is one of drover's own tools.
pub fn is_own_tool(name: &str) -> bool {
    let tool = name.strip_prefix("mcp__").and_then(|name| name.strip_prefix(SERVER)?.strip_prefix("__"));
    tool.is_some_and(|tool| listed().iter().any(|listed| listed["name"] == tool))
}

pub fn listed() -> Vec<Value> {
    serde_json::from_str(TOOLS).unwrap_or_default()
}

/// How far agents may go in starting others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DelegationPolicy {
    /// Generations below a session that the user started.
    pub depth: u32,
    /// Sessions below it that are not stopped.
    pub count: u32,
    /// What all below it may spend, by the agents' own reports, before none gets another prompt.
    pub usd: f64,
    pub tokens: u64,
    /// Agents on the first machine may start others on the second without asking.
    pub routes: Vec<(String, String)>,
}

impl Default for DelegationPolicy {
    fn default() -> Self {
        Self { depth: 2, count: 8, usd: 20.0, tokens: 50_000_000, routes: Vec::new() }
    }
}

/// Changes what it names, and gives the policy.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Delegation {
    pub depth: Option<u32>,
    pub count: Option<u32>,
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
    pub allow: Option<(String, String)>,
    pub revoke: Option<(String, String)>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_takes_what_it_is_described_with_and_needs_no_more() {
        assert!(!listed().is_empty());
        for tool in listed() {
            let name = tool["name"].as_str().unwrap();
            let schema = &tool["inputSchema"];
            let example = |(key, property): (&String, &Value)| {
                let plain = json!({"string": "x", "array": [], "boolean": true, "number": 1});
                (key.clone(), property["enum"].get(0).unwrap_or(&plain[property["type"].as_str().unwrap()]).clone())
            };
            let mut input: crate::Extra = schema["properties"].as_object().unwrap().iter().map(example).collect();
            Tool::parse(name, &input.clone().into()).unwrap();
            input.retain(|key, _| schema["required"].as_array().is_some_and(|required| required.contains(&json!(key))));
            Tool::parse(name, &input.clone().into()).unwrap();
            input.insert("novelty".into(), json!(1));
            assert!(Tool::parse(name, &input.into()).is_err() && is_own_tool(&format!("mcp__drover__{name}")));
        }
    }
}
