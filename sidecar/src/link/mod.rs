//! The sidecar: the far end of one link. It holds no state of its own, so it may die at any time.

mod adoption;
mod context;
mod ephemeral_agent;
mod inquiry;
mod leftovers;
mod lost_settings;
mod mending;
mod one_shot;
mod peers;
mod ports;
pub mod probe;
mod query;
pub mod relay;
mod screens;
mod setup;
pub mod start;
mod supervisor;
mod terminals;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use drover_capabilities::builtin;
use drover_protocol::access::Guard;
use drover_protocol::broker::{Raise, Return};
use drover_protocol::command::{Command, Done, Reply, Request};
use drover_protocol::frame::{Frame, NoNote};
use drover_protocol::limits::MAX_LINE_BYTES;
use drover_protocol::mux::{Control, WINDOW};
use drover_protocol::sidecar::{self as wire, Cursor, HEARTBEAT_MS, Hello, Recorded, SidecarCommand, SidecarNote};
use drover_protocol::{Code, Error, PROTOCOL_VERSION, Result, json};
use drover_system::duplex::{Duplex, Pumped};
use drover_system::{clock, detached, identity, process};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};

pub use self::context::Context;
use self::peers::Peers;
use self::ports::Ports;
use self::relay::Relay;
use self::supervisor::{KeeperSupervisor, SupervisorEvent, SupervisorRequest};
use crate::machine::{binaries, detect, inspect, login};
use crate::session::NewSession;
use crate::store::{SessionFiles, Store};

/// A host that has been silent for this long has long since opened another link.
const HOST_SILENCE_TIMEOUT: Duration = Duration::from_secs(60);

/// Replies have a stream of their own, so that no journal's backlog delays them.
const REPLIES: &str = "";

/// Serves stdio until the host hangs up.
pub async fn serve(root: &Path, machine: drover_protocol::sidecar::Machine, as_login: bool) -> Result<()> {
    process::require_no_sandbox()?;
    process::raise_file_limit();
    let store = Store::open(root)?;
    let env = if as_login { login::env(&store.sockets).await } else { identity::env() };
    let mut link = Duplex::over_stdio().map_err(|cause| Error::io("use stdio", cause))?;
    let hello = Hello {
        protocol: PROTOCOL_VERSION,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        pid: std::process::id(),
        machine,
        agents: detect::known(builtin(), &env, &store.root),
        window: WINDOW,
    };
    link.mux.send_now(&json::line(&SidecarNote::Hello(hello)));
    let peers = Peers::join(&store.sockets);
    // The sidecar before this one may have died before it told the others.
    peers.notify();
    binaries::remove_unused();
    leftovers::end_all(&store).await;
    let (event_sender, events) = mpsc::channel(64);
    let sidecar = Sidecar {
        context: Arc::new(Context::new(store, env)),
        link,
        peers,
        relay: Relay::default(),
        supervisors: HashMap::new(),
        event_sender,
        tasks: JoinSet::new(),
        creations: JoinSet::new(),
        ports: Ports::default(),
        endless_tasks: JoinSet::new(),
        unanswered: 0,
        watch: None,
        awaited_copies: HashMap::new(),
        sessions_changed_at: None,
    };
    crate::lane::start_cleanup(&sidecar.context);
    sidecar.run(events).await;
    Ok(())
}

struct Sidecar {
    context: Arc<Context>,
    link: Duplex,
    peers: Peers,
    relay: Relay,
    supervisors: HashMap<String, mpsc::UnboundedSender<SupervisorRequest>>,
    event_sender: mpsc::Sender<(String, SupervisorEvent)>,
    /// Commands that concern no keeper, and take a while.
    tasks: JoinSet<Reply>,
    /// The same, for those that make a session.
    creations: JoinSet<Reply>,
    ports: Ports,
    /// These may wait for ever, so they are not owed a reply once the link has ended.
    endless_tasks: JoinSet<Reply>,
    /// Commands that are with supervisors.
    unanswered: usize,
    watch: Option<Watch>,
    /// By session id: the supervisors that wait for a `mend`.
    awaited_copies: HashMap<String, oneshot::Sender<String>>,
    /// The time of the sessions' folder at the last heartbeat.
    sessions_changed_at: Option<SystemTime>,
}

struct Watch {
    has_heartbeat: bool,
    /// The command, until it is answered.
    id: Option<String>,
    unannounced: HashSet<String>,
    sessions: BTreeMap<String, u64>,
}

impl Sidecar {
    async fn run(mut self, mut events: mpsc::Receiver<(String, SupervisorEvent)>) {
        let mut heartbeat = tokio::time::interval(Duration::from_millis(HEARTBEAT_MS));
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut heard_at = Instant::now();
        while !self.link.has_ended() || self.owes_replies() {
            let store = &self.context.store;
            self.relay.fill(&mut self.link.mux, |id| store.files(id).map_err(std::io::Error::other)?.read_journal());
            tokio::select! {
                pumped = self.link.pump() => match pumped {
                    Ok(Pumped::Wrote) => {}
                    Ok(Pumped::Read | Pumped::Ended) => {
                        heard_at = Instant::now();
                        self.read_commands();
                        // No host is left to handle_frame how they went, or to end them.
                        if self.link.has_ended() && self.watch.as_ref().is_some_and(|watch| watch.has_heartbeat) {
                            self.context.runners.end_all();
                        }
                    }
                    Err(_) => return,
                },
                Some((session_id, event)) = events.recv() => self.handle_event(&session_id, event),
                Some(Ok(reply)) = self.tasks.join_next() => self.link.send(reply.id.as_deref().unwrap_or(REPLIES), &reply),
                Some(Ok(reply)) = self.endless_tasks.join_next() => self.link.send(reply.id.as_deref().unwrap_or(REPLIES), &reply),
                Some(Ok(reply)) = self.creations.join_next() => {
                    self.peers.notify();
                    self.look_again();
                    self.link.send(REPLIES, &reply);
                }
                () = self.peers.notified() => self.look_again(),
                _ = heartbeat.tick(), if self.watch.as_ref().is_some_and(|watch| watch.has_heartbeat) => {
                    if heard_at.elapsed() > HOST_SILENCE_TIMEOUT {
                        return;
                    }
                    self.link.mux.send_now(&json::line(&Control::Heartbeat));
                    self.notice_deletions();
                    login::mend_ssh_agent(&self.context.store.sockets);
                }
            }
        }
        let _ = tokio::time::timeout(HOST_SILENCE_TIMEOUT, self.link.flush()).await;
    }

    fn notice_deletions(&mut self) {
        let store = self.context.store.clone();
        if self.peers.join_again() {
            detached::ask_to_listen(|keeper| keeper.folder.starts_with(&store.root));
            self.look_again();
        }
        let changed_at = store.root.join("sessions").metadata().and_then(|folder| folder.modified()).ok();
        if std::mem::replace(&mut self.sessions_changed_at, changed_at) != changed_at || changed_at.is_none() {
            let gone = self.supervisors.iter().filter(|(id, _)| store.files(id).is_ok_and(|files| !files.exists()));
            gone.for_each(|(_, supervisor)| drop(supervisor.send(SupervisorRequest::Look)));
        }
    }

    fn owes_replies(&self) -> bool {
        self.unanswered > 0
            || !self.tasks.is_empty()
            || !self.creations.is_empty()
            || self.watch.as_ref().is_some_and(|watch| watch.id.is_some())
    }

    fn read_commands(&mut self) {
        while let Some(frame) = self.link.take::<NoNote>() {
            let not_a_command = || Error::new(Code::BadRequest, "that line has no \"command\"");
            let refusal = match frame {
                Frame::Request(request) => {
                    let id = request.id.clone();
                    self.command(request).err().map(|error| Reply::refusal(Some(id), error))
                }
                Frame::Unreadable(refusal) => Some(refusal),
                Frame::Event(_) => Some(Reply::refusal(None, not_a_command())),
                Frame::Reply(_) => None,
            };
            refusal.iter().for_each(|refusal| self.link.send(REPLIES, refusal));
        }
        self.link.mux.grant();
    }

    fn command(&mut self, request: Request) -> Result<()> {
        let (id, context) = (request.id.clone(), Arc::clone(&self.context));
        let session_id = match SidecarCommand::parse(&request)? {
            SidecarCommand::Watch(watch) => return self.watch(id, watch),
            SidecarCommand::Start(start) => return self.start(&id, start),
            SidecarCommand::Tail(tail) => {
                let files = context.store.files(&tail.session_id)?;
                self.tasks.spawn_blocking(move || Reply::new(&id, read_tail(&files, tail.count)));
                return Ok(());
            }
            SidecarCommand::Mend(mend) => {
                if let Some(supervisor) = self.awaited_copies.remove(&mend.session_id) {
                    let _ = supervisor.send(mend.lines);
                }
                self.link.send(REPLIES, &Reply::new(&id, Ok(Done {})));
                return Ok(());
            }
            SidecarCommand::CheckJournal(check) => {
                self.order(context.store.files(&check.session_id)?, SupervisorRequest::Check(check.after));
                self.link.send(REPLIES, &Reply::new(&id, Ok(Done {})));
                return Ok(());
            }
            SidecarCommand::Agents(agents) => {
                let manifests = start::manifests_for(&agents)?;
                self.tasks.spawn(async move {
                    let env = agents.caller_env.as_ref().unwrap_or(&context.env);
                    Reply::new(&id, Ok(detect::probe(&manifests, env, &context.store.root).await))
                });
                return Ok(());
            }
            SidecarCommand::Inspect(_) => {
                self.tasks
                    .spawn(async move { Reply::new(&id, Ok(inspect::checks(&context.store, context.logout().await))) });
                return Ok(());
            }
            SidecarCommand::Prompt(wire::Prompt { session_id, .. })
            | SidecarCommand::Answer(wire::Answer { session_id, .. })
            | SidecarCommand::TakeBack(wire::TakeBack { session_id, .. })
            | SidecarCommand::Interrupt(wire::Interrupt { session_id })
            | SidecarCommand::Pause(wire::Pause { session_id })
            | SidecarCommand::Resume(wire::Resume { session_id, .. })
            | SidecarCommand::Stop(wire::Stop { session_id })
            | SidecarCommand::Set(wire::Set { session_id, .. })
            | SidecarCommand::Rewind(wire::Rewind { session_id, .. })
            | SidecarCommand::Undo(wire::Undo { session_id, .. })
            | SidecarCommand::Return(Return { session_id, .. })
            | SidecarCommand::Raise(Raise { session_id, .. })
            | SidecarCommand::Guard(Guard { session_id, .. })
            | SidecarCommand::Tell(wire::Tell { session_id, .. })
            | SidecarCommand::RecordDelivery(wire::RecordDelivery { session_id, .. })
            | SidecarCommand::Seal(wire::Seal { session_id, .. })
            | SidecarCommand::Unseal(wire::Unseal { session_id, .. })
            | SidecarCommand::Depart(wire::Depart { session_id, .. })
            | SidecarCommand::Remove(wire::Remove { session_id, .. }) => session_id,
            command @ (SidecarCommand::OpenPort(_)
            | SidecarCommand::ListenPort(_)
            | SidecarCommand::AcceptPort(_)
            | SidecarCommand::ReadPort(_)
            | SidecarCommand::WritePort(_)
            | SidecarCommand::ClosePort(_)) => {
                let call = self.ports.clone().carry_out(command);
                self.endless_tasks.spawn(async move { Reply::new(&id, call.await) });
                return Ok(());
            }
            SidecarCommand::RunJob(run) => {
                self.endless_tasks.spawn(async move { Reply::new(&id, crate::job::run(&context, run).await) });
                return Ok(());
            }
            command @ (SidecarCommand::Adopt(_)
            | SidecarCommand::Branch(_)
            | SidecarCommand::StartLane(_)
            | SidecarCommand::Handoff(_)
            | SidecarCommand::Restore(_)
            | SidecarCommand::Arrive(_)) => {
                self.creations
                    .spawn(async move { Reply::new(&id, inquiry::carry_out(command, &request, &context).await) });
                return Ok(());
            }
            command => {
                self.tasks.spawn(async move { Reply::new(&id, inquiry::carry_out(command, &request, &context).await) });
                return Ok(());
            }
        };
        self.forward(&session_id, request)
    }

    fn forward(&mut self, session_id: &str, request: Request) -> Result<()> {
        let files = self.context.store.files(session_id)?;
        // A session may have processes left when it has no files.
        let is_ending = [wire::Stop::NAME, wire::Remove::NAME, wire::Depart::NAME].contains(&request.command.as_str());
        if !is_ending && !files.exists() && !self.supervisors.contains_key(session_id) {
            return Err(files.unknown());
        }
        self.unanswered += 1;
        self.order(files, SupervisorRequest::Command(request));
        Ok(())
    }

    /// A session that is new to a watching host is announced first.
    fn order(&mut self, files: SessionFiles, order: SupervisorRequest) {
        let supervisor = self.supervisors.entry(files.id.clone()).or_insert_with(|| {
            let supervisor = KeeperSupervisor::spawn(files, Arc::clone(&self.context), self.event_sender.clone());
            if self.watch.is_some() {
                let _ = supervisor.send(SupervisorRequest::Announce { cursor: Cursor::default(), wants_summary: true });
            }
            supervisor
        });
        let _ = supervisor.send(order);
    }

    fn start(&mut self, id: &str, start: wire::Start) -> Result<()> {
        let files = self.context.store.files(&start.session_id)?;
        if !files.exists() {
            files.create(NewSession::empty(start::config_for(&start, &self.context)?, clock::now()))?;
            self.peers.notify();
        }
        let wire::Start { session_id, prompt, caller_env, .. } = start;
        let Some(words) = prompt else {
            self.order(files, SupervisorRequest::Look);
            self.link.send(REPLIES, &Reply::new(id, Ok(Recorded { seq: 1 })));
            return Ok(());
        };
        self.forward(&files.id, Request::new(id, &wire::Prompt { session_id, words, now: false, caller_env }))
    }

    fn watch(&mut self, id: String, watch: wire::Watch) -> Result<()> {
        if self.watch.is_some() {
            return Err(Error::new(Code::BadRequest, "this link is being watched already").hint("open another link"));
        }
        if let Some(window) = watch.window {
            self.link.mux.open_window(window);
        }
        let mut unannounced: HashSet<String> = self.context.store.session_ids().into_iter().collect();
        // What is left of a session that only the host knows of is ended, before the host hears that it is gone.
        unannounced.extend(watch.after.keys().filter(|id| clock::is_id(id)).cloned());
        for session_id in &unannounced {
            let cursor = watch.after.get(session_id).copied().unwrap_or_default();
            let order = SupervisorRequest::Announce { cursor, wants_summary: watch.announce.contains(session_id) };
            self.order(self.context.store.files(session_id)?, order);
        }
        self.watch =
            Some(Watch { has_heartbeat: watch.window.is_some(), id: Some(id), unannounced, sessions: BTreeMap::new() });
        self.announced("", None);
        Ok(())
    }

    /// Answers `watch` once every session has been announced, or has turned out to be gone.
    fn announced(&mut self, session_id: &str, last_seq: Option<u64>) {
        let Some(watch) = self.watch.as_mut().filter(|watch| watch.id.is_some()) else { return };
        watch.unannounced.remove(session_id);
        watch.sessions.extend(last_seq.map(|seq| (session_id.to_owned(), seq)));
        if let Some(id) = watch.id.take_if(|_| watch.unannounced.is_empty()) {
            let sessions = std::mem::take(&mut watch.sessions);
            self.link.send(REPLIES, &Reply::new(&id, Ok(wire::Watching { sessions })));
        }
    }

    fn look_again(&mut self) {
        let mut ids: HashSet<String> = self.supervisors.keys().cloned().collect();
        ids.extend(self.watch.iter().flat_map(|_| self.context.store.session_ids()));
        for id in ids {
            if let Ok(files) = self.context.store.files(&id) {
                self.order(files, SupervisorRequest::Look);
            }
        }
    }

    fn handle_event(&mut self, session_id: &str, event: SupervisorEvent) {
        match event {
            SupervisorEvent::Announced { from, last_seq, summary } => {
                if let Some(summary) = summary {
                    self.link.send(session_id, &SidecarNote::Session { summary: *summary, after: from.seq });
                }
                self.relay.begin(session_id, from.offset);
                self.announced(session_id, Some(last_seq));
            }
            SupervisorEvent::Unreadable(error) => {
                self.announced(session_id, None);
                self.handle_event(session_id, SupervisorEvent::Trouble(Some(error)));
            }
            SupervisorEvent::Grew => self.relay.grew(session_id),
            SupervisorEvent::Trouble(error) => {
                self.link.send(REPLIES, &SidecarNote::Trouble { session_id: session_id.to_owned(), error })
            }
            SupervisorEvent::Reply(reply) => {
                self.unanswered -= 1;
                self.link.send(REPLIES, &reply);
            }
            SupervisorEvent::KeeperStarted => self.peers.notify(),
            SupervisorEvent::KeeperLeft => binaries::remove_unused(),
            SupervisorEvent::Damaged { seq, copy } => match &self.watch {
                _ if self.link.has_ended() => {}
                Some(Watch { has_heartbeat: true, .. }) => {
                    self.awaited_copies.insert(session_id.to_owned(), copy);
                    self.link
                        .send(REPLIES, &SidecarNote::Damaged { session_id: session_id.to_owned(), first_seq: seq });
                }
                _ => drop(copy.send(String::new())),
            },
            SupervisorEvent::Gone { is_deleted } => {
                let was_announced = self.relay.has(session_id);
                self.relay.end(session_id);
                self.announced(session_id, None);
                if self.supervisors.remove(session_id).is_some() && was_announced {
                    let session_id = session_id.to_owned();
                    match self.context.store.files(&session_id).ok().filter(|_| is_deleted) {
                        Some(files) => {
                            self.link.send(REPLIES, &SidecarNote::Trouble { session_id, error: Some(files.unknown()) })
                        }
                        None => self.link.send(&session_id.clone(), &SidecarNote::Removed { session_id }),
                    }
                }
                self.peers.notify();
            }
        }
    }
}

fn read_tail(files: &SessionFiles, count: u64) -> Result<wire::Lines> {
    let read = || {
        let mut journal = files.read_journal()?;
        let end = journal.end()?;
        let start = journal.find(Cursor { seq: end.seq.saturating_sub(count), at: None })?.offset;
        // Escaping can double the size of the reply.
        if end.offset - start > MAX_LINE_BYTES as u64 / 4 {
            return Ok(None);
        }
        let (length, mut lines) = ((end.offset - start) as usize, Vec::new());
        while lines.len() < length
            && let more = journal.lines_at(start + lines.len() as u64)?
            && !more.is_empty()
        {
            lines.extend(more);
        }
        lines.truncate(length);
        std::io::Result::Ok(Some(String::from_utf8_lossy(&lines).into_owned()))
    };
    let lines = read().map_err(|cause| Error::io("read the journal", cause))?;
    lines
        .map(|lines| wire::Lines { lines })
        .ok_or_else(|| Error::new(Code::TooLarge, "that tail is too long for one reply"))
}
