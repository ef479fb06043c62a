//! Which machines there are and how their links stand, and how a machine's events reach those who wait for them.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use drover_protocol::host::{Change, MachineView, Route};
use drover_protocol::ids::{CommandId, MachineName, SessionId, unknown_machine};
use drover_protocol::wire::mux::Mux;
use drover_protocol::{Code, Env, Error, Millis, Result};
use drover_system::clock;
use drover_transport::User;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::task::AbortHandle;

use super::laptops::Laptops;
use super::on_demand::Demand;
use super::packing::Unpacked;
use super::state::{Delivery, MachineEvent, MachineState, PendingCommand};
use crate::changes::ChangeFeed;
use crate::store::{KnownMachine, MachineStorage, OutboxEntry, Store};

/// How long a command that reads waits for a link that is coming up.
const LINK_WAIT_MS: Millis = 2_000;

/// What the layer above decides and does about mirrored sessions. It may call back into [`Machines`].
pub trait MirrorListener {
    /// Whether the session is another machine's, so that `machine` can't speak for it.
    fn is_foreign(&self, session_id: &SessionId, machine: &MachineName) -> bool;

    /// Whether this host has begun to take the session to `machine`.
    fn is_expected_on(&self, session_id: &SessionId, machine: &MachineName) -> bool;

    /// A machine has changed a session's summary, and nothing has read that yet.
    fn correct(&self, machine: &MachineName, session_id: &SessionId);

    /// The session looks different, or is gone.
    fn changed(&self, session_id: &SessionId);
}

pub(super) struct Machine {
    pub known: KnownMachine,
    pub state: MachineState,
    /// It is being added, and is kept only if it answers.
    pub is_on_trial: bool,
    /// For the link's program: the environment of the last command that asked for the link.
    pub env: Option<Env>,
    /// Set when a user wants a new try now.
    pub connect_request: Option<User>,
    /// These are told how the next try ends.
    pub waiting: Vec<oneshot::Sender<Result<()>>>,
    pub link_pid: Option<u32>,
    /// Wakes the link's task.
    pub wake: Arc<Notify>,
    pub task: AbortHandle,
    pub published: Option<MachineView>,
    pub demand: Demand,
}

impl Machine {
    fn view(&self) -> MachineView {
        let KnownMachine { name, route, sidecar } = self.known.clone();
        let link = &self.state.link;
        MachineView {
            name: name.into(),
            route,
            link: link.link(),
            status: link.status(),
            error: link.error().map(|_| self.state.unreachable()),
            link_pid: self.link_pid,
            allocation: self.state.allocation.clone(),
            sidecar,
        }
    }

    pub fn tell_waiting(&mut self, outcome: &Result<()>) {
        for waiting in self.waiting.drain(..) {
            // Its client may have left.
            let _ = waiting.send(outcome.clone());
        }
    }
}

/// What those who follow a session wait on. It changes whenever there is more to read.
#[derive(Debug, Default)]
pub struct JournalEnd {
    /// The events after each of these were lost at some time, and their numbers were used again.
    pub cuts: Vec<u64>,
}

/// A user's wish to have a link up now.
pub struct LinkRequest {
    /// Replace a link that is up, too.
    pub fresh: bool,
    pub env: Option<Env>,
    /// Who is shown the progress, and asked ssh's questions.
    pub user: User,
}

pub struct Machines {
    pub(super) store: Rc<Store>,
    changes: ChangeFeed,
    listener: OnceCell<Weak<dyn MirrorListener>>,
    pub(super) home_dir: PathBuf,
    /// The sessions and jobs that the host was started in. Its links must not end with those.
    pub(super) started_inside: Vec<String>,
    pub(super) of_host: Option<MachineName>,
    pub laptops: Rc<Laptops>,
    pub(super) table: RefCell<BTreeMap<MachineName, Machine>>,
    /// The machine whose mirror holds each session.
    pub(super) locations: RefCell<HashMap<SessionId, MachineName>>,
    pub(super) followers: RefCell<HashMap<SessionId, watch::Sender<JournalEnd>>>,
    pub(super) rescuers_envs: RefCell<HashMap<SessionId, Env>>,
    /// Those who wait for each pending command.
    pub(super) senders: RefCell<HashMap<CommandId, Vec<mpsc::UnboundedSender<Delivery>>>>,
    /// Entries of the outbox whose session is in no mirror yet.
    unclaimed: RefCell<Vec<OutboxEntry>>,
    link_changes: watch::Sender<()>,
    pub(super) unpacked: Unpacked,
}

impl Machines {
    pub fn new(
        store: Rc<Store>,
        changes: ChangeFeed,
        home_dir: PathBuf,
        started_inside: Vec<String>,
        of_host: Option<MachineName>,
    ) -> Self {
        Self {
            unclaimed: RefCell::new(store.outbox.entries()),
            store,
            changes,
            listener: OnceCell::new(),
            home_dir,
            started_inside,
            of_host,
            laptops: Rc::default(),
            table: RefCell::default(),
            locations: RefCell::default(),
            followers: RefCell::default(),
            rescuers_envs: RefCell::default(),
            senders: RefCell::default(),
            link_changes: watch::Sender::new(()),
            unpacked: Unpacked::default(),
        }
    }

    /// Only the first listener counts.
    pub fn set_listener(&self, listener: Weak<dyn MirrorListener>) {
        self.listener.get_or_init(|| listener);
    }

    pub(super) fn listener(&self) -> Option<Rc<dyn MirrorListener>> {
        self.listener.get()?.upgrade()
    }

    /// Fails if the user has no such machine.
    pub fn require(&self, name: &MachineName) -> Result<()> {
        if self.table.borrow().get(name).is_some_and(|machine| !machine.is_on_trial) {
            return Ok(());
        }
        Err(unknown_machine(name))
    }

    /// With those on trial.
    pub fn names(&self) -> Vec<MachineName> {
        self.table.borrow().keys().cloned().collect()
    }

    /// None if there is no such machine, not even on trial.
    pub fn route_to(&self, name: &MachineName) -> Option<Route> {
        self.table.borrow().get(name).map(|machine| machine.known.route.clone())
    }

    pub fn is_up(&self, name: &MachineName) -> bool {
        self.table.borrow().get(name).is_some_and(|machine| machine.state.link.is_up())
    }

    /// Whether the machine is known, and its mirror may be stale.
    pub fn is_down(&self, name: &MachineName) -> bool {
        self.table.borrow().get(name).is_some_and(|machine| !machine.state.link.is_up())
    }

    pub fn names_of_those_up(&self) -> Vec<MachineName> {
        self.names().into_iter().filter(|name| self.is_up(name)).collect()
    }

    pub fn view(&self, name: &MachineName) -> Result<MachineView> {
        self.require(name)?;
        Ok(self.table.borrow()[name].view())
    }

    pub fn views(&self) -> Vec<MachineView> {
        self.table.borrow().values().filter(|machine| !machine.is_on_trial).map(Machine::view).collect()
    }

    pub fn subscribe_to_links(&self) -> watch::Receiver<()> {
        self.link_changes.subscribe()
    }

    /// Gives a link that is coming up a moment, so that what is read next is fresh.
    pub async fn await_link(&self, name: &MachineName) {
        self.await_links_of(Some(name)).await;
    }

    /// As [`Self::await_link`], for all machines.
    pub async fn await_links(&self) {
        self.await_links_of(None).await;
    }

    /// A link that keeps failing is not waited for.
    async fn await_links_of(&self, only: Option<&MachineName>) {
        let mut changes = self.subscribe_to_links();
        let began = clock::now();
        loop {
            let now = clock::now();
            let latest_try = self.latest_promising_try(only, now);
            let until = latest_try.map(|since| since.min(began) + LINK_WAIT_MS);
            if until.is_none_or(|until| until <= now) {
                return;
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = clock::sleep_until(until) => return,
            }
        }
    }

    fn latest_promising_try(&self, only: Option<&MachineName>, now: Millis) -> Option<Millis> {
        let table = self.table.borrow();
        let wanted = table.iter().filter(|(name, machine)| !machine.is_on_trial && only.is_none_or(|it| it == *name));
        wanted.filter_map(|(_, machine)| machine.state.link.promising_try_since(now)).max()
    }

    /// Has the link's task try now. Returns where the outcome will come, or None if the link is up already.
    pub fn request_link(
        &self,
        name: &MachineName,
        request: LinkRequest,
    ) -> Result<Option<oneshot::Receiver<Result<()>>>> {
        let mut table = self.table.borrow_mut();
        let machine = table.get_mut(name).ok_or_else(|| Self::was_removed(name))?;
        // A laptop's environment means nothing on a box.
        if request.env.is_some() && !name.is_local() && self.of_host.is_none() {
            machine.env = request.env;
        }
        machine.demand.used_at = clock::now();
        if machine.state.link.is_up() && !request.fresh && machine.demand.releases.is_empty() {
            return Ok(None);
        }
        machine.demand.may_create = true;
        // A try that someone else waits for serves this user too.
        machine.waiting.retain(|waiting| !waiting.is_closed());
        if machine.waiting.is_empty() {
            machine.connect_request = Some(request.user);
        }
        let (sender, outcome) = oneshot::channel();
        machine.waiting.push(sender);
        machine.wake.notify_one();
        Ok(Some(outcome))
    }

    pub fn was_removed(name: &MachineName) -> Error {
        Error::new(Code::UnknownMachine, format!("{name} was removed"))
    }

    /// Ends a machine's link, and tells everyone that it and its sessions are gone.
    pub fn remove(&self, name: &MachineName) {
        let Some(machine) = self.table.borrow_mut().remove(name) else { return };
        machine.task.abort();
        for command in machine.state.pending() {
            self.senders.borrow_mut().remove(&command.id);
            if command.is_in_outbox {
                self.unclaimed.borrow_mut().extend(command.outbox_entry.clone());
            }
        }
        for session_id in machine.state.mirror.sessions.keys() {
            self.session_changed(name, session_id);
        }
        if machine.published.is_some() {
            self.changes.publish(Change::MachineRemoved { name: name.to_string() });
        }
    }

    /// Blocks until all that has come in is stored.
    pub fn end_links(&self) {
        for Machine { task, state, wake, .. } in self.table.borrow_mut().values_mut() {
            task.abort();
            state.mirror.unwritten.hurry().map(|write| write.wait());
            state.mirror.commit(
                clock::now(),
                &state.name,
                &mut MachineStorage { store: &self.store, wake },
                &mut Vec::new(),
            );
            state.mirror.unwritten.hurry().map(|write| write.wait());
        }
    }

    /// Posts the entries of the outbox whose sessions this machine turns out to have.
    pub(super) fn claim_outbox_entries(&self, state: &mut MachineState) {
        let is_for_it = |entry: &mut OutboxEntry| state.mirror.sessions.contains_key(&entry.session_id);
        let claimed: Vec<OutboxEntry> = self.unclaimed.borrow_mut().extract_if(.., is_for_it).collect();
        for entry in claimed {
            state.post(clock::now(), PendingCommand::from_outbox(entry));
        }
    }

    /// Lets a machine's state do what is due, and passes its events on.
    pub(super) fn advance(&self, name: &MachineName, mux: Option<&mut Mux>) {
        let events = self.advance_state(name, mux);
        // Publishing one session may publish another, so all are corrected first.
        for event in &events {
            if let (MachineEvent::Changed(session_id), Some(listener)) = (event, self.listener()) {
                listener.correct(name, session_id);
            }
        }
        for event in events {
            match event {
                MachineEvent::Changed(session_id) => self.session_changed(name, &session_id),
                MachineEvent::Grew(session_id) => self.wake_followers(&session_id),
                MachineEvent::Stored(session_id, bytes) => {
                    self.wake_followers(&session_id);
                    self.unpacked.add(session_id, bytes);
                }
                MachineEvent::Cut(session_id, after) => self.tell_followers(&session_id, Some(after)),
                MachineEvent::Delivery(command_id, delivery) => self.tell_senders(&command_id, &delivery),
            }
        }
    }

    fn advance_state(&self, name: &MachineName, mux: Option<&mut Mux>) -> Vec<MachineEvent> {
        let mut table = self.table.borrow_mut();
        let Some(machine) = table.get_mut(name) else { return Vec::new() };
        self.claim_outbox_entries(&mut machine.state);
        let could_write = machine.state.mirror.trouble().is_none();
        let events =
            machine.state.advance(clock::now(), &mut MachineStorage { store: &self.store, wake: &machine.wake }, mux);
        match machine.state.mirror.trouble() {
            Some(error) if could_write => tracing::error!("{error}"),
            None if !could_write => tracing::info!("the mirror can be written again"),
            _ => {}
        }
        if machine.state.link.is_up() && machine.demand.releases.is_empty() {
            machine.demand.tries = 0;
            machine.demand.not_before = 0;
            machine.tell_waiting(&Ok(()));
        }
        let view = machine.view();
        if !machine.is_on_trial && machine.published.as_ref() != Some(&view) {
            machine.published = Some(view.clone());
            self.changes.publish(Change::Machine { machine: view });
            self.link_changes.send_replace(());
        }
        events
    }

    fn session_changed(&self, name: &MachineName, session_id: &SessionId) {
        let is_there =
            self.table.borrow().get(name).is_some_and(|it| it.state.mirror.sessions.contains_key(session_id));
        if is_there {
            self.locations.borrow_mut().insert(session_id.clone(), name.clone());
        } else {
            self.locations.borrow_mut().remove(session_id);
            self.followers.borrow_mut().remove(session_id);
        }
        if let Some(listener) = self.listener() {
            listener.changed(session_id);
        }
    }

    /// For when a session has more events, or looks different.
    pub fn wake_followers(&self, session_id: &SessionId) {
        self.tell_followers(session_id, None);
    }

    fn tell_followers(&self, session_id: &SessionId, cut_after: Option<u64>) {
        if let Some(followers) = self.followers.borrow().get(session_id) {
            followers.send_modify(|end| end.cuts.extend(cut_after));
        }
    }

    fn tell_senders(&self, command_id: &CommandId, delivery: &Delivery) {
        let mut senders = self.senders.borrow_mut();
        for sender in senders.get(command_id).into_iter().flatten() {
            // It may have stopped waiting.
            let _ = sender.send(delivery.clone());
        }
        if *delivery != Delivery::InOutbox {
            senders.remove(command_id);
        }
    }
}
