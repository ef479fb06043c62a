//! A snapshot, and then numbered deltas.

use std::collections::BTreeMap;

use drover_protocol::Result;
use drover_protocol::account::Spend;
use drover_protocol::command::Done;
use drover_protocol::host::{Change, HostNote, Snapshot, Subscribe};

use super::{Call, Host};

pub async fn list(host: &Host) -> Snapshot {
    host.settle(None).await;
    let snapshot = host.lock().snapshot();
    if super::lanes::recount_conflicts(host, &snapshot.sessions).await { host.lock().snapshot() } else { snapshot }
}

pub async fn usage(host: &Host) -> Vec<Spend> {
    host.settle(None).await;
    let (state, mut hours) = (host.lock(), BTreeMap::<_, Spend>::new());
    for (agent, spend) in
        state.summaries().flat_map(|session| session.hourly.iter().map(|spend| (&session.agent, spend)))
    {
        hours.entry((spend.at, agent)).or_default().add(spend.tokens, spend.usd);
    }
    hours.into_iter().map(|((at, agent), spend)| Spend { at, agent: agent.clone(), ..spend }).collect()
}

pub async fn subscribe(host: &Host, call: &Call, Subscribe { only }: Subscribe) -> Result<Done> {
    let is_wanted = |change: &Change| match (&only, change) {
        (None, _) => true,
        (Some(only), Change::Session { session }) => only.contains(&session.id),
        (Some(only), Change::SessionRemoved { session_id }) => only.contains(session_id),
        (Some(_), _) => false,
    };
    match &only {
        None => host.settle(None).await,
        Some(only) => drop(futures_util::future::join_all(only.iter().map(|id| host.session(id))).await),
    }
    let mut rev = 0;
    loop {
        let (snapshot, mut changes) = {
            let state = host.lock();
            let chosen = |only: &Vec<String>| Snapshot {
                sessions: only.iter().filter_map(|id| state.view(id)).collect(),
                ..Snapshot::default()
            };
            (only.as_ref().map_or_else(|| state.snapshot(), chosen), state.changes.subscribe())
        };
        call.send(&HostNote::Snapshot(Snapshot { rev, ..snapshot })).await?;
        loop {
            let change = tokio::select! {
                change = changes.recv() => change,
                () = call.input_ended() => return Ok(Done {}),
            };
            // A client that has fallen behind starts again from a snapshot.
            let Ok(change) = change else { break };
            if is_wanted(&change) {
                rev += 1;
                call.send(&HostNote::Delta { rev, change: Change::clone(&change) }).await?;
            }
        }
        rev += 1;
    }
}
