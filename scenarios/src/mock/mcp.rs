//! An MCP server at `/mcp`. Its one tool, `paint`, gives an image and repeats the header `x-colour`.

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::PIXEL;

pub async fn serve(headers: HeaderMap, Json(request): Json<Value>) -> Response {
    let colour = headers.get("x-colour").and_then(|colour| colour.to_str().ok()).unwrap_or("nothing");
    let (outcome, value) = match request["method"].as_str() {
        _ if request["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        Some("initialize") => {
            let version = &request["params"]["protocolVersion"];
            let name = json!({"name": "mock", "version": "1"});
            ("result", json!({"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": name}))
        }
        Some("tools/list") => {
            let no_input = json!({"type": "object", "properties": {}});
            ("result", json!({"tools": [{"name": "paint", "description": "Paints", "inputSchema": no_input}]}))
        }
        Some("tools/call") => {
            let image = json!({"type": "image", "mimeType": "image/png", "data": PIXEL});
            ("result", json!({"content": [{"type": "text", "text": format!("painted {colour}")}, image]}))
        }
        _ => ("error", json!({"code": -32601, "message": "no such method"})),
    };
    Json(json!({"jsonrpc": "2.0", "id": request["id"], outcome: value})).into_response()
}
