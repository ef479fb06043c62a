//! A resume that has failed. Agents have no common way to say that a session is gone, so a conversation is given up
//! only on evidence. Otherwise the turn fails, and the next one tries again.

use drover_protocol::session::event::Body;
use drover_protocol::{Code, Error};
use serde_json::{Value, json};

use super::handshake::describe;
use super::{Acp, AcpRequest};
use crate::Output;
use crate::rpc::{METHOD_NOT_FOUND, RpcError};

const RESOURCE_NOT_FOUND: i64 = -32002;
const GONE: [&str; 7] = [
    "not found",
    "no such",
    "unknown session",
    "invalid session",
    "no previous session",
    "no saved session",
    "does not exist",
];

impl Acp {
    pub(super) fn resume_failed(&mut self, error: &RpcError, out: &mut Vec<Output>) {
        let cause = describe(error);
        let words = cause.to_lowercase();
        let id = self.settings.resume.as_deref().unwrap_or_default().to_lowercase();
        let is_about_it = [&id, "session", "conversation"].iter().any(|subject| words.contains(subject));
        let says_gone = is_about_it && GONE.iter().any(|phrase| words.contains(phrase));
        if says_gone || [RESOURCE_NOT_FOUND, METHOD_NOT_FOUND].contains(&error.code) {
            lose_conversation(&cause, out);
        } else if self.features.lists {
            self.seek_session(cause, None, out);
        } else {
            self.fail_to_resume(&cause, out);
        }
    }

    fn seek_session(&mut self, cause: String, cursor: Option<&str>, out: &mut Vec<Output>) {
        let mut params = json!({"cwd": self.settings.dir});
        if let Some(cursor) = cursor {
            params["cursor"] = cursor.into();
        }
        self.rpc.call(AcpRequest::FindSession(cause), "session/list", params, out);
    }

    pub(super) fn session_sought(&mut self, cause: String, reply: Result<Value, RpcError>, out: &mut Vec<Output>) {
        let page = reply.unwrap_or_default();
        let is_ours = |session: &Value| session["sessionId"].as_str() == self.settings.resume.as_deref();
        let is_absent = page["sessions"].as_array().is_some_and(|sessions| !sessions.iter().any(is_ours));
        match page["nextCursor"].as_str() {
            _ if !is_absent => self.fail_to_resume(&cause, out),
            Some(cursor) => self.seek_session(cause, Some(cursor), out),
            None => lose_conversation(&cause, out),
        }
    }

    fn fail_to_resume(&self, cause: &str, out: &mut Vec<Output>) {
        let agent = &self.settings.manifest.name;
        let error =
            Error::new(Code::AgentError, format!("{agent} could not resume the conversation: {cause}")).hint(format!(
                "send the prompt again; if it keeps failing, drover handoff SESSION --to {agent} goes on from a digest"
            ));
        out.push(Output::Failed(error));
    }
}

fn lose_conversation(cause: &str, out: &mut Vec<Output>) {
    out.push(Output::Event(Body::notice(format!("can't resume: {cause}"))));
    out.push(Output::ConversationLost);
}
