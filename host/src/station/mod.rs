//! The host's logic for one machine, with no sockets and no clock: the link's state, the mirror of
//! its journals, and the commands on their way to it.

mod courier;
mod link_state;
mod mirror;
#[cfg(test)]
mod simulation;
mod storage;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use drover_protocol::command::{Command, Reply, Request};
use drover_protocol::frame::Frame;
use drover_protocol::mux::{Control, Mux, WINDOW};
use drover_protocol::sidecar::{Hello, SidecarNote, Watch, Watching};
use drover_protocol::{Code, Error, Millis, json};
use drover_system::clock;

use self::courier::Courier;
pub use self::courier::{Delivery, Parcel};
use self::link_state::LinkState;
pub use self::link_state::next_beat;
use self::mirror::{Gap, Mirror};
pub use self::storage::{Letter, Storage, Stored, Write, copy_events};

/// How soon a write that failed is tried again.
const WRITE_RETRY_MS: Millis = 250;

const WATCH_ID: &str = "watch";

/// Of the commands that mend a journal. Nobody waits for their replies.
pub const MENDING_ID: &str = "mending";

#[derive(Debug, Clone, PartialEq)]
pub enum News {
    /// The session looks different, or is gone.
    Changed(String),
    /// More of the session's events can be read.
    Grew(String),
    /// The session's events after this one are no longer stored.
    Cut(String, u64),
    Delivery(String, Delivery),
}

/// A new link, until every session on the machine is accounted for.
#[derive(Debug, Default)]
struct RollCall {
    /// The cursors that `watch` named.
    known: BTreeMap<String, u64>,
    /// The sessions that `watch` asked to have announced in any case.
    awaited: BTreeSet<String>,
    /// The reply to `watch`, which may overtake the announcements.
    listed: Option<BTreeMap<String, u64>>,
    announced: HashSet<String>,
}

#[derive(Debug, Default)]
pub struct Station {
    pub name: String,
    pub link: LinkState,
    pub mirror: Mirror,
    courier: Courier,
    roll_call: Option<RollCall>,
    news: Vec<News>,
}

impl Station {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub fn parcels(&self) -> &[Parcel] {
        self.courier.parcels()
    }

    /// A command with an id that is under way joins that one.
    pub fn post(&mut self, now: Millis, parcel: Parcel) {
        self.mirror.update(&parcel.session_id, |_| {});
        self.courier.post(now, parcel, &self.link, &mut self.news);
        self.link.hurry();
    }

    fn greeted(&mut self, hello: &Hello, mux: &mut Mux) {
        let after: BTreeMap<_, _> =
            self.mirror.sessions.iter().map(|(id, session)| (id.clone(), session.received)).collect();
        let known = after.iter().map(|(id, cursor)| (id.clone(), cursor.seq)).collect();
        // A summary that is ahead of its events may tell of some that a power cut has since taken.
        let ahead = self.mirror.sessions.iter().filter(|(_, session)| session.summary.last_seq > session.received.seq);
        let announce: BTreeSet<_> = ahead.map(|(id, _)| id.clone()).collect();
        self.roll_call = Some(RollCall { known, awaited: announce.clone(), ..RollCall::default() });
        self.mirror.sessions.values_mut().for_each(|session| (session.trouble, session.gap) = (None, Gap::None));
        mux.open_window(hello.window);
        mux.send("", Watch { after, announce, window: Some(WINDOW) }.line(WATCH_ID));
    }

    /// `is_foreign` says whether a session is another machine's, which this one can't speak for.
    pub fn receive(
        &mut self,
        now: Millis,
        frame: Frame<SidecarNote>,
        mux: &mut Mux,
        is_foreign: impl Fn(&str) -> bool,
    ) {
        match frame {
            Frame::Note(SidecarNote::Hello(hello)) => self.greeted(&hello, mux),
            Frame::Event(event) => {
                if let Some(check) = self.mirror.append(event) {
                    mux.send("", check.line(MENDING_ID));
                }
            }
            Frame::Note(SidecarNote::Session { summary, after }) => {
                self.roll_call.iter_mut().for_each(|call| call.announced.extend([summary.id.clone()]));
                if clock::is_id(&summary.id) && !is_foreign(&summary.id) {
                    self.mirror.announce(summary, after);
                }
            }
            Frame::Note(SidecarNote::Removed { session_id }) => self.mirror.remove(&session_id),
            Frame::Note(SidecarNote::Trouble { session_id, error: Some(Error { code: Code::UnknownSession, .. }) }) => {
                self.mirror.update(&session_id, |session| (session.is_missing, session.trouble) = (true, None));
            }
            Frame::Note(SidecarNote::Trouble { session_id, error }) => {
                self.mirror.update(&session_id, |session| session.trouble = error);
            }
            Frame::Reply(reply) if reply.id.as_deref() == Some(WATCH_ID) => {
                if let Some(call) = &mut self.roll_call {
                    call.listed = reply.into_result::<Watching>().ok().map(|watching| watching.sessions);
                }
            }
            Frame::Reply(reply) => self.courier.replied(now, reply),
            Frame::Request(request) => mux.send("", refusal_of(&request)),
            Frame::Note(SidecarNote::Damaged { .. } | SidecarNote::Later) | Frame::Unreadable(_) => {}
        }
    }

    fn finish_roll_call(&mut self, now: Millis) {
        let is_complete = |call: &mut RollCall| {
            let is_heard = |(id, seq): (&String, &u64)| {
                call.announced.contains(id) || call.known.get(id) == Some(seq) && !call.awaited.contains(id)
            };
            call.listed.as_ref().is_some_and(|listed| listed.iter().all(is_heard))
        };
        let Some(RollCall { known, listed: Some(listed), .. }) = self.roll_call.take_if(is_complete) else { return };
        for id in known.keys() {
            self.mirror.update(id, |session| session.is_missing = !listed.contains_key(id));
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
        self.roll_call = None;
        self.courier.lost(now, was_up);
        self.link.lost(now, error);
    }

    /// Does all that is due. Call it after each of the above, and at the [`Self::deadline`].
    pub fn advance(&mut self, now: Millis, storage: &mut impl Storage, mux: Option<&mut Mux>) -> Vec<News> {
        self.finish_roll_call(now);
        self.mirror.commit(now, &self.name, storage, &mut self.news);
        let unreachable = (!self.link.is_up()).then(|| self.unreachable());
        self.courier.settle(now, unreachable.as_ref(), &mut self.mirror, storage, &mut self.news);
        self.mirror.commit(now, &self.name, storage, &mut self.news);
        if let Some(mux) = mux {
            // Without credit the machine sends no more, and its journals hold the rest.
            if self.mirror.trouble.is_none() {
                mux.grant();
            }
            if self.link.is_up() {
                self.courier.send(now, mux);
            }
            if self.link.take_heartbeat(now) {
                mux.send_now(&json::line(&Control::Heartbeat));
            }
        }
        // Whoever hears of a delivery finds its effect in the views.
        let changed = self.mirror.take_changed().into_iter().map(News::Changed);
        changed.chain(self.news.drain(..)).collect()
    }

    pub fn deadline(&self, now: Millis) -> Option<Millis> {
        let write_retry = self.mirror.trouble.as_ref().map(|_| now + WRITE_RETRY_MS);
        [self.link.deadline(), self.courier.deadline(now, self.link.is_up()), write_retry, self.mirror.write_due]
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
