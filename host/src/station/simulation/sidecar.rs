//! The far end of one link. One that its host has given up on may go on for a while.

use std::collections::{BTreeMap, VecDeque};

use drover_protocol::command::{Reply, Request};
use drover_protocol::frame::{Frame, NoNote};
use drover_protocol::mux::{Control, WINDOW};
use drover_protocol::sidecar::{Cursor, HEARTBEAT_MS, Hello, SidecarCommand, SidecarNote, Watching};
use drover_protocol::{Millis, PROTOCOL_VERSION, json};
use drover_sidecar::Relay;
use drover_sidecar::session::Client;
use drover_sidecar::store::journal::CatchUp;
use fastrand::Rng;

use super::keeper::{Seat, disk_full};
use super::link::{Condition, End, Link, read_some};

const ABANDONED_MS: Millis = 60_000;

#[derive(Default)]
pub struct Sidecar {
    client: Client,
    end: End,
    relay: Relay,
    attendants: Vec<Attendant>,
    /// The `watch` command, until every session is listed.
    roll_call: Option<(String, BTreeMap<String, u64>)>,
    has_output: bool,
    has_ended: bool,
    heard_at: Millis,
    beat_at: Millis,
}

#[derive(Default)]
struct Attendant {
    /// With whether the host wants the summary in any case.
    unannounced: Option<(Cursor, bool)>,
    commands: VecDeque<Request>,
    /// The keeper that has the first command.
    sent_to: Option<u32>,
    revision: u32,
    is_troubled: bool,
}

impl Sidecar {
    pub fn new(client: Client, seats: &[Seat], now: Millis) -> Self {
        let attendant = |seat: &Seat| Attendant { revision: seat.revision, ..Attendant::default() };
        let attendants = seats.iter().map(attendant).collect();
        let mut sidecar = Self { client, attendants, has_output: true, heard_at: now, beat_at: now, ..Self::default() };
        let (version, machine, agents) = Default::default();
        let hello = Hello { protocol: PROTOCOL_VERSION, version, pid: 1, machine, agents, window: WINDOW };
        sidecar.end.mux.send_now(&json::line(&SidecarNote::Hello(hello)));
        sidecar
    }

    pub fn is_over(&self, now: Millis) -> bool {
        let owes_nothing = || self.attendants.iter().all(|attendant| attendant.commands.is_empty());
        now > self.heard_at + ABANDONED_MS || self.has_ended && owes_nothing()
    }

    pub fn can_read(&self, link: &Link) -> bool {
        !self.has_ended && (!link.to_box.is_empty() || link.condition == Condition::Closed)
    }

    pub fn read(&mut self, now: Millis, link: &mut Link, seats: &[Seat], rng: &mut Rng) {
        if link.to_box.is_empty() {
            self.has_ended = true;
            self.end.lines.finish();
        }
        read_some(&mut link.to_box, &mut self.end.lines, rng);
        while let Some(frame) = self.end.take::<NoNote>() {
            match frame {
                Frame::Request(request) => self.command(request, seats),
                _ => assert!(self.has_ended, "the host sent {frame:?}"),
            }
        }
        self.end.mux.grant();
        (self.heard_at, self.has_output) = (now, true);
    }

    fn command(&mut self, request: Request, seats: &[Seat]) {
        let session_id = match SidecarCommand::parse(&request).unwrap() {
            SidecarCommand::Watch(watch) => {
                self.end.mux.open_window(watch.window.unwrap());
                for (attendant, seat) in self.attendants.iter_mut().zip(seats) {
                    let cursor = watch.after.get(&seat.id).copied().unwrap_or_default();
                    attendant.unannounced = Some((cursor, watch.announce.contains(&seat.id)));
                }
                return self.roll_call = Some((request.id, BTreeMap::new()));
            }
            SidecarCommand::Prompt(prompt) => prompt.session_id,
            SidecarCommand::Answer(answer) => answer.session_id,
            SidecarCommand::Interrupt(interrupt) => interrupt.session_id,
            SidecarCommand::Resume(resume) => resume.session_id,
            command => panic!("nobody sent {command:?}"),
        };
        self.attendants[seats.iter().position(|seat| seat.id == session_id).unwrap()].commands.push_back(request);
    }

    pub fn write_due(&self) -> Millis {
        if self.has_output { 0 } else { self.beat_at + HEARTBEAT_MS }
    }

    pub fn write(&mut self, now: Millis, link: &mut Link, seats: &[Seat]) {
        if now >= self.beat_at + HEARTBEAT_MS {
            self.beat_at = now;
            self.end.mux.send_now(&json::line(&Control::Heartbeat));
        }
        self.relay.fill(&mut self.end.mux, |id| Ok(seats.iter().find(|seat| seat.id == id).unwrap().read_journal()));
        self.has_output = self.end.write(link.condition, &mut link.to_host);
    }

    pub fn can_attend(&self, index: usize, seat: &Seat) -> bool {
        let attendant = &self.attendants[index];
        attendant.unannounced.is_some()
            || attendant.revision != seat.revision
            || !attendant.commands.is_empty() && !attendant.is_waiting_on(seat)
            || seat.replies.iter().any(|(client, _)| *client == self.client)
    }

    pub fn attend(&mut self, now: Millis, index: usize, seat: &mut Seat, rng: &mut Rng) {
        let (attendant, mux) = (&mut self.attendants[index], &mut self.end.mux);
        if !seat.is_at_rest {
            seat.keeper(now, rng);
        }
        let is_troubled = seat.keeper.as_ref().is_some_and(|keeper| keeper.retry_at.is_some());
        if std::mem::replace(&mut attendant.is_troubled, is_troubled) != is_troubled {
            let error = is_troubled.then(disk_full);
            mux.send("", json::line(&SidecarNote::Trouble { session_id: seat.id.clone(), error }));
        }
        (attendant.revision, self.has_output) = (seat.revision, true);
        self.relay.grew(&seat.id);
        if let Some((cursor, wants_summary)) = attendant.unannounced.take() {
            return self.announce(cursor, wants_summary, seat);
        }
        let reply = seat.replies.extract_if(.., |(client, _)| *client == self.client).next();
        if let Some((_, reply)) = reply {
            mux.send("", json::line(&reply));
            attendant.commands.pop_front();
            attendant.sent_to = None;
        } else if let Some(request) = attendant.commands.front().filter(|_| !attendant.is_waiting_on(seat)) {
            seat.keeper(now, rng).inbox.push_back((self.client, request.clone()));
            attendant.sent_to = Some(seat.keepers_started);
        }
    }

    fn announce(&mut self, cursor: Cursor, wants_summary: bool, seat: &Seat) {
        let CatchUp { from, last_seq, has_news } = seat.read_journal().catch_up(cursor).unwrap();
        if has_news || wants_summary {
            let summary = seat.load().stored.ledger.summary;
            self.end.mux.send(&seat.id, json::line(&SidecarNote::Session { summary, after: from.seq }));
        }
        self.relay.begin(&seat.id, from.offset);
        self.roll_call.as_mut().unwrap().1.insert(seat.id.clone(), last_seq);
        if let Some((id, sessions)) = self.roll_call.take_if(|(_, listed)| listed.len() == self.attendants.len()) {
            self.end.mux.send("", json::line(&Reply::new(&id, Ok(Watching { sessions }))));
        }
    }
}

impl Attendant {
    fn is_waiting_on(&self, seat: &Seat) -> bool {
        seat.keeper.is_some() && self.sent_to == Some(seat.keepers_started)
    }
}
