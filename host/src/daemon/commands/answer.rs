//! `answer`, for an ask of a session's: its agent's, or one that the host has raised there.

use drover_protocol::ask::{Decision, already_answered};
use drover_protocol::host::{Answer, Receipt};
use drover_protocol::{Code, Error, Result, sidecar};

use super::{Call, Host};
use crate::daemon::access::grants;
use crate::daemon::broker::{OwnAsk, await_own_ask};
use crate::daemon::state::State;
use crate::station::Parcel;

pub async fn answer(host: &Host, call: &Call, Answer { ask: typed, decision, terms }: Answer) -> Result<Receipt> {
    let command_id = call.lasting_id();
    if host.lock().find_ask(&typed)?.is_none() {
        host.settle(None).await;
    }
    let asked = host.lock().find_ask(&typed)?;
    if let Some((session_id, ask)) = asked {
        await_own_ask(host, &session_id, &ask.ask_id).await;
    }
    let (machine, answer) = {
        let state = host.lock();
        let Some((session_id, ask)) = state.find_ask(&typed)? else {
            return answer_to_closed(&state, &typed, command_id);
        };
        let ask = state.own_asks.get(&ask.ask_id).map_or(ask, |own| own.ask.clone());
        let station = state.station_of(&session_id).ok_or_else(already_answered)?;
        if station.answer_under_way(&ask.ask_id).is_some_and(|first| first != command_id) {
            return Err(already_answered());
        }
        (station.name.clone(), sidecar::Answer { decision: ask.accept(decision)?, session_id, ask_id: ask.ask_id })
    };
    let input = own_ask(&mut host.lock(), &answer).map(|own| own.ask.request.input.clone());
    match (input.as_ref().and_then(|input| input["grant_id"].as_str()), &answer.decision) {
        (Some(grant_id), Decision::Allow { .. }) => grants::allow(host, call, grant_id, terms).await?,
        _ if terms.for_ms.is_some() || !terms.scopes.is_empty() => {
            return Err(Error::new(Code::Usage, "that ask is not for a grant of this host's")
                .hint("leave --for and --scope out"));
        }
        _ => {}
    }
    let answerer = own_ask(&mut host.lock(), &answer).and_then(|own| own.answerer.take());
    let delivered = host.deliver(&machine, Parcel::answer(&command_id, &answer), true).await?;
    if let Some(answerer) = answerer {
        let _ = answerer.send(answer.decision);
    }
    Ok(Receipt { session_id: answer.session_id, command_id, in_outbox: delivered.is_none() })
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

fn own_ask<'a>(state: &'a mut State, answer: &sidecar::Answer) -> Option<&'a mut OwnAsk> {
    state.own_asks.get_mut(&answer.ask_id).filter(|own| own.session_id == answer.session_id)
}
