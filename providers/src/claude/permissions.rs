//! `can_use_tool` requests: those that the mode answers, and those that go to the user as asks.

use std::collections::BTreeMap;

use drover_capabilities::Access;
use drover_protocol::Extra;
use drover_protocol::ask::{AskKind, AskRequest, Decision};
use serde_json::{Value, json};

use super::control::respond;
use super::wire::ToolRequest;
use crate::Output;

const EDITING_TOOLS: [&str; 4] = ["Edit", "MultiEdit", "NotebookEdit", "Write"];
const READING_TOOLS: [&str; 5] = ["Glob", "Grep", "Read", "WebFetch", "WebSearch"];

pub struct Permissions {
    /// Moves on when the user approves a plan, or allows edits for good.
    access: Access,
    asked: u64,
    open: BTreeMap<u64, (Value, ToolRequest)>,
}

pub enum Settled {
    Answered,
    /// With the request that undoes [`Permissions::confinement`].
    LeftPlan(Value),
}

impl Permissions {
    pub fn new(access: Access) -> Self {
        Self { access, asked: 0, open: BTreeMap::new() }
    }

    /// Claude's plan mode runs any command that an allow rule covers. An ask rule outranks an allow rule,
    /// so this request mirrors them, to bring those calls to us.
    pub fn confinement(&self, settings: &Value) -> Option<Value> {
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
        out.push(Output::Ask { key: self.asked, request: request.ask() });
        self.open.insert(self.asked, (id, request));
    }

    /// The answer that the mode gives, if it has one.
    fn verdict(&self, request: &ToolRequest) -> Option<Value> {
        match (self.access, request.kind()) {
            (_, AskKind::Question) => None,
            (Access::Full, _) => Some(allow(&request.input)),
            // Claude's own `acceptEdits` would also let `rm` through.
            (Access::Edit, _) if request.is_plain_edit() => Some(allow(&request.input)),
            (Access::Plan, AskKind::Permission) if !READING_TOOLS.contains(&request.tool_name.as_str()) => {
                Some(deny("This session is in plan mode: nothing may be changed until the user approves a plan."))
            }
            _ => None,
        }
    }

    pub fn answer(&mut self, key: u64, decision: &Decision, out: &mut Vec<Output>) -> Settled {
        let Some((id, mut request)) = self.open.remove(&key) else { return Settled::Answered };
        let mut settled = Settled::Answered;
        let response = match decision {
            Decision::Allow { .. } if request.kind() == AskKind::Plan && self.access == Access::Plan => {
                self.access = Access::Ask;
                settled = Settled::LeftPlan(ask_rules(&[]));
                allow_and(&request.input, json!([{"type": "setMode", "mode": "default", "destination": "session"}]))
            }
            Decision::Allow { always: true } if request.is_plain_edit() => {
                self.access = Access::Edit;
                allow(&request.input)
            }
            Decision::Allow { always: true } => allow_and(&request.input, json!(request.session_updates())),
            Decision::Allow { always: false } => allow(&request.input),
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
    }

    /// Nobody can answer once the turn has ended, so nothing may be left waiting.
    pub fn abandon(&mut self, out: &mut Vec<Output>) {
        for (id, _) in std::mem::take(&mut self.open).into_values() {
            out.push(respond(&id, &deny("The turn ended before the user answered.")));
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
    fn is_plain_edit(&self) -> bool {
        EDITING_TOOLS.contains(&self.tool_name.as_str()) && self.decision_reason_type.is_none()
    }

    fn ask(&self) -> AskRequest {
        let kind = self.kind();
        let always = kind == AskKind::Permission && (self.is_plain_edit() || !self.session_updates().is_empty());
        let mut ask =
            AskRequest::permission(&self.tool_name, self.input.clone().into(), self.tool_use_id.clone(), always);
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

    /// Claude's suggestions, kept out of settings files, and without a change of mode, which allows far more.
    fn session_updates(&self) -> Vec<Extra> {
        let offered = self.permission_suggestions.iter().flatten();
        let offered = offered.filter(|_| self.suppress_always_allow_rule != Some(true));
        let narrow =
            offered.filter(|it| it.get("type").is_some_and(|kind| kind == "addRules" || kind == "addDirectories"));
        let for_session = |update: &Extra| {
            let mut update = update.clone();
            update.insert("destination".into(), "session".into());
            update
        };
        narrow.map(for_session).collect()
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
