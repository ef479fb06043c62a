//! A lane's end: the proof that its home still has what landed, and `restore`.

use drover_protocol::host::{Link, Restored, SessionView};
use drover_protocol::lane::{RemovedLane, name_some};
use drover_protocol::sidecar::{DiscardLane, FindLanding, RemovedLanes, Restore};
use drover_protocol::{Code, Error, Result};
use futures_util::future::join_all;

use super::{Call, Host, freight, sessions_in_lane_of, step};
use crate::daemon::commands::sessions::{self, Creation};
use crate::daemon::lookup::{ambiguous, starts_id};

pub fn is_last_in_lane(host: &Host, session: &SessionView) -> bool {
    session.lane.is_some() && sessions_in_lane_of(host, session).len() <= 1
}

/// A lane's machine knows that its work has landed, but not what has become of the base since.
pub async fn require_landing_kept(host: &Host, session: &SessionView) -> Result<()> {
    let SessionView { name, machine, landed: Some(landing), .. } = session else { return Ok(()) };
    let (home, base) = (&landing.home, &landing.base);
    if freight::require_exchange(host, home, machine).is_err() {
        return Ok(());
    }
    let place = format!("{base} of {}:{}", home.machine, home.dir);
    let message = match host.query(&home.machine, &FindLanding { landing: landing.clone() }).await {
        Ok(true) => return Ok(()),
        // It landed in another lane, whose own removal has taken proof or force.
        Err(Error { code: Code::NoSuchDir, .. }) if base.starts_with("agent/") => return Ok(()),
        Ok(false) => format!("{name} has landed, but {place} no longer holds that work"),
        Err(error) => format!("nothing shows that {place} still holds the work of {name}: {error}"),
    };
    Err(Error::new(Code::InUse, message)
        .hint(format!("keep it with drover land {name}, or drop it with drover rm {name} --force")))
}

async fn kept_on(host: &Host, machine: &str) -> Result<Vec<RemovedLane>> {
    let lanes = host.query(machine, &RemovedLanes {}).await?;
    Ok(lanes.into_iter().map(|lane| RemovedLane { machine: machine.to_owned(), ..lane }).collect())
}

/// What `machine` keeps of the lane that this session has just left.
pub async fn kept_of(host: &Host, machine: &str, session_id: &str) -> Result<Option<RemovedLane>> {
    Ok(kept_on(host, machine).await?.into_iter().find(|lane| lane.session_id == session_id))
}

pub async fn tell_what_is_kept(host: &Host, call: &Call, SessionView { id, name, machine, .. }: &SessionView) {
    let text = match kept_of(host, machine, id).await {
        Ok(Some(kept)) if kept.moved_to.is_none() => {
            format!("drover restore {name} brings it back for a week{}", without(&kept.left_out))
        }
        Ok(_) => format!("its lane can't be restored: {machine} has no room for it"),
        Err(_) => return,
    };
    step(call, text).await;
}

fn without(left_out: &[String]) -> String {
    if left_out.is_empty() { String::new() } else { format!(", without {}, for lack of room", name_some(left_out, 10)) }
}

pub async fn removed_lanes(host: &Host, call: &Call) -> Vec<RemovedLane> {
    host.settle(None).await;
    let machines = host.lock().snapshot().machines;
    let listings = machines.iter().map(async |machine| {
        let kept = if machine.link == Link::Up { kept_on(host, &machine.name).await.ok() } else { None };
        if kept.is_none() {
            step(call, format!("{} can't be asked for its removed lanes now", machine.name)).await;
        }
        kept.unwrap_or_default()
    });
    let mut all = join_all(listings).await.concat();
    all.sort_by_key(|lane| std::cmp::Reverse(lane.removed_at));
    all
}

async fn find(host: &Host, call: &Call, typed: &str) -> Result<RemovedLane> {
    let mut all = removed_lanes(host, call).await;
    if let Some(newest) = all.iter().find(|lane| lane.name == typed) {
        return Ok(newest.clone());
    }
    all.retain(|lane| starts_id(typed, &lane.id));
    match &all[..] {
        [only] => Ok(only.clone()),
        [] if host.lock().find(typed).is_ok() => {
            Err(Error::new(Code::AlreadyExists, format!("{typed} is not removed")).hint("drover ls shows it"))
        }
        [] => Err(Error::new(Code::UnknownSession, format!("no removed lane is called \"{typed}\""))
            .hint("drover restore lists them; a session without a lane is not kept")),
        _ => Err(ambiguous(typed, "removed lane", all.iter().map(|lane| format!("{} {}", lane.id, lane.name)))),
    }
}

pub async fn discard(host: &Host, call: &Call, typed: &str) -> Result<RemovedLane> {
    let removed = find(host, call, typed).await?;
    host.query(&removed.machine, &DiscardLane { removed_id: removed.id.clone() }).await.map(|_| removed)
}

pub async fn restore(host: &Host, call: &Call, typed: &str) -> Result<Restored> {
    let RemovedLane { id: removed_id, session_id, name, agent, machine, left_out, moved_to, .. } =
        find(host, call, typed).await?;
    if moved_to.is_some() {
        let lane = host.query(&machine, &Restore { removed_id, name }).await?.lane;
        return Ok(Restored { machine, dir: lane.root, branch: lane.branch, session: None, left_out });
    }
    // Its rights are those that it had, and never what its machine says of them now.
    let record = host.lock().store.removed_record(&session_id)?.filter(|record| record.machine == machine);
    let numbered = (2..100).map(|number| format!("{name}-{number}"));
    let name = std::iter::once(name.clone()).chain(numbered).find(|it| host.lock().name_for(&agent, Some(it)).is_ok());
    let creation = Creation { id: &session_id, machine: &machine, agent: &agent, name, record: record.clone() };
    if let Err(error) = sessions::create(host, creation, |name| Restore { removed_id, name }).await {
        // The next try needs the record too.
        if let Some(record) = record.filter(|_| host.lock().record(&session_id).is_none()) {
            host.lock().store.save_removed_record(&session_id, &record)?;
        }
        return Err(error);
    }
    let session = host.lock().find(&session_id)?;
    let lane = super::lane_of(&session)?;
    Ok(Restored { machine, dir: lane.root, branch: lane.branch, session: Some(session), left_out })
}
