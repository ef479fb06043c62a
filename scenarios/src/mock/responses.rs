//! The OpenAI Responses API.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::chat::Chat;
use super::script::{Conversation, Entry, Part, Reply, deltas, items, names, texts};
use super::server::Api;
use super::{INPUT_TOKENS, OUTPUT_TOKENS};

pub struct Responses;

impl Api for Responses {
    fn read(request: &Value) -> Conversation {
        let mut entries = Vec::new();
        let mut subagent = None;
        for item in items(&request["input"]) {
            match (item["type"].as_str(), item["role"].as_str()) {
                (Some("function_call_output" | "custom_tool_call_output"), _) => {
                    let output: Value = item["output"].as_str().and_then(|it| it.parse().ok()).unwrap_or_default();
                    subagent = output["agent_id"].as_str().map(str::to_owned).or(subagent);
                    entries.push(Entry::ToolResult);
                }
                // Codex has no tool for a plan, so its approval comes as a prompt.
                (_, Some("user")) if texts(&item["content"]) == ["Implement the plan."] => {
                    entries.push(Entry::ToolResult)
                }
                (Some("function_call" | "custom_tool_call"), _) | (_, Some("assistant")) => entries.push(Entry::Model),
                // A subagent's task.
                (Some("agent_message"), _) => {
                    if let Some(task) = item["content"][1]["encrypted_content"].as_str() {
                        entries.push(Entry::User(task.into()));
                    }
                }
                (_, Some("user")) => entries.extend(texts(&item["content"]).into_iter().map(Entry::User)),
                _ => entries.extend(texts(&item["content"]).into_iter().map(Entry::System)),
            }
        }
        Conversation {
            entries,
            tools: names(groups(request).flat_map(|group| items(&group["tools"]).iter().chain([group]))),
            subagent,
        }
    }

    fn body(reply: &Reply, request: &Value) -> Vec<Value> {
        let mut events = vec![json!({"type": "response.created", "response": {"id": format!("resp_{}", reply.id)}})];
        for (index, part) in reply.parts.iter().enumerate() {
            let id = format!("item_{}_{index}", reply.id);
            let mut emit = |kind: &str, mut event: Value| {
                event["type"] = format!("response.{kind}").into();
                event["output_index"] = index.into();
                events.push(event);
            };
            let mut item;
            match part {
                Part::Think(text) => {
                    item = json!({"type": "reasoning", "id": id, "summary": []});
                    emit("output_item.added", json!({"item": item}));
                    let empty = json!({"type": "summary_text", "text": ""});
                    emit("reasoning_summary_part.added", json!({"item_id": id, "summary_index": 0, "part": empty}));
                    for delta in deltas(text) {
                        emit(
                            "reasoning_summary_text.delta",
                            json!({"item_id": id, "summary_index": 0, "delta": delta}),
                        );
                    }
                    item["summary"] = json!([{"type": "summary_text", "text": text}]);
                }
                Part::Say(text) => {
                    item = json!({"type": "message", "id": id, "role": "assistant", "content": []});
                    emit("output_item.added", json!({"item": item}));
                    for delta in deltas(text) {
                        emit("output_text.delta", json!({"item_id": id, "content_index": 0, "delta": delta}));
                    }
                    item["content"] = json!([{"type": "output_text", "text": text, "annotations": []}]);
                }
                Part::ToolUse(call) => {
                    item = json!({
                        "type": "function_call", "id": id, "call_id": format!("call_{}", reply.id),
                        "name": call.name, "arguments": call.input.to_string(),
                    });
                    if call.input.is_string() {
                        item["type"] = "custom_tool_call".into();
                        item["input"] = call.input.clone();
                    }
                    if let Some(namespace) = namespace_of(&call.name, request) {
                        item["namespace"] = namespace.clone();
                    }
                    emit("output_item.added", json!({"item": item}));
                }
            }
            if !reply.hangs_in(index) {
                emit("output_item.done", json!({"item": item}));
            }
        }
        events
    }

    fn ending(reply: &Reply) -> Vec<Value> {
        let total = INPUT_TOKENS + OUTPUT_TOKENS;
        let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": total});
        let response = json!({"id": format!("resp_{}", reply.id), "status": "completed", "usage": usage});
        vec![json!({"type": "response.completed", "response": response})]
    }

    fn error(status: StatusCode, message: &str) -> Value {
        Chat::error(status, message)
    }

    fn failure_in_stream(code: &str) -> Option<Value> {
        let response = json!({"id": "resp_failed", "status": "failed", "error": {"code": code, "message": code}});
        ["insufficient_quota", "context_length_exceeded"]
            .contains(&code)
            .then(|| json!({"type": "response.failed", "response": response}))
    }
}

/// The tools and their namespaces, which newer models get as a part of the input.
fn groups(request: &Value) -> impl Iterator<Item = &Value> {
    items(&request["input"]).iter().chain([request]).flat_map(|holder| items(&holder["tools"]))
}

fn namespace_of<'a>(tool: &str, request: &'a Value) -> Option<&'a Value> {
    let holds_it = |group: &&Value| items(&group["tools"]).iter().any(|inner| inner["name"] == tool);
    groups(request).find(holds_it).map(|group| &group["name"])
}
