//! Starts an agent with a test MCP server and no prompt, and reports what was seen.

use std::io::{BufRead, Write};
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::time::Duration;

use drover_capabilities::Access;
use drover_protocol::domain::agent::{Flag, OWN_MODES};
use drover_protocol::domain::mcp::{McpServer, McpServers};
use drover_protocol::domain::setup::{Findings, McpProbeResult};
use drover_protocol::format::json;
use drover_protocol::sidecar::Subject;
use drover_protocol::{Error, Result};
use drover_providers::{Output, Settings};
use drover_system::process;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::ephemeral_agent::EphemeralAgent;
use super::query::{QUERY_TIMEOUT, QueryContext};
use super::{Context, one_shot, start};
use crate::machine::detect;

/// From the end of the handshake.
const MCP_TIMEOUT: Duration = Duration::from_secs(8);

pub async fn probe(subject: Subject, context: &Context) -> Result<Findings> {
    let (outline, env) = start::outline(&subject, context)?;
    detect::probe(&[outline.manifest], &env, &outline.root).await;
    let query = QueryContext::new(subject, context, Flag::Structured, "be probed")?;
    let manifest = &query.config.manifest;
    let program = detect::locate(manifest, &query.env, &outline.root)?;
    let address = context.store.sockets.join(format!("{}.mcp", query.config.session_id));
    let failed = |cause| Error::io("listen to the test server", cause);
    let mut mcp =
        McpProbeResult { handed_over: manifest.capabilities.has(Flag::TakesMcpServers), ..McpProbeResult::default() };
    let server = McpServer::program(
        process::own_binary().map_err(failed)?.to_string_lossy().into_owned(),
        vec!["sidecar".into(), "mcp-probe".into(), address.to_string_lossy().into_owned()],
    );
    let mcp_servers: McpServers = mcp.handed_over.then(|| ("probe".to_owned(), server)).into_iter().collect();
    let settings = Settings { mcp_servers, is_ephemeral: true, ..query.settings(Access::Ask)? };
    let reports = tokio::net::UnixDatagram::bind(&address).map_err(failed)?;
    let watch = async |agent: &mut EphemeralAgent| {
        let mut ready = None;
        let mut due = Instant::now() + QUERY_TIMEOUT;
        let mut method = [0; 64];
        while ready.is_none() || mcp.handed_over && !mcp.listed {
            tokio::select! {
                output = agent.next() => if let Output::Ready(said) = output? {
                    ready = Some(said);
                    due = Instant::now() + MCP_TIMEOUT;
                },
                Ok(length) = reports.recv(&mut method) => {
                    mcp.initialized |= &method[..length] == b"initialize";
                    mcp.listed |= &method[..length] == b"tools/list";
                }
                () = sleep_until(due), if ready.is_some() => break,
            }
        }
        Ok(ready.unwrap_or_default())
    };
    let ready = query.with_agent(settings, QUERY_TIMEOUT, watch).await;
    let _ = std::fs::remove_file(address);
    let ready = ready?;
    let mut capabilities = manifest.capabilities.complete();
    one_shot::note_leftover(&context.store, &ready.native_id);
    for flag in ready.lacks {
        capabilities.set(flag, false);
    }
    let models = if capabilities.has(Flag::ListsModels) { query.models().await? } else { Vec::new() };
    let path = program.path.to_string_lossy().into_owned();
    let own_modes = ready.extra.get(OWN_MODES).and_then(|modes| Vec::deserialize(modes).ok()).unwrap_or_default();
    Ok(Findings { path, version: program.version(), models, modes: manifest.mode_help(), own_modes, capabilities, mcp })
}

/// An MCP server on stdio with no tools, which reports each method that it is called with.
pub fn serve_mcp(address: &Path) -> std::io::Result<()> {
    let reports = UnixDatagram::unbound()?;
    for line in std::io::stdin().lock().lines() {
        let request: Value = serde_json::from_str(&line?).unwrap_or_default();
        let method = request["method"].as_str().unwrap_or_default();
        let _ = reports.send_to(method.as_bytes(), address);
        let (outcome, value) = match method {
            _ if request["id"].is_null() => continue,
            "initialize" => {
                let version = &request["params"]["protocolVersion"];
                let name = json!({"name": "probe", "version": "1"});
                ("result", json!({"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": name}))
            }
            "tools/list" => ("result", json!({"tools": []})),
            _ => ("error", json!({"code": -32601, "message": "no such method"})),
        };
        std::io::stdout().write_all(&json::line(&json!({"jsonrpc": "2.0", "id": request["id"], outcome: value})))?;
    }
    Ok(())
}
