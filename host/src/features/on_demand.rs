//! Decides when a machine on demand is created, and when it is released: once it is idle, or before its time limit.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use drover_protocol::domain::state::{Hold, State};
use drover_protocol::host::{Allocation, MachineView, ReleaseMachine};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::summary::Summary;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock::{self, maybe};
use drover_system::log::OrLog;

use super::lanes::Lanes;
use super::layers::Layers;
use super::workflows::Workflows;
use crate::changes::{ChangeFeed, any_change};
use crate::machines::Machines;
use crate::tasks;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A burst of changes is looked at once.
const SETTLE: Duration = Duration::from_millis(100);
/// How long a machine stays after a release that has failed.
const RETRY_DELAY: Duration = Duration::from_secs(30);

/// A pending machine that nothing has asked for in this time leaves the queue. A workflow asks more often.
const UNWANTED_MS: Millis = 10_000;

pub struct OnDemandMachines {
    changes: ChangeFeed,
    machines: Rc<Machines>,
    lanes: Rc<Lanes>,
    workflows: Rc<Workflows>,
    /// Those that a task is releasing or winding down.
    ending: RefCell<HashSet<MachineName>>,
}

fn is_at_work(session: &Summary) -> bool {
    matches!(session.state(), State::Working | State::NeedsYou)
}

impl OnDemandMachines {
    pub fn new(layers: &Layers, lanes: &Rc<Lanes>, workflows: &Rc<Workflows>) -> Self {
        Self {
            changes: layers.changes.clone(),
            machines: Rc::clone(&layers.machines),
            lanes: Rc::clone(lanes),
            workflows: Rc::clone(workflows),
            ending: RefCell::default(),
        }
    }

    pub fn start(self: &Rc<Self>) {
        let own = Rc::clone(self);
        tasks::supervise(tracing::info_span!("on_demand"), move || Rc::clone(&own).watch());
    }

    async fn watch(self: Rc<Self>) {
        loop {
            let mut changes = self.changes.subscribe();
            let names = self.machines.names_on_demand();
            let needs_clock = names.iter().filter(|name| self.look_at(name)).count() > 0;
            tokio::select! {
                () = any_change(&mut changes) => tokio::time::sleep(SETTLE).await,
                Some(()) = maybe(needs_clock.then(|| tokio::time::sleep(LOOK_EVERY))) => {}
            }
        }
    }

    /// Returns whether time alone may change what it needs.
    fn look_at(self: &Rc<Self>, name: &MachineName) -> bool {
        let is_up = self.machines.is_up(name);
        if !is_up && self.has_waiting_work(name) {
            self.machines.want(name);
            return true;
        }
        if !is_up && !self.is_pending(name) {
            return false;
        }
        let is_near_limit = self.wind_down_at(name).is_some_and(|at| at <= clock::now());
        if (is_near_limit || self.has_been_idle(name)) && self.ending.borrow_mut().insert(name.clone()) {
            let (own, name) = (Rc::clone(self), name.clone());
            tasks::spawn(async move {
                let ended = if is_near_limit { own.wind_down(&name).await } else { own.release_if_idle(&name).await };
                if ended.or_log(&format!("release {name}")).is_none() {
                    tokio::time::sleep(RETRY_DELAY).await;
                }
                own.ending.borrow_mut().remove(&name);
            });
        }
        true
    }

    /// The mirror may show a turn that has ended with its machine. Only the next machine can close that.
    fn has_waiting_work(&self, name: &MachineName) -> bool {
        let is_held = |session: &Summary| self.lanes.is_queue_held(&SessionId::new(&session.id));
        self.machines.outbox_length(name) > 0
            || !self.machines.loses_its_disk(name)
                && self.machines.sessions_on(name).iter().any(|session| is_at_work(session) || is_held(session))
    }

    fn is_pending(&self, name: &MachineName) -> bool {
        matches!(self.machines.allocation(name), Some(Allocation::Pending { .. }))
    }

    fn wind_down_at(&self, name: &MachineName) -> Option<Millis> {
        let Allocation::Running { ends_at, limit_ms } = self.machines.allocation(name)? else { return None };
        // A short limit must leave time for some work.
        let before = self.machines.on_demand(name)?.wind_down_ms.min(limit_ms.map_or(Millis::MAX, |limit| limit / 2));
        Some(ends_at?.saturating_sub(before))
    }

    /// Why it can't be released now. Otherwise, since when it has had no work.
    fn idle_since(&self, name: &MachineName) -> Result<Millis, String> {
        let loses_its_disk = self.machines.loses_its_disk(name) && !self.is_pending(name);
        let sessions = self.machines.sessions_on(name);
        for session in &sessions {
            let is_open = session.state() != State::Done;
            if is_at_work(session) || session.terminal && is_open {
                return Err(format!("{} is at work there", session.name));
            }
            if loses_its_disk && is_open && !self.lanes.has_backup_of_files(&SessionId::new(&session.id)) {
                return Err(format!("the files of {} have no backup, and it is not stopped", session.name));
            }
        }
        // A command's files are in no backup, and a later step may need them.
        let mut runs = if loses_its_disk { self.workflows.views() } else { Vec::new() };
        runs.retain(|run| {
            !run.state.has_ended() && run.steps.iter().any(|it| it.machine.as_deref() == Some(name.as_str()))
        });
        if let Some(run) = runs.first() {
            return Err(format!("{} has not ended", run.name));
        }
        self.machines.unused_since(name).ok_or_else(|| "a command is running there".to_owned())
    }

    fn has_been_idle(&self, name: &MachineName) -> bool {
        let Some(machine) = self.machines.on_demand(name) else { return false };
        let pool = self.machines.pool_of(&machine.pool.map_or_else(|| name.clone(), MachineName::new));
        let idle_ms = if self.is_pending(name) {
            UNWANTED_MS
        } else if pool.iter().any(|other| self.is_pending(other)) {
            // It may hold the very processors that the other waits for.
            machine.idle_ms.min(UNWANTED_MS)
        } else {
            machine.idle_ms
        };
        let is_over = |since: Millis| clock::now().saturating_sub(since) >= idle_ms;
        // The machine's own clock may be off, so its sessions' times don't count.
        self.idle_since(name).inspect_err(|_| self.machines.note_use(name)).is_ok_and(is_over)
    }

    /// A last backup takes in what was done by hand since the last turn.
    async fn back_up_all(&self, name: &MachineName) -> Result<()> {
        if self.machines.loses_its_disk(name) {
            for session in self.machines.sessions_on(name) {
                self.lanes.back_up(&SessionId::new(session.id)).await?;
            }
        }
        Ok(())
    }

    /// Unless work has come meanwhile.
    async fn release_if_idle(&self, name: &MachineName) -> Result<()> {
        let ends = || self.machines.sessions_on(name).iter().map(|it| it.last_seq).collect::<Vec<_>>();
        let before = ends();
        if !self.is_pending(name) {
            self.back_up_all(name).await?;
        }
        if self.idle_since(name).is_ok() && ends() == before {
            tracing::info!("releasing {name}, which is idle");
            self.machines.release(name).await?;
        }
        Ok(())
    }

    /// Lets the running turns end and starts no more. The queues go on once the next machine is up.
    async fn wind_down(&self, name: &MachineName) -> Result<()> {
        tracing::info!("{name} is near its time limit, so its queues are held");
        let mut holds = HashMap::new();
        while self.machines.is_up(name) && self.wind_down_at(name).is_some_and(|at| at <= clock::now()) {
            let sessions = self.machines.sessions_on(name);
            let would_go_on =
                |it: &&Summary| !it.queue.is_empty() && !matches!(it.hold, Some(Hold::Paused | Hold::Stopped));
            for session in sessions.iter().filter(would_go_on).filter(|it| is_at_work(it)) {
                let session_id = SessionId::new(&session.id);
                holds.remove(&session_id);
                holds.insert(session_id.clone(), self.lanes.hold_queue(name, &session_id).await?);
            }
            let is_quiet = || {
                self.machines.sessions_on(name).iter().all(|it| !is_at_work(it))
                    && self.machines.unused_since(name).is_some()
            };
            if is_quiet() {
                self.back_up_all(name).await?;
                if is_quiet() {
                    return self.machines.release(name).await;
                }
            }
            tokio::time::sleep(SETTLE).await;
        }
        Ok(())
    }

    pub async fn release(&self, ReleaseMachine { name, force }: ReleaseMachine) -> Result<MachineView> {
        let name = MachineName::new(name);
        self.machines.require(&name)?;
        if self.machines.on_demand(&name).is_none() {
            return Err(Error::new(Code::Usage, format!("{name} is no machine on demand"))
                .hint(format!("drover machine rm {name} forgets it")));
        }
        self.machines.await_link(&name).await;
        let by_force = format!("to release it all the same: drover machine release {name} --force");
        let may_hold_work = matches!(self.machines.allocation(&name), None | Some(Allocation::Running { .. }));
        if may_hold_work && !force {
            self.back_up_all(&name).await.map_err(|error| error.hint(&by_force))?;
            self.idle_since(&name)
                .map_err(|why| Error::new(Code::InUse, format!("{name} stays, since {why}")).hint(by_force))?;
        }
        if !self.machines.is_released(&name) {
            self.machines.release(&name).await?;
        }
        self.machines.view(&name)
    }

    pub async fn release_all(&self) -> Result<()> {
        for name in self.machines.names_on_demand() {
            self.release(ReleaseMachine { name: name.into(), force: false }).await?;
        }
        Ok(())
    }
}
