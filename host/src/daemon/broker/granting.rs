//! How a session comes by a grant: it has one, a rule decides, or the user is asked.

use drover_protocol::access::{Grant, GrantState, Scope, Scopes, Target};
use drover_protocol::ask::{AskKind, AskRequest};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock;
use serde_json::json;

use super::Errand;
use super::setting::Setting;
use crate::access::grant::Happening;
use crate::access::policy::{self, Inputs};
use crate::authority::{Action, Verdict};
use crate::daemon::access::grants;
use crate::store::Entry;

impl Errand<'_> {
    pub(super) fn own_grants(&self) -> Result<Vec<Grant>> {
        let mut open = grants::end_those_due(self.host)?;
        open.retain(|grant| {
            grant.session_id == self.caller.id && grant.machine == self.machine && grant.state == GrantState::Active
        });
        Ok(open)
    }

    /// A grant that covers `scopes`, unless the user has narrowed it. It waits for the user where the policy asks.
    pub(super) async fn grant_for(
        &self,
        setting: &Setting,
        target: &Target,
        scopes: &Scopes,
        duration_ms: Millis,
        purpose: &str,
    ) -> Result<Grant> {
        let (id, standing, now) = (self.own_id("grant"), self.own_grants()?, clock::now());
        let (verdict, earlier) = {
            let state = self.host.lock();
            let rules = state.store.rules()?;
            let inputs =
                Inputs { target, scopes, rules: &rules, project_rules: &setting.rules, grants: &standing, now };
            (self.verdict(&state, &Action::Borrow(inputs))?, state.store.grant(&id)?)
        };
        if verdict == Verdict::Allow
            && let Some(grant) = policy::covering(&standing, target, scopes, now)
        {
            return Ok(grant.clone());
        }
        let grant = match (&verdict, earlier) {
            (Verdict::Deny(error), Some(_)) => return Err(error.clone()),
            // The same call means another target once the targets or the session's folder have changed.
            (_, Some(earlier)) if earlier.target != target.name => {
                return Err(Error::new(Code::Denied, format!("this call was for {}", earlier.target)).hint("try again"));
            }
            (_, Some(earlier)) => earlier,
            // A user who is asked anyway is spared the next ask, for a read.
            (Verdict::Ask(_), None) if target.tool != "ssh" => {
                let with_read = scopes.iter().copied().chain([Scope::Read]).collect();
                self.request(id, target, with_read, duration_ms, purpose)?
            }
            (_, None) => self.request(id, target, scopes.clone(), duration_ms, purpose)?,
        };
        if grant.state == GrantState::Requested {
            let happening = match &verdict {
                Verdict::Allow => Happening::Allow { by: "a rule", for_ms: None, scopes: scopes.clone() },
                Verdict::Deny(error) => Happening::Deny(error.message.clone()),
                Verdict::Ask(_) => return self.ask_for(&grant, target).await,
            };
            grants::advance(self.host, &grant.id, happening, None)?;
        }
        if let Verdict::Deny(error) = verdict {
            return Err(error);
        }
        let active = self.host.lock().store.grant(&grant.id)?.filter(|grant| grant.state == GrantState::Active);
        active.ok_or_else(|| Error::new(Code::Denied, "the request has been refused"))
    }

    fn request(
        &self,
        id: String,
        target: &Target,
        scopes: Scopes,
        duration_ms: Millis,
        purpose: &str,
    ) -> Result<Grant> {
        let grant = Grant {
            id,
            state: GrantState::Requested,
            session_id: self.caller.id.clone(),
            session: self.caller.name.clone(),
            machine: self.machine.clone(),
            since_seq: self.caller.last_seq,
            target: target.name.clone(),
            scopes,
            duration_ms,
            purpose: purpose.to_owned(),
            requested_at: clock::now(),
            expires_at: None,
            used_at: None,
        };
        let detail = format!("{} on {} wants {}: {purpose}", grant.session, grant.machine, Scope::list(&grant.scopes));
        self.host.lock().store.save_grant(&grant, None, Entry::about(&grant, "requested", &detail))?;
        self.host.grants_changed.send_replace(());
        Ok(grant)
    }

    async fn ask_for(&self, grant: &Grant, target: &Target) -> Result<Grant> {
        let Grant { id, scopes, duration_ms, purpose, .. } = grant;
        let (name, kind) = (&target.name, if target.prod { " (PRODUCTION)" } else { "" });
        let description =
            format!("{} on {name}{kind}, for {} min\n{purpose}", Scope::list(scopes), duration_ms.div_ceil(60_000));
        let input = json!({
            "description": description, "grant_id": id, "target": name, "tool": target.tool, "prod": target.prod,
            "scopes": scopes, "duration_ms": duration_ms, "purpose": purpose,
        });
        let request = AskRequest { kind: AskKind::Grant, ..AskRequest::permission("Access", input, None, false) };
        let current = || self.host.lock().store.grant(id).ok().flatten();
        let mut changed = self.host.grants_changed.subscribe();
        let is_alive = || current().is_some_and(|grant| grant.state != GrantState::Revoked);
        let revoked = async { while is_alive() && changed.changed().await.is_ok() {} };
        let answer = tokio::select! {
            answer = self.ask(request) => answer.map(drop),
            () = revoked => Ok(()),
        };
        match &answer {
            Err(Error { code: Code::Denied, message, .. }) => {
                drop(grants::advance(self.host, id, Happening::Deny(message.clone()), None))
            }
            Err(_) if current().is_some_and(|grant| grant.state == GrantState::Requested) => {
                drop(grants::advance(self.host, id, Happening::Revoke("the request was withdrawn"), None))
            }
            _ => {}
        }
        answer?;
        current()
            .filter(|grant| grant.state == GrantState::Active)
            .ok_or_else(|| Error::new(Code::Denied, "the request was revoked"))
    }
}
