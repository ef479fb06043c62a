//! `move`. The source is sealed first, and is unsealed only when the destination can no longer take
//! the session. So whatever dies on the way, the session is whole, and live in at most one place.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use drover_capabilities::{builtin, require};
use drover_protocol::access::Identify;
use drover_protocol::agent::Flag;
use drover_protocol::event::Hold;
use drover_protocol::host::{Change, Link, Move, SessionView};
use drover_protocol::lane::{Departure, Home, name_some};
use drover_protocol::sidecar::{
    Arrive, CloseMove, Depart, Destination, LanePlan, OpenRepo, PackSession, Seal, Survey, Unseal,
};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result, json};
use drover_system::clock;
use tokio::sync::{OwnedMutexGuard, watch};

use super::freight::{self, Cargo};
use super::{Call, Host, move_pause, removed, step, trust, with_scripts};
use crate::authority::LaneRecord;
use crate::daemon::commands::sessions::naming;
use crate::daemon::commands::{agents, env_for};

fn summary(host: &Host, session_id: &str) -> Result<(String, Summary)> {
    host.lock()
        .summary_if(session_id, |_| true)
        .ok_or_else(|| Error::new(Code::UnknownSession, "the session was removed"))
}

pub async fn move_session(host: &Host, call: &Call, wanted: Move) -> Result<SessionView> {
    let id = host.session(&wanted.session).await?.id;
    host.lock().machine(&wanted.to)?;
    host.settle(Some(&wanted.to)).await;
    {
        let turnstile = host.turnstiles.of(&id);
        let _alone = turnstile.lock().await;
        conclude(host, &id, !wanted.force).await?;
    }
    let under_way = move_of(host, &id);
    let _alone = call.unless_cancelled(under_way.lock()).await?;
    let moved = move_unless_there(host, call, &id, &wanted).await;
    let _ = move_pause::lift(host, &id, wanted.caller.caller_env).await;
    moved.and_then(|()| host.lock().find(&id))
}

/// Held from before a move pauses the session until it has lifted that. Prompts don't wait for it.
fn move_of(host: &Host, session_id: &str) -> Arc<tokio::sync::Mutex<()>> {
    host.turnstiles.of(&format!("move of {session_id}"))
}

async fn move_unless_there(host: &Host, call: &Call, id: &str, wanted: &Move) -> Result<()> {
    let session = host.lock().find(id)?;
    if session.machine == wanted.to {
        return Ok(());
    }
    let (mut arrive, except) = prepare(host, call, &session, wanted).await?;
    see_turn_out(host, call, &session).await?;
    let lane = match &arrive.place {
        Destination::Lane(plan) => Some(LaneRecord::new(&plan.home, &plan.checkout)),
        Destination::Folder(_) => None,
    };
    arrive.rights = host.lock().record_move(id, &wanted.to, lane)?;
    let turnstile = host.turnstiles.of(id);
    host.moves.lock().extend(call.canceller().map(|canceller| (id.to_owned(), canceller)));
    let _alone = turnstile.lock().await;
    let moved = travel(host, call, arrive, except).await;
    host.moves.lock().remove(id);
    moved
}

/// By session id: what cancels each move that is past its wait for the turn.
#[derive(Default)]
pub struct Moves(Mutex<HashMap<String, watch::Sender<bool>>>);

impl Moves {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, watch::Sender<bool>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// For `stop` and `rm`, which would reach only the sealed copy. A move that has sealed the session is given up or
/// seen to its end, and none seals it until the guard is dropped.
pub async fn end_move(host: &Host, session: &SessionView) -> Option<OwnedMutexGuard<()>> {
    let id = &session.id;
    if move_of(host, id).try_lock().is_ok() && session.moving_to.is_none() {
        return None;
    }
    let canceller = host.moves.lock().get(id).cloned();
    if canceller.is_some() || session.moving_to.is_some() {
        // The queue must not go on in between.
        let _ = move_pause::leave_paused(host, id);
    }
    if let Some(canceller) = canceller {
        canceller.send_replace(true);
    }
    let alone = host.turnstiles.of(id).lock_owned().await;
    let _ = conclude(host, id, true).await;
    Some(alone)
}

/// All that can be refused before the session is touched. Also gives the commits that the destination has.
async fn prepare(host: &Host, call: &Call, session: &SessionView, wanted: &Move) -> Result<(Arrive, Vec<String>)> {
    let (SessionView { id, name, agent, machine, .. }, to) = (session, &wanted.to);
    let manifest = agents::manifest(&host.lock().store, agent)?;
    let manifest = if session.terminal { manifest.in_terminal()? } else { manifest };
    require(&manifest, Flag::CanMove, "take its conversation to another machine")?;
    if session.outbox > 0 {
        return Err(Error::new(Code::InUse, format!("the outbox still holds something for {name}"))
            .hint(format!("wait until {machine} has it")));
    }
    let home = session
        .lane
        .as_ref()
        .map_or_else(|| Home { machine: machine.clone(), dir: session.dir.clone() }, |lane| lane.home.clone());
    freight::require_exchange(host, &home, machine)?;
    let survey = Survey { dir: Some(home.dir.clone()), base: session.lane.as_ref().map(|lane| lane.base.clone()) };
    let (place, except) = match (host.query(&home.machine, &survey).await, wanted.dir.clone()) {
        (Err(Error { code: Code::NoRepo, .. }), Some(dir)) if session.lane.is_none() => {
            (Destination::Folder(dir), Vec::new())
        }
        (Err(error @ Error { code: Code::NoRepo, .. }), None) if session.lane.is_none() => {
            return Err(error.hint(format!(
                "its files can't travel; name a folder on {to} with --dir, and the conversation goes there"
            )));
        }
        (checkout, dir) => {
            let checkout = checkout.map_err(|error| naming(&home.machine, error))?;
            let home = Home { dir: checkout.root.clone(), ..home };
            let setup = checkout.project.script(&checkout.project.setup);
            if !setup.commands.is_empty() {
                trust::require(host, call, &home.machine, &checkout, wanted.caller.interactive).await?;
            }
            let dir = dir.or((home.machine == *to).then(|| home.dir.clone()));
            let open = OpenRepo { project_id: checkout.project_id.clone(), dir };
            let holdings = host.query(to, &open).await.map_err(|error| naming(to, error))?;
            freight::allow_exchange(host, &home, to)?;
            (
                Destination::Lane(LanePlan { repo: holdings.repo, home, checkout, cargo: None, setup }.into()),
                holdings.commits,
            )
        }
    };
    // An earlier stay there may have left its sealed copy.
    host.query(to, &Depart { session_id: id.clone(), epoch: summary(host, id)?.1.epoch }).await?;
    let arrive = Arrive {
        session_id: id.clone(),
        move_id: clock::new_id(),
        from: machine.clone(),
        to: to.clone(),
        place,
        agent: agent.clone(),
        manifest: (!builtin().contains(&manifest)).then(|| json::to_value(&manifest)),
        caller_env: env_for(to, wanted.caller.caller_env.clone()),
        rights: None,
    };
    Ok((arrive, except))
}

/// Holds the queue, and waits for the running turn.
async fn see_turn_out(host: &Host, call: &Call, SessionView { id, name, machine, .. }: &SessionView) -> Result<()> {
    let mut tip = host.lock().follow(id);
    let before = summary(host, id)?.1;
    if before.in_turn && before.hold != Some(Hold::Paused) {
        move_pause::pause(host, machine, id).await?;
    }
    if before.in_turn {
        step(call, format!("waiting for the turn of {name} to end, and for your answer if it asks")).await;
    }
    while summary(host, id)?.1.in_turn && call.unless_cancelled(tip.changed()).await?.is_ok() {}
    call.require_wanted()
}

async fn travel(host: &Host, call: &Call, arrive: Arrive, except: Vec<String>) -> Result<()> {
    let Arrive { session_id: id, move_id, from, to, .. } = &arrive;
    let departure = Departure { move_id: move_id.clone(), to: to.clone(), host: host.id.id.clone() };
    let before = host.lock().find(id)?;
    let own_root = before.lane.clone().filter(|_| removed::is_last_in_lane(host, &before)).map(|lane| lane.root);
    let mut may_have_arrived = false;
    let steps = async {
        host.command(from, &clock::new_id(), id, &Seal { session_id: id.clone(), departure }).await?;
        step(call, format!("packing it on {from}")).await;
        let (cargo, with_worktree) = (Cargo::on(host, from, move_id), matches!(arrive.place, Destination::Lane(_)));
        let packed = host
            .query(from, &PackSession { session_id: id.clone(), move_id: move_id.clone(), except, with_worktree })
            .await?;
        step(call, format!("taking it to {to}")).await;
        let _cargo = cargo.carry(call, packed, to).await?;
        step(call, format!("unpacking it on {to}")).await;
        may_have_arrived = true;
        with_scripts(host, call, to, id, host.command(to, &clock::new_id(), id, &arrive))
            .await
            .map_err(|error| naming(to, error))
    };
    let outcome = steps.await;
    let concluded = conclude(host, id, may_have_arrived).await;
    let (machine, Summary { epoch, .. }) = summary(host, id)?;
    if machine != *to {
        return concluded.and(outcome).map(drop);
    }
    step(call, format!("clearing it from {from}")).await;
    if host.query(from, &Depart { session_id: id.clone(), epoch }).await.is_err() {
        step(call, format!("a sealed copy stays on {from} until that can be reached")).await;
    } else if let Some(root) = own_root {
        tell_what_stays(host, call, from, id, root).await;
    }
    Ok(())
}

async fn tell_what_stays(host: &Host, call: &Call, machine: &str, session_id: &str, root: String) {
    if host.query(machine, &Identify { dir: Some(root.clone()) }).await.is_ok() {
        return step(call, format!("the old lane has changed since it was packed, so it stays in {root}")).await;
    }
    if let Ok(Some(kept)) = removed::kept_of(host, machine, session_id).await
        && !kept.ignored.is_empty()
    {
        let (files, dir) = (name_some(&kept.ignored, 5), kept.dir);
        step(call, format!("for a week, {machine} keeps the old lane's ignored files ({files}) in {dir}")).await;
    }
}

/// Ends a move that has begun: the session is either found at its destination, or unsealed.
async fn conclude(host: &Host, session_id: &str, may_have_arrived: bool) -> Result<()> {
    let (machine, Summary { name, departure: Some(Departure { move_id, to, .. }), .. }) = summary(host, session_id)?
    else {
        return Ok(());
    };
    let (close, mut tip) =
        (CloseMove { session_id: session_id.to_owned(), move_id: move_id.clone() }, host.lock().follow(session_id));
    let stays_sealed = |error: Error| {
        Error { message: format!("{name} stays sealed until {to} says whether it has arrived\n{error}"), ..error }.hint(
            format!("that happens by itself; if {to} is gone for good: drover move {name} --to {machine} --force"),
        )
    };
    if !may_have_arrived || !host.query(&to, &close).await.map_err(stays_sealed)? {
        host.lock().change_record(session_id, |record| record.moving_to = None)?;
        let unseal = Unseal { session_id: session_id.to_owned(), move_id };
        return host.command(&machine, &clock::new_id(), session_id, &unseal).await.map(drop);
    }
    // The destination's announcement makes it the owner.
    let is_there = async {
        while summary(host, session_id).is_ok_and(|(owner, _)| owner == machine) && tip.changed().await.is_ok() {}
    };
    let silent = |_| stays_sealed(Error::new(Code::Unreachable, format!("{to} has not announced it")));
    tokio::time::timeout(std::time::Duration::from_secs(15), is_there).await.map_err(silent)
}

/// Concludes the moves that this host began and could not end, as soon as their machines are back.
pub async fn finish_moves(host: Arc<Host>) {
    let mut changes = host.lock().changes.subscribe();
    loop {
        match changes.recv().await.as_deref() {
            Ok(Change::Machine { machine }) if machine.link == Link::Up => {}
            Ok(Change::Session { session }) if session.moving_to.is_some() => {}
            Ok(_) => continue,
            Err(_) => {}
        }
        let state = host.lock();
        let is_up = |machine: &str| state.machines.get(machine).is_some_and(|machine| machine.station.link.is_up());
        let paused = move_pause::paused(&state);
        for session in state.summaries() {
            let is_due = match &session.departure {
                Some(departure) => host.id.is_own(&departure.host) && is_up(&departure.to),
                None => paused.contains(&session.id),
            };
            if is_due
                && state.owners.get(&session.id).is_some_and(|machine| is_up(machine))
                && let Ok(under_way) = move_of(&host, &session.id).try_lock_owned()
                && let Ok(alone) = host.turnstiles.of(&session.id).try_lock_owned()
            {
                let (host, id) = (Arc::clone(&host), session.id.clone());
                tokio::spawn(async move {
                    if conclude(&host, &id, true).await.is_err() || move_pause::lift(&host, &id, None).await.is_err() {
                        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                    }
                    drop((alone, under_way));
                });
            }
        }
    }
}
