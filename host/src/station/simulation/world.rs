//! One schedule: the seed picks the work, the faults, and who takes each next step.

use drover_protocol::Millis;
use fastrand::Rng;

use super::faults::Fault;
use super::keeper::{Keeper, Seat};
use super::laptop::Laptop;
use super::link::{Condition, Link};
use super::memory::Memory;
use super::sidecar::Sidecar;
use super::user::User;
use crate::station::mirror::Mirrored;

const MOST_STEPS: u32 = 50_000;

/// Each names a session, a link, or both.
#[derive(Debug, Clone, Copy)]
enum Step {
    User(usize),
    HostWakes,
    HostReaches,
    HostReads,
    SidecarReads(usize),
    SidecarWrites(usize),
    SidecarAttends(usize, usize),
    Keeper(usize),
}

pub struct World {
    pub now: Millis,
    pub rng: Rng,
    pub users: Vec<User>,
    pub laptop: Laptop,
    pub links: Vec<Link>,
    /// One for each link.
    pub sidecars: Vec<Option<Sidecar>>,
    pub seats: Vec<Seat>,
    pub unreachable_until: Millis,
    pub host_full_until: Millis,
    pub box_full_until: Millis,
    is_traced: bool,
}

impl World {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        let (mut rng, now) = (Rng::with_seed(seed), 1_000_000);
        let prompts: &[u32] = [&[2][..], &[2], &[3], &[2, 1]][rng.usize(..4)];
        Self {
            now,
            rng,
            users: prompts.iter().map(|&prompts_left| User { prompts_left, ..User::default() }).collect(),
            laptop: Laptop::start(Memory::default(), now),
            links: Vec::new(),
            sidecars: Vec::new(),
            seats: (0..prompts.len()).map(Seat::new).collect(),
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
        let (mut struck, mut calm, mut steps) = (Vec::new(), self.rng.u32(..80), Vec::new());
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
                self.judge();
                return struck;
            } else {
                self.now = next_due;
            }
        }
        let last_calls: Vec<_> = self.users.iter().map(|user| user.calls.last()).collect();
        panic!("it never settles: {:?}\n{last_calls:?}", self.laptop.views);
    }

    /// A moment that is brief, and worth more faults than its share.
    fn is_catching_up(&self) -> bool {
        let is_behind = |session: &Mirrored| (1..session.summary.last_seq).contains(&session.received.seq);
        self.laptop.station.mirror.sessions.values().any(is_behind)
    }

    fn trace(&self, what: &dyn std::fmt::Debug) {
        if self.is_traced {
            let journals: Vec<_> = self.seats.iter().map(|seat| (seat.synced, seat.journal.len())).collect();
            let mirrored = self.laptop.station.mirror.sessions.values();
            let mirrored: Vec<_> = mirrored.map(|session| (session.received.seq, session.summary.last_seq)).collect();
            println!("{} {what:?}; bytes synced, written: {journals:?}; events held, known: {mirrored:?}", self.now);
        }
    }

    /// Lists the steps that can be taken now, and returns when the next of the others is due.
    fn list_steps(&self, steps: &mut Vec<Step>) -> Millis {
        steps.clear();
        let (laptop, mut next_due) = (&self.laptop, Millis::MAX);
        let mut offer = |due: Option<Millis>, step| match due {
            Some(due) if due <= self.now => steps.push(step),
            Some(due) => next_due = next_due.min(due),
            None => {}
        };
        let awake = laptop.asleep_until;
        offer(laptop.wakes_at.map(|due| due.max(awake)), Step::HostWakes);
        offer(laptop.reaches_at.map(|due| due.max(awake)), Step::HostReaches);
        offer(laptop.can_read(&self.links).then_some(awake), Step::HostReads);
        for (index, (seat, user)) in self.seats.iter().zip(&self.users).enumerate() {
            offer(
                laptop.views.get(&seat.id).is_some_and(|view| user.can_act(view)).then_some(awake),
                Step::User(index),
            );
            offer(seat.keeper.as_ref().and_then(Keeper::due), Step::Keeper(index));
        }
        for (link, sidecar) in self.sidecars.iter().enumerate() {
            let Some(sidecar) = sidecar else { continue };
            offer(sidecar.can_read(&self.links[link]).then_some(0), Step::SidecarReads(link));
            offer(Some(sidecar.write_due()), Step::SidecarWrites(link));
            for (index, seat) in self.seats.iter().enumerate() {
                offer(sidecar.can_attend(index, seat).then_some(0), Step::SidecarAttends(link, index));
            }
        }
        next_due
    }

    fn take(&mut self, step: Step) {
        self.trace(&step);
        let Self { now, rng, laptop, links, sidecars, seats, users, .. } = self;
        let now = *now;
        laptop.memory.is_full = now < self.host_full_until;
        match step {
            Step::User(index) => laptop.post(now, users[index].act(&laptop.views[&seats[index].id], rng)),
            Step::HostWakes => {}
            Step::HostReaches if now < self.unreachable_until => laptop.reached(now, None),
            Step::HostReaches => {
                laptop.reached(now, Some(links.len()));
                sidecars.push(Some(Sidecar::new(links.len() as u64, seats, now)));
                links.push(Link::default());
            }
            Step::HostReads => laptop.read(now, links, rng),
            Step::SidecarReads(link) => sidecars[link].as_mut().unwrap().read(now, &mut links[link], seats, rng),
            Step::SidecarWrites(link) => {
                sidecars[link].as_mut().unwrap().write(now, &mut links[link], seats);
                if sidecars[link].take_if(|sidecar| sidecar.is_over(now)).is_some() {
                    links[link].close(rng);
                }
            }
            Step::SidecarAttends(link, index) => {
                sidecars[link].as_mut().unwrap().attend(now, index, &mut seats[index], rng);
            }
            Step::Keeper(index) => seats[index].step(now, now < self.box_full_until, rng),
        }
        if matches!(step, Step::HostWakes | Step::HostReaches | Step::HostReads) {
            laptop.advance(now, links, rng);
        }
        for (id, delivery) in std::mem::take(&mut self.laptop.deliveries) {
            self.trace(&(&id, &delivery));
            self.users.iter_mut().for_each(|user| user.hear(&id, &delivery));
        }
    }

    /// With no step to take: whether time would bring only heartbeats.
    fn is_quiet(&self) -> bool {
        let Laptop { station, link, asleep_until, .. } = &self.laptop;
        *asleep_until <= self.now
            && station.link.is_up()
            && link.as_ref().is_some_and(|(link, _)| self.links[*link].condition == Condition::Open)
            && station.parcels().is_empty()
            && station.mirror.trouble.is_none()
            && self.seats.iter().flat_map(|seat| &seat.keeper).all(Keeper::is_quiet)
    }
}
