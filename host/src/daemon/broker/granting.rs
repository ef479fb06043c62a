//! How a session comes by a grant: it has one, a rule decides, or the user is asked.

use drover_capabilities::Access;
use drover_protocol::access::{Grant, GrantState, Scope, Scopes, Target};
use drover_protocol::ask::{AskKind, AskRequest};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock;
use serde_json::json;

use super::Errand;
use super::setting::Setting;
use crate::access::grant::Happening;
use crate::access::policy::{self, Request, Ruling};
use crate::daemon::access::grants;
use crate::store::Entry;

impl Errand<'_> {
    pub(super) fn own_grants(&self) -> Result<Vec<Grant>> {
        let mut open = grants::end_those_due(self.host)?;
        open.retain(|grant| grant.session_id == self.caller.id && grant.state == GrantState::Active);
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
        let (id, standing, is_read_only) =
            (self.own_id("grant"), self.own_grants()?, self.own_access()? == Access::Plan);
        let (rules, earlier) = {
            let state = self.host.lock();
            (state.store.rules()?, state.store.grant(&id)?)
        };
        let request = Request { target, scopes, agent: &self.caller.agent, machine: &self.machine, is_read_only };
        let ruling = policy::decide(&request, &rules, &setting.rules, &standing, clock::now());
        let grant = match (&ruling, earlier) {
            (Ruling::Standing(grant), _) => return Ok(Grant::clone(grant)),
            (Ruling::Deny(why), Some(_)) => return Err(Error::new(Code::Denied, *why)),
            (_, Some(earlier)) => earlier,
            (_, None) => {
                // A user who is asked anyway is spared the next ask, for a read.
                let with_read = scopes.iter().copied().chain([Scope::Read]).collect();
                let scopes = if ruling == Ruling::Ask && target.tool != "ssh" { with_read } else { scopes.clone() };
                self.request(id, target, scopes, duration_ms, purpose)?
            }
        };
        if grant.state == GrantState::Requested {
            let happening = match ruling {
                Ruling::Allow => Happening::Allow { by: "a rule", for_ms: None, scopes: Scopes::new() },
                Ruling::Deny(why) => Happening::Deny(why.to_owned()),
                _ => return self.ask_for(&grant, target).await,
            };
            grants::advance(self.host, &grant.id, happening, None)?;
        }
        let refusal = if let Ruling::Deny(why) = ruling { why } else { "the request has been refused" };
        self.host
            .lock()
            .store
            .grant(&grant.id)?
            .filter(|grant| grant.state == GrantState::Active)
            .ok_or_else(|| Error::new(Code::Denied, refusal))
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
