//! The sidecar: the far end of one link. It holds no state of its own, so it may die at any time.
//!
//! This file has its loop. `dispatch` says who carries out each command, and `sessions` keeps the host informed.

mod adoption;
mod caller_envs;
mod context;
mod creation;
mod dispatch;
mod ephemeral_agent;
mod fencing;
mod leftovers;
mod logs;
mod lost_settings;
mod mending;
mod one_shot;
mod peers;
mod ports;
pub mod probe;
mod programs;
mod purge;
mod query;
pub mod relay;
mod screens;
mod sessions;
mod setup;
pub mod start;
mod supervisor;
mod tail;
mod terminals;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use drover_capabilities::builtin;
use drover_protocol::format::json;
use drover_protocol::ids::SessionId;
use drover_protocol::sidecar::{HEARTBEAT_MS, Hello, Machine, SidecarNote};
use drover_protocol::wire::command::{Reply, Request};
use drover_protocol::wire::mux::{Control, WINDOW};
use drover_protocol::{Error, PROTOCOL_VERSION, Result};
use drover_system::duplex::{Duplex, Pumped};
use drover_system::log::{self, Cause};
use drover_system::process;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};

pub use self::context::Context;
use self::peers::Peers;
use self::ports::Ports;
use self::relay::Relay;
use self::sessions::Watch;
use self::supervisor::{SupervisorEvent, SupervisorRequest};
use crate::machine::login::{self, Login};
use crate::machine::{binaries, detect};
use crate::store::{self, Store};

/// A host that has been silent for this long has long since opened another link.
const HOST_SILENCE_TIMEOUT: Duration = Duration::from_secs(60);

/// Replies have a stream of their own, so that no journal's backlog delays them.
const REPLIES: &str = "";

/// Serves stdio until the host hangs up. `envs` is the socket of a laptop that holds its callers' environments.
pub async fn serve(root: &Path, machine: Machine, as_login: bool, envs: Option<PathBuf>) -> Result<()> {
    process::require_no_sandbox()?;
    process::raise_file_limit();
    let store = Store::open(root)?;
    log::start("sidecar", store::sidecar_log(&store.root));
    let login = if as_login { Login::from_shell(&store.sockets).await } else { Login::inherited() };
    let mut link = Duplex::over_stdio().map_err(|cause| Error::io("use stdio", cause))?;
    let hello = Hello {
        protocol: PROTOCOL_VERSION,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        pid: std::process::id(),
        machine,
        agents: detect::known(builtin(), &login.env(), &store.root),
        window: WINDOW,
    };
    link.mux.send_now(&json::line(&SidecarNote::Hello(hello)));
    tracing::info!("the link is open");
    let peers = Peers::join(&store.sockets);
    // The sidecar before this one may have died before it told the others.
    peers.notify();
    binaries::remove_unused();
    leftovers::end_all(&store).await;
    let (event_sender, events) = mpsc::channel(64);
    let sidecar = Sidecar {
        context: Arc::new(Context::new(store, login)),
        link,
        envs,
        peers,
        relay: Relay::default(),
        supervisors: HashMap::new(),
        event_sender,
        tasks: JoinSet::new(),
        creations: JoinSet::new(),
        endless_tasks: JoinSet::new(),
        second_tries: JoinSet::new(),
        ports: Ports::default(),
        unanswered: 0,
        watch: None,
        awaited_copies: HashMap::new(),
        sessions_changed_at: None,
    };
    crate::lane::start_cleanup(&sidecar.context);
    let context = Arc::clone(&sidecar.context);
    let cause = sidecar.run(events).await;
    context.programs.end_all().await;
    tracing::info!("ended, since the link is closed: {cause}");
    Ok(())
}

struct Sidecar {
    context: Arc<Context>,
    link: Duplex,
    envs: Option<PathBuf>,
    peers: Peers,
    relay: Relay,
    supervisors: HashMap<SessionId, mpsc::UnboundedSender<SupervisorRequest>>,
    event_sender: mpsc::Sender<(SessionId, SupervisorEvent)>,
    /// Commands that concern no keeper, and take a while.
    tasks: JoinSet<Reply>,
    /// Commands that make a session.
    creations: JoinSet<Reply>,
    /// Commands that may wait for ever. They get no reply once the link has ended.
    endless_tasks: JoinSet<Reply>,
    /// `start` commands that have failed, and wait for the login to be read again.
    second_tries: JoinSet<Request>,
    ports: Ports,
    /// How many commands the supervisors have yet to answer.
    unanswered: usize,
    watch: Option<Watch>,
    /// The supervisors that wait for the host's `mend` command.
    awaited_copies: HashMap<SessionId, oneshot::Sender<String>>,
    /// The modification time of the sessions' folder at the last heartbeat.
    sessions_changed_at: Option<SystemTime>,
}

impl Sidecar {
    /// Returns why the link has ended.
    async fn run(mut self, mut events: mpsc::Receiver<(SessionId, SupervisorEvent)>) -> String {
        let mut heartbeat = tokio::time::interval(Duration::from_millis(HEARTBEAT_MS));
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut heard_at = Instant::now();
        while !self.link.has_ended() || self.owes_replies() {
            let store = &self.context.store;
            self.relay.fill(&mut self.link.mux, |id| store.files(id).map_err(std::io::Error::other)?.read_journal());
            if self.relay.is_caught_up() && self.watch.as_ref().is_some_and(|watch| !watch.is_unanswered()) {
                self.link.mux.end_catch_up();
            }
            tokio::select! {
                pumped = self.link.pump() => match pumped {
                    Ok(Pumped::Wrote) => {}
                    Ok(Pumped::Read | Pumped::Ended) => {
                        heard_at = Instant::now();
                        self.read_commands();
                        // No host is left to hear how a project's commands went, or to end them.
                        if self.link.has_ended() && self.has_heartbeat() {
                            self.context.runners.end_all();
                        }
                    }
                    Err(cause) => return cause.for_log(),
                },
                Some((session_id, event)) = events.recv() => self.handle_event(&session_id, event),
                Some(Ok(reply)) = self.tasks.join_next() => self.reply_on_own_stream(&reply),
                Some(Ok(reply)) = self.endless_tasks.join_next() => self.reply_on_own_stream(&reply),
                Some(Ok(reply)) = self.creations.join_next() => {
                    self.peers.notify();
                    self.look_at_all();
                    self.link.send(REPLIES, &reply);
                }
                Some(Ok(request)) = self.second_tries.join_next() => self.start_again(&request),
                () = self.peers.notified() => self.look_at_all(),
                _ = heartbeat.tick(), if self.has_heartbeat() => {
                    if heard_at.elapsed() > HOST_SILENCE_TIMEOUT {
                        return format!("the host has been silent for {} s", HOST_SILENCE_TIMEOUT.as_secs());
                    }
                    self.link.mux.send_now(&json::line(&Control::Heartbeat));
                    if !self.context.is_purged.load(Ordering::Relaxed) {
                        self.notice_deletions();
                        login::mend_ssh_agent(&self.context.store.sockets);
                    }
                }
            }
        }
        let _ = tokio::time::timeout(HOST_SILENCE_TIMEOUT, self.link.flush()).await;
        "the host hung up".to_owned()
    }

    /// Such a reply may be long, and must not delay the others.
    fn reply_on_own_stream(&mut self, reply: &Reply) {
        self.link.send(reply.id.as_deref().unwrap_or(REPLIES), reply);
    }

    fn has_heartbeat(&self) -> bool {
        self.watch.as_ref().is_some_and(|watch| watch.has_heartbeat)
    }

    fn owes_replies(&self) -> bool {
        self.unanswered > 0
            || !self.tasks.is_empty()
            || !self.creations.is_empty()
            || !self.second_tries.is_empty()
            || self.watch.as_ref().is_some_and(Watch::is_unanswered)
    }
}
