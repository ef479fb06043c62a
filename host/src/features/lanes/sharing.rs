//! The sessions that share a lane, as after a handoff, and whether all of them are between turns.

use drover_protocol::domain::lane::Lane;
use drover_protocol::host::SessionView;
use drover_protocol::ids::SessionId;
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::{Delivery, RecordDelivery};
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;

use super::Lanes;

pub fn lane_of(session: &SessionView) -> Result<Lane> {
    session.require_unarchived()?;
    session.lane.clone().ok_or_else(|| {
        Error::new(Code::NoLane, format!("{} has no lane", session.name))
            .hint(format!("it works in {} itself; drover run --lane starts a session that has one", session.dir))
    })
}

impl Lanes {
    /// A session that has a lane and is between turns. `caller` may be in a turn, since it waits for this command.
    pub(super) async fn idle_lane(&self, typed: &str, caller: Option<&SessionId>) -> Result<(SessionView, Lane)> {
        let session = self.sessions.find_current(typed).await?;
        let lane = lane_of(&session)?;
        if let Some(missing) = session.trouble.clone().filter(|trouble| trouble.code == Code::UnknownSession) {
            return Err(missing);
        }
        if caller != Some(&session.session_id()) {
            self.require_idle(&session)?;
        }
        Ok((session, lane))
    }

    /// Refuses while any session in this one's lane is in a turn, or is being moved.
    pub fn require_idle(&self, session: &SessionView) -> Result<()> {
        session.require_unarchived()?;
        let sharing = self.sessions_in_lane_of(session);
        let Some(busy) = sharing.iter().find(|other| other.in_turn || other.departure.is_some()) else { return Ok(()) };
        let name = &busy.name;
        if busy.in_turn {
            let place = if busy.id == session.id { "" } else { " in the same lane" };
            return Err(Error::new(Code::InUse, format!("{name} is at work{place}"))
                .hint(format!("first let it finish: drover wait {name}")));
        }
        Err(Error::new(Code::Moving, format!("{name} is being moved")).hint("try again when that has ended"))
    }

    pub fn is_last_in_lane(&self, session: &SessionView) -> bool {
        self.is_last_after(session, &[])
    }

    /// Whether its lane goes with it, once those in `earlier` have gone.
    pub fn is_last_after(&self, session: &SessionView, earlier: &[SessionView]) -> bool {
        let is_gone = |other: &Summary| other.id == session.id || earlier.iter().any(|it| it.id == other.id);
        session.lane.is_some() && self.sessions_in_lane_of(session).iter().all(is_gone)
    }

    /// Journals where the lane's work has gone, in each of its sessions. That work is safe even if this fails, as it
    /// does with a keeper of an earlier release.
    pub(super) async fn record_delivery(&self, session: &SessionView, delivery: Delivery) {
        for Summary { id, .. } in self.sessions_in_lane_of(session) {
            let record = RecordDelivery { session_id: id.clone(), delivery: delivery.clone() };
            let recorded = self.machines.new_command(&session.machine_name(), &SessionId::new(id), &record).await;
            recorded.or_log("journal where a lane's work has gone");
        }
    }

    /// This session, and the others in its lane.
    fn sessions_in_lane_of(&self, session: &SessionView) -> Vec<Summary> {
        let Some(machine) = self.machines.machine_of(&session.session_id()) else { return Vec::new() };
        let shares_lane = |other: &Summary| {
            session.lane.as_ref().zip(other.lane.as_ref()).is_some_and(|(own, other)| own.root == other.root)
                && !other.archived
                && self.machines.machine_of(&SessionId::new(&other.id)).as_ref() == Some(&machine)
        };
        self.machines.with_summaries(|all| {
            all.iter().copied().filter(|other| other.id == session.id || shares_lane(other)).cloned().collect()
        })
    }
}
