//! Tool calls and asks in ACP's shape.

use agent_client_protocol::v1::schema::{
    Diff, PermissionOption, PermissionOptionKind, Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus,
    RequestPermissionRequest, SessionId, ToolCall, ToolCallContent, ToolCallLocation, ToolCallUpdate, ToolKind,
};
use drover_protocol::domain::ask::{Ask, AskKind, Decision, WARNING};
use drover_protocol::format::json::text;
use drover_protocol::text::tool_call::headline;
use serde_json::Value;

/// The start of the id of an option that answers a question.
const ANSWER: &str = "answer:";

pub fn tool_call(id: &str, name: &str, input: &Value, dir: &str) -> ToolCall {
    let path = input["file_path"].as_str();
    let diff = |old: &Value, new: &Value| -> ToolCallContent {
        Diff::new(path.unwrap_or_default(), text(new)).old_text(old.as_str().map(str::to_owned)).into()
    };
    let edit = |edit: &Value| diff(&edit["old_string"], &edit["new_string"]);
    let kind = match name {
        "Write" | "Edit" | "MultiEdit" => ToolKind::Edit,
        "Read" => ToolKind::Read,
        "Grep" | "Glob" => ToolKind::Search,
        "WebFetch" | "WebSearch" => ToolKind::Fetch,
        "Bash" => ToolKind::Execute,
        _ => ToolKind::Other,
    };
    let mut content = match name {
        "Write" => vec![diff(&Value::Null, &input["content"])],
        "Edit" => vec![edit(input)],
        "MultiEdit" => list(&input["edits"]).iter().map(edit).collect(),
        _ => Vec::new(),
    };
    if matches!(kind, ToolKind::Execute | ToolKind::Other)
        && let Some(explanation) = input["plan"].as_str().or(input["description"].as_str())
    {
        content.push(explanation.into());
    }
    if let Some(warning) = input[WARNING].as_str() {
        content.push(warning.into());
    }
    let mut call = ToolCall::new(id.to_owned(), headline(name, input, dir)).kind(kind).content(content);
    if let Some(path) = path {
        call.locations.push(ToolCallLocation::new(path));
    }
    call.raw_input(input.clone())
}

/// From the input of `TodoWrite`.
pub fn plan(input: &Value) -> Plan {
    let entry = |todo: &Value| {
        let status = match text(&todo["status"]) {
            "in_progress" => PlanEntryStatus::InProgress,
            "completed" => PlanEntryStatus::Completed,
            _ => PlanEntryStatus::Pending,
        };
        PlanEntry::new(text(&todo["content"]), PlanEntryPriority::Medium, status)
    };
    Plan::new(list(&input["todos"]).iter().map(entry).collect())
}

/// A question's options are offered as ways to allow it.
pub fn permission_request(session: &SessionId, Ask { ask_id, request }: &Ask) -> RequestPermissionRequest {
    let call_id = request.tool_use_id.as_ref().unwrap_or(ask_id);
    let mut call = ToolCallUpdate::from(tool_call(call_id, &request.tool_name, &request.input, ""));
    // The call keeps the status that the editor shows for it.
    call.fields.status = None;
    let mut options = Vec::new();
    if request.kind == AskKind::Question {
        call.fields.title = Some(text(&request.input["questions"][0]["question"]).to_owned());
        for label in &request.options {
            options.push(PermissionOption::new(format!("{ANSWER}{label}"), label, PermissionOptionKind::AllowOnce));
        }
    } else {
        options.push(PermissionOption::new("allow", "Allow", PermissionOptionKind::AllowOnce));
        if request.options.iter().any(|option| option == "always") {
            options.push(PermissionOption::new("always", "Always allow", PermissionOptionKind::AllowAlways));
        }
    }
    options.push(PermissionOption::new("deny", "Deny", PermissionOptionKind::RejectOnce));
    RequestPermissionRequest::new(session.clone(), call, options)
}

/// An option that was never offered denies.
pub fn decision(option_id: &str) -> Decision {
    if let Some(text) = option_id.strip_prefix(ANSWER) {
        return Decision::Answer { text: text.to_owned() };
    }
    match option_id {
        "allow" => Decision::Allow { always: false },
        "always" => Decision::Allow { always: true },
        _ => Decision::Deny { reason: None },
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
