//! The handshake: from `initialize` to a thread that takes prompts.

use drover_capabilities::Access;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Codex};
use crate::rpc::{self, Refusal};
use crate::{Output, Ready, failure};

#[derive(Debug, Default)]
pub struct Thread {
    pub id: String,
    pub model: Option<String>,
    pub effort: Option<String>,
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

/// The approval policy and the sandbox. Codex has no policy that asks for commands alone, so in
/// `edit` it asks for both, and we accept the edits.
fn policy(access: Access) -> (&'static str, &'static str) {
    match access {
        Access::Ask | Access::Edit => ("untrusted", "workspace-write"),
        Access::Plan => ("never", "read-only"),
        Access::Full => ("never", "danger-full-access"),
    }
}

impl Codex {
    pub(super) fn initialize(&mut self, out: &mut Vec<Output>) {
        // Plan mode, and with it questions, are part of the experimental API.
        let params = json!({
            "clientInfo": {"name": "drover", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {"experimentalApi": true},
        });
        self.rpc.call(Call::Initialize, "initialize", params, out);
    }

    pub(super) fn initialized(&mut self, reply: Result<Value, Refusal>, out: &mut Vec<Output>) {
        if let Err(refusal) = reply {
            return self.fail_to_start(&refusal.message, out);
        }
        rpc::notify("initialized", json!({}), out);
        self.rpc.call(Call::ReadAccount, "account/read", json!({}), out);
    }

    /// Without a login Codex would start a turn, and retry for a long time.
    pub(super) fn account_read(&mut self, reply: Result<Value, Refusal>, out: &mut Vec<Output>) {
        if reply.is_ok_and(|reply| reply["requiresOpenaiAuth"] == true && reply["account"].is_null()) {
            return out.push(Output::Failed(failure::signed_out(&self.settings.manifest, "")));
        }
        // A resumed thread has forgotten these, so they are always sent.
        let (approval, sandbox) = policy(self.settings.mode.access);
        let mut params = json!({
            "cwd": self.settings.dir,
            "model": self.settings.model,
            "approvalPolicy": approval,
            "approvalsReviewer": "user",
            "sandbox": sandbox,
        });
        let Some(thread) = &self.settings.resume else {
            return self.rpc.call(Call::OpenThread, "thread/start", params, out);
        };
        params["threadId"] = json!(thread);
        params["excludeTurns"] = json!(true);
        self.rpc.call(Call::OpenThread, "thread/resume", params, out);
    }

    pub(super) fn thread_opened(&mut self, reply: Result<Value, Refusal>, out: &mut Vec<Output>) {
        let is_gone = |why: &str| ["no rollout found", "thread not found"].iter().any(|words| why.contains(words));
        let opened = reply.map_err(|refusal| refusal.message);
        match opened.and_then(|reply| Opened::deserialize(reply).map_err(|cause| cause.to_string())) {
            Ok(Opened { thread, model, reasoning_effort }) => {
                let effort = self.settings.effort.clone().or(reasoning_effort);
                self.thread = Thread { id: thread.id.clone(), model: model.clone(), effort };
                out.push(Output::Ready(Ready { native_id: thread.id, model, ..Ready::default() }));
            }
            Err(why) if self.settings.resume.is_some() && is_gone(&why) => out.push(Output::ConversationLost),
            Err(why) => self.fail_to_start(&why, out),
        }
    }

    fn fail_to_start(&self, why: &str, out: &mut Vec<Output>) {
        out.push(Output::Failed(failure::of_start(&self.settings.manifest, why)));
    }
}
