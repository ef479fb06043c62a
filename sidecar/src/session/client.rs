//! What the session's client gives its agent: a system prompt, flags, and MCP servers, which may run in the client.

use drover_capabilities::require;
use drover_protocol::broker::{CLIENT_MCP, SERVER};
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::mcp::{self, McpServer, McpServers};
use drover_protocol::session::client_settings::ClientSettings;
use drover_protocol::sidecar::AnswerCall;
use drover_protocol::{Code, Error, Result};
use serde_json::{Value, json};

use super::{Effect, Session};

impl Session {
    pub(super) fn configure(&mut self, settings: ClientSettings) -> Result<()> {
        if settings == self.config.client {
            return Ok(());
        }
        self.require_rest()?;
        self.check_client_settings(&settings)?;
        // Such an agent keeps the system prompt that its conversation began with.
        let prompt = &settings.system_prompt;
        let is_kept = self.config.manifest.wire.takes_system_prompt() && self.summary().native_id.is_some();
        if is_kept && *prompt != self.config.client.system_prompt {
            self.note("system_prompt".to_owned(), prompt.joined());
        }
        self.config.client = settings;
        self.learn_secrets();
        if let Some(agent) = &mut self.agent {
            agent.has_stale_env = true;
        }
        self.then(Effect::Snapshot(Box::new(self.stored())));
        Ok(())
    }

    fn check_client_settings(&self, settings: &ClientSettings) -> Result<()> {
        let manifest = &self.config.manifest;
        require(manifest, Flag::Structured, "be driven by a program")?;
        let mut names = settings.flags.iter().map(|flag| flag.split('=').next().unwrap_or_default());
        if let Some(name) = names.find(|name| manifest.launch.sdk_flags.iter().all(|known| known != name)) {
            let option = name.trim_start_matches('-').replace('-', "_").replace("Tools", "_tools");
            return Err(Error::new(Code::Unsupported, format!("{} can't honour {name}", manifest.name))
                .hint(format!("leave the option {option} out for this agent")));
        }
        let mut servers = settings.mcp_servers.clone();
        servers.extend(
            settings.own_servers.keys().map(|name| (name.clone(), McpServer::program(SERVER.into(), Vec::new()))),
        );
        if !servers.is_empty() && !manifest.is_bundled() {
            require(manifest, Flag::TakesMcpServers, "take MCP servers")?;
        }
        if servers.contains_key(SERVER) {
            return Err(
                Error::new(Code::BadRequest, format!("the MCP server {SERVER} is drover's own")).hint("rename yours")
            );
        }
        mcp::check(&servers)?;
        mcp::expand(&servers, &self.agent_env()).map(drop)
    }

    /// With their variables not yet filled in.
    pub(super) fn mcp_servers(&self) -> McpServers {
        self.config.mcp_servers.clone().into_iter().chain(self.config.client.mcp_servers.clone()).collect()
    }

    /// None if only the client can answer this request.
    pub(super) fn answer_for_client(&self, server: &str, message: &Value) -> Result<Option<Value>> {
        let gone = || Error::new(Code::BadRequest, format!("the program that served {server:.80} has ended"));
        let server = self.config.client.own_servers.get(server).ok_or_else(gone)?;
        let method = message["method"].as_str().unwrap_or_default();
        let feature = method.split('/').next().unwrap_or_default();
        Ok(match method {
            "initialize" => Some(json!({"result": server.introduction})),
            "tools/list" => Some(json!({"result": server.tools})),
            "ping" => Some(json!({"result": {}})),
            // Agents try such requests as they start.
            _ if server.introduction["capabilities"][feature].is_null() => {
                Some(json!({"error": {"code": -32601, "message": "this server has no such method"}}))
            }
            _ => None,
        })
    }

    pub(super) fn answer_call(&mut self, AnswerCall { call_id, response, .. }: AnswerCall) {
        if self.summary().calls.iter().any(|call| call.call_id == call_id && call.tool == CLIENT_MCP) {
            self.end_call(&call_id, Ok(response));
        }
    }
}
