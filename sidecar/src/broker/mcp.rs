//! `drover-sidecar mcp`: as much of an MCP server on stdio as tools need.

use std::collections::HashMap;
use std::io::Write;
use std::time::Duration;

use drover_protocol::Error;
use drover_protocol::broker::{self, CLIENT_MCP, SERVER};
use drover_protocol::format::json;
use drover_protocol::format::lines::LineSplitter;
use drover_system::duplex;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::task::{AbortHandle, JoinSet};

/// Tools work alike in all of these. The first is what an unknown one is answered with.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/// Some clients give up on a call that shows no progress for a minute.
const PROGRESS_EVERY: Duration = Duration::from_secs(15);

/// With a name, it stands in for that server of the session's client.
pub async fn run(clients_server: Option<&str>) {
    let Ok(mut stdin) = duplex::stdin() else { return };
    let mut lines = LineSplitter::default();
    let mut calls = JoinSet::new();
    let mut open = HashMap::<String, AbortHandle>::new();
    loop {
        lines.input().reserve(16 << 10);
        tokio::select! {
            read = stdin.read_buf(lines.input()) => if !read.is_ok_and(|read| read > 0) { return },
            Some(_) = calls.join_next() => open.retain(|_, call| !call.is_finished()),
        }
        while let Some(line) = lines.next_line() {
            let message: Value = match line.and_then(json::parse_outside) {
                Ok(message) => message,
                Err(error) => {
                    refuse(&Value::Null, -32700, &error.message);
                    continue;
                }
            };
            let id = &message["id"];
            let params = &message["params"];
            match message["method"].as_str() {
                Some("notifications/cancelled") => {
                    if let Some(call) = open.remove(&params["requestId"].to_string()) {
                        call.abort();
                    }
                }
                None => {}
                Some(_) if id.is_null() => {}
                Some(_) if clients_server.is_some() => {
                    let input = json!({"server": clients_server, "message": message});
                    open.insert(id.to_string(), calls.spawn(relay(input)));
                }
                Some("initialize") => {
                    let version =
                        VERSIONS.iter().find(|&&known| params["protocolVersion"] == known).unwrap_or(&VERSIONS[0]);
                    let server = json!({"name": SERVER, "version": env!("CARGO_PKG_VERSION")});
                    reply(id, json!({"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": server}));
                }
                Some("ping") => reply(id, json!({})),
                Some("tools/list") => reply(id, json!({"tools": broker::listed()})),
                Some("tools/call") if !broker::listed().iter().any(|tool| tool["name"] == params["name"]) => {
                    refuse(id, -32602, "there is no such tool");
                }
                Some("tools/call") => drop(open.insert(id.to_string(), calls.spawn(call(id.clone(), params.clone())))),
                Some(_) => refuse(id, -32601, "this server has only tools"),
            }
        }
    }
}

async fn relay(input: Value) {
    let message = &input["message"];
    match with_progress(super::call(CLIENT_MCP, input.clone()), &message["params"]).await {
        Ok(response) if response["error"].is_object() => send(json!({"id": message["id"], "error": response["error"]})),
        Ok(response) => reply(&message["id"], response["result"].clone()),
        Err(error) => refuse(&message["id"], -32603, &error.message),
    }
}

async fn with_progress<T>(answer: impl Future<Output = T>, params: &Value) -> T {
    let mut answer = std::pin::pin!(answer);
    let token = &params["_meta"]["progressToken"];
    let mut progress = 0;
    loop {
        match tokio::time::timeout(PROGRESS_EVERY, &mut answer).await {
            Ok(outcome) => return outcome,
            Err(_) if token.is_null() => {}
            Err(_) => {
                progress += 1;
                let params = json!({"progressToken": token, "progress": progress});
                send(json!({"method": "notifications/progress", "params": params}));
            }
        }
    }
}

async fn call(id: Value, params: Value) {
    let answer = super::call(params["name"].as_str().unwrap_or_default(), params["arguments"].clone());
    let outcome = with_progress(answer, &params).await;
    let text = match &outcome {
        Ok(Value::String(text)) => text.clone(),
        Ok(output) => output.to_string(),
        Err(Error { message, hint: Some(hint), .. }) => format!("{message}\nhint: {hint}"),
        Err(error) => error.message.clone(),
    };
    reply(&id, json!({"content": [{"type": "text", "text": text}], "isError": outcome.is_err()}));
}

fn reply(id: &Value, result: Value) {
    send(json!({"id": id, "result": result}));
}

fn refuse(id: &Value, code: i32, message: &str) {
    send(json!({"id": id, "error": {"code": code, "message": message}}));
}

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    let _ = std::io::stdout().write_all(&json::line(&message));
}
