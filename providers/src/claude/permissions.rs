//! `can_use_tool` requests: those that the mode answers, and those that go to the user as asks.

use std::collections::BTreeMap;
use std::path::Path;

use drover_capabilities::Access;
use drover_protocol::Extra;
use drover_protocol::domain::ask::{AskKind, AskRequest, Decision};
use drover_protocol::session::event::Body;
use serde_json::{Value, json};

use super::control::respond;
use super::wire::{Elicitation, ToolRequest};
use crate::elicitation::Form;
use crate::rpc::{list, text};
use crate::tools::edits::is_in_project;
use crate::{Output, always};

const EDITING_TOOLS: [&str; 4] = ["Edit", "MultiEdit", "NotebookEdit", "Write"];
const READING_TOOLS: [&str; 5] = ["Glob", "Grep", "Read", "WebFetch", "WebSearch"];

pub struct Permissions {
    /// Moves on when the user approves a plan, or when their settings rule `full` out.
    access: Access,
    /// Whether the user has an ask rule for some command.
    guards_commands: bool,
    dir: String,
    asked: u64,
    open: BTreeMap<u64, (Value, ToolRequest)>,
    open_forms: BTreeMap<u64, (Value, Form)>,
}

pub enum Settled {
    Answered,
    /// With the request that undoes [`Permissions::plan_mode_rules`].
    LeftPlan(Value),
}

impl Permissions {
    pub fn new(access: Access, dir: String) -> Self {
        Self { access, guards_commands: false, dir, asked: 0, open: BTreeMap::new(), open_forms: BTreeMap::new() }
    }

    /// Takes in the response to `get_settings`. Returns a request that must come before any prompt.
    pub fn configured(&mut self, settings: &Value, out: &mut Vec<Output>) -> Option<Value> {
        let own = &settings["effective"]["permissions"];
        self.guards_commands =
            list(&own["ask"]).iter().any(|rule| matches!(text(rule).split('(').next(), Some("Bash" | "*")));
        if self.access == Access::Full && own["disableBypassPermissionsMode"] == "disable" {
            self.access = Access::Ask;
            let why = "Claude's settings have disableBypassPermissionsMode, so the mode is \"ask\" and not \"full\"";
            out.extend([Output::Event(Body::notice(why)), Output::ModeRefused]);
        }
        if self.access != Access::Full && list(&settings["sources"]).iter().any(has_allowing_project_hook) {
            let text = "this project's .claude settings have hooks that can allow a call without an ask";
            out.push(Output::Event(Body::notice(text)));
        }
        // A request doesn't say which part of a compound command an ask rule has matched. With all
        // commands allowed, only those that a rule or a safety check holds back still come to us.
        if self.access == Access::Full && self.guards_commands {
            return Some(json!({"subtype": "apply_flag_settings", "settings": {"permissions": {"allow": ["Bash"]}}}));
        }
        self.plan_mode_rules(settings)
    }

    /// Claude's plan mode runs any command that an allow rule covers. An ask rule outranks an allow rule,
    /// so this request mirrors them, to bring those calls to us.
    fn plan_mode_rules(&self, settings: &Value) -> Option<Value> {
        let allowed = settings["effective"]["permissions"]["allow"].as_array()?.iter().filter_map(Value::as_str);
        let tools = allowed.map(|rule| (rule, rule.split('(').next().unwrap_or(rule)));
        // Edit rules don't hold in the plan mode, and mirroring them would block the plan's own file.
        let risky = tools.filter(|(_, tool)| !READING_TOOLS.contains(tool) && !EDITING_TOOLS.contains(tool));
        let rules: Vec<_> = risky.map(|(rule, _)| rule).collect();
        (self.access == Access::Plan && !rules.is_empty()).then(|| ask_rules(&rules))
    }

    pub fn request(&mut self, id: Value, request: ToolRequest, out: &mut Vec<Output>) {
        if let Some(verdict) = self.verdict(&request) {
            return out.push(respond(&id, &verdict));
        }
        self.asked += 1;
        out.push(Output::Ask { key: self.asked, request: request.ask(&self.dir) });
        self.open.insert(self.asked, (id, request));
    }

    /// No mode answers for the user here.
    pub fn elicit(&mut self, id: Value, request: Elicitation, out: &mut Vec<Output>) {
        let form = Form::of(&request.requested_schema);
        let details = json!({"description": request.message, "url": request.url});
        self.asked += 1;
        out.push(Output::Ask {
            key: self.asked,
            request: form.ask(&request.mcp_server_name, &request.message, details),
        });
        self.open_forms.insert(self.asked, (id, form));
    }

    /// The answer that the mode gives, if it has one.
    fn verdict(&self, request: &ToolRequest) -> Option<Value> {
        match (self.access, request.kind()) {
            (_, AskKind::Question) => None,
            (Access::Full, _) => (!self.needs_a_person(request)).then(|| allow(&request.input)),
            // Claude's own `acceptEdits` would also let `rm` through.
            (Access::Edit, _) if request.is_plain_edit(&self.dir) => Some(allow(&request.input)),
            (Access::Plan, AskKind::Permission) if !READING_TOOLS.contains(&request.tool_name.as_str()) => {
                Some(deny("This session is in plan mode: nothing may be changed until the user approves a plan."))
            }
            _ => None,
        }
    }

    /// Whether Claude would ask this in its own bypass mode too.
    fn needs_a_person(&self, request: &ToolRequest) -> bool {
        match request.decision_reason_type.as_deref() {
            _ if request.is_marked_for_a_person() => true,
            Some("rule" | "hook") => true,
            Some("subcommandResults") => self.guards_commands,
            _ => false,
        }
    }

    pub fn answer(&mut self, key: u64, decision: &Decision, out: &mut Vec<Output>) -> Settled {
        if let Some((id, form)) = self.open_forms.remove(&key) {
            out.push(respond(&id, &form.reply(decision)));
        }
        let Some((id, mut request)) = self.open.remove(&key) else { return Settled::Answered };
        let mut settled = Settled::Answered;
        let response = match decision {
            Decision::Allow { .. } if request.kind() == AskKind::Plan && self.access == Access::Plan => {
                self.access = Access::Ask;
                settled = Settled::LeftPlan(ask_rules(&[]));
                allow_and(&request.input, json!([{"type": "setMode", "mode": "default", "destination": "session"}]))
            }
            Decision::Allow { .. } => allow(&request.input),
            Decision::Answer { text } => {
                let answers = request.answers(text);
                request.input.insert("answers".into(), answers.into());
                allow(&request.input)
            }
            Decision::Deny { reason: Some(reason) } => deny(&format!("The user denied this: {reason}")),
            Decision::Deny { reason: None } | Decision::Cancelled => deny("The user denied this."),
        };
        out.push(respond(&id, &response));
        settled
    }

    pub fn withdraw(&mut self, id: &Value, out: &mut Vec<Output>) {
        let withdrawn = self.open.extract_if(.., |_, (open, _)| open == id);
        out.extend(withdrawn.map(|(key, _)| Output::AskWithdrawn { key }));
        let withdrawn = self.open_forms.extract_if(.., |_, (open, _)| open == id);
        out.extend(withdrawn.map(|(key, _)| Output::AskWithdrawn { key }));
    }

    /// Nobody can answer once the turn has ended, so nothing may be left waiting.
    pub fn abandon(&mut self, out: &mut Vec<Output>) {
        for (id, _) in std::mem::take(&mut self.open).into_values() {
            out.push(respond(&id, &deny("The turn ended before the user answered.")));
        }
        for (id, form) in std::mem::take(&mut self.open_forms).into_values() {
            out.push(respond(&id, &form.reply(&Decision::Cancelled)));
        }
    }
}

impl ToolRequest {
    fn kind(&self) -> AskKind {
        match self.tool_name.as_str() {
            "AskUserQuestion" => AskKind::Question,
            "ExitPlanMode" => AskKind::Plan,
            _ => AskKind::Permission,
        }
    }

    /// An edit that is not outside the folder, of a sensitive file, or under one of the user's ask rules.
    fn is_plain_edit(&self, dir: &str) -> bool {
        // Claude guards its own settings, and not those of drover, of mise or of other agents.
        let is_settings = |path: &str| Path::new(dir).join(path).starts_with(dir) && !is_in_project(path, dir);
        EDITING_TOOLS.contains(&self.tool_name.as_str())
            && !self.edited_path().is_some_and(is_settings)
            && self.decision_reason_type.is_none()
            && !self.is_marked_for_a_person()
    }

    fn edited_path(&self) -> Option<&str> {
        self.input.get("file_path").or(self.input.get("notebook_path"))?.as_str()
    }

    fn is_marked_for_a_person(&self) -> bool {
        self.matched_ask_rule.is_some()
            || self.classifier_approvable == Some(false)
            || self.requires_user_interaction == Some(true)
    }

    fn ask(&self, dir: &str) -> AskRequest {
        let kind = self.kind();
        let covers = self.always_covers(dir).filter(|_| kind == AskKind::Permission);
        let mut ask =
            AskRequest::permission(&self.tool_name, self.input.clone().into(), self.tool_use_id.clone(), false)
                .with_always(covers);
        // Why Claude asks is for the user to see. The tool still gets its own input.
        for (name, why) in [("decision_reason", &self.decision_reason), ("blocked_path", &self.blocked_path)] {
            if let Some(why) = why {
                ask.input[name] = why.as_str().into();
            }
        }
        if kind == AskKind::Question {
            let options = self.questions().iter().filter_map(|question| question["options"].as_array()).flatten();
            ask.options = options.filter_map(|option| option["label"].as_str()).map(str::to_owned).collect();
        }
        AskRequest { kind, ..ask }
    }

    /// An `always` covers no more than the rule that Claude suggests. `None` if Claude would ask again anyway.
    fn always_covers(&self, dir: &str) -> Option<String> {
        if self.is_plain_edit(dir) {
            return Some(always::edits_in_folder());
        }
        let reason = self.decision_reason_type.as_deref();
        let is_routine = matches!(reason, None | Some("other" | "workingDir" | "subcommandResults"));
        if !is_routine || self.is_marked_for_a_person() || self.suppress_always_allow_rule == Some(true) {
            return None;
        }
        if EDITING_TOOLS.contains(&self.tool_name.as_str()) {
            return always::edits_of(self.edited_path());
        }
        let suggested = self.permission_suggestions.iter().flatten().filter_map(|update| update.get("rules"));
        let rules: Vec<&Value> = suggested.flat_map(list).filter(|rule| rule["toolName"] == *self.tool_name).collect();
        match (self.input.get("command"), &rules[..]) {
            (_, []) => None,
            (Some(command), _) if self.tool_name == "Bash" => self.command_covers(command.as_str()?, &rules),
            (_, [rule]) => Some(match rule["ruleContent"].as_str() {
                Some(content) => always::calls_matching(&self.tool_name, content),
                None => always::tool(&self.tool_name),
            }),
            _ => None,
        }
    }

    fn command_covers(&self, command: &str, rules: &[&Value]) -> Option<String> {
        if self.input.get("dangerouslyDisableSandbox").is_some_and(|it| it == true) {
            return None;
        }
        let prefix = match rules {
            // Claude checks a file command's paths whatever its prefix.
            [rule] if self.blocked_path.is_none() => text(&rule["ruleContent"]).strip_suffix(" *"),
            _ => None,
        };
        let by_prefix = prefix.and_then(|prefix| always::commands_starting_with(prefix, command));
        Some(by_prefix.unwrap_or_else(|| always::command(command, None)))
    }

    fn questions(&self) -> &[Value] {
        self.input.get("questions").and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// A line answers each question, and the last one takes the rest.
    fn answers(&self, text: &str) -> Extra {
        let questions = self.questions().iter().filter_map(|question| question["question"].as_str());
        let lines = text.splitn(self.questions().len(), '\n');
        questions.zip(lines).map(|(question, line)| (question.to_owned(), line.trim().into())).collect()
    }
}

/// Outside its own terminal, Claude runs a project's hooks without asking whether the folder is trusted.
fn has_allowing_project_hook(source: &Value) -> bool {
    let hooks = &source["settings"]["hooks"];
    matches!(text(&source["source"]), "projectSettings" | "localSettings")
        && ["PreToolUse", "PermissionRequest"].iter().any(|event| !list(&hooks[event]).is_empty())
}

fn ask_rules(rules: &[&str]) -> Value {
    json!({"subtype": "apply_flag_settings", "settings": {"permissions": {"ask": rules}}})
}

fn allow(input: &Extra) -> Value {
    json!({"behavior": "allow", "updatedInput": input})
}

fn allow_and(input: &Extra, updates: Value) -> Value {
    let mut response = allow(input);
    response["updatedPermissions"] = updates;
    response
}

fn deny(message: &str) -> Value {
    json!({"behavior": "deny", "message": message})
}
