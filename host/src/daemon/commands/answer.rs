//! `answer`, for an ask of a session's: its agent's, or one of the host's own. And `take_back`.

use drover_capabilities::Access;
use drover_protocol::ask::{AskKind, Decision, StandingApproval, already_answered};
use drover_protocol::host::{Answer, Receipt, SessionView, TakeBack};
use drover_protocol::{Code, Error, Result, sidecar};

use super::{Call, Host, sessions};
use crate::authority::looser;
use crate::daemon::access::grants;
use crate::daemon::lookup::{ambiguous, starts_id};
use crate::daemon::state::State;
use crate::station::{Parcel, Storage, Stored, Write};

pub async fn answer(host: &Host, call: &Call, Answer { ask: typed, decision, terms }: Answer) -> Result<Receipt> {
    let command_id = call.lasting_id();
    if host.lock().find_ask(&typed)?.is_none() {
        host.settle(None).await;
    }
    let (machine, answer, kind, own) = {
        let state = host.lock();
        let Some((session_id, ask)) = state.find_ask(&typed)? else {
            return answer_to_closed(&state, &typed, command_id);
        };
        let own = state.own_ask(&session_id, &ask.ask_id).cloned();
        let ask = own.as_ref().map_or(ask, |own| own.ask.clone());
        let station = state.station_of(&session_id).ok_or_else(already_answered)?;
        if station.answer_under_way(&ask.ask_id).is_some_and(|first| first != command_id) {
            return Err(already_answered());
        }
        let answer = sidecar::Answer { decision: ask.accept(decision)?, session_id, ask_id: ask.ask_id };
        (station.name.clone(), answer, ask.request.kind, own)
    };
    let is_allowed = matches!(answer.decision, Decision::Allow { .. });
    let undecided = own.as_ref().filter(|own| own.decision.is_none());
    match undecided.and_then(|own| own.ask.request.input["grant_id"].as_str()) {
        Some(grant_id) if is_allowed => grants::allow(host, call, grant_id, terms).await?,
        _ if terms.for_ms.is_some() || !terms.scopes.is_empty() => {
            return Err(Error::new(Code::Usage, "that ask is not for a grant of this host's")
                .hint("leave --for and --scope out"));
        }
        _ => {}
    }
    if own.is_some() {
        host.lock().decide(&answer.ask_id, &answer.decision)?;
    } else if kind == AskKind::Plan && is_allowed {
        // A plan that is approved goes on in the mode ask.
        host.lock().change_record(&answer.session_id, |record| record.access = looser(record.access, Access::Ask))?;
    }
    let mut in_outbox = false;
    if own.is_none_or(|own| own.is_journalled) {
        in_outbox = host.deliver(&machine, Parcel::answer(&command_id, &answer), true).await?.is_none();
    } else {
        let change = Stored::AskResolved { ask_id: answer.ask_id, command_id: Some(command_id.clone()) };
        let _ = host.lock().store.write(&machine, &[Write { session_id: answer.session_id.clone(), change }]);
    }
    Ok(Receipt { session_id: answer.session_id, command_id, in_outbox })
}

/// Only the command that has closed the ask succeeds, when it is sent again.
fn answer_to_closed(state: &State, typed: &str, command_id: String) -> Result<Receipt> {
    match state.store.resolved_ask(&typed.to_uppercase())?.filter(|_| !typed.is_empty()) {
        Some(ask) if ask.command_id.as_ref() == Some(&command_id) => {
            Ok(Receipt { session_id: ask.session_id, command_id, in_outbox: false })
        }
        Some(_) => Err(already_answered()),
        None => Err(Error::new(Code::UnknownAsk, format!("there is no open ask for \"{typed}\""))
            .hint("drover asks lists them")),
    }
}

pub async fn take_back(host: &Host, call: &Call, TakeBack { session, ask }: TakeBack) -> Result<SessionView> {
    let session = sessions::known(host, &session).await?;
    let ask_id = ask.map(|typed| whole_ask_id(&session.always, typed)).transpose()?;
    let take_back = |session: &SessionView| sidecar::TakeBack { session_id: session.id.clone(), ask_id };
    sessions::control(host, &call.lasting_id(), &session.id, take_back).await.map_err(|error| match error.code {
        Code::UnknownCommand => Error::new(Code::Unsupported, format!("{} runs on an earlier release", session.name))
            .hint(format!("drover stop {} ends every \"always\" that it has", session.name)),
        _ => error,
    })
}

/// One that fits none is left for the keeper to refuse, which knows a command that comes again.
fn whole_ask_id(in_force: &[StandingApproval], typed: String) -> Result<String> {
    let fitting: Vec<&StandingApproval> = in_force.iter().filter(|it| starts_id(&typed, &it.ask_id)).collect();
    match fitting[..] {
        [] => Ok(typed),
        [one] => Ok(one.ask_id.clone()),
        _ => Err(ambiguous(&typed, "\"always\"", fitting.iter().map(|it| format!("{} {}", it.ask_id, it.covers)))),
    }
}
