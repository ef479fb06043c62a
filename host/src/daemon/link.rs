//! One machine's task: it opens the link, moves its bytes, and opens it again when it ends.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use drover_protocol::command::Command;
use drover_protocol::frame::Frame;
use drover_protocol::host::{Route, SidecarView};
use drover_protocol::limits::MAX_LINE_BYTES;
use drover_protocol::sidecar::{Hello, Mend, SILENCE_MS, SidecarNote};
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock::{self, maybe};
use drover_system::duplex::{Duplex, Pumped};
use drover_system::identity;
use drover_system::process::{APART_MARKER, SESSION_MARKER};
use tokio::sync::Notify;

use super::Host;
use super::state::{Machine, State};
use crate::station::MENDING_ID;
use drover_transport::{Attempt, Connection};

type Task<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// How long the program that carried a link may take to say why it ended.
const LAST_WORDS: Duration = Duration::from_millis(500);

struct Driver {
    host: Arc<Host>,
    name: String,
    reaching: Option<Task<Result<Connection>>>,
    duplex: Option<Duplex>,
    ended: Option<Task<Error>>,
}

pub async fn drive(host: Arc<Host>, name: String, wake: Arc<Notify>) {
    let mut driver = Driver { host, name, reaching: None, duplex: None, ended: None };
    while let Some(deadline) = driver.advance() {
        tokio::select! {
            Some(reached) = maybe(driver.reaching.as_mut()) => driver.reached(reached),
            Some(pumped) = maybe(driver.duplex.as_mut().map(Duplex::pump)) => match pumped {
                Ok(Pumped::Wrote) => {}
                Ok(Pumped::Read) => driver.read().unwrap_or_else(|error| driver.lose(error)),
                Ok(Pumped::Ended) | Err(_) => driver.closed().await,
            },
            Some(error) = maybe(driver.ended.as_mut()) => driver.lose(error),
            () = wake.notified() => {}
            () = clock::sleep_until(deadline) => {}
        }
    }
}

impl Driver {
    /// Does what is due, and returns when to come back. None once the machine is gone.
    fn advance(&mut self) -> Option<Option<Millis>> {
        let (host, now) = (Arc::clone(&self.host), clock::now());
        if host.lock().machines.get(&self.name)?.station.link.is_silent(now) {
            let message = format!("{} has been silent for {} s", self.name, SILENCE_MS / 1000);
            self.lose(Error::new(Code::Unreachable, message));
        }
        let mut state = host.lock();
        let machine = state.machines.get_mut(&self.name)?;
        if machine.summons.is_some() && self.duplex.is_some() {
            machine.station.lost(now, Error::new(Code::Unreachable, "the link is being renewed"));
        }
        if machine.summons.is_some() || machine.station.link.is_try_due(now) {
            let mut env = machine.env.clone().unwrap_or_else(identity::env);
            // A link is no part of the session that asked for it, and must outlive its `stop`.
            env.remove(SESSION_MARKER);
            if !host.started_inside.is_empty() {
                env.insert(APART_MARKER.to_owned(), host.started_inside.join(" "));
            }
            let (name, route, home) = (self.name.clone(), machine.known.route.clone(), host.home.dir.clone());
            let user = machine.summons.take().unwrap_or_default();
            (self.duplex, self.ended, machine.link_pid) = (None, None, None);
            machine.station.link.begin_try(now);
            let (known_id, other_ids) = machine_ids(&state, &name);
            let attempt = Attempt { name, route, env, home, user, known_id, other_ids };
            self.reaching = Some(Box::pin(async move { drover_transport::connect(&attempt).await }));
        }
        state.advance(&self.name, self.duplex.as_mut().map(|duplex| &mut duplex.mux));
        Some(state.machines.get(&self.name)?.station.deadline(now))
    }

    fn reached(&mut self, reached: Result<Connection>) {
        self.reaching = None;
        let Connection { reader, writer, pid, ended } = match reached {
            Ok(connection) => connection,
            Err(error) => return self.lose(error),
        };
        (self.duplex, self.ended) = (Some(Duplex::new(reader, writer)), Some(ended));
        if let Some(machine) = self.host.lock().machines.get_mut(&self.name) {
            machine.link_pid = pid;
            machine.station.link.opened(clock::now());
        }
    }

    fn read(&mut self) -> Result<()> {
        let Some(duplex) = &mut self.duplex else { return Ok(()) };
        let (mut state, now, name) = (self.host.lock(), clock::now(), &self.name);
        while let Some(frame) = duplex.take::<SidecarNote>() {
            match &frame {
                Frame::Note(SidecarNote::Hello(hello)) => welcome(&mut state, name, hello)?,
                Frame::Note(SidecarNote::Session { summary, .. }) => state.follow_move(name, summary),
                // A machine that asks and doesn't read gets no more.
                Frame::Note(SidecarNote::Damaged { session_id, first_seq })
                    if duplex.mux.queued_bytes() <= MAX_LINE_BYTES =>
                {
                    duplex.mux.send("", copy_for_mending(&state, name, session_id, *first_seq));
                }
                _ => {}
            }
            let is_foreign = match &frame {
                Frame::Note(SidecarNote::Session { summary, .. }) => state.is_foreign(&summary.id, name),
                _ => false,
            };
            let Some(machine) = state.machines.get_mut(name) else { break };
            machine.station.receive(now, frame, &mut duplex.mux, |_| is_foreign);
        }
        state.machines.get_mut(name).into_iter().for_each(|machine| machine.station.link.heard(now));
        state.advance(name, Some(&mut duplex.mux));
        Ok(())
    }

    async fn closed(&mut self) {
        let reason = tokio::time::timeout(LAST_WORDS, maybe(self.ended.as_mut())).await.ok().flatten();
        self.lose(reason.unwrap_or_else(|| Error::new(Code::Unreachable, format!("the link to {} closed", self.name))));
    }

    fn lose(&mut self, error: Error) {
        (self.reaching, self.duplex, self.ended) = (None, None, None);
        let mut state = self.host.lock();
        let Some(machine) = state.machines.get_mut(&self.name) else { return };
        machine.link_pid = None;
        machine.station.lost(clock::now(), error.clone());
        if machine.summons.is_some() {
            return;
        }
        let error = if machine.is_on_trial { error } else { machine.station.unreachable() };
        machine.waiting.drain(..).for_each(|waiting| drop(waiting.send(Err(error.clone()))));
        if machine.is_on_trial {
            state.drop_machine(&self.name);
        } else {
            state.advance(&self.name, None);
        }
    }
}

/// The `mend` command with the mirror's events from `seq` on. A machine gets only those of its own sessions.
fn copy_for_mending(state: &State, machine: &str, session_id: &str, seq: u64) -> Vec<u8> {
    let is_own = state.owners.get(session_id).is_some_and(|owner| owner == machine);
    let page = state.events(session_id, seq.saturating_sub(1), u64::MAX).ok().filter(|_| is_own);
    let lines = page.and_then(|(lines, _)| String::from_utf8(lines).ok()).unwrap_or_default();
    let command = |lines| Mend { session_id: session_id.to_owned(), lines }.line(MENDING_ID);
    Some(command(lines)).filter(|line| line.len() <= MAX_LINE_BYTES).unwrap_or_else(|| command(String::new()))
}

/// That of this machine, and those of the other boxes.
fn machine_ids(state: &State, name: &str) -> (Option<String>, Vec<String>) {
    let id_of = |machine: &Machine| machine.known.sidecar.as_ref().map(|sidecar| sidecar.machine.id.clone());
    let own = state.machines.get(name).and_then(id_of);
    let boxes = state.machines.values().filter(|machine| machine.known.route != Route::Local);
    let others = boxes.filter_map(id_of).filter(|id| Some(id) != own.as_ref()).collect();
    (own, others)
}

/// Notes who answered, and keeps a machine that was on trial.
fn welcome(state: &mut State, name: &str, hello: &Hello) -> Result<()> {
    let is_same_place = |sidecar: &SidecarView| {
        (&sidecar.machine.id, &sidecar.machine.home) == (&hello.machine.id, &hello.machine.home)
    };
    let others = state
        .machines
        .values()
        .map(|other| &other.known)
        .filter(|other| other.name != name && other.route != Route::Local);
    let twin = others
        .into_iter()
        .find(|other| other.sidecar.as_ref().is_some_and(is_same_place))
        .map(|twin| twin.name.clone());
    let Some(machine) = state.machines.get_mut(name) else { return Ok(()) };
    if let Some(twin) = twin.filter(|_| machine.is_on_trial) {
        return Err(Error::new(Code::AlreadyExists, format!("that is the machine called {twin}"))
            .hint(format!("to reach it this way instead, first run drover machine rm {twin}")));
    }
    let sidecar = SidecarView { version: hello.version.clone(), pid: hello.pid, machine: hello.machine.clone() };
    let before = machine.known.sidecar.replace(sidecar);
    let is_news = before.is_none_or(|before| before.version != hello.version || before.machine != hello.machine);
    if is_news && machine.known.route != Route::Local {
        let saved = state.store.save_machine(&machine.known);
        if machine.is_on_trial {
            saved?;
        }
    }
    machine.is_on_trial = false;
    Ok(())
}
