//! The start of a query: the SDK's `initialize`, and what its own MCP servers offer.

use std::collections::VecDeque;

use drover_protocol::format::json::text;
use drover_protocol::session::client_settings::ClientServer;
use drover_protocol::{Code, Error, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::wire;
use crate::console::{self, JsonInput};

/// Every agent's MCP client takes this one.
const MCP_VERSION: &str = "2025-06-18";

#[derive(Serialize)]
struct NextPage<'a> {
    cursor: &'a str,
}

/// The program's lines, of which some are put off until the session is open.
pub struct ProgramInput {
    stdin: JsonInput,
    put_off: VecDeque<Value>,
    requests: u64,
}

impl ProgramInput {
    pub fn new() -> Self {
        Self { stdin: JsonInput::new(), put_off: VecDeque::new(), requests: 0 }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Option<Result<Value>> {
        match self.put_off.pop_front() {
            Some(line) => Some(Ok(line)),
            None => self.stdin.next().await,
        }
    }

    /// The first line, if that is `initialize`. A program without an SDK may begin with its prompt.
    pub async fn initialize(&mut self) -> Result<Option<Value>> {
        let Some(line) = self.stdin.next().await.transpose()? else { return Ok(None) };
        if line["request"]["subtype"] == "initialize" {
            return Ok(Some(line));
        }
        self.put_off.push_back(line);
        Ok(None)
    }

    pub async fn describe_server(&mut self, server: &str) -> Result<ClientServer> {
        let client = json!({"name": "drover", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": MCP_VERSION, "capabilities": {}, "clientInfo": client});
        let introduction = self.ask(server, json!({"id": "start", "method": "initialize", "params": params})).await?;
        self.ask(server, json!({"method": "notifications/initialized"})).await?;
        let mut tools = Vec::new();
        let mut params = json!({});
        while !introduction["capabilities"]["tools"].is_null() {
            let page = self.ask(server, json!({"id": "list", "method": "tools/list", "params": params})).await?;
            tools.extend(page["tools"].as_array().into_iter().flatten().cloned());
            let Some(cursor) = page["nextCursor"].as_str() else { break };
            params = json!(NextPage { cursor });
        }
        Ok(ClientServer { introduction, tools: json!({"tools": tools}) })
    }

    async fn ask(&mut self, server: &str, mut message: Value) -> Result<Value> {
        let failed = |why: &str| {
            Error::new(Code::BadRequest, format!("the program's MCP server {server} has not started: {why}"))
        };
        self.requests += 1;
        let id = format!("start-{}", self.requests);
        message["jsonrpc"] = "2.0".into();
        console::print_json(&wire::mcp_request(&id, &server.into(), &message));
        loop {
            let line = self.stdin.next().await.ok_or_else(|| failed("the program has closed its input"))??;
            if line["response"]["request_id"] != id {
                self.put_off.push_back(line);
                continue;
            }
            let mut response = wire::mcp_response(&line["response"]);
            return match response.get("error") {
                Some(error) => Err(failed(text(&error["message"]))),
                None => Ok(response.get_mut("result").map(Value::take).unwrap_or_default()),
            };
        }
    }
}
