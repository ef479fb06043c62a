//! How a session gets a grant: it has one already, a rule decides, or the user is asked.

use drover_protocol::domain::access::{Grant, GrantState, Scope, Scopes, Target};
use drover_protocol::domain::ask::{AskKind, AskRequest};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock;
use drover_system::log::OrLog;
use serde_json::json;

use super::TargetAccess;
use super::session_targets::SessionTargets;
use crate::authority::access::grant::GrantEvent;
use crate::authority::access::policy::{self, Inputs};
use crate::authority::{Action, Verdict};
use crate::features::tool_call::ToolCall;
use crate::store::Entry;

pub(super) struct GrantRequest<'a> {
    pub target: &'a Target,
    pub scopes: &'a Scopes,
    pub duration_ms: Millis,
    pub purpose: &'a str,
}

impl TargetAccess {
    /// Ends the grants that are due, and returns the caller's active ones.
    pub(super) fn grants_of_caller(&self, call: &ToolCall) -> Result<Vec<Grant>> {
        let mut open = self.end_due_grants()?;
        open.retain(|grant| is_for_caller(grant, call) && grant.state == GrantState::Active);
        Ok(open)
    }

    /// A grant that covers the scopes, unless the user has narrowed it. It waits for the user where the policy asks.
    pub(super) async fn obtain_grant(
        &self,
        call: &ToolCall<'_>,
        allowed: &SessionTargets,
        request: GrantRequest<'_>,
    ) -> Result<Grant> {
        let GrantRequest { target, scopes, .. } = request;
        let standing = self.grants_of_caller(call)?;
        let now = clock::now();
        let rules = self.store.rules()?;
        let inputs = Inputs { target, scopes, rules: &rules, project_rules: &allowed.rules, grants: &standing, now };
        let verdict = call.verdict(&Action::Borrow(inputs))?;
        if verdict == Verdict::Allow
            && let Some(grant) = policy::covering(&standing, target, scopes, now)
        {
            return Ok(grant.clone());
        }
        let grant = match (&verdict, self.store.grant(&call.derived_id("grant"))?) {
            (Verdict::Deny(error), Some(_)) => return Err(error.clone()),
            // The same call means another target once the targets or the session's folder have changed.
            (_, Some(earlier)) if earlier.target != target.name => {
                return Err(Error::new(Code::Denied, format!("this call was for {}", earlier.target)).hint("try again"));
            }
            (_, Some(earlier)) => earlier,
            // The user is asked anyway, so reading is included, which spares them the next ask.
            (Verdict::Ask(_), None) if target.tool != "ssh" => {
                let with_read = scopes.iter().copied().chain([Scope::Read]).collect();
                self.store_request(call, &GrantRequest { scopes: &with_read, ..request })?
            }
            (_, None) => self.store_request(call, &request)?,
        };
        if grant.state == GrantState::Requested {
            let event = match &verdict {
                Verdict::Allow => GrantEvent::Allow { by: "a rule", for_ms: None, scopes: scopes.clone() },
                Verdict::Deny(error) => GrantEvent::Deny(error.message.clone()),
                Verdict::Ask(_) => return self.ask_for_grant(call, &grant, target).await,
            };
            self.advance_grant(&grant.id, event, None)?;
        }
        if let Verdict::Deny(error) = verdict {
            return Err(error);
        }
        let active = self.store.grant(&grant.id)?.filter(|grant| grant.state == GrantState::Active);
        active.ok_or_else(|| Error::new(Code::Denied, "the request has been refused"))
    }

    fn store_request(&self, call: &ToolCall, request: &GrantRequest) -> Result<Grant> {
        let grant = Grant {
            id: call.derived_id("grant").into(),
            state: GrantState::Requested,
            session_id: call.caller.id.clone(),
            session: call.caller.name.clone(),
            machine: call.machine.to_string(),
            since_seq: call.caller.last_seq,
            target: request.target.name.clone(),
            scopes: request.scopes.clone(),
            duration_ms: request.duration_ms,
            purpose: request.purpose.to_owned(),
            requested_at: clock::now(),
            expires_at: None,
            used_at: None,
        };
        let detail =
            format!("{} on {} wants {}: {}", grant.session, grant.machine, Scope::list(&grant.scopes), grant.purpose);
        self.store.save_grant(&grant, None, Entry::about(&grant, "requested", &detail))?;
        self.grants_changed.send_replace(());
        Ok(grant)
    }

    async fn ask_for_grant(&self, call: &ToolCall<'_>, grant: &Grant, target: &Target) -> Result<Grant> {
        let current = || self.store.grant(&grant.id).or_log("read a grant").flatten();
        let mut changed = self.grants_changed.subscribe();
        let is_alive = || current().is_some_and(|grant| grant.state != GrantState::Revoked);
        let revoked = async { while is_alive() && changed.changed().await.is_ok() {} };
        let answer = tokio::select! {
            answer = call.ask(ask_for(grant, target)) => answer.map(drop),
            () = revoked => Ok(()),
        };
        let end = match &answer {
            Err(Error { code: Code::Denied, message, .. }) => Some(GrantEvent::Deny(message.clone())),
            Err(_) if current().is_some_and(|grant| grant.state == GrantState::Requested) => {
                Some(GrantEvent::Revoke("the request was withdrawn"))
            }
            _ => None,
        };
        if let Some(end) = end {
            self.advance_grant(&grant.id, end, None).or_log("end a request for a grant");
        }
        answer?;
        let active = current().filter(|grant| grant.state == GrantState::Active);
        active.ok_or_else(|| Error::new(Code::Denied, "the request was revoked"))
    }
}

pub(super) fn is_for_caller(grant: &Grant, call: &ToolCall) -> bool {
    call.caller_id == grant.session_id && call.machine == grant.machine
}

fn ask_for(grant: &Grant, target: &Target) -> AskRequest {
    let Grant { id, scopes, duration_ms, purpose, .. } = grant;
    let name = &target.name;
    let warning = if target.prod { " (PRODUCTION)" } else { "" };
    let minutes = duration_ms.div_ceil(60_000);
    let description = format!("{} on {name}{warning}, for {minutes} min\n{purpose}", Scope::list(scopes));
    let input = json!({
        "description": description, "grant_id": id, "target": name, "tool": target.tool, "prod": target.prod,
        "scopes": scopes, "duration_ms": duration_ms, "purpose": purpose,
    });
    AskRequest { kind: AskKind::Grant, ..AskRequest::permission("Access", input, None, false) }
}
