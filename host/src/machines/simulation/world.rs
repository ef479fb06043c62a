//! One schedule: the seed picks the work, the faults, and who takes each next step.

use drover_protocol::Millis;
use fastrand::Rng;

use super::disk::Disk;
use super::faults::Fault;
use super::host::Host;
use super::keeper::{BoxSession, Keeper};
use super::link::{Condition, Link};
use super::sidecar::Sidecar;
use super::user::User;
use crate::machines::state::Mirrored;

const MOST_STEPS: u32 = 50_000;

/// Each names a session, a link, or both.
#[derive(Debug, Clone, Copy)]
enum Step {
    User(usize),
    HostWakes,
    HostConnects,
    HostReads,
    SidecarReads(usize),
    SidecarWrites(usize),
    SidecarSupervises(usize, usize),
    Keeper(usize),
}

pub struct World {
    pub now: Millis,
    pub rng: Rng,
    pub users: Vec<User>,
    pub host: Host,
    pub links: Vec<Link>,
    /// One for each link.
    pub sidecars: Vec<Option<Sidecar>>,
    pub sessions: Vec<BoxSession>,
    pub unreachable_until: Millis,
    pub host_full_until: Millis,
    pub box_full_until: Millis,
    is_traced: bool,
}

impl World {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let now = 1_000_000;
        let prompts: &[u32] = [&[2][..], &[2], &[3], &[2, 1]][rng.usize(..4)];
        Self {
            now,
            rng,
            users: prompts.iter().map(|&prompts_left| User { prompts_left, ..User::default() }).collect(),
            host: Host::start(Disk::default(), now),
            links: Vec::new(),
            sidecars: Vec::new(),
            sessions: (0..prompts.len()).map(BoxSession::new).collect(),
            unreachable_until: 0,
            host_full_until: 0,
            box_full_until: 0,
            is_traced,
        }
    }

    /// Plays until all is quiet, judges the outcome, and returns the faults that struck.
    pub fn play(mut self) -> Vec<Fault> {
        // A few kinds a schedule, and often in bursts, so that one strikes in the recovery from another.
        let kinds = [(); 3].map(|()| Fault::ALL[self.rng.usize(..Fault::ALL.len())]);
        let mut plan: Vec<Fault> = (0..self.rng.usize(2..8)).map(|_| kinds[self.rng.usize(..kinds.len())]).collect();
        let mut struck = Vec::new();
        let mut calm = self.rng.u32(..80);
        let mut steps = Vec::new();
        for _ in 0..MOST_STEPS {
            if (calm == 0 || self.is_catching_up() && self.rng.u8(..4) == 0)
                && let Some(&fault) = plan.first()
            {
                plan.rotate_left(1);
                if self.strike(fault).is_some() {
                    self.trace(&fault);
                    struck.extend(plan.pop());
                    calm = if self.rng.bool() { self.rng.u32(..16) } else { self.rng.u32(..64) };
                }
            }
            calm = calm.saturating_sub(1);
            let next_due = self.list_steps(&mut steps);
            if !steps.is_empty() {
                let step = steps[self.rng.usize(..steps.len())];
                self.take(step);
                self.now += u64::from(self.rng.u8(..4) == 0);
            } else if self.is_quiet() {
                self.check();
                return struck;
            } else {
                self.now = next_due;
            }
        }
        let last_calls: Vec<_> = self.users.iter().map(|user| user.commands.last()).collect();
        panic!("it never settles: {:?}\n{last_calls:?}", self.host.views);
    }

    /// A moment that is brief, and worth more faults than its share.
    fn is_catching_up(&self) -> bool {
        let is_behind = |session: &Mirrored| (1..session.summary.last_seq).contains(&session.received.seq);
        self.host.state.mirror.sessions.values().any(is_behind)
    }

    fn trace(&self, what: &dyn std::fmt::Debug) {
        if self.is_traced {
            let journals: Vec<_> =
                self.sessions.iter().map(|session| (session.synced, session.journal.len())).collect();
            let mirrored = self.host.state.mirror.sessions.values();
            let mirrored: Vec<_> = mirrored.map(|session| (session.received.seq, session.summary.last_seq)).collect();
            println!("{} {what:?}; bytes synced, written: {journals:?}; events held, known: {mirrored:?}", self.now);
        }
    }

    /// Lists the steps that can be taken now, and returns when the next of the others is due.
    fn list_steps(&self, steps: &mut Vec<Step>) -> Millis {
        steps.clear();
        let host = &self.host;
        let mut next_due = Millis::MAX;
        let mut offer = |due: Option<Millis>, step| match due {
            Some(due) if due <= self.now => steps.push(step),
            Some(due) => next_due = next_due.min(due),
            None => {}
        };
        let awake = host.asleep_until;
        offer(host.wakes_at.map(|due| due.max(awake)), Step::HostWakes);
        offer(host.connects_at.map(|due| due.max(awake)), Step::HostConnects);
        offer(host.can_read(&self.links).then_some(awake), Step::HostReads);
        for (index, (session, user)) in self.sessions.iter().zip(&self.users).enumerate() {
            offer(
                host.views.get(session.id.as_str()).is_some_and(|view| user.can_act(view)).then_some(awake),
                Step::User(index),
            );
            offer(session.keeper.as_ref().and_then(Keeper::due), Step::Keeper(index));
        }
        for (link, sidecar) in self.sidecars.iter().enumerate() {
            let Some(sidecar) = sidecar else { continue };
            offer(sidecar.can_read(&self.links[link]).then_some(0), Step::SidecarReads(link));
            offer(Some(sidecar.write_due()), Step::SidecarWrites(link));
            for (index, session) in self.sessions.iter().enumerate() {
                offer(sidecar.can_supervise(index, session).then_some(0), Step::SidecarSupervises(link, index));
            }
        }
        next_due
    }

    fn take(&mut self, step: Step) {
        self.trace(&step);
        let Self { now, rng, host, links, sidecars, sessions, users, .. } = self;
        let now = *now;
        host.disk.is_full = now < self.host_full_until;
        match step {
            Step::User(index) => host.post(now, users[index].act(&host.views[sessions[index].id.as_str()], rng)),
            Step::HostWakes => {}
            Step::HostConnects if now < self.unreachable_until => host.connected(now, None),
            Step::HostConnects => {
                host.connected(now, Some(links.len()));
                sidecars.push(Some(Sidecar::new(links.len() as u64, sessions, now)));
                links.push(Link::default());
            }
            Step::HostReads => host.read(now, links, rng),
            Step::SidecarReads(link) => sidecars[link].as_mut().unwrap().read(now, &mut links[link], sessions, rng),
            Step::SidecarWrites(link) => {
                sidecars[link].as_mut().unwrap().write(now, &mut links[link], sessions);
                if sidecars[link].take_if(|sidecar| sidecar.is_over(now)).is_some() {
                    links[link].close(rng);
                }
            }
            Step::SidecarSupervises(link, index) => {
                sidecars[link].as_mut().unwrap().supervise(now, index, &mut sessions[index], rng);
            }
            Step::Keeper(index) => sessions[index].step(now, now < self.box_full_until, rng),
        }
        if matches!(step, Step::HostWakes | Step::HostConnects | Step::HostReads) {
            host.advance(now, links, rng);
        }
        for (id, delivery) in std::mem::take(&mut self.host.deliveries) {
            self.trace(&(&id, &delivery));
            self.users.iter_mut().for_each(|user| user.hear(&id, &delivery));
        }
    }

    /// With no step to take: whether time would bring only heartbeats.
    fn is_quiet(&self) -> bool {
        let Host { state, link, asleep_until, .. } = &self.host;
        *asleep_until <= self.now
            && state.link.is_up()
            && link.as_ref().is_some_and(|(link, _)| self.links[*link].condition == Condition::Open)
            && state.pending().is_empty()
            && state.mirror.trouble().is_none()
            && self.host.disk.under_way.is_none()
            && self.sessions.iter().flat_map(|session| &session.keeper).all(Keeper::is_quiet)
    }
}
