//! Answers an ask in a session, whether its agent's or the host's own, and takes back an `always`.

use drover_capabilities::Access;
use drover_protocol::domain::ask::{AskKind, Decision, StandingApproval, already_answered};
use drover_protocol::host::{Answer, Receipt, SessionView, TakeBack};
use drover_protocol::ids::{AskId, CommandId};
use drover_protocol::{Code, Error, Result, sidecar};
use drover_system::log::OrLog;

use super::SessionControl;
use crate::features::command_context::CommandContext;
use crate::machines::PendingCommand;
use crate::names::{ambiguous, starts_id};
use crate::sessions::looser;
use crate::store::{Stored, Write};

impl SessionControl {
    pub async fn answer(
        &self,
        context: &CommandContext,
        Answer { ask: typed, decision, terms }: Answer,
    ) -> Result<Receipt> {
        let command_id = context.lasting_id();
        if self.sessions.find_ask(&typed)?.is_none() {
            self.machines.await_links().await;
        }
        let Some((session_id, ask)) = self.sessions.find_ask(&typed)? else {
            return self.answer_closed_ask(&typed, command_id);
        };
        let own = self.sessions.own_ask(&session_id, &ask.ask_id);
        let ask = own.as_ref().map_or(ask, |own| own.ask.clone());
        let machine = self.machines.machine_of(&session_id).ok_or_else(already_answered)?;
        if self.machines.answer_under_way(&machine, &ask.ask_id).is_some_and(|first| first != command_id) {
            return Err(already_answered());
        }
        // The hint names the ask as the user did.
        let decision = ask
            .accept(decision)
            .map_err(|error| Error { hint: error.hint.map(|it| it.replace(&ask.ask_id, &typed)), ..error })?;
        let is_allowed = matches!(decision, Decision::Allow { .. });
        let undecided = own.as_ref().filter(|own| own.decision.is_none());
        match undecided.and_then(|own| own.ask.request.input["grant_id"].as_str()) {
            Some(grant_id) if is_allowed => self.access.allow_grant(context, grant_id, terms).await?,
            _ if terms.for_ms.is_some() || !terms.scopes.is_empty() => {
                return Err(Error::new(Code::Usage, "that ask is not for a grant of this host's")
                    .hint("leave --for and --scope out"));
            }
            _ => {}
        }
        if own.is_some() {
            self.authority.decide(&session_id, &AskId::new(&ask.ask_id), &decision)?;
        } else if ask.request.kind == AskKind::Plan && is_allowed {
            // A plan that is approved goes on in the mode ask.
            self.sessions.change_record(&session_id, |record| record.access = looser(record.access, Access::Ask))?;
        }
        let mut in_outbox = false;
        if own.is_none_or(|own| own.is_journalled) {
            let answer = sidecar::Answer { session_id: session_id.to_string(), ask_id: ask.ask_id, decision };
            in_outbox = self.machines.deliver_or_queue(&machine, PendingCommand::answer(&command_id, &answer)).await?;
        } else {
            // No journal will show this answer, so the mirror is told directly. That lets a repeat be recognized.
            let change = Stored::AskResolved { ask_id: ask.ask_id, command_id: Some(command_id.to_string()) };
            let write = Write { session_id: session_id.clone(), change };
            self.store.write_mirror(&machine, &[write]).or_log("note that an ask is answered");
        }
        Ok(Receipt { session_id: session_id.into(), command_id: command_id.into(), in_outbox })
    }

    /// This succeeds only for a repeat of the command that has closed the ask.
    fn answer_closed_ask(&self, typed: &str, command_id: CommandId) -> Result<Receipt> {
        match self.machines.resolved_ask(&typed.to_uppercase())?.filter(|_| !typed.is_empty()) {
            Some(ask) if ask.command_id.as_deref() == Some(command_id.as_str()) => {
                Ok(Receipt { session_id: ask.session_id, command_id: command_id.into(), in_outbox: false })
            }
            Some(_) => Err(already_answered()),
            None => Err(Error::new(Code::UnknownAsk, format!("there is no open ask for \"{typed}\""))
                .hint("drover asks lists them")),
        }
    }

    pub async fn take_back(&self, id: &CommandId, TakeBack { session, ask }: TakeBack) -> Result<SessionView> {
        let session = self.sessions.find_or_wait(&session).await?;
        let ask_id = ask.map(|typed| whole_ask_id(&session.always, typed)).transpose()?;
        let take_back = sidecar::TakeBack { session_id: session.id.clone(), ask_id };
        self.tell_keeper(id, session, &take_back).await
    }
}

/// An id that fits none is passed on as typed. Only the keeper can tell a mistake from a command that comes again.
fn whole_ask_id(in_force: &[StandingApproval], typed: String) -> Result<String> {
    let fitting: Vec<&StandingApproval> = in_force.iter().filter(|it| starts_id(&typed, &it.ask_id)).collect();
    match fitting[..] {
        [] => Ok(typed),
        [one] => Ok(one.ask_id.clone()),
        _ => Err(ambiguous(&typed, "\"always\"", fitting.iter().map(|it| format!("{} {}", it.ask_id, it.covers)))),
    }
}
