//! The fake agent's MCP client. It starts the server anew for each call, so an interrupt ends both.

use std::process::Stdio;

use drover_protocol::domain::mcp::McpServer;
use drover_protocol::format::json;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

/// An error is what a failed tool reports.
pub async fn call(server: Option<McpServer>, tool: &str, input: &Value) -> Result<String, String> {
    let server = server.ok_or("there is no such MCP server")?;
    let mut command = tokio::process::Command::new(&server.command);
    command.args(&server.args).envs(&server.env).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|cause| format!("can't start the MCP server: {cause}"))?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or("the MCP server has no pipes")?;
    let mut lines = BufReader::new(stdout).lines();
    let client = json!({"name": "drover", "version": env!("CARGO_PKG_VERSION")});
    let mut reply = Value::Null;
    for mut message in [
        json!({"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}}),
        json!({"method": "notifications/initialized"}),
        json!({"id": 2, "method": "tools/call", "params": {"name": tool, "arguments": input}}),
    ] {
        message["jsonrpc"] = "2.0".into();
        stdin.write_all(&json::line(&message)).await.map_err(|cause| cause.to_string())?;
        while !message["id"].is_null() && reply["id"] != message["id"] {
            let line = lines.next_line().await.ok().flatten().ok_or("the MCP server ended")?;
            reply = json::parse_outside(line.as_bytes()).unwrap_or_default();
        }
    }
    let text = reply["result"]["content"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|block| block["text"].as_str())
        .collect();
    match reply["error"]["message"].as_str() {
        Some(refusal) => Err(refusal.to_owned()),
        None if reply["result"]["isError"] == true => Err(text),
        None => Ok(text),
    }
}
