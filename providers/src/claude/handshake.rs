//! The control requests that come before a prompt, each sent when the one before has been answered.

use drover_protocol::domain::conversation::Model;
use drover_protocol::session::event::Body;
use drover_protocol::{Code, Error};
use serde_json::{Value, json};

use super::control::Purpose;
use super::wire::Response;
use super::{Claude, launch};
use crate::rpc::{list, text};
use crate::{AgentQuery, Found, Output};

impl Claude {
    pub(super) fn response(&mut self, response: Response, out: &mut Vec<Output>) -> Option<()> {
        let answer = &response.response;
        match (self.control.settle(&response.request_id)?, response.error) {
            (Purpose::Initialize | Purpose::ModeRules | Purpose::McpServers, Some(error)) => {
                out.push(launch::failure(&error));
            }
            (Purpose::Model | Purpose::Effort, Some(error)) => {
                let error = Error::new(Code::AgentError, error).hint("drover agent models lists what it takes");
                out.push(Output::Failed(error));
            }
            (Purpose::Initialize, None) => self.initialized(answer, out),
            (Purpose::McpServers, None) => {
                let errors = answer["errors"].as_object().into_iter().flatten();
                out.extend(errors.map(|(name, error)| notice(format!("MCP server {name}: {}", text(error)))));
                self.read_settings(out);
            }
            (Purpose::Model, None) => self.set_effort(out),
            (Purpose::Effort, None) => self.read_settings(out),
            // An older version lacks this request, and goes on without what it tells.
            (Purpose::Settings, _) => {
                self.launch.configured(answer);
                match self.permissions.configured(answer, out) {
                    Some(request) => self.control.send(Purpose::ModeRules, request, out),
                    None => self.launch.announce(out),
                }
            }
            (Purpose::ModeRules, None) => self.launch.announce(out),
            (Purpose::RestoreFiles, error) => restored(answer, error, out),
            (Purpose::Command, Some(error)) => out.push(notice(error)),
            (Purpose::Command, None) => {}
        }
        Some(())
    }

    fn initialized(&mut self, answer: &Value, out: &mut Vec<Output>) {
        self.launch.initialized(answer);
        let settings = self.launch.settings();
        match &settings.errand {
            Some(AgentQuery::Models) => {
                out.push(Output::Found(Found::Models(list(&answer["models"]).iter().map(model).collect())))
            }
            Some(AgentQuery::RestoreFiles(prompt)) => {
                let request = json!({"subtype": "rewind_files", "user_message_id": prompt});
                self.control.send(Purpose::RestoreFiles, request, out);
            }
            _ if settings.mcp_servers.is_empty() => self.read_settings(out),
            // `--mcp-config` would show their secrets to anyone who lists the processes.
            _ => {
                let request = json!({"subtype": "mcp_set_servers", "servers": settings.mcp_servers});
                self.control.send(Purpose::McpServers, request, out);
            }
        }
    }

    pub(super) fn set_model(&mut self, model: &str, out: &mut Vec<Output>) {
        self.control.send(Purpose::Model, json!({"subtype": "set_model", "model": model}), out);
    }

    pub(super) fn set_effort(&mut self, out: &mut Vec<Output>) {
        let Some(effort) = &self.launch.settings().effort else { return self.read_settings(out) };
        let request = json!({"subtype": "apply_flag_settings", "settings": {"effortLevel": effort}});
        self.control.send(Purpose::Effort, request, out);
    }

    fn read_settings(&mut self, out: &mut Vec<Output>) {
        self.control.send(Purpose::Settings, json!({"subtype": "get_settings"}), out);
    }
}

fn notice(text: String) -> Output {
    Output::Event(Body::notice(text))
}

fn model(listed: &Value) -> Model {
    Model {
        id: text(&listed["value"]).into(),
        name: text(&listed["displayName"]).into(),
        description: text(&listed["description"]).into(),
        efforts: list(&listed["supportedEffortLevels"]).iter().map(|effort| text(effort).into()).collect(),
        is_default: listed["value"] == "default",
    }
}

fn restored(answer: &Value, error: Option<String>, out: &mut Vec<Output>) {
    if answer["canRewind"] != true {
        let why = error.unwrap_or_else(|| text(&answer["error"]).to_owned());
        let error = Error::new(Code::AgentError, format!("Claude Code can't restore the files: {why}"));
        return out.push(Output::Failed(error.hint("rewind without --files")));
    }
    for (count, why) in [("skippedLinks", "they are links"), ("skippedForFailedBackup", "they have no backup")] {
        if let Some(skipped @ 1..) = answer[count].as_u64() {
            out.push(notice(format!("left {skipped} of the files as they are, since {why}")));
        }
    }
    out.push(Output::Found(Found::FilesRestored));
}
