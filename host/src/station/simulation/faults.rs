//! What can go wrong. A fault strikes between any two steps.

use drover_protocol::command::Request;
use drover_sidecar::session::{Client, Effect};

use super::keeper::Seat;
use super::laptop::Laptop;
use super::link::{Condition, tear};
use super::user::denial;
use super::world::World;

/// A second host, as keepers know it.
const RIVAL: Client = Client::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    CutLink,
    SilentLink,
    Outage,
    LaptopSleep,
    HostCrash,
    HostPowerCut,
    LostDatabase,
    HostDiskFull,
    SidecarCrash,
    KeeperCrash,
    TornLine,
    AgentDeath,
    BoxPowerCut,
    BoxDiskFull,
    RivalAnswer,
}

impl Fault {
    pub const ALL: [Self; 15] = [
        Self::CutLink,
        Self::SilentLink,
        Self::Outage,
        Self::LaptopSleep,
        Self::HostCrash,
        Self::HostPowerCut,
        Self::LostDatabase,
        Self::HostDiskFull,
        Self::SidecarCrash,
        Self::KeeperCrash,
        Self::TornLine,
        Self::AgentDeath,
        Self::BoxPowerCut,
        Self::BoxDiskFull,
        Self::RivalAnswer,
    ];
}

impl World {
    /// None if there is nothing for it to strike now.
    pub fn strike(&mut self, fault: Fault) -> Option<()> {
        let longest = [50, 3_000, 20_000][self.rng.usize(..3)];
        let (until, seat) = (self.now + self.rng.u64(1..longest), self.rng.usize(..self.seats.len()));
        let link = self.laptop.link.as_ref().map(|(link, _)| *link);
        let link = link.filter(|&link| self.links[link].condition == Condition::Open);
        let (rng, seat) = (&mut self.rng, &mut self.seats[seat]);
        match fault {
            Fault::CutLink => self.links[link?].close(rng),
            Fault::SilentLink => self.links[link?].silence(),
            Fault::Outage => {
                self.links[link?].close(rng);
                self.unreachable_until = until;
            }
            Fault::LaptopSleep => {
                // An hour is long enough for an idle agent to be ended.
                self.laptop.asleep_until = if rng.bool() { until } else { self.now + 3_600_000 };
                link.filter(|_| rng.bool()).into_iter().for_each(|link| self.links[link].silence());
            }
            Fault::HostCrash | Fault::HostPowerCut | Fault::LostDatabase => self.restart_host(fault)?,
            Fault::HostDiskFull => self.host_full_until = until,
            Fault::SidecarCrash => {
                self.sidecars[link?] = None;
                self.links[link?].close(rng);
            }
            Fault::KeeperCrash => {
                seat.keeper.as_ref()?;
                seat.kill_keeper();
            }
            Fault::TornLine => {
                let keeper =
                    seat.keeper.as_ref().filter(|keeper| matches!(keeper.backlog.front(), Some(Effect::Journal(_))));
                Seat::write_partly(&mut seat.journal, keeper?, rng);
                seat.kill_keeper();
            }
            Fault::AgentDeath => {
                let agent = seat.keeper.as_mut()?.agent.as_mut().filter(|agent| !agent.has_ended)?;
                tear(&mut agent.pipe, rng);
                (agent.has_ended, seat.deaths) = (true, seat.deaths + 1);
            }
            Fault::BoxPowerCut => {
                (seat.synced < seat.journal.len()).then_some(())?;
                self.cut_the_box_off();
                self.unreachable_until = until + 1;
            }
            Fault::BoxDiskFull => self.box_full_until = until,
            Fault::RivalAnswer => {
                let session = self.laptop.station.mirror.sessions.get(&seat.id)?;
                let (ask_id, id) = (&session.summary.asks.first()?.ask_id, format!("rival{}", rng.u32(..)));
                seat.keeper.as_mut()?.inbox.push_back((RIVAL, Request::new(&id, &denial(&seat.id, ask_id, &id))));
            }
        }
        Some(())
    }

    fn restart_host(&mut self, fault: Fault) -> Option<()> {
        (!self.laptop.memory.commits.is_empty()).then_some(())?;
        let mut memory = std::mem::take(&mut self.laptop.memory);
        match fault {
            Fault::HostPowerCut => {
                memory.lose_power(&mut self.rng);
                self.laptop.link.iter().for_each(|(link, _)| self.links[*link].silence());
            }
            Fault::LostDatabase => memory.commits.clear(),
            _ => {}
        }
        self.laptop.hang_up(&mut self.links, &mut self.rng);
        self.laptop = Laptop::start(memory, self.now);
        self.users.iter_mut().for_each(|user| user.is_posted = false);
        Some(())
    }

    fn cut_the_box_off(&mut self) {
        self.sidecars.fill_with(|| None);
        for link in &mut self.links {
            if self.rng.bool() { link.silence() } else { link.close(&mut self.rng) }
        }
        for seat in &mut self.seats {
            seat.kill_keeper();
            if self.rng.bool() {
                seat.synced = self.rng.usize(seat.synced..=seat.journal.len());
            }
            seat.journal.truncate(seat.synced);
        }
    }
}
