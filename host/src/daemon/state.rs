//! All that the host holds, and how a station's news reaches those who wait for it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use drover_protocol::event;
use drover_protocol::host::{Change, Link, MachineView, SessionView, Snapshot};
use drover_protocol::mux::Mux;
use drover_protocol::sidecar::{Depart, Env, Tell};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use tokio::sync::{Notify, broadcast, mpsc, oneshot, watch};
use tokio::task::AbortHandle;

use super::overlaps::{self, Overlaps};
use super::{Host, link};
use crate::authority::Record;
use crate::station::{Delivery, Letter, News, Parcel, Station, copy_events};
use crate::store::{KnownMachine, OwnAsk, Store};
use drover_transport::User;

/// A subscriber that falls this far behind gets a new snapshot instead.
const DELTA_BACKLOG: usize = 1024;

pub struct Machine {
    pub known: KnownMachine,
    pub station: Station,
    /// It is being added, and is kept only if it answers.
    pub is_on_trial: bool,
    /// For the link's program: that of the last command that asked for the link.
    pub env: Option<Env>,
    /// Someone wants a new try now.
    pub summons: Option<User>,
    /// Told how the next try ends.
    pub waiting: Vec<oneshot::Sender<Result<()>>>,
    pub link_pid: Option<u32>,
    pub wake: Arc<Notify>,
    pub task: AbortHandle,
    published: Option<MachineView>,
}

impl Machine {
    pub fn view(&self) -> MachineView {
        let (KnownMachine { name, route, sidecar }, link) = (self.known.clone(), &self.station.link);
        let error = link.error().map(|_| self.station.unreachable());
        MachineView { name, route, link: link.link(), status: link.status(), error, link_pid: self.link_pid, sidecar }
    }
}

/// What those who follow a session wait on. It changes whenever there is more to read.
#[derive(Debug, Default)]
pub struct Tip {
    /// The events after each of these were lost at some time, and their numbers used again.
    pub cuts: Vec<u64>,
}

pub struct State {
    pub store: Store,
    pub machines: BTreeMap<String, Machine>,
    /// The machine of each session.
    pub owners: HashMap<String, String>,
    /// The names of sessions that are being started, by id.
    pub starting: HashMap<String, String>,
    /// By session id.
    pub records: HashMap<String, Record>,
    /// By their id.
    pub own_asks: HashMap<String, OwnAsk>,
    /// The ids of those that a request is waiting for, or acting on.
    pub awaited_asks: BTreeSet<String>,
    pub runs: super::workflows::Runs,
    /// Ends of grants that their sessions have yet to hear of.
    pub untold: Vec<Tell>,
    pub changes: broadcast::Sender<Arc<Change>>,
    pub link_changes: watch::Sender<()>,
    tips: HashMap<String, watch::Sender<Tip>>,
    overlaps: Overlaps,
    /// What each agent was last told of its overlaps.
    told: HashMap<String, String>,
    senders: HashMap<String, Vec<mpsc::UnboundedSender<Delivery>>>,
    /// Letters in the outbox whose session the host doesn't know yet.
    strays: Vec<Letter>,
}

impl State {
    pub fn new(store: Store) -> Result<Self> {
        Ok(Self {
            strays: store.outbox.letters(),
            records: store.records()?,
            store,
            machines: BTreeMap::new(),
            owners: HashMap::new(),
            starting: HashMap::new(),
            own_asks: HashMap::new(),
            awaited_asks: BTreeSet::new(),
            runs: BTreeMap::new(),
            untold: Vec::new(),
            changes: broadcast::Sender::new(DELTA_BACKLOG),
            link_changes: watch::Sender::new(()),
            tips: HashMap::new(),
            overlaps: Overlaps::default(),
            told: HashMap::new(),
            senders: HashMap::new(),
        })
    }

    /// Takes a machine on with what is stored of it, and starts its link.
    pub fn add(&mut self, host: &Arc<Host>, known: KnownMachine) -> Result<&mut Machine> {
        let (name, wake) = (known.name.clone(), Arc::new(Notify::new()));
        let mut station = Station::new(&name);
        for (summary, received) in self.store.sessions_on(&name)? {
            let id = summary.id.clone();
            station.mirror.restore(summary, received);
            self.overlaps.update(&id, station.view(&id).as_ref());
            self.owners.insert(id, name.clone());
        }
        take_up_strays(&mut self.strays, &mut station);
        let task = tokio::spawn(link::drive(Arc::clone(host), name.clone(), Arc::clone(&wake))).abort_handle();
        let machine = Machine {
            known,
            station,
            is_on_trial: false,
            env: None,
            summons: None,
            waiting: Vec::new(),
            link_pid: None,
            wake,
            task,
            published: None,
        };
        Ok(self.machines.entry(name).insert_entry(machine).into_mut())
    }

    /// Ends a machine's link, and tells everyone that it and its sessions are gone.
    pub fn drop_machine(&mut self, name: &str) {
        let Some(machine) = self.machines.remove(name) else { return };
        machine.task.abort();
        for parcel in machine.station.parcels() {
            self.senders.remove(&parcel.id);
            self.strays.extend(parcel.letter.clone().filter(|_| parcel.is_shelved));
        }
        machine.station.mirror.sessions.into_keys().for_each(|id| self.publish_session(name, id));
        if machine.published.is_some() {
            self.publish(Change::MachineRemoved { name: name.to_owned() });
        }
    }

    pub fn view(&self, session_id: &str) -> Option<SessionView> {
        let mut session = self.station_of(session_id)?.view(session_id)?;
        for ask in &mut session.asks {
            if let Some(own) = self.own_ask(session_id, &ask.ask_id) {
                ask.clone_from(&own.ask);
            }
        }
        for ask in self.unjournalled_asks(session_id) {
            session.asks.push(ask);
            session.state = event::State::NeedsYou;
        }
        Some(SessionView { overlaps: self.overlaps.of(session_id), ..session })
    }

    pub fn station_of(&self, session_id: &str) -> Option<&Station> {
        Some(&self.machines.get(self.owners.get(session_id)?)?.station)
    }

    pub fn snapshot(&self) -> Snapshot {
        let machines = self.machines.values().filter(|machine| !machine.is_on_trial).map(Machine::view).collect();
        let mut sessions: Vec<SessionView> = self.owners.keys().filter_map(|id| self.view(id)).collect();
        sessions.sort_by(|one, other| one.id.cmp(&other.id));
        Snapshot { rev: 0, machines, sessions, workflows: self.run_views(), warnings: self.warnings() }
    }

    pub fn warnings(&self) -> Vec<Error> {
        match self.store.loss() {
            Ok(None) => Vec::new(),
            Ok(Some(loss)) => vec![loss.error()],
            Err(unreadable) => vec![unreadable],
        }
    }

    /// The next lines after the event `after`, up to the event `until`, with the `seq` of the last.
    pub fn events(&self, session_id: &str, after: u64, until: u64) -> Result<(Vec<u8>, u64)> {
        let Some(station) = self.station_of(session_id) else { return self.store.events(session_id, after, until) };
        let mut runs = station.mirror.lingering(session_id).peekable();
        if runs.peek().is_none_or(|(first_seq, _)| *first_seq > after.saturating_add(1)) {
            return self.store.events(session_id, after, until);
        }
        let mut page = Vec::new();
        let last = runs.fold(after, |after, (first_seq, lines)| copy_events(first_seq, lines, after, until, &mut page));
        Ok((page, last))
    }

    /// It closes when the session is removed.
    pub fn follow(&mut self, session_id: &str) -> watch::Receiver<Tip> {
        self.tips.entry(session_id.to_owned()).or_default().subscribe()
    }

    pub fn post(&mut self, machine: &str, parcel: Parcel) -> Result<mpsc::UnboundedReceiver<Delivery>> {
        let (sender, deliveries) = mpsc::unbounded_channel();
        let (id, machine) = (parcel.id.clone(), self.machine(machine)?);
        machine.station.post(clock::now(), parcel);
        machine.wake.notify_one();
        self.senders.entry(id).or_default().push(sender);
        Ok(deliveries)
    }

    pub fn machine(&mut self, name: &str) -> Result<&mut Machine> {
        self.machines.get_mut(name).filter(|machine| !machine.is_on_trial).ok_or_else(|| {
            Error::new(Code::UnknownMachine, format!("no machine is called \"{name}\""))
                .hint("drover machine ls lists them, and drover machine add NAME DEST adds one")
        })
    }

    /// Lets a machine's station do what is due, and passes its news on.
    pub fn advance(&mut self, name: &str, mux: Option<&mut Mux>) {
        let Some(machine) = self.machines.get_mut(name) else { return };
        take_up_strays(&mut self.strays, &mut machine.station);
        let news = machine.station.advance(clock::now(), &mut self.store, mux);
        if machine.station.link.is_up() {
            machine.waiting.drain(..).for_each(|waiting| drop(waiting.send(Ok(()))));
        }
        let view = machine.view();
        if !machine.is_on_trial && machine.published.as_ref() != Some(&view) {
            machine.published = Some(view.clone());
            self.publish(Change::Machine { machine: view });
            self.link_changes.send_replace(());
        }
        // One session's change may publish another, so all are corrected first.
        for news in &news {
            if let News::Changed(session_id) = news {
                self.correct(name, session_id);
            }
        }
        news.into_iter().for_each(|news| self.pass_on(name, news));
    }

    fn pass_on(&mut self, machine: &str, news: News) {
        match news {
            News::Changed(session_id) => self.publish_session(machine, session_id),
            News::Grew(session_id) => self.nudge(&session_id, None),
            News::Cut(session_id, after) => self.nudge(&session_id, Some(after)),
            News::Delivery(id, delivery) => {
                self.senders.get(&id).into_iter().flatten().for_each(|sender| drop(sender.send(delivery.clone())));
                if delivery != Delivery::Shelved {
                    self.senders.remove(&id);
                }
            }
        }
    }

    fn nudge(&self, session_id: &str, cut: Option<u64>) {
        if let Some(tip) = self.tips.get(session_id) {
            tip.send_modify(|tip| tip.cuts.extend(cut));
        }
    }

    /// A machine has announced a session that another one holds. That counts only as the end of a
    /// move to it, or as the copy that a move left behind.
    pub fn follow_move(&mut self, machine: &str, announced: &Summary) {
        let id = &announced.id;
        let Some(owner) = self.owners.get(id).filter(|owner| *owner != machine).cloned() else { return };
        let Some(source) = self.machines.get_mut(&owner).map(|source| &mut source.station.mirror) else { return };
        let Some(held) = source.sessions.get(id).map(|session| &session.summary) else { return };
        let has_come = announced.epoch > held.epoch && held.departure.as_ref().is_some_and(|it| it.to == machine);
        let (stale_on, epoch) = if has_come { (owner.as_str(), announced.epoch) } else { (machine, held.epoch) };
        if has_come {
            let session = source.give_up(id);
            session
                .zip(self.machines.get_mut(machine))
                .into_iter()
                .for_each(|(session, to)| to.station.mirror.take_in(session));
            self.owners.insert(id.clone(), machine.to_owned());
        } else if announced.epoch >= epoch {
            return;
        }
        let _ = self.post(stale_on, Parcel::command(&clock::new_id(), "", &Depart { session_id: id.clone(), epoch }));
    }

    /// For a change that is the host's own.
    pub fn republish(&mut self, session_id: &str) {
        if let Some(machine) = self.owners.get(session_id).cloned() {
            self.publish_session(&machine, session_id.to_owned());
        }
    }

    fn publish_session(&mut self, machine: &str, session_id: String) {
        let session = self.machines.get(machine).and_then(|machine| machine.station.view(&session_id));
        let others = self.overlaps.update(&session_id, session.as_ref());
        if session.is_some() {
            self.nudge(&session_id, None);
            self.owners.insert(session_id.clone(), machine.to_owned());
        } else {
            self.owners.remove(&session_id);
            self.tips.remove(&session_id);
            self.told.remove(&session_id);
            let _ = self.store.forget_noticed(&session_id);
            self.publish(Change::SessionRemoved { session_id: session_id.clone() });
        }
        for session in [session_id].iter().chain(&others).filter_map(|id| self.view(id)).collect::<Vec<_>>() {
            self.tell_of_overlaps(&session);
            self.publish(Change::Session { session });
        }
    }

    /// A keeper drops a note that it has already, so after any doubt it is simply sent again.
    fn tell_of_overlaps(&mut self, session: &SessionView) {
        if session.link == Link::Down || session.moving_to.is_some() {
            self.told.get_mut(&session.id).into_iter().for_each(|told| *told = "?".to_owned());
        } else if let text = overlaps::note(&session.overlaps)
            && session.state != event::State::Done
            && self.told.get(&session.id).map_or("", String::as_str) != text
        {
            self.told.insert(session.id.clone(), text.clone());
            let tell = Tell { session_id: session.id.clone(), topic: "overlaps".to_owned(), text };
            let _ = self.post(&session.machine, Parcel::command(&clock::new_id(), &session.id, &tell));
        }
    }

    pub(super) fn publish(&self, change: Change) {
        let _ = self.changes.send(Arc::new(change));
    }
}

fn take_up_strays(strays: &mut Vec<Letter>, station: &mut Station) {
    let found: Vec<Letter> =
        strays.extract_if(.., |letter| station.mirror.sessions.contains_key(&letter.session_id)).collect();
    found.into_iter().for_each(|letter| station.post(clock::now(), Parcel::from_outbox(letter)));
}
