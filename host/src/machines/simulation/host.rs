//! The host: a machine's state that is woken only by input and by its own deadlines.

use std::collections::BTreeMap;

use drover_protocol::host::SessionView;
use drover_protocol::ids::{CommandId, MachineName, SessionId};
use drover_protocol::sidecar::Cursor;
use drover_protocol::wire::frame::{Frame, NoNote};
use drover_protocol::{Code, Error, Millis};
use fastrand::Rng;

use super::disk::Disk;
use super::link::{Condition, End, Link, read_some};
use crate::machines::state::{Delivery, MachineEvent, MachineState, PendingCommand};
use crate::store::OutboxEntry;

const NOTICES_SILENCE_WITHIN_MS: Millis = 15_000;

pub struct Host {
    pub state: MachineState,
    pub disk: Disk,
    /// As subscribers were last told.
    pub views: BTreeMap<SessionId, SessionView>,
    pub deliveries: Vec<(CommandId, Delivery)>,
    /// Which link it has, and its end of that.
    pub link: Option<(usize, End)>,
    /// When the running try at a link ends.
    pub connects_at: Option<Millis>,
    pub asleep_until: Millis,
    pub wakes_at: Option<Millis>,
    heard_at: Millis,
    unclaimed: Vec<OutboxEntry>,
}

impl Host {
    /// A new process, with only what the disk holds.
    pub fn start(mut disk: Disk, now: Millis) -> Self {
        disk.under_way = None;
        let mut unclaimed: Vec<OutboxEntry> = disk.outbox.values().cloned().collect();
        unclaimed.sort_by_key(|entry| entry.order);
        let mut state = MachineState::new(MachineName::new("box"));
        for row in disk.rows().into_values() {
            let received = match row.lines.last().map(|line| Frame::<NoNote>::parse(line.trim_ascii_end())) {
                Some(Frame::Event(last)) => Cursor { seq: last.seq, at: Some(last.at) },
                _ => Cursor::default(),
            };
            state.mirror.restore(row.summary(), received);
        }
        let views = state.mirror.sessions.keys().map(|id| (id.clone(), state.view(id).unwrap())).collect();
        let mut host = Self {
            state,
            disk,
            views,
            unclaimed,
            wakes_at: Some(0),
            deliveries: Vec::new(),
            link: None,
            connects_at: None,
            asleep_until: 0,
            heard_at: 0,
        };
        host.claim_outbox_entries(now);
        host
    }

    fn claim_outbox_entries(&mut self, now: Millis) {
        for entry in std::mem::take(&mut self.unclaimed) {
            if self.state.mirror.sessions.contains_key(&entry.session_id) {
                self.state.post(now, PendingCommand::from_outbox(entry));
            } else {
                self.unclaimed.push(entry);
            }
        }
    }

    pub fn post(&mut self, now: Millis, command: PendingCommand) {
        self.state.post(now, command);
        self.wakes_at = Some(0);
    }

    /// `link` is None if the box could not be reached.
    pub fn connected(&mut self, now: Millis, link: Option<usize>) {
        self.connects_at = None;
        self.link = link.map(|link| (link, End::default()));
        self.heard_at = now;
        match link {
            Some(_) => self.state.link.opened(now),
            None => self.state.lost(now, Error::new(Code::Unreachable, "no answer")),
        }
    }

    pub fn hang_up(&mut self, links: &mut [Link], rng: &mut Rng) {
        if let Some((link, _)) = self.link.take() {
            links[link].close(rng);
        }
    }

    fn lose(&mut self, now: Millis, links: &mut [Link], rng: &mut Rng) {
        self.hang_up(links, rng);
        self.state.lost(now, Error::new(Code::Unreachable, "the link ended"));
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
            self.state.receive(now, frame, &mut end.mux, false);
        }
        self.state.link.heard(now);
        self.heard_at = now;
    }

    pub fn advance(&mut self, now: Millis, links: &mut [Link], rng: &mut Rng) {
        let is_in_time = now <= self.heard_at.max(self.asleep_until) + NOTICES_SILENCE_WITHIN_MS;
        assert!(self.link.is_none() || is_in_time, "a silent link went unnoticed");
        if self.state.link.is_silent(now) {
            self.lose(now, links, rng);
        }
        if self.state.link.is_try_due(now) {
            self.state.link.begin_try(now);
            self.connects_at = Some(now + rng.u64(..20));
        }
        self.claim_outbox_entries(now);
        if rng.bool() {
            self.disk.finish_write();
        }
        self.disk.is_busy = rng.u8(..4) == 0;
        for event in self.state.advance(now, &mut self.disk, self.link.as_mut().map(|(_, end)| &mut end.mux)) {
            match event {
                MachineEvent::Changed(id) => drop(self.views.insert(id.clone(), self.state.view(&id).unwrap())),
                MachineEvent::Delivery(id, delivery) => self.deliveries.push((id, delivery)),
                MachineEvent::Grew(_) | MachineEvent::Stored(..) | MachineEvent::Cut(..) => {}
            }
        }
        if let Some((link, end)) = &mut self.link {
            while end.write(links[*link].condition, &mut links[*link].to_box) {}
        }
        self.wakes_at = if self.disk.under_way.is_some() { Some(now + 1) } else { self.state.deadline(now) };
    }
}
