//! Codex's requests for approval and its questions, and our replies.

use std::collections::BTreeMap;

use drover_capabilities::Access;
use drover_protocol::domain::ask::{AskKind, AskRequest, Decision, WARNING};
use serde_json::{Value, json};

use super::Codex;
use super::items::{self, Items};
use crate::elicitation::{Form, question};
use crate::rpc::{self, list, text};
use crate::tools::{Tool, edits};
use crate::{Output, always};

const ALLOW: Decision = Decision::Allow { always: false };
const DENY: Decision = Decision::Deny { reason: None };

/// When the sandbox blocks what was approved, Codex tries again without it, and doesn't ask again.
const LEAVES_SANDBOX: &str = "Once allowed, this may run outside Codex's sandbox.";

/// Each kind of request takes its own shape of reply.
#[derive(Debug)]
enum ReplyKind {
    Approval,
    /// A wider sandbox.
    Permissions(Value),
    /// The ids of the questions.
    Questions(Vec<String>),
    /// An MCP server's form, by the schema of each field. Approval of an MCP tool is a form with none.
    Form(Form),
}

impl ReplyKind {
    fn reply(&self, decision: &Decision) -> Value {
        match (self, decision) {
            (Self::Approval, Decision::Allow { .. }) => json!({"decision": "accept"}),
            (Self::Approval, Decision::Cancelled) => json!({"decision": "cancel"}),
            (Self::Approval, _) => json!({"decision": "decline"}),
            (Self::Permissions(wanted), Decision::Allow { .. }) => {
                json!({"permissions": wanted, "scope": "turn"})
            }
            (Self::Permissions(_), _) => json!({"permissions": {}, "scope": "turn"}),
            (Self::Questions(ids), Decision::Answer { text }) => {
                let answers = ids.iter().zip(text.splitn(ids.len(), '\n'));
                json!({"answers": answers.map(|(id, line)| (id, json!({"answers": [line]}))).collect::<Value>()})
            }
            (Self::Questions(_), _) => json!({"answers": {}}),
            (Self::Form(_), Decision::Allow { .. }) => json!({"action": "accept", "content": {}, "_meta": null}),
            (Self::Form(form), _) => form.reply(decision),
        }
    }
}

#[derive(Debug)]
struct Open {
    request_id: Value,
    reply_kind: ReplyKind,
    tool_use_id: Option<String>,
}

#[derive(Debug, Default)]
pub struct Asks {
    last_key: u64,
    open: BTreeMap<u64, Open>,
    /// The key of the ask to approve a plan, which is no request of Codex's.
    about_plan: Option<u64>,
}

impl Asks {
    pub fn new_key(&mut self) -> u64 {
        self.last_key += 1;
        self.last_key
    }

    pub fn open_about_plan(&mut self) -> u64 {
        let key = self.new_key();
        *self.about_plan.insert(key)
    }

    pub fn is_about_plan(&self, key: u64) -> bool {
        self.about_plan == Some(key)
    }

    pub fn awaits_plan_approval(&self) -> bool {
        self.about_plan.is_some()
    }

    pub fn answer(&mut self, key: u64, decision: &Decision, out: &mut Vec<Output>) {
        if let Some(open) = self.open.remove(&key) {
            rpc::reply(&open.request_id, open.reply_kind.reply(decision), out);
        }
    }

    pub fn cancel_all(&mut self, items: &mut Items, out: &mut Vec<Output>) {
        self.about_plan = None;
        for open in std::mem::take(&mut self.open).into_values() {
            rpc::reply(&open.request_id, open.reply_kind.reply(&Decision::Cancelled), out);
            if let Some(id) = &open.tool_use_id {
                items.abandon(id);
            }
        }
    }

    pub fn withdraw(&mut self, request: &Value, out: &mut Vec<Output>) {
        if let Some((key, _)) = self.open.extract_if(.., |_, open| open.request_id == *request).next() {
            out.push(Output::AskWithdrawn { key });
        }
    }
}

impl Codex {
    pub(super) fn request(&mut self, request: Value, out: &mut Vec<Output>) {
        let params = &request["params"];
        let understood = match text(&request["method"]) {
            "item/commandExecution/requestApproval" => self.command(params),
            "item/fileChange/requestApproval" => self.file_change(params),
            "item/permissions/requestApproval" => permissions(params),
            "item/tool/requestUserInput" => questions(params),
            "mcpServer/elicitation/request" => self.form(params),
            _ => return rpc::refuse_unknown(request, false, out),
        };
        let Some((reply_kind, ask)) = understood else { return rpc::refuse_unknown(request, true, out) };
        if let Some(decision) = self.decide(&ask, params) {
            return rpc::reply(&request["id"], reply_kind.reply(&decision), out);
        }
        self.streaming.finish(out);
        let key = self.asks.new_key();
        let open = Open { request_id: request["id"].clone(), reply_kind, tool_use_id: ask.tool_use_id.clone() };
        self.asks.open.insert(key, open);
        out.push(Output::Ask { key, request: ask });
    }

    /// The answer, where the user needn't or can't give it.
    fn decide(&self, ask: &AskRequest, params: &Value) -> Option<Decision> {
        let is_edit = matches!(ask.tool_name.as_str(), "Write" | "Edit" | "MultiEdit" | "Delete" | "Patch");
        match self.settings.mode.access {
            _ if self.turn.is_none() => Some(DENY),
            _ if ask.kind != AskKind::Permission || params["mode"] == "url" => None,
            Access::Plan => Some(DENY),
            Access::Edit if is_edit && self.stays_in_sandbox(params) => Some(ALLOW),
            // In `full`, Codex asks only where its own settings make it.
            Access::Edit | Access::Ask | Access::Full => None,
        }
    }

    /// Whether this request is for a change to files that the sandbox is known to allow.
    fn stays_in_sandbox(&self, params: &Value) -> bool {
        let changes = self.items.tools(&items::id(params)).unwrap_or_default();
        self.config.for_work().lets_the_project_be_written()
            && params["grantRoot"].is_null()
            && !changes.is_empty()
            && changes.iter().flat_map(paths_of).all(|path| edits::is_in_project(path, &self.settings.dir))
    }

    /// Asked as `Bash` even where the call shows as `Read`: it is the command that gets allowed.
    fn command(&self, params: &Value) -> Option<(ReplyKind, AskRequest)> {
        let id = items::id(params);
        let announced = self.items.tools(&id).and_then(<[Tool]>::first);
        let command = params["command"].as_str().map(items::plain_command);
        let input = json!({
            "command": command.or_else(|| Some(announced?.input["command"].as_str()?.to_owned()))?,
            "description": params["reason"],
            "cwd": params["cwd"].as_str().filter(|cwd| *cwd != self.settings.dir),
            "network": params["networkApprovalContext"],
            "permissions": params["additionalPermissions"],
        });
        let mut tool = Tool::new("Bash", input);
        let wants_more = ["network", "permissions"].iter().any(|key| tool.input.get(key).is_some());
        let covers = if wants_more {
            always::call(&tool.name, &tool.input)
        } else {
            always::command(text(&tool.input["command"]), tool.input["cwd"].as_str())
        };
        tool.input[WARNING] = LEAVES_SANDBOX.into();
        // Under a `prompt` rule of the user's, Codex offers no lasting answer.
        let lasts = |decision: &Value| decision.is_object() || decision == "acceptForSession";
        let may_last = params["availableDecisions"].as_array().is_none_or(|offered| offered.iter().any(lasts));
        Some((
            ReplyKind::Approval,
            permission(tool, announced.map(|_| id), may_last.then(|| always::outside_the_sandbox(&covers))),
        ))
    }

    /// The request names only the item. The paths and diffs came when that started.
    fn file_change(&self, params: &Value) -> Option<(ReplyKind, AskRequest)> {
        let id = items::id(params);
        let changes = self.items.tools(&id)?;
        let mut covers = always::edits_of(changes.iter().flat_map(paths_of)).filter(|_| params["grantRoot"].is_null());
        let mut tool = Tool::as_one(changes);
        if !self.stays_in_sandbox(params) {
            tool.input.as_object_mut()?.insert(WARNING.to_owned(), LEAVES_SANDBOX.into());
            covers = covers.as_deref().map(always::outside_the_sandbox);
        }
        let more = [("description", &params["reason"]), ("grant_root", &params["grantRoot"])];
        let more = more.into_iter().filter(|(_, value)| !value.is_null());
        tool.input.as_object_mut()?.extend(more.map(|(key, value)| (key.to_owned(), value.clone())));
        Some((ReplyKind::Approval, permission(tool, Some(id), covers)))
    }

    fn form(&self, params: &Value) -> Option<(ReplyKind, AskRequest)> {
        let server = params["serverName"].as_str()?;
        let meta = &params["_meta"];
        let form = Form::of(&params["requestedSchema"]);
        let ask = if meta["codex_approval_kind"] == "mcp_tool_call"
            && let Some(tool) = meta["tool_name"].as_str()
        {
            let tool = Tool::new(format!("mcp__{server}__{tool}"), meta["tool_params"].clone());
            let id = self.items.only_call_of(&tool.name);
            let may_persist = list(&meta["persist"]).iter().any(|span| span == "session");
            let covers = may_persist.then(|| always::tool(&tool.name));
            permission(tool, id, covers)
        } else {
            let details = json!({"description": params["message"], "url": params["url"], "input": meta["tool_params"]});
            form.ask(server, text(&params["message"]), details)
        };
        Some((ReplyKind::Form(form), ask))
    }
}

fn permissions(params: &Value) -> Option<(ReplyKind, AskRequest)> {
    let wanted = params.get("permissions")?;
    let tool = Tool::new("request_permissions", json!({"permissions": wanted, "description": params["reason"]}));
    let covers = always::call(&tool.name, wanted);
    Some((ReplyKind::Permissions(wanted.clone()), permission(tool, None, Some(covers))))
}

fn questions(params: &Value) -> Option<(ReplyKind, AskRequest)> {
    let asked = params["questions"].as_array()?;
    let ids = asked.iter().map(|one| one["id"].as_str().map(str::to_owned)).collect::<Option<_>>()?;
    let reword = |one: &Value| json!({"question": one["question"], "header": one["header"], "options": list(&one["options"]), "multiSelect": false});
    Some((ReplyKind::Questions(ids), question(asked.iter().map(reword).collect())))
}

fn paths_of(change: &Tool) -> impl Iterator<Item = &str> {
    [&change.input["file_path"], &change.input["move_to"]].into_iter().filter_map(Value::as_str)
}

fn permission(tool: Tool, tool_use_id: Option<String>, always_covers: Option<String>) -> AskRequest {
    AskRequest::permission(tool.name, tool.input, tool_use_id, false).with_always(always_covers)
}
