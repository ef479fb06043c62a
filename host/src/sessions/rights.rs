//! What a session's record says of its rights. Nothing here does I/O.

use drover_capabilities::Access;
use drover_protocol::config::scenario::Scenario;
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::Rights;
use drover_system::hash;

use crate::store::{LaneRecord, Record};

impl Record {
    /// A record made of what the session's machine reports, for a session that has none. `access` is that of its mode.
    pub fn as_reported(machine: &MachineName, summary: &Summary, access: Access) -> Self {
        Self {
            machine: machine.clone(),
            moving_to: None,
            parent: summary.parent.as_ref().map(SessionId::new),
            agent: summary.agent.clone(),
            access,
            sandboxed: summary.sandboxed,
            lane: summary.lane.clone().map(|it| LaneRecord { home: it.home, base: it.base, project_id: it.project_id }),
            scenario: None,
            approved_from: None,
            is_migrated: false,
            backup: false,
        }
    }

    /// The most that the session may bring to another machine.
    pub fn rights(&self) -> Rights {
        let modes = Access::ALL.into_iter().filter(|&mode| tighter(mode, self.access) == mode);
        Rights {
            modes: modes.map(|mode| mode.name().to_owned()).collect(),
            sandboxed: self.sandboxed,
            scenario: self.scenario.clone(),
            takes_any_scenario: self.is_migrated,
        }
    }

    /// Replaces what a machine says of a session's rights.
    pub fn correct(&self, summary: &mut Summary) {
        summary.parent = self.parent.clone().map(String::from);
        summary.sandboxed &= self.sandboxed;
        match (&mut summary.lane, &self.lane) {
            (Some(lane), Some(known)) => {
                lane.home.clone_from(&known.home);
                lane.base.clone_from(&known.base);
                lane.project_id.clone_from(&known.project_id);
            }
            (Some(lane), None) => lane.home.machine = self.machine.to_string(),
            (None, _) => {}
        }
    }
}

fn rank(access: &Access) -> u8 {
    match access {
        Access::Plan => 0,
        Access::Ask => 1,
        Access::Edit => 2,
        Access::Full => 3,
    }
}

pub fn tighter(one: Access, other: Access) -> Access {
    std::cmp::min_by_key(one, other, rank)
}

pub fn looser(one: Access, other: Access) -> Access {
    std::cmp::max_by_key(one, other, rank)
}

pub fn scenario_hash(scenario: &Scenario) -> String {
    hash::of_bytes(&scenario.content())
}
