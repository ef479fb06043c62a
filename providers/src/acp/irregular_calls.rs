//! Rewrites the tool calls of agents that leave ACP's fields empty, into the form that the others send.

use serde_json::{Value, json};

use crate::rpc::{list, text};

/// Removes the update's texts, and returns them as one.
fn take_text(update: &mut Value) -> String {
    let Some(content) = update.get_mut("content").and_then(Value::as_array_mut) else { return String::new() };
    let texts = content.extract_if(.., |entry| entry["content"]["text"].is_string());
    texts.map(|entry| text(&entry["content"]["text"]).to_owned()).collect()
}

/// For `AcpQuirks::input_as_json_text`. The text grows with each update, and parses once it is whole.
pub fn read_json_text(update: &mut Value) {
    if matches!(text(&update["status"]), "completed" | "failed") {
        return read_parts(update);
    }
    let input = serde_json::from_str(&take_text(update)).ok().filter(Value::is_object);
    // An empty input keeps the call from being announced.
    let input = input.or_else(|| (update["sessionUpdate"] == "tool_call").then(|| json!({})));
    if let Some(input) = input.filter(|_| update["rawInput"].is_null()) {
        update["rawInput"] = input;
    }
}

/// A result with an image comes as the JSON of its parts.
fn read_parts(update: &mut Value) {
    let block = |part: &Value| {
        let content = match part["imageUrl"]["url"].as_str() {
            Some(url) => {
                let (media_type, data) = url.strip_prefix("data:")?.split_once(";base64,")?;
                json!({"type": "image", "mimeType": media_type, "data": data})
            }
            None => json!({"type": "text", "text": part["text"].as_str()?}),
        };
        Some(json!({"type": "content", "content": content}))
    };
    let parts: Vec<Value> = serde_json::from_str(text(&update["content"][0]["content"]["text"])).unwrap_or_default();
    let has_image = parts.iter().any(|part| part["type"] == "image_url");
    if let Some(content) = parts.iter().map(block).collect::<Option<Value>>().filter(|_| has_image) {
        update["content"] = content;
        update["rawOutput"] = Value::Null;
    }
}

/// For `AcpQuirks::calls_in_words`. The title starts with the tool's name, and a command's text is `$ COMMAND`.
pub fn read_words(update: &mut Value) {
    if update["sessionUpdate"] != "tool_call" {
        return;
    }
    let words = take_text(update);
    update["name"] = text(&update["title"]).split([':', ' ']).next().into();
    update["status"] = json!("in_progress");
    if update["kind"] != "execute" {
        return;
    }
    match words.strip_prefix("$ ") {
        Some(command) => update["rawInput"] = json!({"command": command}),
        None => {
            update["kind"] = json!("other");
            update["rawInput"] = json!({"description": words});
        }
    }
}

/// For `AcpQuirks::calls_in_words`. An ask about an edit has the tool's input one level down.
pub fn read_wrapped_input(asked: &mut Value) {
    let Some(input) = asked.pointer_mut("/rawInput/arguments").map(Value::take) else { return };
    // Its diff names all the files of a patch as one path, so nothing can tell where they are.
    if input["patch"].is_string() {
        asked["kind"] = json!("other");
        asked["name"] = json!("patch");
        asked["content"] = list(&asked["content"]).iter().filter(|entry| entry["type"] != "diff").cloned().collect();
    }
    asked["rawInput"] = input;
}
