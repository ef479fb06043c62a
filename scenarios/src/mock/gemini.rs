//! The Gemini API.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::script::{Conversation, Entry, Part, Reply, deltas, items, names, texts};
use super::server::Api;
use super::{INPUT_TOKENS, OUTPUT_TOKENS};

pub struct Gemini;

impl Api for Gemini {
    fn read(request: &Value) -> Conversation {
        let mut entries: Vec<_> =
            texts(&request["systemInstruction"]["parts"]).into_iter().map(Entry::System).collect();
        for content in items(&request["contents"]) {
            if content["role"] == "model" {
                entries.push(Entry::Model);
                continue;
            }
            let results = items(&content["parts"]).iter().filter(|part| part["functionResponse"].is_object());
            entries.extend(results.map(|_| Entry::ToolResult));
            entries.extend(texts(&content["parts"]).into_iter().map(Entry::User));
        }
        let tools = items(&request["tools"]).iter().flat_map(|group| items(&group["functionDeclarations"]));
        Conversation { entries, tools: names(tools), subagent: None }
    }

    fn body(reply: &Reply, _request: &Value) -> Vec<Value> {
        parts(reply).into_iter().map(|part| json!({"candidates": [candidate(&[part])]})).collect()
    }

    fn ending(_reply: &Reply) -> Vec<Value> {
        vec![finished(&[json!({"text": ""})])]
    }

    fn whole(reply: &Reply, request: &Value) -> Option<Value> {
        // Routing and loop checks want JSON, and fall back to their defaults when it lacks their fields.
        let wants_json = request["generationConfig"]["responseMimeType"] == "application/json";
        Some(finished(&if wants_json { vec![json!({"text": "{}"})] } else { parts(reply) }))
    }

    fn error(status: StatusCode, message: &str) -> Value {
        let kind = match status.as_u16() {
            401 => "UNAUTHENTICATED",
            429 => "RESOURCE_EXHAUSTED",
            500.. => "INTERNAL",
            _ => "INVALID_ARGUMENT",
        };
        json!({"error": {"code": status.as_u16(), "message": message, "status": kind}})
    }
}

fn parts(reply: &Reply) -> Vec<Value> {
    let mut parts = Vec::new();
    for part in &reply.parts {
        match part {
            // This API sends each thought whole, and its agent lays each out as a paragraph.
            Part::Think(text) => parts.push(json!({"text": text, "thought": true})),
            Part::Say(text) => parts.extend(deltas(text).iter().map(|it| json!({"text": it}))),
            Part::ToolUse(call) => parts.push(json!({"functionCall": {"name": call.name, "args": call.input}})),
        }
    }
    parts
}

fn candidate(parts: &[Value]) -> Value {
    json!({"index": 0, "content": {"role": "model", "parts": parts}})
}

fn finished(parts: &[Value]) -> Value {
    let mut candidate = candidate(parts);
    candidate["finishReason"] = "STOP".into();
    let total = INPUT_TOKENS + OUTPUT_TOKENS;
    let usage =
        json!({"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": total});
    json!({"candidates": [candidate], "usageMetadata": usage})
}
