//! The host: a station that is woken only by input and by its own deadlines.

use std::collections::BTreeMap;

use drover_protocol::frame::{Frame, NoNote};
use drover_protocol::host::SessionView;
use drover_protocol::sidecar::Cursor;
use drover_protocol::{Code, Error, Millis};
use fastrand::Rng;

use super::link::{Condition, End, Link, read_some};
use super::memory::Memory;
use crate::station::{Delivery, Letter, News, Parcel, Station};

const NOTICES_SILENCE_WITHIN_MS: Millis = 15_000;

#[derive(Default)]
pub struct Laptop {
    pub station: Station,
    pub memory: Memory,
    /// As subscribers were last told.
    pub views: BTreeMap<String, SessionView>,
    pub deliveries: Vec<(String, Delivery)>,
    /// Which link it has, and its end of that.
    pub link: Option<(usize, End)>,
    /// When the running try at a link ends.
    pub reaches_at: Option<Millis>,
    pub asleep_until: Millis,
    pub wakes_at: Option<Millis>,
    heard_at: Millis,
    strays: Vec<Letter>,
}

impl Laptop {
    /// A new process, with only what the disk holds.
    pub fn start(memory: Memory, now: Millis) -> Self {
        let mut strays: Vec<Letter> = memory.outbox.values().cloned().collect();
        strays.sort_by_key(|letter| letter.order);
        let mut station = Station::new("box");
        for row in memory.rows().into_values() {
            let received = match row.lines.last().map(|line| Frame::<NoNote>::parse(line.trim_ascii_end())) {
                Some(Frame::Event(last)) => Cursor { seq: last.seq, at: Some(last.at) },
                _ => Cursor::default(),
            };
            station.mirror.restore(row.summary.expect("events are stored without their session").clone(), received);
        }
        let views = station.mirror.sessions.keys().map(|id| (id.clone(), station.view(id).unwrap())).collect();
        let mut laptop = Self { station, memory, views, strays, wakes_at: Some(0), ..Self::default() };
        laptop.take_up_strays(now);
        laptop
    }

    fn take_up_strays(&mut self, now: Millis) {
        for letter in std::mem::take(&mut self.strays) {
            if self.station.mirror.sessions.contains_key(&letter.session_id) {
                self.station.post(now, Parcel::from_outbox(letter));
            } else {
                self.strays.push(letter);
            }
        }
    }

    pub fn post(&mut self, now: Millis, parcel: Parcel) {
        self.station.post(now, parcel);
        self.wakes_at = Some(0);
    }

    /// `link` is None if the box could not be reached.
    pub fn reached(&mut self, now: Millis, link: Option<usize>) {
        (self.reaches_at, self.link, self.heard_at) = (None, link.map(|link| (link, End::default())), now);
        match link {
            Some(_) => self.station.link.opened(now),
            None => self.station.lost(now, Error::new(Code::Unreachable, "no answer")),
        }
    }

    pub fn hang_up(&mut self, links: &mut [Link], rng: &mut Rng) {
        if let Some((link, _)) = self.link.take() {
            links[link].close(rng);
        }
    }

    fn lose(&mut self, now: Millis, links: &mut [Link], rng: &mut Rng) {
        self.hang_up(links, rng);
        self.station.lost(now, Error::new(Code::Unreachable, "the link ended"));
    }

    pub fn can_read(&self, links: &[Link]) -> bool {
        let link = self.link.as_ref().map(|(link, _)| &links[*link]);
        link.is_some_and(|link| !link.to_host.is_empty() || link.condition == Condition::Closed)
    }

    pub fn read(&mut self, now: Millis, links: &mut [Link], rng: &mut Rng) {
        let Some((link, end)) = &mut self.link else { return };
        if links[*link].to_host.is_empty() {
            return self.lose(now, links, rng);
        }
        read_some(&mut links[*link].to_host, &mut end.lines, rng);
        while let Some(frame) = end.take() {
            assert!(!matches!(frame, Frame::Unreadable(_)), "the sidecar sent {frame:?}");
            self.station.receive(now, frame, &mut end.mux, |_| false);
        }
        self.station.link.heard(now);
        self.heard_at = now;
    }

    pub fn advance(&mut self, now: Millis, links: &mut [Link], rng: &mut Rng) {
        let is_in_time = now <= self.heard_at.max(self.asleep_until) + NOTICES_SILENCE_WITHIN_MS;
        assert!(self.link.is_none() || is_in_time, "a silent link went unnoticed");
        if self.station.link.is_silent(now) {
            self.lose(now, links, rng);
        }
        if self.station.link.is_try_due(now) {
            self.station.link.begin_try(now);
            self.reaches_at = Some(now + rng.u64(..20));
        }
        self.take_up_strays(now);
        for news in self.station.advance(now, &mut self.memory, self.link.as_mut().map(|(_, end)| &mut end.mux)) {
            match news {
                News::Changed(id) => drop(self.views.insert(id.clone(), self.station.view(&id).unwrap())),
                News::Delivery(id, delivery) => self.deliveries.push((id, delivery)),
                News::Grew(_) | News::Cut(..) => {}
            }
        }
        if let Some((link, end)) = &mut self.link {
            while end.write(links[*link].condition, &mut links[*link].to_box) {}
        }
        self.wakes_at = self.station.deadline(now);
    }
}
