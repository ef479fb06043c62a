//! The first release served messages without some fields that ACP requires. Filling them in keeps such clients working.

use serde_json::{Value, json};

pub fn fill(message: &mut Value) {
    default_to(message, "jsonrpc", json!("2.0"));
    if let Some(outcome) = message.pointer_mut("/result/outcome") {
        default_to(outcome, "outcome", json!("selected"));
    }
    let Some(method) = message["method"].as_str().map(str::to_owned) else { return };
    default_to(message, "params", json!({}));
    let params = &mut message["params"];
    match method.as_str() {
        "initialize" => default_to(params, "protocolVersion", json!(1)),
        "session/prompt" => default_to(params, "prompt", json!([])),
        "session/new" | "session/load" => {
            default_to(params, "cwd", json!(""));
            default_to(params, "mcpServers", json!([]));
            if let Some(Value::Array(servers)) = params.get_mut("mcpServers") {
                servers.iter_mut().for_each(fill_mcp_server);
            }
        }
        _ => {}
    }
}

fn fill_mcp_server(server: &mut Value) {
    if server["command"].is_string() {
        default_to(server, "args", json!([]));
        default_to(server, "env", json!([]));
    } else {
        default_to(server, "type", json!("http"));
        default_to(server, "headers", json!([]));
    }
}

fn default_to(object: &mut Value, key: &str, default: Value) {
    if object.is_object() && object[key].is_null() {
        object[key] = default;
    }
}

#[cfg(test)]
mod tests {
    use agent_client_protocol::v1::schema::NewSessionRequest;

    use super::*;

    #[test]
    fn servers_without_their_empty_lists_are_kept() {
        let servers = json!([{"name": "a", "command": "a"}, {"name": "b", "url": "http://b.example"}]);
        let mut message = json!({"method": "session/new", "params": {"mcpServers": servers}});
        fill(&mut message);
        let request: NewSessionRequest = serde_json::from_value(message["params"].take()).unwrap();
        assert_eq!(request.mcp_servers.len(), 2);
    }

    #[test]
    fn what_is_no_object_is_left_for_the_library_to_refuse() {
        for odd in [json!([]), json!(7), json!({"jsonrpc": "2.0", "method": "session/new", "params": [1]})] {
            let mut message = odd.clone();
            fill(&mut message);
            assert_eq!(message, odd);
        }
    }
}
