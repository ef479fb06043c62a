//! The lines of the SDKs' control protocol, and their prompts.

use drover_protocol::format::json::text;
use drover_protocol::session::prompt::{Attachment, PromptInput};
use drover_protocol::{Code, Error, Result};
use serde_json::{Value, json};

use super::options::refusal;

/// The release of Claude Code whose protocol this is. The SDKs check it.
pub const VERSION: &str = "2.1.358";

pub fn with_hint(error: &Error) -> String {
    error.hint.as_ref().map_or_else(|| error.message.clone(), |hint| format!("{error}\nhint: {hint}"))
}

pub fn request(id: &str, request: Value) -> Value {
    json!({"type": "control_request", "request_id": id, "request": request})
}

pub fn mcp_request(id: &str, server: &Value, message: &Value) -> Value {
    request(id, json!({"subtype": "mcp_message", "server_name": server, "message": message}))
}

pub fn cancellation(id: &str) -> Value {
    json!({"type": "control_cancel_request", "request_id": id})
}

pub fn response(id: &Value, outcome: Result<Value>) -> Value {
    let response = match outcome {
        Ok(value) => json!({"subtype": "success", "request_id": id, "response": value}),
        Err(error) => json!({"subtype": "error", "request_id": id, "error": with_hint(&error)}),
    };
    json!({"type": "control_response", "response": response})
}

/// The JSON-RPC response in the SDK's answer to an `mcp_message`.
pub fn mcp_response(response: &Value) -> Value {
    match response["error"].as_str() {
        Some(message) => json!({"error": {"code": -32603, "message": message}}),
        None => response["response"]["mcp_response"].clone(),
    }
}

pub fn prompt_of(line: &Value) -> Result<PromptInput> {
    if line["shouldQuery"] == false {
        return Err(refusal("shouldQuery"));
    }
    if line["client_composed"] == true {
        return Err(refusal("verbatim_prompts"));
    }
    let content = &line["message"]["content"];
    let mut texts: Vec<&str> = content.as_str().into_iter().collect();
    let mut attachments = Vec::new();
    for block in content.as_array().into_iter().flatten() {
        let source = &block["source"];
        match (text(&block["type"]), text(&source["type"])) {
            ("text", _) => texts.push(text(&block["text"])),
            ("document", "text") => texts.push(text(&source["data"])),
            ("image", "base64") => {
                let image_type = Some(text(&source["media_type"]).to_owned());
                attachments.push(Attachment { name: "image".into(), image_type, data: text(&source["data"]).into() });
            }
            ("document", "base64") => {
                attachments.push(Attachment {
                    name: "document.pdf".into(),
                    image_type: None,
                    data: text(&source["data"]).into(),
                });
            }
            (kind, source) => {
                let message =
                    format!("drover can't send a prompt's block of the type {}", [kind, source].join(" ").trim_end());
                return Err(
                    Error::new(Code::Unsupported, message).hint("send text, or an image or a document in base64")
                );
            }
        }
    }
    let prompt = PromptInput { text: texts.join("\n"), attachments };
    prompt.check().map(|()| prompt)
}
