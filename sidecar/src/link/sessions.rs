//! The sidecar's side of its sessions: it passes commands to their supervisors, and what those report to the host.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use drover_protocol::ids::{CommandId, SessionId};
use drover_protocol::sidecar::{self as wire, Cursor, Recorded, SidecarNote};
use drover_protocol::wire::command::{Reply, Request};
use drover_protocol::{Code, Error, Result};
use drover_system::{clock, detached};

use super::supervisor::{KeeperSupervisor, SupervisorEvent, SupervisorRequest};
use super::{REPLIES, Sidecar, start};
use crate::machine::binaries;
use crate::session::NewSession;
use crate::store::SessionFiles;

/// A host's `watch` command, which lasts as long as the link.
pub(super) struct Watch {
    pub has_heartbeat: bool,
    /// The command's id, until it is answered.
    id: Option<CommandId>,
    unannounced: HashSet<SessionId>,
    /// The last `seq` of each session that has been announced.
    sessions: BTreeMap<String, u64>,
}

impl Watch {
    pub fn is_unanswered(&self) -> bool {
        self.id.is_some()
    }
}

impl Sidecar {
    /// The session's supervisor answers the command.
    pub(super) fn forward(&mut self, session_id: &SessionId, request: Request) -> Result<()> {
        let files = self.context.store.files(session_id)?;
        let request = SupervisorRequest::Command(request);
        // A session may have processes left when it has no files.
        if !request.ends_session() && !files.exists() && !self.supervisors.contains_key(session_id) {
            return Err(files.unknown());
        }
        self.unanswered += 1;
        self.ask_supervisor(files, request);
        Ok(())
    }

    /// Starts the session's supervisor if it has none. A session that is new to a watching host is announced first.
    pub(super) fn ask_supervisor(&mut self, files: SessionFiles, request: SupervisorRequest) {
        let supervisor = self.supervisors.entry(SessionId::new(&files.id)).or_insert_with(|| {
            let supervisor = KeeperSupervisor::spawn(files, Arc::clone(&self.context), self.event_sender.clone());
            if self.watch.is_some() {
                let _ = supervisor.send(SupervisorRequest::Announce { cursor: Cursor::default(), wants_summary: true });
            }
            supervisor
        });
        let _ = supervisor.send(request);
    }

    pub(super) fn start(&mut self, id: &CommandId, start: wire::Start) -> Result<()> {
        let files = self.context.store.files(&start.session_id)?;
        if !files.exists() {
            files.create(NewSession::empty(start::config_for(&start, &self.context)?, clock::now()))?;
            self.peers.notify();
        }
        let wire::Start { session_id, prompt, caller_env, .. } = start;
        let Some(words) = prompt else {
            self.ask_supervisor(files, SupervisorRequest::Look);
            self.link.send(REPLIES, &Reply::new(id, Ok(Recorded { seq: 1 })));
            return Ok(());
        };
        let prompt = wire::Prompt { session_id, words, now: false, caller_env };
        self.forward(&SessionId::new(files.id), Request::new(id, &prompt))
    }

    pub(super) fn watch(&mut self, id: CommandId, watch: wire::Watch) -> Result<()> {
        if self.watch.is_some() {
            return Err(Error::new(Code::BadRequest, "this link is being watched already").hint("open another link"));
        }
        if let Some(window) = watch.window {
            self.link.mux.open_window(window);
        }
        if watch.compression.as_deref() == Some(wire::DEFLATE) {
            self.link.compress();
            self.link.mux.begin_catch_up();
        }
        for (session_id, epoch) in watch.fences {
            tokio::spawn(super::fencing::set_aside(&self.context.store, &wire::Fence { session_id, epoch })?);
        }
        let mut unannounced: HashSet<_> = self.context.store.session_ids().into_iter().map(SessionId::new).collect();
        // A session that only the host knows of may have processes left. They end before the host hears that it is gone.
        unannounced.extend(watch.after.keys().filter(|id| clock::is_id(id)).map(SessionId::new));
        for session_id in &unannounced {
            let cursor = watch.after.get(session_id.as_str()).copied().unwrap_or_default();
            let wants_summary = watch.announce.contains(&session_id.to_string());
            let files = self.context.store.files(session_id)?;
            self.ask_supervisor(files, SupervisorRequest::Announce { cursor, wants_summary });
        }
        let has_heartbeat = watch.window.is_some();
        self.watch = Some(Watch { has_heartbeat, id: Some(id), unannounced, sessions: BTreeMap::new() });
        self.answer_watch_if_complete();
        Ok(())
    }

    /// `last_seq` is None for a session that is gone or unreadable.
    fn note_announced(&mut self, session_id: &SessionId, last_seq: Option<u64>) {
        let Some(watch) = self.watch.as_mut().filter(|watch| watch.is_unanswered()) else { return };
        watch.unannounced.remove(session_id);
        if let Some(seq) = last_seq {
            watch.sessions.insert(session_id.to_string(), seq);
        }
        self.answer_watch_if_complete();
    }

    fn answer_watch_if_complete(&mut self) {
        if let Some(watch) = self.watch.as_mut().filter(|watch| watch.unannounced.is_empty())
            && let Some(id) = watch.id.take()
        {
            let sessions = std::mem::take(&mut watch.sessions);
            self.link.send(REPLIES, &Reply::new(&id, Ok(wire::Watching { sessions })));
        }
    }

    /// Has each session looked at again, since another sidecar or task may have changed it or made it.
    pub(super) fn look_at_all(&mut self) {
        let mut ids: HashSet<SessionId> = self.supervisors.keys().cloned().collect();
        if self.watch.is_some() {
            ids.extend(self.context.store.session_ids().into_iter().map(SessionId::new));
        }
        for id in ids {
            if let Ok(files) = self.context.store.files(&id) {
                self.ask_supervisor(files, SupervisorRequest::Look);
            }
        }
    }

    /// Looks for sockets and sessions that something other than drover has deleted.
    pub(super) fn notice_deletions(&mut self) {
        let store = self.context.store.clone();
        if self.peers.join_again() {
            tracing::warn!("the sockets in {} were deleted, and are made again", store.sockets.display());
            detached::ask_to_listen(|keeper| keeper.folder.starts_with(&store.root));
            self.look_at_all();
        }
        let changed_at = store.root.join("sessions").metadata().and_then(|folder| folder.modified()).ok();
        if std::mem::replace(&mut self.sessions_changed_at, changed_at) != changed_at || changed_at.is_none() {
            for (id, supervisor) in &self.supervisors {
                if store.files(id).is_ok_and(|files| !files.exists()) {
                    let _ = supervisor.send(SupervisorRequest::Look);
                }
            }
        }
    }

    pub(super) fn handle_event(&mut self, session_id: &SessionId, event: SupervisorEvent) {
        match event {
            SupervisorEvent::Announced { from, last_seq, summary } => {
                if let Some(summary) = summary {
                    self.link.send(session_id, &SidecarNote::Session { summary: *summary, after: from.seq });
                }
                self.relay.begin(session_id, from.offset);
                self.note_announced(session_id, Some(last_seq));
            }
            SupervisorEvent::Unreadable(error) => {
                self.note_announced(session_id, None);
                self.report_trouble(session_id, Some(error));
            }
            SupervisorEvent::Grew => self.relay.grew(session_id),
            SupervisorEvent::Trouble(error) => self.report_trouble(session_id, error),
            SupervisorEvent::Reply(reply) => {
                self.unanswered -= 1;
                self.link.send(REPLIES, &reply);
            }
            SupervisorEvent::KeeperStarted => self.peers.notify(),
            SupervisorEvent::KeeperLeft => binaries::remove_unused(),
            SupervisorEvent::Damaged { .. } if self.link.has_ended() => {}
            SupervisorEvent::Damaged { seq, copy } if self.has_heartbeat() => {
                self.awaited_copies.insert(session_id.clone(), copy);
                self.link.send(REPLIES, &SidecarNote::Damaged { session_id: session_id.to_string(), first_seq: seq });
            }
            // A peer without a heartbeat is no host, and has no copy.
            SupervisorEvent::Damaged { copy, .. } => drop(copy.send(String::new())),
            SupervisorEvent::Gone { is_deleted } => self.forget(session_id, is_deleted),
        }
    }

    fn report_trouble(&mut self, session_id: &SessionId, error: Option<Error>) {
        self.link.send(REPLIES, &SidecarNote::Trouble { session_id: session_id.to_string(), error });
    }

    fn forget(&mut self, session_id: &SessionId, is_deleted: bool) {
        let was_announced = self.relay.has(session_id);
        self.relay.end(session_id);
        self.note_announced(session_id, None);
        if self.supervisors.remove(session_id).is_some() && was_announced {
            match self.context.store.files(session_id) {
                Ok(files) if is_deleted => self.report_trouble(session_id, Some(files.unknown())),
                _ => self.link.send(session_id, &SidecarNote::Removed { session_id: session_id.to_string() }),
            }
        }
        self.peers.notify();
    }
}
