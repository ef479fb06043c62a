//! Carries out the steps of the grant machine: for the user, for the clock, and when sessions end.

use std::sync::Arc;

use drover_protocol::access::{Grant, GrantState, Secret, Terms};
use drover_protocol::host::{Change, Link};
use drover_protocol::sidecar::Tell;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;

use super::targets;
use crate::access::grant::{self, Happening};
use crate::access::policy;
use crate::credentials::user_check;
use crate::daemon::Host;
use crate::daemon::client::Call;
use crate::daemon::state::State;
use crate::store::Entry;

/// A laptop's timers stand still while it sleeps, so the clock is read at least this often.
const LOOK_EVERY_MS: u64 = 30_000;

fn unknown(typed: &str) -> Error {
    Error::new(Code::UnknownGrant, format!("no grant has the id \"{typed}\"")).hint("drover grant ls lists them")
}

/// Nothing has happened unless its audit row is stored.
pub fn advance(host: &Host, grant_id: &str, happening: Happening, loan_id: Option<&str>) -> Result<Grant> {
    let mut state = host.lock();
    let grant = state.store.grant(grant_id)?.ok_or_else(|| unknown(grant_id))?;
    let Some(step) = grant::step(&grant, happening, clock::now())? else { return Ok(grant) };
    state.store.save_grant(&step.grant, loan_id, Entry::about(&step.grant, step.kind, &step.detail))?;
    let topic = format!("grant {grant_id}");
    state.untold.extend(step.news.map(|text| Tell { session_id: grant.session_id, topic, text }));
    host.grants_changed.send_replace(());
    Ok(step.grant)
}

/// What needs authentication is worked out from the host's own records, never from the ask or the client.
pub async fn allow(host: &Host, call: &Call, grant_id: &str, terms: Terms) -> Result<()> {
    let grant = host.lock().store.grant(grant_id)?.ok_or_else(|| unknown(grant_id))?;
    let (target, scopes) = (targets::find(&host.lock().store, &grant.target)?, grant::narrowed(&grant, terms.scopes)?);
    let mut by = "the user";
    if policy::needs_authentication(&target, &scopes) {
        let ask = async |question| if terms.interactive { call.ask(question, true).await.map(Secret) } else { None };
        if let Err(error) = user_check::authenticate(ask).await {
            host.lock().store.audit(Entry::about(&grant, "not_authenticated", &error.message))?;
            return Err(error);
        }
        by = "the user, whom the OS authenticated";
    }
    advance(host, grant_id, Happening::Allow { by, for_ms: terms.for_ms, scopes }, None).map(drop)
}

pub fn revoke(host: &Host, typed: &str) -> Result<Grant> {
    let mut found = host.lock().store.grants()?;
    found.retain(|grant| !typed.is_empty() && grant.id.starts_with(&typed.to_uppercase()));
    match &found[..] {
        [] => Err(unknown(typed)),
        [grant] => advance(host, &grant.id, Happening::Revoke("the user revoked it"), None),
        _ => {
            Err(Error::new(Code::Ambiguous, format!("\"{typed}\" fits more than one grant")).hint("give its whole id"))
        }
    }
}

/// A machine that keeps a stop to itself keeps no grant by that.
pub fn revoke_those_of(host: &Host, session_id: &str) -> Result<()> {
    let open = host.lock().store.open_grants()?;
    for grant in open.iter().filter(|grant| grant.session_id == session_id) {
        advance(host, &grant.id, Happening::Revoke("its session ended"), None)?;
    }
    Ok(())
}

fn has_outlived_its_session(state: &State, grant: &Grant) -> bool {
    match state.summary(&grant.session_id) {
        Some((machine, session)) => machine != grant.machine || session.stopped_seq > grant.since_seq,
        // After a lost mirror, the session comes back with its link.
        None => state.machines.get(&grant.machine).is_none_or(|machine| machine.station.link.is_up()),
    }
}

/// Ends the grants that are due. A command does that first, so that it never shows one too long.
pub fn end_those_due(host: &Host) -> Result<Vec<Grant>> {
    let mut open = host.lock().store.open_grants()?;
    for grant in &mut open {
        let has_outlived = has_outlived_its_session(&host.lock(), grant);
        let happening = if has_outlived { Happening::Revoke("its session ended") } else { Happening::Tick };
        *grant = advance(host, &grant.id, happening, None)?;
    }
    open.retain(|grant| matches!(grant.state, GrantState::Requested | GrantState::Active));
    Ok(open)
}

pub async fn watch(host: Arc<Host>) {
    let (mut changes, mut grants_changed) = (host.lock().changes.subscribe(), host.grants_changed.subscribe());
    loop {
        let open = end_those_due(&host).unwrap_or_default();
        let due = open.iter().filter_map(grant::deadline).min().map(|due| due.min(clock::now() + LOOK_EVERY_MS));
        tell_sessions(&host);
        loop {
            let concerns =
                |id: &String| open.iter().any(|grant| grant.session_id == *id) || !host.lock().untold.is_empty();
            tokio::select! {
                change = changes.recv() => match change.as_deref() {
                    Ok(Change::Session { session }) if !concerns(&session.id) => {}
                    _ => break,
                },
                _ = grants_changed.changed() => break,
                () = clock::sleep_until(due) => break,
            }
        }
    }
}

fn tell_sessions(host: &Arc<Host>) {
    let mut state = host.lock();
    for tell in std::mem::take(&mut state.untold) {
        match state.view(&tell.session_id) {
            Some(session) if session.link == Link::Up => {
                let host = Arc::clone(host);
                tokio::spawn(async move { host.command(&session.machine, &clock::new_id(), &session.id, &tell).await });
            }
            Some(_) => state.untold.push(tell),
            None => {}
        }
    }
}
