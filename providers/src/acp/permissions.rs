//! Permission requests. We enforce the portable modes by answering the requests that the mode decides. If the agent
//! enforces the mode itself, whatever it still asks goes to the user.

use std::collections::BTreeMap;

use drover_capabilities::{Access, Mode};
use drover_protocol::domain::ask::{AskKind, AskRequest, Decision};
use drover_protocol::session::event::Body;
use serde_json::{Value, json};

use super::naming::{Description, Kind};
use super::{Acp, Phase, irregular_calls};
use crate::rpc::{self, list, text};
use crate::tools::{Tool, edits};
use crate::{Output, always};

#[derive(Debug)]
struct Request {
    id: Value,
    call: String,
    options: Value,
    kind: Kind,
    /// Set for a question each of whose answers is one of `options`.
    choice: Option<AskRequest>,
}

impl Request {
    /// Picks the first option of the first of these kinds that is on offer. With none, it cancels.
    fn outcome(&self, kinds: &[&str]) -> Value {
        let option = kinds.iter().find_map(|kind| list(&self.options).iter().find(|option| option["kind"] == *kind));
        match option {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        }
    }

    fn reply(&self, kinds: &[&str], out: &mut Vec<Output>) {
        rpc::reply(&self.id, json!({"outcome": self.outcome(kinds)}), out);
    }

    fn allow(&self, out: &mut Vec<Output>) {
        // The agent's own `always` may be written to the user's settings, or switch its mode.
        self.reply(&["allow_once"], out);
        if !list(&self.options).iter().any(|option| option["kind"] == "allow_once") {
            out.push(Output::Event(Body::notice(
                "the agent offers no way to allow that just once, so it was not allowed",
            )));
        }
    }
}

#[derive(Debug, Default)]
pub struct Permissions {
    last_key: u64,
    open: BTreeMap<u64, Request>,
    /// Requests that came before their call's input, with the call's id.
    held: Vec<(String, Value)>,
    /// The user has been told that this agent acts without asking.
    pub has_warned: bool,
}

impl Permissions {
    fn put_to_user(&mut self, request: Request, ask: AskRequest, out: &mut Vec<Output>) {
        self.last_key += 1;
        self.open.insert(self.last_key, request);
        out.push(Output::Ask { key: self.last_key, request: ask });
    }

    pub fn cancel_all(&mut self, out: &mut Vec<Output>) {
        for request in std::mem::take(&mut self.open).into_values() {
            request.reply(&[], out);
        }
        for (_, request) in self.held.drain(..) {
            cancel(&request, out);
        }
    }
}

fn cancel(request: &Value, out: &mut Vec<Output>) {
    rpc::reply(&request["id"], json!({"outcome": {"outcome": "cancelled"}}), out);
}

fn always_covers(tool: &Tool, about: &Description, own_dir: &str) -> Option<String> {
    match about.kind {
        Kind::SwitchMode => None,
        Kind::Edit => always::edits_of(about.paths()),
        Kind::Execute if about.has_input() => {
            let dir = ["cwd", "workdir", "directory", "dir_path"].iter().find_map(|key| tool.input[key].as_str());
            Some(always::command(text(&tool.input["command"]), dir.filter(|dir| *dir != own_dir)))
        }
        // `other` could be any tool, so an `always` must not cover it by name.
        Kind::Other if tool.name != "other" => Some(always::tool(&tool.name)),
        _ => Some(always::call(&tool.name, &tool.input)),
    }
}

impl Acp {
    pub(super) fn request_permission(&mut self, mut request: Value, out: &mut Vec<Output>) {
        let is_worded = self.settings.manifest.acp.calls_in_words;
        if let Some(asked) = request.pointer_mut("/params/toolCall").filter(|asked| is_worded && asked.is_object()) {
            irregular_calls::read_wrapped_input(asked);
            if let Some(id) = self.calls.matching(asked) {
                asked["toolCallId"] = id.into();
            }
        }
        let asked = &request["params"]["toolCall"];
        let options = &request["params"]["options"];
        let Some(call_id) = asked["toolCallId"].as_str().filter(|_| options.is_array()) else {
            return rpc::refuse_unknown(request, true, out);
        };
        if self.phase != (Phase::InTurn { interrupted: false }) {
            cancel(&request, out);
            return out.push(Output::Event(Body::unknown(request)));
        }
        if self.settings.manifest.acp.input_follows_ask && self.calls.awaits_input(call_id, asked) {
            return self.permissions.held.push((call_id.to_owned(), request));
        }
        self.streaming.finish(out);
        let call = self.calls.asked(call_id, asked, out);
        let tool = Tool::as_one(&call.tools);
        let about = &call.description;
        let dir = &self.settings.dir;
        let edits_project = about.kind == Kind::Edit
            && about.paths().next().is_some()
            && about.paths().all(|path| edits::is_in_project(path, dir) && !self.guarded_edits.has(path, dir));
        let covers = if edits_project { Some(always::edits_in_folder()) } else { always_covers(&tool, about, dir) };
        // The agent's settings may rule `always` out.
        let covers = covers.filter(|_| list(options).iter().any(|option| option["kind"] == "allow_always"));
        // A subagent's ask has only the start of its command.
        let covers = covers.filter(|_| !(self.settings.manifest.acp.input_as_json_text && about.lacks_input()));
        let is_plan = about.kind == Kind::SwitchMode;
        let only_looks = matches!(about.kind, Kind::Read | Kind::Search | Kind::Fetch | Kind::Think);
        let mut ask = AskRequest::permission(tool.name, tool.input, Some(call.id.clone()), false).with_always(covers);
        if is_plan {
            ask.kind = AskKind::Plan;
        }
        let labels: Vec<String> = list(&ask.input["questions"][0]["options"])
            .iter()
            .map(|option| text(&option["label"]).to_owned())
            .collect();
        let is_offered = |label: &String| list(options).iter().any(|option| option["name"] == *label);
        // The model writes the input, so it could put questions into any tool's, and an answer would allow that call.
        let has_questions = ask.tool_name == "AskUserQuestion" && ask.input["questions"].is_array();
        let answers_are_options = has_questions && !labels.is_empty() && labels.iter().all(is_offered);
        let is_question = answers_are_options || has_questions && self.settings.manifest.acp.questions_as_permissions;
        if answers_are_options {
            // One option answers only one question.
            ask.input["questions"] = json!([ask.input["questions"][0]]);
        }
        if is_question {
            ask = AskRequest { kind: AskKind::Question, options: labels, always_covers: None, ..ask };
        }
        let request = Request {
            id: request["id"].clone(),
            call: call_id.to_owned(),
            options: options.clone(),
            kind: about.kind,
            choice: answers_are_options.then(|| ask.clone()),
        };
        match self.access {
            Access::Full if !is_question && !self.keeps_mode_itself() => request.allow(out),
            Access::Plan if !only_looks && !is_plan && !is_question => {
                self.deny(&request, "Not allowed: the mode is plan", out)
            }
            Access::Edit if edits_project && !self.keeps_mode_itself() => request.allow(out),
            _ => self.permissions.put_to_user(request, ask, out),
        }
    }

    /// Whether the agent was put in this very mode, by arguments or by a name that stands for no other.
    fn keeps_mode_itself(&self) -> bool {
        let mode = &self.settings.mode;
        let is_shared = |other: &Mode| other.native == mode.native && other.access != mode.access;
        let has_own_name = mode.native.is_some() && !self.settings.manifest.modes.iter().any(is_shared);
        !mode.args.is_empty() || has_own_name && self.session.has_modes()
    }

    pub(super) fn answer_permission(&mut self, key: u64, decision: &Decision, out: &mut Vec<Output>) {
        let Some(request) = self.permissions.open.remove(&key) else { return };
        match decision {
            Decision::Allow { .. } => {
                request.allow(out);
                if request.kind == Kind::SwitchMode && self.access == Access::Plan {
                    self.access = Access::Ask;
                    out.push(Output::LeftPlan);
                }
            }
            Decision::Answer { text } if request.choice.is_some() => self.choose_option(request, text, out),
            Decision::Answer { text } => {
                let answers: Value = text.lines().enumerate().map(|(index, line)| (index.to_string(), line)).collect();
                rpc::reply(&request.id, json!({"outcome": request.outcome(&["allow_once"]), "answers": answers}), out);
            }
            Decision::Deny { reason: Some(_) } => {
                self.deny(&request, "Not allowed", out);
                out.push(Output::Event(Body::notice("this agent takes no reason with a denial: send it as a prompt")));
            }
            _ => self.deny(&request, "Not allowed", out),
        }
    }

    fn choose_option(&mut self, request: Request, answer: &str, out: &mut Vec<Output>) {
        let is_named = |option: &&Value| text(&option["name"]).eq_ignore_ascii_case(answer.trim());
        if let Some(option) = list(&request.options).iter().find(is_named) {
            rpc::reply(&request.id, json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}}), out);
        } else if let Some(ask) = request.choice.clone() {
            let notice =
                "this agent takes only one of its own options as an answer, so it asks again; deny skips the question";
            out.push(Output::Event(Body::notice(notice)));
            self.permissions.put_to_user(request, ask, out);
        }
    }

    /// Not every agent reports the end of a call that was denied.
    fn deny(&mut self, request: &Request, why: &str, out: &mut Vec<Output>) {
        request.reply(&["reject_once"], out);
        self.signs.was_denied = true;
        self.calls.end(&request.call, true, Some(why), out);
    }

    pub(super) fn release_asks(&mut self, call: &str, out: &mut Vec<Output>) {
        let held: Vec<_> = self.permissions.held.extract_if(.., |(held, _)| held == call).collect();
        for (_, request) in held {
            self.request_permission(request, out);
        }
    }

    /// For an agent that goes on only after it has given up on its open asks.
    pub(super) fn withdraw_lapsed_asks(&mut self, out: &mut Vec<Output>) {
        for call in self.permissions.open.values().map(|request| request.call.clone()).collect::<Vec<_>>() {
            self.calls.end(&call, true, Some("Not allowed: the agent has stopped waiting for an answer"), out);
            self.withdraw_asks(&call, out);
        }
    }

    /// Takes back the asks about a call that has ended without their answer.
    pub(super) fn withdraw_asks(&mut self, call: &str, out: &mut Vec<Output>) {
        for (key, request) in self.permissions.open.extract_if(.., |_, request| request.call == call) {
            request.reply(&[], out);
            out.push(Output::AskWithdrawn { key });
        }
    }
}
