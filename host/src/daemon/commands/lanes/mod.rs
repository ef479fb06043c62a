//! Lanes. The machines do the git work; the host decides the steps, and carries what goes between them.

mod forward;
mod freight;
mod land;
mod move_pause;
mod moving;
mod publish;
pub mod removed;
mod start;
mod trust;

use drover_protocol::event::{Body, Event, System};
use drover_protocol::host::{Diff, Handoff, Progress, Receipt, SessionView, Subject, Undo, Undone};
use drover_protocol::lane::{Lane, Patch};
use drover_protocol::sidecar::{self, Launch, Start};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result};

pub use self::forward::{forward, lend_port};
pub use self::freight::require_exchange;
pub use self::land::{land, sync};
pub use self::move_pause::leave_paused;
pub use self::moving::{Moves, end_move, finish_moves, move_session};
pub use self::publish::publish;
pub use self::start::run;
pub use self::trust::trust;
use super::sessions::{self, Creation, known};
use super::{Call, Host};
use crate::authority::{Record, tighter};
use crate::station::Parcel;

pub async fn diff(host: &Host, Diff { session, turn }: Diff) -> Result<Patch> {
    let session = known(host, &session).await?;
    host.query(&session.machine, &sidecar::Diff { session_id: session.id, turn }).await
}

/// Has a lane's keeper list its files and its conflicts again.
async fn recount(host: &Host, SessionView { id, machine, .. }: &SessionView) {
    let nothing = sidecar::Tell { session_id: id.clone(), topic: "recount".to_owned(), text: String::new() };
    let _ = host.command(machine, &drover_system::clock::new_id(), id, &nothing).await;
}

/// A conflict may be settled or aborted by hand, which nothing reports. A slow lane is shown as it last was.
pub async fn recount_conflicts(host: &Host, sessions: &[SessionView]) -> bool {
    let has_conflicts = |session: &&SessionView| session.lane.as_ref().is_some_and(|lane| !lane.conflicts.is_empty());
    let lanes = sessions.iter().filter(has_conflicts).filter(|session| session.link == drover_protocol::host::Link::Up);
    let counts: Vec<_> = lanes.map(|session| recount(host, session)).collect();
    let is_any = !counts.is_empty();
    let _ = tokio::time::timeout(std::time::Duration::from_secs(3), futures_util::future::join_all(counts)).await;
    is_any
}

/// The start of a diff or an answer that an agent is to read, and how much is left out.
pub fn shortened(text: &str, most_bytes: usize) -> String {
    match text.split_at(text.floor_char_boundary(most_bytes)) {
        (kept, "") => kept.to_owned(),
        (kept, rest) => format!("{kept}\n[{} more bytes]", rest.len()),
    }
}

pub async fn undo(host: &Host, call: &Call, Undo { session, turn, redo }: Undo) -> Result<Undone> {
    let SessionView { id, machine, .. } = known(host, &session).await?;
    let undo = sidecar::Undo { session_id: id.clone(), turn, redo };
    let seq = host.command(&machine, &call.lasting_id(), &id, &undo).await?.seq;
    match host.event(&id, seq).await {
        Some(Event { body: Body::System(System::Undone { of_turn, redo, files, left_out, .. }), .. }) => {
            Ok(Undone { of_turn, redo, files, left_out })
        }
        _ => Err(Error::new(Code::Unreachable, format!("{machine} has made the undo, but its event has not come yet"))),
    }
}

pub async fn handoff(host: &Host, call: &Call, handoff: Handoff) -> Result<Receipt> {
    let Handoff { session, agent, name, mode, model, prompt, caller_env } = handoff;
    prompt.check()?;
    let (id, source) = (call.lasting_id(), host.session(&session).await?);
    require_rest(host, &source)?;
    let is_mode_named = mode.is_some();
    let launch = Launch { mode: mode_after_handoff(mode, &source), model, ..Launch::default() };
    let subject = Subject { agent, machine: Some(source.machine.clone()), launch, caller_env };
    let (machine, subject) = sessions::for_sidecar(host, subject).await?;
    let (agent, caller_env) = (subject.agent.clone(), subject.caller_env.clone());
    let first = sidecar::Prompt { session_id: id.clone(), words: prompt, now: false, caller_env };
    let new = sessions::record_for(host, call, &machine, &subject);
    let record = host.lock().record(&source.id).map(|old| Record {
        // The mode that it takes over is the machine's word.
        access: if is_mode_named { new.access } else { tighter(new.access, old.access) },
        sandboxed: old.sandboxed,
        lane: old.lane.clone(),
        ..new
    });
    let handoff = |name| sidecar::Handoff { from_session: source.id.clone(), start: Start::new(&id, name, subject) };
    sessions::create(host, Creation { id: &id, machine: &machine, agent: &agent, name, record }, handoff).await?;
    sessions::stop(host, &id, &source.id).await?;
    host.deliver(&machine, Parcel::prompt(&id, first), true).await?;
    Ok(Receipt { session_id: id.clone(), command_id: id, in_outbox: false })
}

/// A mode that is the old agent's own means nothing to the new one.
pub fn mode_after_handoff(named: Option<String>, source: &SessionView) -> Option<String> {
    let is_portable = drover_capabilities::Access::ALL.iter().any(|access| access.name() == source.mode);
    named.or_else(|| is_portable.then(|| source.mode.clone()))
}

pub fn lane_of(session: &SessionView) -> Result<Lane> {
    session.lane.clone().ok_or_else(|| {
        Error::new(Code::NoLane, format!("{} has no lane", session.name))
            .hint(format!("it works in {} itself; drover run --lane starts a session that has one", session.dir))
    })
}

/// A session that has a lane and is between turns.
async fn lane_at_rest(host: &Host, typed: &str, caller: Option<&str>) -> Result<(SessionView, Lane)> {
    let session = host.session(typed).await?;
    let lane = lane_of(&session)?;
    if let Some(missing) = session.trouble.clone().filter(|trouble| trouble.code == Code::UnknownSession) {
        return Err(missing);
    }
    if caller != Some(&session.id) {
        require_rest(host, &session)?;
    }
    Ok((session, lane))
}

/// This one, and those that share its lane.
fn sessions_in_lane_of(host: &Host, session: &SessionView) -> Vec<Summary> {
    let state = host.lock();
    let root = session.lane.as_ref().map(|lane| &lane.root);
    let sessions = state.station_of(&session.id).into_iter().flat_map(|station| station.mirror.sessions.values());
    let beside = sessions
        .map(|other| &other.summary)
        .filter(|other| other.id == session.id || root.is_some() && other.lane.as_ref().map(|lane| &lane.root) == root);
    beside.cloned().collect()
}

/// The work has gone there whatever comes of this. A keeper of an earlier release refuses it.
async fn record_delivery(host: &Host, session: &SessionView, delivery: sidecar::Delivery) {
    for Summary { id, .. } in sessions_in_lane_of(host, session) {
        let record = sidecar::RecordDelivery { session_id: id.clone(), delivery: delivery.clone() };
        let _ = host.command(&session.machine, &drover_system::clock::new_id(), &id, &record).await;
    }
}

/// Refuses while any session is at work in this one's lane.
fn require_rest(host: &Host, session: &SessionView) -> Result<()> {
    match sessions_in_lane_of(host, session).iter().find(|other| other.in_turn || other.departure.is_some()) {
        Some(busy) if busy.in_turn => Err(Error::new(Code::InUse, format!("{} is at work", busy.name))
            .hint(format!("first let it finish: drover wait {}", busy.name))),
        Some(busy) => {
            Err(Error::new(Code::Moving, format!("{} is being moved", busy.name)).hint("try again when that has ended"))
        }
        None => Ok(()),
    }
}

/// Waits for `work`, which runs a project's commands for this session. If the call is cancelled, those are ended.
async fn with_scripts<T>(
    host: &Host,
    call: &Call,
    machine: &str,
    session_id: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    call.require_wanted()?;
    let mut work = std::pin::pin!(work);
    if let Ok(outcome) = call.unless_cancelled(&mut work).await {
        return outcome;
    }
    // They may not have begun yet.
    let keep_ending = async {
        loop {
            let _ = host.query(machine, &sidecar::EndScripts { session_id: Some(session_id.to_owned()) }).await;
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        outcome = work => outcome,
        never = keep_ending => never,
    }
}

async fn step(call: &Call, text: String) {
    call.progress(Progress::Step { text }).await;
}

#[cfg(test)]
mod tests {
    use super::shortened;

    #[test]
    fn a_shortened_text_counts_the_letter_that_did_not_fit() {
        assert_eq!([shortened("wool", 4), shortened("bää", 2)], ["wool", "b\n[4 more bytes]"]);
    }
}
