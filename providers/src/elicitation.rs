//! An MCP server's request for the user's input, as an ask. Each agent passes it on in a wrapping of its own.

use drover_protocol::domain::ask::{AskRequest, Decision};
use serde_json::{Map, Value, json};

use crate::rpc::{list, text};

/// The schema of each field, by its name.
#[derive(Debug, Clone, Default)]
pub struct Form(Map<String, Value>);

impl Form {
    pub fn of(schema: &Value) -> Self {
        Self(schema["properties"].as_object().cloned().unwrap_or_default())
    }

    /// A question for each field. Without fields, the server only wants consent to what `details` say.
    pub fn ask(&self, server: &str, message: &str, details: Value) -> AskRequest {
        if self.0.is_empty() {
            return AskRequest::permission(format!("mcp__{server}"), details, None, false);
        }
        let ask_for = |(name, schema): (&String, &Value)| {
            let options: Vec<_> = list(&schema["enum"]).iter().map(|label| json!({"label": label})).collect();
            let question = format!("{message} ({})", schema["title"].as_str().unwrap_or(name));
            json!({"question": question, "header": server, "options": options, "multiSelect": false})
        };
        question(self.0.iter().map(ask_for).collect())
    }

    pub fn reply(&self, decision: &Decision) -> Value {
        match decision {
            Decision::Answer { text } => {
                let answers = self.0.iter().zip(text.splitn(self.0.len(), '\n'));
                let content: Value = answers.map(|((name, schema), line)| (name, typed(line, schema))).collect();
                json!({"action": "accept", "content": content})
            }
            Decision::Allow { .. } => json!({"action": "accept", "content": {}}),
            Decision::Cancelled => json!({"action": "cancel"}),
            Decision::Deny { .. } => json!({"action": "decline"}),
        }
    }
}

fn typed(answer: &str, schema: &Value) -> Value {
    let parsed = serde_json::from_str(answer).ok().filter(|_| schema["type"] != "string");
    parsed.unwrap_or_else(|| answer.into())
}

pub fn question(questions: Vec<Value>) -> AskRequest {
    let offered = questions.first().map_or(&[][..], |first| list(&first["options"]));
    let options = offered.iter().map(|option| text(&option["label"]).to_owned()).collect();
    AskRequest::question(json!({"questions": questions}), options, None)
}
