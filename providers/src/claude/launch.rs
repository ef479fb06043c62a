//! The command line, and what the handshake learns of the process.

use std::collections::BTreeSet;

use drover_capabilities::{Access, Mode};
use drover_protocol::domain::conversation::Bookmark;
use drover_protocol::session::event::{Body, SlashCommand, System};
use drover_protocol::{Code, Error};
use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{Init, Outcome};
use crate::{Output, Ready, Settings, Spawn};

const WIRE_ARGS: [&str; 7] = [
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--permission-prompt-tool=stdio",
    // Otherwise the API leaves the text of thinking out.
    "--thinking-display=summarized",
];

const AUTO: &str = "auto";

/// That mode may run anything, so it counts as `full`. But Claude keeps it by itself, and what it still asks is for the user.
pub fn is_auto(mode: &Mode) -> bool {
    mode.native.as_deref() == Some(AUTO)
}

pub struct Launch {
    settings: Settings,
    process: Ready,
    commands: Vec<SlashCommand>,
    is_ready: bool,
    /// What the user has been told of, since every turn's `init` repeats it.
    reported_problems: BTreeSet<String>,
}

impl Launch {
    pub fn new(settings: Settings) -> Self {
        let native_id = settings.resume.clone().unwrap_or_else(|| settings.fresh_uuid.clone());
        let process = Ready { native_id, model: settings.model.clone(), ..Ready::default() };
        Self { settings, process, commands: Vec::new(), is_ready: false, reported_problems: BTreeSet::new() }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn native_id(&self) -> &str {
        &self.process.native_id
    }

    pub fn choose(&mut self, model: Option<String>, effort: Option<String>) {
        self.process.model = model.or(self.process.model.take());
        self.settings.effort = effort.or(self.settings.effort.take());
        self.process.extra.remove("effort");
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready
    }

    /// Values are joined to their flags, so that none can pass for a flag itself.
    pub fn spawn(&self) -> Spawn {
        let Settings { mode, model, effort, resume, fork, .. } = &self.settings;
        let permission_mode = match (mode.access, mode.native.as_deref()) {
            _ if is_auto(mode) => AUTO,
            // `bypassPermissions` exits as root, so we answer the asks ourselves.
            (Access::Full, _) | (Access::Ask | Access::Edit, None) => "default",
            (Access::Plan, None) => "plan",
            (_, Some(native)) => native,
        };
        // Either would let a command run that neither we nor the user have seen.
        let overrides = json!({"useAutoModeDuringPlan": false, "sandbox": {"autoAllowBashIfSandboxed": false}});
        let conversation = if resume.is_some() { "resume" } else { "session-id" };
        let mut args = Vec::from(WIRE_ARGS.map(str::to_owned));
        args.push(format!("--permission-mode={permission_mode}"));
        args.push(format!("--settings={overrides}"));
        args.push(format!("--{conversation}={}", self.process.native_id));
        if let Some(Bookmark { native_id, end, .. }) = fork {
            args.extend([
                format!("--resume={native_id}"),
                "--fork-session".into(),
                format!("--resume-session-at={end}"),
            ]);
        }
        if self.settings.is_ephemeral {
            args.push("--no-session-persistence".to_owned());
        }
        if let Some(model) = model {
            args.push(format!("--model={model}"));
        }
        if let Some(effort) = effort {
            args.push(format!("--effort={effort}"));
        }
        let switches = ["CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING"];
        Spawn { args, env: switches.map(|name| (name.into(), "1".into())).into() }
    }

    /// The response to `initialize`.
    pub fn initialized(&mut self, response: &Value) {
        self.commands = Vec::deserialize(&response["commands"]).unwrap_or_default();
        if let Some(version) = response.get("claude_code_version") {
            self.process.extra.insert("agent_version".into(), version.clone());
        }
    }

    /// The response to `get_settings`. It may hold secrets, so nothing else of it is kept.
    pub fn configured(&mut self, response: &Value) {
        let applied = &response["applied"];
        if let Some(model) = applied["model"].as_str() {
            self.process.model = Some(model.to_owned());
        }
        if let Some(effort) = applied["effort"].as_str() {
            self.process.extra.insert("effort".into(), effort.into());
        }
    }

    pub fn announce(&mut self, out: &mut Vec<Output>) {
        self.is_ready = true;
        out.push(Output::Ready(self.process.clone()));
        if !self.commands.is_empty() {
            out.push(Output::Event(Body::System(System::Commands { commands: std::mem::take(&mut self.commands) })));
        }
        // Claude ignores an effort that it doesn't know, or that the model lacks.
        let applied = self.process.extra.get("effort").and_then(Value::as_str);
        if let Some(wanted) = self.settings.effort.as_deref().filter(|&wanted| Some(wanted) != applied) {
            let text = format!("the effort \"{wanted}\" was not taken; using {}", applied.unwrap_or("the default"));
            out.push(Output::Event(Body::notice(text)));
        }
    }

    /// Emits `init` again only if the conversation or the model has changed, as after `/clear` or `/model`.
    pub fn init(&mut self, init: Init, out: &mut Vec<Output>) {
        if (&init.session_id, &init.model) != (&self.process.native_id, &self.process.model) {
            self.process.native_id = init.session_id;
            self.process.model = init.model;
            let Settings { manifest, mode, .. } = &self.settings;
            let is_portable = manifest.mode(mode.access.name()).is_ok_and(|portable| portable == mode);
            out.push(Output::Event(Body::System(System::Init {
                agent: manifest.name.clone(),
                model: self.process.model.clone(),
                mode: mode.native.clone().filter(|_| !is_portable).unwrap_or_else(|| mode.access.name().to_owned()),
                flags: manifest.capabilities.complete(),
                native_id: self.process.native_id.clone(),
                extra: self.process.extra.clone(),
            })));
        }
        let refusal = "Claude's settings or its model rule the mode \"auto\" out, so the mode is \"ask\"";
        let is_refused = is_auto(&self.settings.mode) && init.permission_mode.is_some_and(|mode| mode == "default");
        if is_refused && self.reported_problems.insert(refusal.to_owned()) {
            out.extend([Output::Event(Body::notice(refusal)), Output::ModeRefused]);
        }
        let servers = init.mcp_servers.iter().filter(|server| matches!(&*server.status, "failed" | "needs-auth"));
        let servers = servers.map(|server| format!("MCP server {}: {}", server.name, server.status));
        let plugins = init.plugin_errors.iter().map(|error| format!("plugin {}: {}", error.plugin, error.message));
        for problem in servers.chain(plugins) {
            if self.reported_problems.insert(problem.clone()) {
                out.push(Output::Event(Body::notice(problem)));
            }
        }
    }
}

/// A `result` before the handshake is over says why Claude won't start.
pub fn refusal(outcome: &Outcome) -> Output {
    match outcome.startup_failure_reason.as_deref() {
        Some("resume_target_not_found") => Output::ConversationLost,
        _ => failure(&outcome.error_text()),
    }
}

pub fn failure(cause: &str) -> Output {
    let error = Error::new(Code::AgentError, format!("Claude Code could not start: {cause}"));
    Output::Failed(error.hint("run `claude doctor` on that machine"))
}
