//! What the host knows of a session without its machine's word.

use drover_capabilities::Access;
use drover_protocol::lane::Home;
use drover_protocol::sidecar::{Checkout, Rights};
use drover_protocol::summary::Summary;
use serde::{Deserialize, Serialize};

/// It is stored before the session is started.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub machine: String,
    /// The destination of the latest move that this host began.
    pub moving_to: Option<String>,
    /// The session that started it.
    pub parent: Option<String>,
    pub agent: String,
    /// The loosest mode that it has been given.
    pub access: Access,
    pub sandboxed: bool,
    pub lane: Option<LaneRecord>,
    /// The hash of its scenario, if the user has supplied or approved that.
    pub scenario: Option<String>,
    /// The user has approved its start from this other machine, so its parent directs it from there with no route.
    pub approved_from: Option<String>,
    /// It was started before the host kept records, so its scenario is not known.
    #[serde(default)]
    pub is_migrated: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LaneRecord {
    pub home: Home,
    pub base: String,
    pub project_id: String,
}

impl LaneRecord {
    pub fn new(home: &Home, checkout: &Checkout) -> Self {
        Self { home: home.clone(), base: checkout.base.clone(), project_id: checkout.project_id.clone() }
    }
}

impl Record {
    /// For a session whose machine has to be believed this once. `access` is that of its mode.
    pub fn as_reported(machine: &str, summary: &Summary, access: Access) -> Self {
        Self {
            machine: machine.to_owned(),
            moving_to: None,
            parent: summary.parent.clone(),
            agent: summary.agent.clone(),
            access,
            sandboxed: summary.sandboxed,
            lane: summary.lane.clone().map(|it| LaneRecord { home: it.home, base: it.base, project_id: it.project_id }),
            scenario: None,
            approved_from: None,
            is_migrated: false,
        }
    }

    /// All that it may bring to another machine.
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
        summary.parent.clone_from(&self.parent);
        summary.sandboxed &= self.sandboxed;
        match (&mut summary.lane, &self.lane) {
            (Some(lane), Some(known)) => {
                lane.home.clone_from(&known.home);
                lane.base.clone_from(&known.base);
                lane.project_id.clone_from(&known.project_id);
            }
            (Some(lane), None) => lane.home.machine.clone_from(&self.machine),
            (None, _) => {}
        }
    }
}

/// A session as one that makes a request.
#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    pub id: String,
    pub name: String,
    /// Taken from the link that the session came on, so a box can't forge it.
    pub machine: String,
    pub agent: String,
    /// The tighter of its record and its machine's word.
    pub access: Access,
    pub sandboxed: bool,
    /// False for a session that only a box tells of. Its rights are that box's word, which counts only there.
    pub is_recorded: bool,
}

impl Member {
    /// It can do by itself all that its user can on its machine.
    pub fn is_unrestricted(&self) -> bool {
        self.access == Access::Full && !self.sandboxed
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
