//! The faults. Each waits until it has something to strike, so none is counted that did nothing.

use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::Value;

use super::damage;
use super::rounds::Rounds;
use super::small_disk::SmallDisk;
use super::tally::Tally;
use super::user::{Session, User};
use crate::rig::{Process, Rig, kill};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    CutLink,
    SilentLink,
    Outage,
    LaptopSleep,
    KillSsh,
    KillSidecar,
    KillHost,
    KillHostSshAndSidecar,
    KillKeeper,
    KillAgent,
    CleanSockets,
    BadByte,
    TruncatePrivateFile,
    DeleteSession,
    FullDisk,
    HostFromInside,
}

/// How often each comes in fifty. A silent link takes long to notice, so it is rare.
const DECK: [(Fault, usize); 16] = [
    (Fault::CutLink, 6),
    (Fault::SilentLink, 1),
    (Fault::Outage, 2),
    (Fault::LaptopSleep, 2),
    (Fault::KillSsh, 6),
    (Fault::KillSidecar, 7),
    (Fault::KillHost, 8),
    (Fault::KillHostSshAndSidecar, 4),
    (Fault::KillKeeper, 2),
    (Fault::KillAgent, 3),
    (Fault::CleanSockets, 2),
    (Fault::BadByte, 2),
    (Fault::TruncatePrivateFile, 2),
    (Fault::DeleteSession, 1),
    (Fault::FullDisk, 1),
    (Fault::HostFromInside, 1),
];

/// So often a fault of the link or the host waits for a script to start, or for a check to end.
const AIMED_EVERY: usize = 6;

impl Fault {
    pub fn deal(count: usize, rng: &mut Rng) -> Vec<Self> {
        let shuffled = || {
            let mut deck: Vec<Self> = DECK.iter().flat_map(|&(fault, times)| vec![fault; times]).collect();
            rng.shuffle(&mut deck);
            deck
        };
        std::iter::repeat_with(shuffled).flatten().take(count).collect()
    }
}

pub struct Striker<'a> {
    rig: &'a Rig,
    rounds: &'a Rounds<'a>,
    disk: &'a SmallDisk,
    rng: Rng,
    /// The sidecar of the last link that was struck, which the host may still show as up.
    past_sidecar: Value,
    struck: usize,
    link_faults: usize,
}

impl<'a> Striker<'a> {
    pub fn new(rig: &'a Rig, rounds: &'a Rounds<'a>, disk: &'a SmallDisk, rng: Rng) -> Self {
        Self { rig, rounds, disk, rng, past_sidecar: Value::Null, struck: 0, link_faults: 0 }
    }

    /// Strikes while the user's commands are under way, and returns when they have ended.
    pub fn strike(&mut self, fault: Fault, user: &mut User, tally: &mut Tally) {
        let (rig, sshd) = (self.rig, self.rig.sshd());
        self.struck += 1;
        let extra = format!("extra-{}", self.struck);
        // A full disk fails a round for good, and a round's command would start the host.
        let is_alone = matches!(fault, Fault::FullDisk | Fault::HostFromInside);
        let _paused = is_alone.then(|| self.rounds.pause());
        let spares_link = matches!(
            fault,
            Fault::KillKeeper | Fault::KillAgent | Fault::BadByte | Fault::TruncatePrivateFile | Fault::DeleteSession
        );
        if !is_alone {
            user.begin_commands();
        }
        let (ssh, sidecar) = self.live_link();
        // With the host on the hub, a fault strikes there, or on the laptop, or in both places.
        let places = if rig.has_hub() {
            [&["laptop"][..], &["hub"], &["laptop", "hub"]][self.rng.usize(..3)]
        } else {
            &["laptop"]
        };
        let hosts: Vec<Process> = places.iter().flat_map(|place| rig.host_on(place)).collect();
        let cuts_laptop_too = rig.has_hub() && places.contains(&"laptop");
        if !is_alone && !spares_link {
            self.aim();
        }
        self.let_a_moment_pass();
        if cuts_laptop_too && matches!(fault, Fault::CutLink | Fault::LaptopSleep | Fault::KillSsh) {
            rig.hub().sshd.cut();
        }
        match fault {
            Fault::CutLink => sshd.cut(),
            Fault::Outage => rig.cut_off(),
            Fault::SilentLink => sshd.stall(),
            Fault::LaptopSleep => {
                hosts.iter().for_each(|host| host.signal(Signal::STOP));
                self.let_a_moment_pass();
                sshd.cut();
                self.let_a_moment_pass();
                hosts.iter().for_each(|host| host.signal(Signal::CONT));
            }
            Fault::KillSsh => kill([&ssh]),
            Fault::KillSidecar => kill([&sidecar]),
            Fault::KillHost => kill(&hosts),
            Fault::KillHostSshAndSidecar => kill(hosts.iter().chain([&ssh, &sidecar])),
            Fault::KillKeeper => self.kill_in_a_session(user, Process::is_keeper_of, |_, _, _| {}),
            Fault::KillAgent => self.kill_in_a_session(user, is_agent_of, |_, _, _| {}),
            // Those that are connected would not notice.
            Fault::CleanSockets => {
                damage::clean_sockets(&damage::root_of(rig, &user.sessions[0]), self.disk);
                kill(hosts.iter().chain([&sidecar]));
            }
            // Nor would a keeper that runs.
            Fault::BadByte => self.kill_in_a_session(user, Process::is_keeper_of, damage::spoil_a_byte),
            Fault::TruncatePrivateFile => {
                self.kill_in_a_session(user, Process::is_keeper_of, damage::truncate_private_file);
            }
            Fault::DeleteSession => damage::delete_a_session(rig, &extra, tally),
            Fault::FullDisk => damage::fill_the_hosts_disk(rig, self.disk, &extra, tally),
            Fault::HostFromInside => damage::start_the_host_from_inside(rig, self.disk, &extra, tally),
        }
        let has_link_ended = fault != Fault::KillHost || !rig.has_hub() || places.contains(&"hub");
        if !spares_link && has_link_ended {
            self.past_sidecar = sidecar.pid.into();
        }
        user.finish_commands();
        if fault == Fault::Outage {
            // The outbox has to outlast its host.
            user.begin_commands();
            user.finish_commands();
            rig.kill_host();
            sshd.admit();
        }
    }

    fn aim(&mut self) {
        self.link_faults += 1;
        match self.link_faults % (2 * AIMED_EVERY) {
            0 => self.rounds.wait_for_script(),
            AIMED_EVERY => self.rounds.wait_for_landing(),
            _ => {}
        }
    }

    /// Picks the moment of a fault: often at once, which is in the middle of a catch-up.
    fn let_a_moment_pass(&mut self) {
        let longest = [1, 50, 500][self.rng.usize(..3)];
        std::thread::sleep(Duration::from_millis(self.rng.u64(..longest)));
    }

    /// The ssh and the sidecar of a link that is up.
    fn live_link(&mut self) -> (Process, Process) {
        loop {
            let is_new = |machine: &Value| machine["link"] == "up" && machine["sidecar"]["pid"] != self.past_sidecar;
            let link = self.rig.wait_until("box", is_new);
            let process = |pid: &Value| self.rig.processes().into_iter().find(|process| *pid == process.pid);
            match process(&link["link_pid"]).zip(process(&link["sidecar"]["pid"])) {
                Some(ends) => return ends,
                None => self.past_sidecar = link["sidecar"]["pid"].clone(),
            }
        }
    }

    fn kill_in_a_session(
        &mut self,
        user: &mut User,
        is_it: fn(&Process, &str) -> bool,
        first: fn(&Rig, &Session, &mut Rng),
    ) {
        let processes = self.rig.processes();
        let mut targets: Vec<_> = (user.sessions.iter_mut())
            .filter_map(|session| Some((processes.iter().find(|process| is_it(process, &session.id))?, session)))
            .collect();
        let (process, session) = targets.swap_remove(self.rng.usize(..targets.len()));
        first(self.rig, session, &mut self.rng);
        kill([process]);
        session.deaths += 1;
    }
}

pub fn is_agent_of(process: &Process, session_id: &str) -> bool {
    process.belongs_to(session_id) && process.args.get(2).is_some_and(|role| role == "fake-agent")
}
