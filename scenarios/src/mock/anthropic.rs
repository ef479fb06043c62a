//! The Anthropic Messages API.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::script::{Conversation, Entry, Part, Reply, deltas, items, names, texts};
use super::server::Api;
use super::{INPUT_TOKENS, OUTPUT_TOKENS};

const SIGNATURE: &str = "bW9jaw==";

pub struct Anthropic;

impl Api for Anthropic {
    /// Claude Code answers a 4xx by trying again with fewer features, and then with other models.
    const REFUSAL: StatusCode = StatusCode::INTERNAL_SERVER_ERROR;

    fn read(request: &Value) -> Conversation {
        let mut entries: Vec<_> = texts(&request["system"]).into_iter().map(Entry::System).collect();
        for message in items(&request["messages"]) {
            let content = &message["content"];
            match message["role"].as_str() {
                Some("assistant") => entries.push(Entry::Model),
                Some("user") => {
                    let results = items(content).iter().filter(|block| block["type"] == "tool_result");
                    entries.extend(results.map(|_| Entry::ToolResult));
                    entries.extend(texts(content).into_iter().map(Entry::User));
                }
                _ => entries.extend(texts(content).into_iter().map(Entry::System)),
            }
        }
        Conversation { entries, tools: names(items(&request["tools"])), subagent: None }
    }

    fn body(reply: &Reply, request: &Value) -> Vec<Value> {
        let mut events = vec![json!({"type": "message_start", "message": message(reply, request)})];
        for (index, part) in reply.parts.iter().enumerate() {
            let mut start = block(reply, part);
            let deltas: Vec<_> = match part {
                Part::Think(text) => {
                    start["thinking"] = json!("");
                    start["signature"] = json!("");
                    let thoughts = deltas(text).into_iter().map(|it| json!({"type": "thinking_delta", "thinking": it}));
                    thoughts.chain([json!({"type": "signature_delta", "signature": SIGNATURE})]).collect()
                }
                Part::Say(text) => {
                    start["text"] = json!("");
                    deltas(text).into_iter().map(|it| json!({"type": "text_delta", "text": it})).collect()
                }
                Part::ToolUse(call) => {
                    start["input"] = json!({});
                    vec![json!({"type": "input_json_delta", "partial_json": call.input.to_string()})]
                }
            };
            events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
            events.extend(deltas.iter().map(|it| json!({"type": "content_block_delta", "index": index, "delta": it})));
            if !reply.hangs_in(index) {
                events.push(json!({"type": "content_block_stop", "index": index}));
            }
        }
        events
    }

    fn ending(reply: &Reply) -> Vec<Value> {
        let delta = json!({"stop_reason": stop_reason(reply), "stop_sequence": null});
        vec![
            json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": OUTPUT_TOKENS}}),
            json!({"type": "message_stop"}),
        ]
    }

    fn whole(reply: &Reply, request: &Value) -> Option<Value> {
        let mut message = message(reply, request);
        message["content"] = reply.parts.iter().map(|part| block(reply, part)).collect();
        message["stop_reason"] = stop_reason(reply).into();
        message["usage"]["output_tokens"] = OUTPUT_TOKENS.into();
        Some(message)
    }

    fn error(status: StatusCode, message: &str) -> Value {
        let kind = match status.as_u16() {
            401 => "authentication_error",
            429 => "rate_limit_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }
}

fn message(reply: &Reply, request: &Value) -> Value {
    json!({
        "id": format!("msg_{}", reply.id), "type": "message", "role": "assistant", "model": request["model"],
        "content": [], "stop_reason": null, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0},
    })
}

fn block(reply: &Reply, part: &Part) -> Value {
    match part {
        Part::Think(text) => json!({"type": "thinking", "thinking": text, "signature": SIGNATURE}),
        Part::Say(text) => json!({"type": "text", "text": text}),
        Part::ToolUse(call) => {
            json!({"type": "tool_use", "id": format!("toolu_{}", reply.id), "name": call.name, "input": call.input})
        }
    }
}

fn stop_reason(reply: &Reply) -> &'static str {
    if reply.calls_a_tool() { "tool_use" } else { "end_turn" }
}
