//! An agent's asks as `can_use_tool` requests, and the callback's answers as decisions.

use drover_protocol::domain::ask::{Ask, AskKind, AskRequest, Decision, WARNING};
use drover_protocol::format::json::text;
use drover_protocol::{Code, Error, Result};
use serde_json::{Value, json};

use super::options::refusal;
use super::permissions::{AllowRule, PermissionMode};
use super::wire;

/// What an ask's input says of the ask itself, each with its field in the request.
const REASONS: [(&str, &str); 3] =
    [("decision_reason", "decision_reason"), ("blocked_path", "blocked_path"), (WARNING, "decision_reason")];

pub fn tool_input(ask: &AskRequest) -> Value {
    let mut input = ask.input.clone();
    if let Some(fields) = input.as_object_mut() {
        fields.retain(|name, _| REASONS.iter().all(|(reason, _)| reason != name));
    }
    input
}

pub fn request(Ask { ask_id, request }: &Ask) -> Value {
    let mut asked = json!({
        "subtype": "can_use_tool",
        "tool_name": request.tool_name,
        "input": tool_input(request),
        "tool_use_id": request.tool_use_id.as_ref().unwrap_or(ask_id),
    });
    for (name, field) in REASONS {
        if let Some(reason) = request.input.get(name) {
            asked[field] = reason.clone();
        }
    }
    wire::request(ask_id, asked)
}

/// What a callback has answered.
pub struct Answer {
    pub decision: Decision,
    pub interrupts: bool,
    pub more_rules: Vec<AllowRule>,
    pub mode: Option<PermissionMode>,
}

impl Answer {
    pub fn denial(reason: String) -> Self {
        Self::only(Decision::Deny { reason: Some(reason) })
    }

    fn only(decision: Decision) -> Self {
        Self { decision, interrupts: false, more_rules: Vec::new(), mode: None }
    }

    /// Fails if the callback has, or if it allows the call on terms that can't be kept.
    pub fn read(ask: &AskRequest, response: &Value) -> Result<Self> {
        let given = &response["response"];
        if let Some(error) = response["error"].as_str() {
            return Err(Error::new(Code::BadRequest, format!("the permission callback failed: {error}")));
        }
        if given["behavior"] != "allow" {
            return Ok(Self {
                interrupts: given["interrupt"] == true,
                ..Self::denial(text(&given["message"]).to_owned())
            });
        }
        let input = &given["updatedInput"];
        let mut answer = Self::only(match ask.kind {
            AskKind::Question => Decision::Answer { text: answers_to(ask, input)? },
            _ if input.is_null()
                || input.as_object().is_some_and(serde_json::Map::is_empty)
                || *input == tool_input(ask) =>
            {
                Decision::Allow { always: false }
            }
            _ => return Err(refusal("updated_input").hint("deny the call, and say in the message what to do instead")),
        });
        for update in given["updatedPermissions"].as_array().into_iter().flatten() {
            answer.take_update(update)?;
        }
        Ok(answer)
    }

    fn take_update(&mut self, update: &Value) -> Result<()> {
        match (text(&update["type"]), text(&update["behavior"]), text(&update["destination"])) {
            ("setMode", _, "session" | "cliArg" | "") => {
                self.mode = Some(PermissionMode::parse(text(&update["mode"]))?)
            }
            ("addRules", "allow", "session" | "cliArg" | "") => {
                for rule in update["rules"].as_array().into_iter().flatten() {
                    self.more_rules.push(AllowRule::new(text(&rule["toolName"]), rule["ruleContent"].as_str())?);
                }
            }
            (kind, _, place) => return Err(refusal(&format!("updated_permissions with this {kind} for {place}"))),
        }
        Ok(())
    }
}

/// A line for each question.
fn answers_to(ask: &AskRequest, input: &Value) -> Result<String> {
    let answer_to = |question: &Value| match &input["answers"][text(&question["question"])] {
        Value::String(answer) => Ok(answer.replace('\n', " ")),
        Value::Array(labels) => Ok(labels.iter().map(text).collect::<Vec<_>>().join(", ")),
        _ => Err(Error::new(Code::BadRequest, "the callback has allowed a question, and not answered it")
            .hint("put each question's answer into \"answers\" of the updated input")),
    };
    let answers: Result<Vec<String>> = ask.input["questions"].as_array().into_iter().flatten().map(answer_to).collect();
    Ok(answers?.join("\n"))
}
