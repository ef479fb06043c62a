//! What can go wrong. A fault strikes between any two steps.

use drover_protocol::wire::command::Request;
use drover_sidecar::session::{ClientId, Effect};

use super::host::Host;
use super::keeper::BoxSession;
use super::link::{Condition, tear};
use super::user::denial;
use super::world::World;

/// A second host, as keepers know it.
const RIVAL: ClientId = ClientId::MAX;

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
        let until = self.now + self.rng.u64(1..longest);
        let session = self.rng.usize(..self.sessions.len());
        let link = self.host.link.as_ref().map(|(link, _)| *link);
        let link = link.filter(|&link| self.links[link].condition == Condition::Open);
        let rng = &mut self.rng;
        let session = &mut self.sessions[session];
        match fault {
            Fault::CutLink => self.links[link?].close(rng),
            Fault::SilentLink => self.links[link?].silence(),
            Fault::Outage => {
                self.links[link?].close(rng);
                self.unreachable_until = until;
            }
            Fault::LaptopSleep => {
                // An hour is long enough for an idle agent to be ended.
                self.host.asleep_until = if rng.bool() { until } else { self.now + 3_600_000 };
                link.filter(|_| rng.bool()).into_iter().for_each(|link| self.links[link].silence());
            }
            Fault::HostCrash | Fault::HostPowerCut | Fault::LostDatabase => self.restart_host(fault)?,
            Fault::HostDiskFull => self.host_full_until = until,
            Fault::SidecarCrash => {
                self.sidecars[link?] = None;
                self.links[link?].close(rng);
            }
            Fault::KeeperCrash => {
                session.keeper.as_ref()?;
                session.kill_keeper();
            }
            Fault::TornLine => {
                let keeper =
                    session.keeper.as_ref().filter(|keeper| matches!(keeper.backlog.front(), Some(Effect::Journal(_))));
                BoxSession::write_partly(&mut session.journal, keeper?, rng);
                session.kill_keeper();
            }
            Fault::AgentDeath => {
                let agent = session.keeper.as_mut()?.agent.as_mut().filter(|agent| !agent.has_ended)?;
                tear(&mut agent.pipe, rng);
                agent.has_ended = true;
                session.deaths += 1;
            }
            Fault::BoxPowerCut => {
                (session.synced < session.journal.len()).then_some(())?;
                self.cut_the_box_off();
                self.unreachable_until = until + 1;
            }
            Fault::BoxDiskFull => self.box_full_until = until,
            Fault::RivalAnswer => {
                let mirrored = self.host.state.mirror.sessions.get(session.id.as_str())?;
                let ask_id = &mirrored.summary.asks.first()?.ask_id;
                let id = format!("rival{}", rng.u32(..));
                session.keeper.as_mut()?.inbox.push_back((RIVAL, Request::new(&id, &denial(&session.id, ask_id, &id))));
            }
        }
        Some(())
    }

    fn restart_host(&mut self, fault: Fault) -> Option<()> {
        (!self.host.disk.commits.is_empty()).then_some(())?;
        let mut disk = std::mem::take(&mut self.host.disk);
        match fault {
            Fault::HostPowerCut => {
                disk.lose_power(&mut self.rng);
                self.host.link.iter().for_each(|(link, _)| self.links[*link].silence());
            }
            Fault::LostDatabase => disk.commits.clear(),
            _ => {}
        }
        self.host.hang_up(&mut self.links, &mut self.rng);
        self.host = Host::start(disk, self.now);
        self.users.iter_mut().for_each(|user| user.is_posted = false);
        Some(())
    }

    fn cut_the_box_off(&mut self) {
        self.sidecars.fill_with(|| None);
        for link in &mut self.links {
            if self.rng.bool() { link.silence() } else { link.close(&mut self.rng) }
        }
        for session in &mut self.sessions {
            session.kill_keeper();
            if self.rng.bool() {
                session.synced = self.rng.usize(session.synced..=session.journal.len());
            }
            session.journal.truncate(session.synced);
        }
    }
}
