//! The handshake: from `initialize` to a thread that takes prompts.

use drover_capabilities::Access;
use drover_protocol::domain::mcp::Transport;
use drover_protocol::session::event::Body;
use serde::Deserialize;
use serde_json::{Value, json};

use super::sandbox::{Sandbox, UserConfig, kept_in_full};
use super::{Codex, CodexRequest};
use crate::rpc::{self, RpcError};
use crate::{Output, Ready, failure};

#[derive(Debug, Default)]
pub struct Thread {
    pub id: String,
    pub is_open: bool,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The thread was opened with the policy of the plan mode, which no longer holds.
    pub has_left_plan: bool,
}

impl Thread {
    pub fn ready(&self) -> Output {
        Output::Ready(Ready { native_id: self.id.clone(), model: self.model.clone(), ..Ready::default() })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opened {
    thread: Named,
    model: Option<String>,
    reasoning_effort: Option<String>,
}

#[derive(Deserialize)]
struct Named {
    id: String,
}

/// Codex has no policy that asks for commands alone, so in `edit` it asks for both, and we accept the edits.
fn approval_policy(access: Access, sandbox: &Sandbox) -> &'static str {
    match access {
        Access::Ask | Access::Edit => "untrusted",
        Access::Full if !sandbox.is_off() => "on-request",
        Access::Plan | Access::Full => "never",
    }
}

impl Codex {
    pub(super) fn initialize(&mut self, out: &mut Vec<Output>) {
        // Plan mode, and with it questions, are part of the experimental API.
        let params = json!({
            "clientInfo": {"name": "drover", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {"experimentalApi": true},
        });
        self.rpc.call(CodexRequest::Initialize, "initialize", params, out);
    }

    pub(super) fn initialized(&mut self, reply: Result<Value, RpcError>, out: &mut Vec<Output>) {
        if let Err(error) = reply {
            return self.fail_to_start(&error.message, out);
        }
        rpc::notify("initialized", json!({}), out);
        if self.settings.errand.is_some() {
            return self.read_page(Vec::new(), &Value::Null, out);
        }
        self.rpc.call(CodexRequest::ReadAccount, "account/read", json!({}), out);
    }

    /// Without a login Codex would start a turn, and retry for a long time.
    pub(super) fn account_read(&mut self, reply: Result<Value, RpcError>, out: &mut Vec<Output>) {
        if reply.is_ok_and(|reply| reply["requiresOpenaiAuth"] == true && reply["account"].is_null()) {
            return out.push(Output::Failed(failure::signed_out(&self.settings.manifest, "")));
        }
        self.rpc.call(CodexRequest::ReadConfig, "config/read", json!({"cwd": self.settings.dir}), out);
    }

    pub(super) fn config_read(&mut self, reply: Result<Value, RpcError>, out: &mut Vec<Output>) {
        match reply {
            Ok(reply) => self.config = UserConfig(reply["config"].clone()),
            // A version that lacks this request has no permission profiles either.
            Err(error) if error.message.contains("unknown variant `config/read`") => {}
            Err(error) => return self.fail_to_start(&error.message, out),
        }
        match self.config.sandbox(self.settings.mode.access) {
            Ok(sandbox) => self.open_thread(sandbox, out),
            Err(why) => self.fail_to_start(&why, out),
        }
    }

    fn open_thread(&mut self, sandbox: Sandbox, out: &mut Vec<Output>) {
        // A resumed thread has forgotten these, so they are always sent.
        let mut params = json!({
            "model": self.settings.model,
            "approvalPolicy": approval_policy(self.settings.mode.access, &sandbox),
            "approvalsReviewer": "user",
        });
        match sandbox {
            Sandbox::Mode(mode) => params["sandbox"] = json!(mode),
            Sandbox::Profile { name, defined } => {
                if self.settings.mode.access == Access::Full {
                    out.push(Output::Event(Body::notice(kept_in_full(&name))));
                }
                params["permissions"] = json!(name);
                for (name, profile) in defined {
                    params["config"][format!("permissions.{name}")] = profile;
                }
            }
        }
        if let Some(text) = &self.settings.system_prompt.replacement {
            params["baseInstructions"] = json!(text);
        }
        if let Some(text) = &self.settings.system_prompt.addition {
            // This takes the place of the user's own.
            let own = self.config.0["developer_instructions"].as_str().unwrap_or_default();
            params["developerInstructions"] = json!(format!("{own}\n\n{text}").trim_start());
        }
        if self.settings.is_ephemeral {
            params["ephemeral"] = json!(true);
        }
        for (name, server) in &self.settings.mcp_servers {
            params["config"][format!("mcp_servers.{name}")] = match server.transport() {
                Transport::Stdio => json!({"command": server.command, "args": server.args, "env": server.env}),
                Transport::Http => json!({"url": server.url, "http_headers": server.headers}),
                Transport::Sse => {
                    return out.push(Output::Failed(failure::unsupported_transport(&self.settings.manifest, name)));
                }
            };
            if let Some(millis) = server.timeout {
                params["config"][format!("mcp_servers.{name}")]["tool_timeout_sec"] = json!(millis.div_ceil(1000));
            }
        }
        let (method, thread) = match (&self.settings.fork, &self.settings.resume) {
            (Some(bookmark), _) => {
                params["lastTurnId"] = json!(bookmark.end);
                ("thread/fork", &bookmark.native_id)
            }
            (None, Some(thread)) => ("thread/resume", thread),
            // Given a `cwd`, this would mark the project as trusted in the user's config, which turns on the
            // project's own rules, hooks and servers. Without one it takes the folder of the process.
            (None, None) => return self.rpc.call(CodexRequest::OpenThread, "thread/start", params, out),
        };
        params["cwd"] = json!(self.settings.dir);
        params["threadId"] = json!(thread);
        params["excludeTurns"] = json!(true);
        self.rpc.call(CodexRequest::OpenThread, method, params, out);
    }

    pub(super) fn thread_opened(&mut self, reply: Result<Value, RpcError>, out: &mut Vec<Output>) {
        let is_gone = |why: &str| ["no rollout found", "thread not found"].iter().any(|words| why.contains(words));
        let goes_on = self.settings.resume.is_some() || self.settings.fork.is_some();
        let opened = reply.map_err(|error| error.message);
        match opened.and_then(|reply| Opened::deserialize(reply).map_err(|cause| cause.to_string())) {
            Ok(Opened { thread, model, reasoning_effort }) => {
                let effort = self.settings.effort.clone().or(reasoning_effort);
                self.thread = Thread { id: thread.id, is_open: true, model, effort, has_left_plan: false };
                out.push(self.thread.ready());
            }
            Err(why) if goes_on && is_gone(&why) => out.push(Output::ConversationLost),
            Err(why) => self.fail_to_start(&why, out),
        }
    }

    pub(super) fn fail_to_start(&self, why: &str, out: &mut Vec<Output>) {
        out.push(Output::Failed(failure::start_failed(&self.settings.manifest, why)));
    }
}
