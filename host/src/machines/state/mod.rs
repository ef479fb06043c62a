//! The host's logic for one machine, with no sockets and no clock: the link's state, the mirror of
//! its journals, and the commands on their way to it.

mod command_queue;
mod link_state;
mod mirror;
mod unwritten;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use drover_protocol::format::json;
use drover_protocol::host::Allocation;
use drover_protocol::ids::{CommandId, MachineName, SessionId};
use drover_protocol::sidecar::{ChangeQueue, DEFLATE, Hello, SidecarNote, Watch, Watching};
use drover_protocol::wire::command::{Command, Reply, Request};
use drover_protocol::wire::frame::Frame;
use drover_protocol::wire::mux::{Control, Mux, WINDOW};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock::is_id;

use self::command_queue::CommandQueue;
pub use self::command_queue::{Delivery, PendingCommand};
use self::link_state::LinkState;
pub use self::link_state::next_heartbeat;
pub use self::mirror::Mirrored;
use self::mirror::{Gap, Mirror};
pub use self::unwritten::Next;
use crate::store::Storage;

/// How soon a write that failed is tried again.
const WRITE_RETRY_MS: Millis = 250;

const WATCH_ID: &str = "watch";

/// The id of the commands that mend a journal. Nobody waits for their replies.
pub const MENDING_ID: &str = "mending";

#[derive(Debug, Clone, PartialEq)]
pub enum MachineEvent {
    /// The session looks different, or is gone.
    Changed(SessionId),
    /// More of the session's events can be read.
    Grew(SessionId),
    /// So many more bytes of them are stored.
    Stored(SessionId, usize),
    /// The session's events after this one are no longer stored.
    Cut(SessionId, u64),
    Delivery(CommandId, Delivery),
}

/// A new link, until every session on the machine is accounted for.
#[derive(Debug, Default)]
struct Handshake {
    /// The cursors that `watch` named.
    known: BTreeMap<String, u64>,
    /// The sessions that `watch` asked to have announced in any case.
    awaited: BTreeSet<String>,
    /// The reply to `watch`, which may overtake the announcements.
    listed: Option<BTreeMap<String, u64>>,
    announced: HashSet<String>,
}

#[derive(Debug)]
pub struct MachineState {
    pub name: MachineName,
    pub link: LinkState,
    pub mirror: Mirror,
    /// For a machine on demand.
    pub allocation: Option<Allocation>,
    /// For the next `watch`.
    pub fences: BTreeMap<String, u64>,
    pub wants_compression: bool,
    queue: CommandQueue,
    handshake: Option<Handshake>,
    events: Vec<MachineEvent>,
}

impl MachineState {
    pub fn new(name: MachineName) -> Self {
        Self {
            name,
            link: LinkState::default(),
            mirror: Mirror::default(),
            allocation: None,
            fences: BTreeMap::new(),
            wants_compression: false,
            queue: CommandQueue::default(),
            handshake: None,
            events: Vec::new(),
        }
    }

    pub fn pending(&self) -> &[PendingCommand] {
        self.queue.pending()
    }

    /// A command whose id is pending already is not sent twice.
    pub fn post(&mut self, now: Millis, command: PendingCommand) {
        if let Some(session_id) = &command.session_id {
            self.mirror.update(session_id, |_| {});
        }
        self.queue.post(now, command, &self.link, &mut self.events);
        self.link.skip_backoff();
    }

    /// Takes out the prompts and answers for a session that has been rescued from here.
    pub fn take_outbox_of(&mut self, session_id: &SessionId) -> Vec<PendingCommand> {
        self.queue.take_outbox_of(session_id)
    }

    /// Returns the command that is still to be posted, if the machine has to make the change too.
    pub fn change_prompts(
        &mut self,
        id: &CommandId,
        wanted: ChangeQueue,
        storage: &mut impl Storage,
    ) -> Result<Option<PendingCommand>> {
        self.mirror.update(&SessionId::new(&wanted.session_id), |_| {});
        self.queue.change_prompts(id, wanted, storage, &mut self.events)
    }

    fn greeted(&mut self, hello: &Hello, mux: &mut Mux) {
        let after: BTreeMap<_, _> =
            self.mirror.sessions.iter().map(|(id, session)| (id.to_string(), session.received)).collect();
        let known = after.iter().map(|(id, cursor)| (id.clone(), cursor.seq)).collect();
        // A summary that is ahead of its events may tell of some that a power cut has since taken.
        let ahead = self.mirror.sessions.iter().filter(|(_, session)| session.summary.last_seq > session.received.seq);
        let announce: BTreeSet<_> = ahead.map(|(id, _)| id.to_string()).collect();
        self.handshake = Some(Handshake { known, awaited: announce.clone(), ..Handshake::default() });
        for session in self.mirror.sessions.values_mut() {
            session.trouble = None;
            session.gap = Gap::None;
        }
        mux.open_window(hello.window);
        mux.give_long_events_in_parts();
        let (fences, compression) = (self.fences.clone(), self.wants_compression.then(|| DEFLATE.to_owned()));
        mux.send("", Watch { after, announce, window: Some(WINDOW), fences, compression }.line(WATCH_ID));
    }

    fn receive_parts(&mut self, mux: &mut Mux) {
        for check in mux.take_parts().into_iter().filter_map(|part| self.mirror.append_part(part)) {
            mux.send("", check.line(MENDING_ID));
        }
    }

    /// `is_foreign` says that the frame announces a session of another machine, which is then ignored.
    pub fn receive(&mut self, now: Millis, frame: Frame<SidecarNote>, mux: &mut Mux, is_foreign: bool) {
        self.receive_parts(mux);
        match frame {
            Frame::Note(SidecarNote::Hello(hello)) => self.greeted(&hello, mux),
            Frame::Event(event) => {
                if let Some(check) = self.mirror.append(event) {
                    mux.send("", check.line(MENDING_ID));
                }
            }
            Frame::Note(SidecarNote::Session { summary, after }) => {
                if let Some(handshake) = &mut self.handshake {
                    handshake.announced.insert(summary.id.clone());
                }
                if is_id(&summary.id) && !is_foreign {
                    self.mirror.announce(summary, after);
                }
            }
            Frame::Note(SidecarNote::Removed { session_id }) => self.mirror.remove(&SessionId::new(session_id)),
            Frame::Note(SidecarNote::Trouble { session_id, error: Some(Error { code: Code::UnknownSession, .. }) }) => {
                self.mirror.update(&SessionId::new(session_id), |session| {
                    session.is_missing = true;
                    session.trouble = None;
                });
            }
            Frame::Note(SidecarNote::Trouble { session_id, error }) => {
                self.mirror.update(&SessionId::new(session_id), |session| session.trouble = error);
            }
            Frame::Reply(reply) if reply.id.as_deref() == Some(WATCH_ID) => {
                if let Some(handshake) = &mut self.handshake {
                    handshake.listed = reply.into_result::<Watching>().ok().map(|watching| watching.sessions);
                }
            }
            Frame::Reply(reply) => self.queue.replied(now, reply),
            Frame::Request(request) => mux.send("", refusal_of(&request)),
            Frame::Note(SidecarNote::Damaged { .. } | SidecarNote::Later) | Frame::Unreadable(_) => {}
        }
    }

    fn finish_handshake(&mut self, now: Millis) {
        let is_complete = |handshake: &mut Handshake| {
            let is_heard = |(id, seq): (&String, &u64)| {
                handshake.announced.contains(id)
                    || handshake.known.get(id) == Some(seq) && !handshake.awaited.contains(id)
            };
            handshake.listed.as_ref().is_some_and(|listed| listed.iter().all(is_heard))
        };
        let Some(Handshake { known, listed: Some(listed), .. }) = self.handshake.take_if(is_complete) else { return };
        for id in known.keys() {
            self.mirror.update(&SessionId::new(id), |session| session.is_missing = !listed.contains_key(id));
        }
        self.link.came_up(now);
        self.mirror.touch_all();
    }

    /// The link ended, or a try at one failed.
    pub fn lost(&mut self, now: Millis, error: Error) {
        let was_up = self.link.is_up();
        if was_up {
            self.mirror.touch_all();
        }
        self.handshake = None;
        self.queue.lost(now, was_up);
        self.link.lost(now, error);
        // Nobody watches the scheduler's queue any more.
        self.allocation.take_if(|it| matches!(it, Allocation::Pending { .. }));
        if self.allocation == Some(Allocation::Released) {
            self.link.rest();
        }
    }

    /// Does all that is due. Call it after each of the above, and at the [`Self::deadline`].
    pub fn advance(&mut self, now: Millis, storage: &mut impl Storage, mut mux: Option<&mut Mux>) -> Vec<MachineEvent> {
        if let Some(mux) = &mut mux {
            self.receive_parts(mux);
        }
        self.finish_handshake(now);
        self.mirror.commit(now, &self.name, storage, &mut self.events);
        let unreachable = (!self.link.is_up()).then(|| self.unreachable());
        self.queue.advance(now, unreachable.as_ref(), &mut self.mirror, storage, &mut self.events);
        self.mirror.commit(now, &self.name, storage, &mut self.events);
        if let Some(mux) = mux {
            // Without credit the machine sends no more, and its journals hold the rest.
            if self.mirror.unwritten.has_room() {
                mux.grant();
            }
            if self.link.is_up() {
                self.queue.send(now, mux);
            }
            if self.link.take_heartbeat(now) {
                mux.send_now(&json::line(&Control::Heartbeat));
            }
        }
        // Changes come first, so that whoever hears of a delivery finds its effect in the views.
        let changed = self.mirror.take_changed().into_iter().map(MachineEvent::Changed);
        changed.chain(self.events.drain(..)).collect()
    }

    pub fn deadline(&self, now: Millis) -> Option<Millis> {
        let write_retry = self.mirror.trouble().map(|_| now + WRITE_RETRY_MS);
        [self.link.deadline(), self.queue.deadline(now, self.link.is_up()), write_retry, self.mirror.unwritten.due]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn unreachable(&self) -> Error {
        let name = &self.name;
        let error = self.link.error().cloned();
        let error = error.unwrap_or_else(|| Error::new(Code::Unreachable, format!("{name} has not answered yet")));
        Error { hint: error.hint.or_else(|| Some(format!("drover doctor --on {name}"))), ..error }
    }
}

fn refusal_of(request: &Request) -> Vec<u8> {
    json::line(&Reply::refusal(Some(request.id.clone()), request.unknown()))
}
