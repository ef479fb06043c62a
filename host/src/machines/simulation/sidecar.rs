//! The far end of one link. One that its host has given up on may go on for a while.

use std::collections::{BTreeMap, VecDeque};

use drover_protocol::format::json;
use drover_protocol::sidecar::{Cursor, HEARTBEAT_MS, Hello, SidecarCommand, SidecarNote, Watching};
use drover_protocol::wire::command::{Reply, Request};
use drover_protocol::wire::frame::{Frame, NoNote};
use drover_protocol::wire::mux::{Control, WINDOW};
use drover_protocol::{Millis, PROTOCOL_VERSION};
use drover_sidecar::Relay;
use drover_sidecar::session::ClientId;
use drover_sidecar::store::journal::CatchUp;
use fastrand::Rng;

use super::keeper::{BoxSession, disk_full};
use super::link::{Condition, End, Link, read_some};

const ABANDONED_MS: Millis = 60_000;

#[derive(Default)]
pub struct Sidecar {
    client: ClientId,
    end: End,
    relay: Relay,
    supervisors: Vec<KeeperSupervisor>,
    /// The `watch` command, until every session is listed.
    handshake: Option<(String, BTreeMap<String, u64>)>,
    has_output: bool,
    has_ended: bool,
    heard_at: Millis,
    beat_at: Millis,
}

#[derive(Default)]
struct KeeperSupervisor {
    /// With whether the host wants the summary in any case.
    unannounced: Option<(Cursor, bool)>,
    commands: VecDeque<Request>,
    /// The keeper that has the first command.
    sent_to: Option<u32>,
    revision: u32,
    is_troubled: bool,
}

impl Sidecar {
    pub fn new(client: ClientId, sessions: &[BoxSession], now: Millis) -> Self {
        let supervisor =
            |session: &BoxSession| KeeperSupervisor { revision: session.revision, ..KeeperSupervisor::default() };
        let supervisors = sessions.iter().map(supervisor).collect();
        let mut sidecar =
            Self { client, supervisors, has_output: true, heard_at: now, beat_at: now, ..Self::default() };
        let (version, machine, agents) = Default::default();
        let hello = Hello { protocol: PROTOCOL_VERSION, version, pid: 1, machine, agents, window: WINDOW };
        sidecar.end.mux.send_now(&json::line(&SidecarNote::Hello(hello)));
        sidecar
    }

    pub fn is_over(&self, now: Millis) -> bool {
        let owes_nothing = || self.supervisors.iter().all(|supervisor| supervisor.commands.is_empty());
        now > self.heard_at + ABANDONED_MS || self.has_ended && owes_nothing()
    }

    pub fn can_read(&self, link: &Link) -> bool {
        !self.has_ended && (!link.to_box.is_empty() || link.condition == Condition::Closed)
    }

    pub fn read(&mut self, now: Millis, link: &mut Link, sessions: &[BoxSession], rng: &mut Rng) {
        if link.to_box.is_empty() {
            self.has_ended = true;
            self.end.lines.finish();
        }
        read_some(&mut link.to_box, &mut self.end.lines, rng);
        while let Some(frame) = self.end.take::<NoNote>() {
            match frame {
                Frame::Request(request) => self.command(request, sessions),
                _ => assert!(self.has_ended, "the host sent {frame:?}"),
            }
        }
        self.end.mux.grant();
        self.heard_at = now;
        self.has_output = true;
    }

    fn command(&mut self, request: Request, sessions: &[BoxSession]) {
        let session_id = match SidecarCommand::parse(&request).unwrap() {
            SidecarCommand::Watch(watch) => {
                self.end.mux.open_window(watch.window.unwrap());
                for (supervisor, session) in self.supervisors.iter_mut().zip(sessions) {
                    let cursor = watch.after.get(&session.id).copied().unwrap_or_default();
                    supervisor.unannounced = Some((cursor, watch.announce.contains(&session.id)));
                }
                return self.handshake = Some((request.id, BTreeMap::new()));
            }
            SidecarCommand::Prompt(prompt) => prompt.session_id,
            SidecarCommand::Answer(answer) => answer.session_id,
            SidecarCommand::Interrupt(interrupt) => interrupt.session_id,
            SidecarCommand::Resume(resume) => resume.session_id,
            command => panic!("nobody sent {command:?}"),
        };
        self.supervisors[sessions.iter().position(|session| session.id == session_id).unwrap()]
            .commands
            .push_back(request);
    }

    pub fn write_due(&self) -> Millis {
        if self.has_output { 0 } else { self.beat_at + HEARTBEAT_MS }
    }

    pub fn write(&mut self, now: Millis, link: &mut Link, sessions: &[BoxSession]) {
        if now >= self.beat_at + HEARTBEAT_MS {
            self.beat_at = now;
            self.end.mux.send_now(&json::line(&Control::Heartbeat));
        }
        self.relay
            .fill(&mut self.end.mux, |id| Ok(sessions.iter().find(|session| session.id == id).unwrap().read_journal()));
        self.has_output = self.end.write(link.condition, &mut link.to_host);
    }

    pub fn can_supervise(&self, index: usize, session: &BoxSession) -> bool {
        let supervisor = &self.supervisors[index];
        supervisor.unannounced.is_some()
            || supervisor.revision != session.revision
            || !supervisor.commands.is_empty() && !supervisor.is_waiting_on(session)
            || session.replies.iter().any(|(client, _)| *client == self.client)
    }

    pub fn supervise(&mut self, now: Millis, index: usize, session: &mut BoxSession, rng: &mut Rng) {
        let supervisor = &mut self.supervisors[index];
        let mux = &mut self.end.mux;
        if !session.is_at_rest {
            session.keeper(now, rng);
        }
        let is_troubled = session.keeper.as_ref().is_some_and(|keeper| keeper.retry_at.is_some());
        if std::mem::replace(&mut supervisor.is_troubled, is_troubled) != is_troubled {
            let error = is_troubled.then(disk_full);
            mux.send("", json::line(&SidecarNote::Trouble { session_id: session.id.clone(), error }));
        }
        supervisor.revision = session.revision;
        self.has_output = true;
        self.relay.grew(&session.id);
        if let Some((cursor, wants_summary)) = supervisor.unannounced.take() {
            return self.announce(cursor, wants_summary, session);
        }
        let reply = session.replies.extract_if(.., |(client, _)| *client == self.client).next();
        if let Some((_, reply)) = reply {
            mux.send("", json::line(&reply));
            supervisor.commands.pop_front();
            supervisor.sent_to = None;
        } else if let Some(request) = supervisor.commands.front().filter(|_| !supervisor.is_waiting_on(session)) {
            session.keeper(now, rng).inbox.push_back((self.client, request.clone()));
            supervisor.sent_to = Some(session.keepers_started);
        }
    }

    fn announce(&mut self, cursor: Cursor, wants_summary: bool, session: &BoxSession) {
        let CatchUp { from, last_seq, has_news } = session.read_journal().catch_up(cursor).unwrap();
        if has_news || wants_summary {
            let summary = session.load().stored.ledger.summary;
            self.end.mux.send(&session.id, json::line(&SidecarNote::Session { summary, after: from.seq }));
        }
        self.relay.begin(&session.id, from.offset);
        self.handshake.as_mut().unwrap().1.insert(session.id.clone(), last_seq);
        if let Some((id, sessions)) = self.handshake.take_if(|(_, listed)| listed.len() == self.supervisors.len()) {
            self.end.mux.send("", json::line(&Reply::new(&id, Ok(Watching { sessions }))));
        }
    }
}

impl KeeperSupervisor {
    fn is_waiting_on(&self, session: &BoxSession) -> bool {
        session.keeper.is_some() && self.sent_to == Some(session.keepers_started)
    }
}
