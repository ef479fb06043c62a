//! Follows sessions through any number of hosts: each event once, and every change of their views.

use std::collections::VecDeque;

use drover_protocol::host::{Change, HostNote, Log, SessionView, Subscribe};
use drover_protocol::wire::command::{Command, Done};
use drover_protocol::wire::frame::{Frame, RawEvent};
use drover_protocol::{Code, Error, Result};
use drover_system::duplex::Duplex;
use drover_system::home::Home;

use super::{connect, shut_down};

const LOG_ID: &str = "log";

pub enum Item {
    Event(RawEvent),
    View(Box<SessionView>),
    /// The last of the events that were asked for has come.
    End,
}

pub struct Feed {
    home: Home,
    session_ids: Vec<String>,
    /// The command that asks for the events that have not come yet.
    log: Option<Log>,
    link: Option<Duplex>,
    has_lost_a_host: bool,
    views: VecDeque<SessionView>,
}

impl Feed {
    pub fn of_views(home: &Home, session_ids: Vec<String>) -> Self {
        Self { home: home.clone(), session_ids, log: None, link: None, has_lost_a_host: false, views: VecDeque::new() }
    }

    /// `log` names its session by id.
    pub fn of_log(home: &Home, log: Log) -> Self {
        Self { log: Some(log.clone()), ..Self::of_views(home, vec![log.session]) }
    }

    pub fn after(home: &Home, session_id: &str, after: u64) -> Self {
        Self::of_log(home, Log { session: session_id.to_owned(), after, tail: None, follow: true })
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Item> {
        loop {
            if let Some(view) = self.views.pop_front() {
                return Ok(Item::View(Box::new(view)));
            }
            let Some(link) = &mut self.link else {
                self.link = Some(self.open().await?);
                continue;
            };
            match link.next::<HostNote>().await {
                Some(Frame::Event(event)) => {
                    if let Some(log) = &mut self.log {
                        log.after = event.seq;
                        log.tail = None;
                    }
                    return Ok(Item::Event(event));
                }
                Some(Frame::Note(note)) => self.note(note)?,
                Some(Frame::Reply(reply)) => {
                    reply.into_result::<Done>()?;
                    return if self.log.as_ref().is_some_and(|log| log.follow) {
                        Err(removed())
                    } else {
                        Ok(Item::End)
                    };
                }
                Some(Frame::Request(_) | Frame::Unreadable(_)) => {}
                None => {
                    self.link = None;
                    self.has_lost_a_host = true;
                }
            }
        }
    }

    async fn open(&self) -> Result<Duplex> {
        let mut link = connect(&self.home, self.has_lost_a_host).await?.link;
        link.mux.send("", Subscribe { only: Some(self.session_ids.clone()) }.line("subscribe"));
        if let Some(log) = &self.log {
            link.mux.send("", log.line(LOG_ID));
        }
        Ok(link)
    }

    fn note(&mut self, note: HostNote) -> Result<()> {
        match note {
            HostNote::Snapshot(snapshot) if snapshot.sessions.len() < self.session_ids.len() => return Err(removed()),
            HostNote::Snapshot(snapshot) => self.views.extend(snapshot.sessions),
            HostNote::Delta { change: Change::Session { session }, .. } => self.views.push_back(session),
            HostNote::Delta { change: Change::SessionRemoved { .. }, .. } => return Err(removed()),
            HostNote::Bye => return Err(shut_down()),
            _ => {}
        }
        Ok(())
    }
}

fn removed() -> Error {
    Error::new(Code::UnknownSession, "the session was removed")
}
