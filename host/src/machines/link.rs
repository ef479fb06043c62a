//! One machine's task: it opens the link, moves its bytes, and opens it again when it ends.

use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::host::{Allocation, Route, SidecarView};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::sidecar::{Hello, Mend, SILENCE_MS, SidecarNote};
use drover_protocol::wire::command::Command;
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock::{self, maybe};
use drover_system::duplex::{Duplex, Pumped};
use drover_system::identity;
use drover_system::log::{Cause, OrLog};
use drover_system::process::{APART_MARKER, SESSION_MARKER};
use drover_transport::{Attempt, Connection, User, on_demand};
use tokio::sync::Notify;

use super::laptops::route_from_box;
use super::registry::{Machine, Machines};
use super::state::{MENDING_ID, MachineState};
use crate::store::KnownMachine;
use crate::tasks;

type Pending<T> = Pin<Box<dyn Future<Output = T>>>;

/// How long the program that carried a link may take to say why it ended.
const EXIT_REASON_TIMEOUT: Duration = Duration::from_millis(500);

impl Machines {
    /// Takes a machine on with what is stored of it, and starts its link.
    pub fn add(self: &Rc<Self>, known: KnownMachine) -> Result<()> {
        self.insert(known, false)
    }

    /// The machine is stored once it answers, and is forgotten if the first try fails.
    pub fn add_on_trial(self: &Rc<Self>, name: MachineName, route: Route) -> Result<()> {
        self.insert(KnownMachine { name, route, sidecar: None }, true)
    }

    fn insert(self: &Rc<Self>, known: KnownMachine, is_on_trial: bool) -> Result<()> {
        let name = known.name.clone();
        let mut state = MachineState::new(name.clone());
        for (summary, received) in self.store.sessions_on(&name)? {
            self.locations.borrow_mut().insert(SessionId::new(&summary.id), name.clone());
            state.mirror.restore(summary, received);
        }
        self.claim_outbox_entries(&mut state);
        let wake = Arc::new(Notify::new());
        let machines = Rc::clone(self);
        let link_name = name.clone();
        let link_wake = Arc::clone(&wake);
        let task = tasks::supervise(tracing::info_span!(parent: None, "link", machine = %name), move || {
            Link::new(Rc::clone(&machines), link_name.clone()).run(Arc::clone(&link_wake))
        });
        let machine = Machine {
            known,
            state,
            is_on_trial,
            env: None,
            connect_request: None,
            waiting: Vec::new(),
            link_pid: None,
            wake,
            task,
            published: None,
            demand: Default::default(),
        };
        self.table.borrow_mut().insert(name, machine);
        Ok(())
    }
}

struct Link {
    machines: Rc<Machines>,
    name: MachineName,
    connecting: Option<Pending<Result<Connection>>>,
    duplex: Option<Duplex>,
    /// Resolves with the reason once the program that carries the link has ended.
    carrier_ended: Option<Pending<Error>>,
    logged: Logged,
    /// Set while a machine on demand is being destroyed. No try at the link begins meanwhile.
    releasing: Option<Pending<Result<()>>>,
}

/// What the log last said of the link, so that each retry doesn't say it again.
#[derive(PartialEq)]
enum Logged {
    Nothing,
    Up,
    Down(String),
}

impl Link {
    fn new(machines: Rc<Machines>, name: MachineName) -> Self {
        Self {
            machines,
            name,
            connecting: None,
            duplex: None,
            carrier_ended: None,
            logged: Logged::Nothing,
            releasing: None,
        }
    }

    async fn run(mut self, wake: Arc<Notify>) {
        if self.with_machine(|machine| machine.state.link.is_active()) == Some(true) {
            self.lose(Error::new(Code::Unreachable, "the link's task has failed, and was started again"));
        }
        loop {
            self.advance();
            let Some(deadline) = self.with_machine(|machine| machine.state.deadline(clock::now())) else { return };
            tokio::select! {
                Some(outcome) = maybe(self.connecting.as_mut()) => self.connected(outcome),
                Some(pumped) = maybe(self.duplex.as_mut().map(Duplex::pump)) => match pumped {
                    Ok(Pumped::Wrote) => {}
                    Ok(Pumped::Read) => {
                        self.read().unwrap_or_else(|error| self.lose(error));
                        // Clients get their turn, however much a link has to give.
                        tokio::task::yield_now().await;
                    }
                    Ok(Pumped::Ended) | Err(_) => self.closed().await,
                },
                Some(error) = maybe(self.carrier_ended.as_mut()) => self.lose(error),
                Some(outcome) = maybe(self.releasing.as_mut()) => self.released(&outcome),
                () = wake.notified() => {}
                () = clock::sleep_until(deadline) => {}
            }
        }
    }

    /// None once the machine has been removed.
    fn with_machine<T>(&self, change: impl FnOnce(&mut Machine) -> T) -> Option<T> {
        self.machines.table.borrow_mut().get_mut(&self.name).map(change)
    }

    /// Does what is due.
    fn advance(&mut self) {
        let now = clock::now();
        if self.with_machine(|machine| machine.state.link.is_silent(now)) == Some(true) {
            let message = format!("{} has been silent for {} s", self.name, SILENCE_MS / 1000);
            self.lose(Error::new(Code::Unreachable, message));
        }
        self.begin_release_if_asked(now);
        if self.releasing.is_none()
            && let Some(attempt) = self.begin_try_if_due(now)
        {
            tracing::debug!("connecting");
            self.duplex = None;
            self.carrier_ended = None;
            self.connecting = Some(self.connect(attempt));
        }
        self.machines.advance(&self.name, self.duplex.as_mut().map(|duplex| &mut duplex.mux));
        if self.logged != Logged::Up && self.machines.is_up(&self.name) {
            tracing::info!("link is up");
            self.machines.note_use(&self.name);
            self.logged = Logged::Up;
        }
    }

    /// A host on a box starts the sidecar of that box itself, and takes those that its laptops offer.
    fn connect(&self, mut attempt: Attempt) -> Pending<Result<Connection>> {
        if self.machines.is_laptop(&self.name) {
            let (laptops, name) = (Rc::clone(&self.machines.laptops), self.name.clone());
            return Box::pin(async move { laptops.take_sidecar(&name).await });
        }
        match self.machines.of_host() {
            Some(own) if *own == self.name => {
                attempt.env.remove("DROVER_HOME");
                attempt.route = Route::Via { via: vec!["env".to_owned()] };
            }
            _ => {}
        }
        let may_create = self.with_machine(|machine| std::mem::take(&mut machine.demand.may_create)) == Some(true);
        let (machines, name) = (Rc::clone(&self.machines), self.name.clone());
        Box::pin(async move {
            match &attempt.route {
                Route::OnDemand(machine) => {
                    on_demand::connect(machine, &attempt, may_create, |it| machines.set_allocation(&name, it)).await
                }
                _ => drover_transport::connect(&attempt).await,
            }
        })
    }

    fn begin_release_if_asked(&mut self, now: Millis) {
        if self.releasing.is_some() || self.with_machine(|machine| machine.demand.releases.is_empty()) != Some(false) {
            return;
        }
        self.lose(on_demand::released(&self.name));
        let Some(attempt) = self.begin_try(now, User::default()) else { return };
        self.releasing = Some(Box::pin(async move {
            let Route::OnDemand(machine) = &attempt.route else { return Ok(()) };
            on_demand::destroy(machine, &attempt).await
        }));
    }

    fn released(&mut self, outcome: &Result<()>) {
        self.releasing = None;
        if outcome.is_ok() {
            self.machines.set_allocation(&self.name, Allocation::Released);
        }
        let waiting = self.with_machine(|machine| std::mem::take(&mut machine.demand.releases));
        self.lose(outcome.clone().err().unwrap_or_else(|| on_demand::released(&self.name)));
        for sender in waiting.into_iter().flatten() {
            // Its client may have left.
            let _ = sender.send(outcome.clone());
        }
    }

    fn begin_try_if_due(&mut self, now: Millis) -> Option<Attempt> {
        let is_requested = self.with_machine(|machine| machine.connect_request.is_some())?;
        if is_requested && self.duplex.is_some() {
            let error = Error::new(Code::Unreachable, "the link is being renewed");
            self.log_down(&error);
            self.with_machine(|machine| machine.state.lost(now, error));
        }
        if !is_requested && !self.with_machine(|machine| machine.state.link.is_try_due(now))? {
            return None;
        }
        let user = self.with_machine(|machine| machine.connect_request.take())?;
        self.begin_try(now, user.unwrap_or_default())
    }

    fn begin_try(&self, now: Millis, user: User) -> Option<Attempt> {
        let (known_id, other_ids) = self.machine_ids();
        let is_on_box = self.machines.of_host().is_some();
        self.with_machine(|machine| {
            let mut env = machine.env.clone().unwrap_or_else(identity::env);
            // A link is no part of the session that asked for it, and must outlive that session's `stop`.
            env.remove(SESSION_MARKER);
            if !self.machines.started_inside.is_empty() {
                env.insert(APART_MARKER.to_owned(), self.machines.started_inside.join(" "));
            }
            machine.link_pid = None;
            machine.state.link.begin_try(now);
            Attempt {
                name: self.name.to_string(),
                route: if is_on_box { route_from_box(&machine.known.route) } else { machine.known.route.clone() },
                env,
                home: self.machines.home_dir.clone(),
                user,
                known_id,
                other_ids,
            }
        })
    }

    /// The id that this machine last gave, and those of the other boxes.
    fn machine_ids(&self) -> (Option<String>, Vec<String>) {
        let table = self.machines.table.borrow();
        let id_of = |machine: &Machine| machine.known.sidecar.as_ref().map(|sidecar| sidecar.machine.id.clone());
        let own = table.get(&self.name).and_then(id_of);
        let boxes = table.values().filter(|machine| machine.known.route != Route::Local);
        let others = boxes.filter_map(id_of).filter(|id| Some(id) != own.as_ref()).collect();
        (own, others)
    }

    fn connected(&mut self, outcome: Result<Connection>) {
        self.connecting = None;
        let Connection { reader, writer, pid, ended } = match outcome {
            Ok(connection) => connection,
            Err(error) => return self.lose(error),
        };
        let mut duplex = Duplex::new(reader, writer);
        duplex.expect_compression();
        self.duplex = Some(duplex);
        self.carrier_ended = Some(ended);
        let is_far = self.machines.of_host().map_or(!self.name.is_local(), |own| *own != self.name);
        self.with_machine(|machine| {
            machine.state.wants_compression = is_far;
            machine.link_pid = pid;
            machine.state.link.opened(clock::now());
        });
    }

    fn read(&mut self) -> Result<()> {
        let Some(mut duplex) = self.duplex.take() else { return Ok(()) };
        let now = clock::now();
        while let Some(frame) = duplex.take::<SidecarNote>() {
            let mut is_foreign = false;
            match &frame {
                Frame::Note(SidecarNote::Hello(hello)) => self.greeted(hello)?,
                Frame::Note(SidecarNote::Session { summary, .. }) => {
                    self.machines.follow_move(&self.name, summary);
                    let listener = self.machines.listener();
                    is_foreign = listener.is_none_or(|it| it.is_foreign(&SessionId::new(&summary.id), &self.name));
                }
                // A machine that keeps asking and doesn't read the answers gets no more.
                Frame::Note(SidecarNote::Damaged { session_id, first_seq })
                    if duplex.mux.queued_bytes() <= MAX_LINE_BYTES =>
                {
                    duplex.mux.send("", self.mend_command(&SessionId::new(session_id), *first_seq));
                }
                Frame::Unreadable(_) => tracing::debug!("the sidecar has sent a line that can't be read"),
                _ => {}
            }
            self.with_machine(|machine| machine.state.receive(now, frame, &mut duplex.mux, is_foreign));
        }
        self.with_machine(|machine| machine.state.link.heard(now));
        self.machines.advance(&self.name, Some(&mut duplex.mux));
        self.duplex = Some(duplex);
        Ok(())
    }

    /// The `mend` command with the mirror's events from `seq` on. A machine gets only those of its own sessions.
    fn mend_command(&self, session_id: &SessionId, seq: u64) -> Vec<u8> {
        let command = |lines| Mend { session_id: session_id.to_string(), lines }.line(MENDING_ID);
        if self.machines.machine_of(session_id).as_ref() != Some(&self.name) {
            return command(String::new());
        }
        tracing::warn!("the journal of {session_id} is damaged from event {seq} on; sending the mirror's copy");
        let page = self.machines.events(session_id, seq.saturating_sub(1), u64::MAX).or_log("read the mirror");
        let line = command(page.and_then(|(lines, _)| String::from_utf8(lines).ok()).unwrap_or_default());
        if line.len() <= MAX_LINE_BYTES { line } else { command(String::new()) }
    }

    /// Notes which sidecar has answered, and keeps a machine that was on trial.
    fn greeted(&self, hello: &Hello) -> Result<()> {
        tracing::debug!("a sidecar has answered, as process {}", hello.pid);
        let same_box = self.other_name_of(hello);
        let mut table = self.machines.table.borrow_mut();
        let Some(machine) = table.get_mut(&self.name) else { return Ok(()) };
        if let Some(other) = same_box.filter(|_| machine.is_on_trial) {
            return Err(Error::new(Code::AlreadyExists, format!("that is the machine called {other}"))
                .hint(format!("to reach it this way instead, first run drover machine rm {other}")));
        }
        let sidecar = SidecarView { version: hello.version.clone(), pid: hello.pid, machine: hello.machine.clone() };
        let fences = self.machines.store.backups.fences().into_iter();
        machine.state.fences = fences.map(|(id, fence)| (id.into(), fence.epoch)).collect();
        let before = machine.known.sidecar.replace(sidecar);
        let has_changed = before.is_none_or(|it| it.version != hello.version || it.machine != hello.machine);
        if has_changed && machine.known.route != Route::Local {
            let saved = self.machines.store.save_machine(&machine.known);
            if machine.is_on_trial {
                saved?;
            } else {
                saved.or_log("store what the machine says of itself");
            }
        }
        machine.is_on_trial = false;
        Ok(())
    }

    /// The name under which the host already has the box and the home that have sent `hello`.
    fn other_name_of(&self, hello: &Hello) -> Option<MachineName> {
        let is_same_place = |sidecar: &SidecarView| {
            sidecar.machine.id == hello.machine.id && sidecar.machine.home == hello.machine.home
        };
        let table = self.machines.table.borrow();
        let known = table.values().map(|machine| &machine.known);
        let mut other_boxes = known.filter(|other| other.name != self.name && other.route != Route::Local);
        other_boxes.find(|other| other.sidecar.as_ref().is_some_and(is_same_place)).map(|other| other.name.clone())
    }

    async fn closed(&mut self) {
        let reason = tokio::time::timeout(EXIT_REASON_TIMEOUT, maybe(self.carrier_ended.as_mut())).await.ok().flatten();
        self.lose(reason.unwrap_or_else(|| Error::new(Code::Unreachable, format!("the link to {} closed", self.name))));
    }

    fn lose(&mut self, error: Error) {
        self.connecting = None;
        self.duplex = None;
        self.carrier_ended = None;
        self.log_down(&error);
        let mut table = self.machines.table.borrow_mut();
        let Some(machine) = table.get_mut(&self.name) else { return };
        machine.link_pid = None;
        machine.state.lost(clock::now(), error.clone());
        // Those who wait are told of the try that they asked for, which is yet to come.
        if machine.connect_request.is_some() {
            return;
        }
        let is_on_trial = machine.is_on_trial;
        let error = if is_on_trial { error } else { machine.state.unreachable() };
        machine.tell_waiting(&Err(error));
        drop(table);
        if is_on_trial {
            self.machines.remove(&self.name);
        } else {
            self.machines.advance(&self.name, None);
        }
    }

    /// The whole message is logged, since its later lines are what ssh has said.
    fn log_down(&mut self, error: &Error) {
        // The later lines are what ssh has printed. Those of a `--via` command may repeat a secret among its arguments.
        let is_via = self.with_machine(|machine| matches!(machine.known.route, Route::Via { .. } | Route::OnDemand(_)))
            != Some(false);
        let cause = if is_via { error.for_log() } else { error.message.replace('\n', "; ") };
        if matches!(&self.logged, Logged::Down(earlier) if *earlier == cause) {
            tracing::debug!("link is still down: {cause}");
        } else {
            tracing::warn!("link is down: {cause}");
            self.logged = Logged::Down(cause);
        }
    }
}
