//! How a request whose verdict is "ask" is put to the user, and what their answer changes.

use drover_protocol::Result;
use drover_protocol::broker::Delegation;
use drover_protocol::domain::ask::{AskKind, AskRequest, Decision, already_answered};
use drover_protocol::ids::{AskId, SessionId};
use serde_json::Value;

use super::Authority;
use super::logic::{Question, Verdict};
use crate::sessions::HeldAsk;
use crate::store::Entry;

/// An ask whose `input` has a `description`. If it offers `always`, that opens the question's route.
pub fn permission_ask(tool_name: &str, mut input: Value, question: &Question) -> AskRequest {
    let covers = question.route.as_ref().map(|(from, to)| {
        input["route"] = serde_json::json!([from, to]);
        format!("every agent on {from} to start and direct others on {to}, until you revoke that route")
    });
    AskRequest::permission(tool_name, input, None, false).with_always(covers)
}

/// Asks the user where that is the verdict, and then returns their approval. `judge` gives the verdict with the words
/// for the action. It is called again after the answer, since much may have changed by then.
pub async fn require_or_ask<'a, Asked: Future<Output = Result<HeldAsk<'a>>>>(
    judge: impl Fn() -> Result<(Verdict, String)>,
    ask: impl Fn(String, Question) -> Asked,
) -> Result<Option<HeldAsk<'a>>> {
    let mut approved: Option<(String, HeldAsk)> = None;
    loop {
        match judge()? {
            (Verdict::Deny(error), _) => return Err(error),
            (Verdict::Ask(question), words) if approved.as_ref().is_none_or(|(shown, _)| *shown != words) => {
                approved = Some((words.clone(), ask(words, question).await?));
            }
            _ => return Ok(approved.map(|(_, approval)| approval)),
        }
    }
}

impl Authority {
    /// Stores the user's answer to an ask of the host's. The same answer may come again.
    pub fn decide(&self, session_id: &SessionId, ask_id: &AskId, decision: &Decision) -> Result<()> {
        let mut own = self.sessions.own_ask(session_id, ask_id).ok_or_else(already_answered)?;
        if let Some(earlier) = own.decision.replace(decision.clone()) {
            return if earlier == *decision { Ok(()) } else { Err(already_answered()) };
        }
        let request = own.ask.request.clone();
        if *decision == (Decision::Allow { always: true }) {
            let allow = serde_json::from_value(request.input["route"].clone()).ok();
            self.change_delegation(Delegation { allow, ..Delegation::default() })?;
        }
        let entry = Entry {
            kind: if matches!(decision, Decision::Allow { .. }) { "approved" } else { "refused" },
            session_id,
            detail: request.input["description"].as_str().unwrap_or_default(),
            ..Entry::default()
        };
        // A grant has audit rows of its own.
        self.sessions.save_answered(own, (request.kind != AskKind::Grant).then_some(entry))
    }
}
