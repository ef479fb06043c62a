//! The OpenAI Chat Completions API.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::script::{Conversation, Entry, Part, Reply, deltas, items, names, texts};
use super::server::Api;
use super::{INPUT_TOKENS, OUTPUT_TOKENS};

pub struct Chat;

impl Api for Chat {
    fn read(request: &Value) -> Conversation {
        let mut entries = Vec::new();
        for message in items(&request["messages"]) {
            match message["role"].as_str() {
                Some("tool") => entries.push(Entry::ToolResult),
                Some("assistant") => entries.push(Entry::Model),
                Some("user") => entries.extend(texts(&message["content"]).into_iter().map(Entry::User)),
                _ => entries.extend(texts(&message["content"]).into_iter().map(Entry::System)),
            }
        }
        Conversation {
            entries,
            tools: names(items(&request["tools"]).iter().map(|tool| &tool["function"])),
            subagent: None,
        }
    }

    fn body(reply: &Reply, _request: &Value) -> Vec<Value> {
        let mut changes = vec![json!({"role": "assistant"})];
        for part in &reply.parts {
            match part {
                Part::Think(text) => changes.extend(deltas(text).iter().map(|it| json!({"reasoning_content": it}))),
                Part::Say(text) => changes.extend(deltas(text).iter().map(|it| json!({"content": it}))),
                Part::ToolUse(call) => changes.push(json!({"tool_calls": [{
                    "index": 0, "id": format!("call_{}", reply.id), "type": "function",
                    "function": {"name": call.name, "arguments": call.input.to_string()},
                }]})),
            }
        }
        changes.iter().map(|delta| chunk(reply, delta, None)).collect()
    }

    fn ending(reply: &Reply) -> Vec<Value> {
        let mut last = chunk(reply, &json!({}), Some(if reply.calls_a_tool() { "tool_calls" } else { "stop" }));
        let total = INPUT_TOKENS + OUTPUT_TOKENS;
        last["usage"] =
            json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": total});
        vec![last, json!("[DONE]")]
    }

    fn error(status: StatusCode, message: &str) -> Value {
        let kind = match status.as_u16() {
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        json!({"error": {"message": message, "type": kind}})
    }
}

fn chunk(reply: &Reply, delta: &Value, finish_reason: Option<&str>) -> Value {
    json!({
        "id": format!("chatcmpl-{}", reply.id), "object": "chat.completion.chunk", "created": 0, "model": "mock",
        "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
    })
}
