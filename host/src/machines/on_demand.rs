//! Asks for a machine on demand, and gives it back. `features::on_demand` decides when.

use std::rc::Rc;

use drover_protocol::host::{Allocation, OnDemand, Route};
use drover_protocol::ids::MachineName;
use drover_protocol::{Env, Millis, Result};
use drover_system::{clock, identity};
use drover_transport::{Attempt, User, on_demand};
use tokio::sync::oneshot;

use super::laptops::route_from_box;
use super::registry::{LinkRequest, Machines};
use super::state::PendingCommand;
use crate::store::KnownMachine;

/// A machine that keeps failing is asked for ever less often, unless the user asks.
const FIRST_BACKOFF_MS: Millis = 5_000;
const LONGEST_BACKOFF_MS: Millis = 15 * 60_000;

#[derive(Default)]
pub(super) struct Demand {
    /// The next try at the link may create the machine.
    pub may_create: bool,
    /// Not empty from the wish to release the machine until that has ended.
    pub releases: Vec<oneshot::Sender<Result<()>>>,
    /// Each clone is a command that will come back to the machine.
    pub users: Rc<()>,
    /// When a command last went to it.
    pub used_at: Millis,
    /// How often work has asked for it since it was last up, and when it may again.
    pub tries: u32,
    pub not_before: Millis,
}

impl Machines {
    pub fn on_demand(&self, name: &MachineName) -> Option<OnDemand> {
        match &self.table.borrow().get(name)?.known.route {
            Route::OnDemand(machine) => Some(OnDemand::clone(machine)),
            _ => None,
        }
    }

    pub fn names_on_demand(&self) -> Vec<MachineName> {
        let table = self.table.borrow();
        table
            .iter()
            .filter(|(_, it)| matches!(it.known.route, Route::OnDemand(_)))
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// Whether its files go when it is released.
    pub fn loses_its_disk(&self, name: &MachineName) -> bool {
        let loses_it =
            |it: OnDemand| !it.disk_lasts && on_demand::recipe_of(&it).is_ok_and(|recipe| !recipe.disk_lasts);
        self.on_demand(name).is_some_and(loses_it)
    }

    pub fn allocation(&self, name: &MachineName) -> Option<Allocation> {
        self.table.borrow().get(name)?.state.allocation.clone()
    }

    pub(super) fn set_allocation(&self, name: &MachineName, allocation: Allocation) {
        if let Some(machine) = self.table.borrow_mut().get_mut(name) {
            machine.state.allocation = Some(allocation);
            machine.state.mirror.touch_all();
            machine.wake.notify_one();
        }
    }

    pub fn is_released(&self, name: &MachineName) -> bool {
        self.allocation(name) == Some(Allocation::Released)
    }

    /// None while a command waits for it, or runs there.
    pub fn unused_since(&self, name: &MachineName) -> Option<Millis> {
        let mut table = self.table.borrow_mut();
        let machine = table.get_mut(name)?;
        let is_awaited =
            Rc::strong_count(&machine.demand.users) > 1 || machine.waiting.iter().any(|waiting| !waiting.is_closed());
        if !is_awaited && machine.state.pending().iter().all(PendingCommand::only_clears_up) {
            return Some(machine.demand.used_at);
        }
        machine.demand.used_at = clock::now();
        None
    }

    /// The machine is not idle while this lives, also when a command's steps are on another.
    pub fn keep_in_use(&self, name: &MachineName) -> Option<Rc<()>> {
        self.table.borrow().get(name).map(|machine| Rc::clone(&machine.demand.users))
    }

    pub fn note_use(&self, name: &MachineName) {
        if let Some(machine) = self.table.borrow_mut().get_mut(name) {
            machine.demand.used_at = clock::now();
        }
    }

    /// For work that waits for the machine. Does nothing unless that is released.
    pub fn want(&self, name: &MachineName) {
        self.note_use(name);
        let (now, mut table) = (clock::now(), self.table.borrow_mut());
        let Some(machine) = table.get_mut(name).filter(|it| it.state.link.is_resting()) else { return };
        let demand = &mut machine.demand;
        if demand.not_before <= now && machine.connect_request.is_none() {
            demand.not_before = now + (FIRST_BACKOFF_MS << demand.tries.min(16)).min(LONGEST_BACKOFF_MS);
            demand.tries += 1;
            demand.may_create = true;
            machine.connect_request = Some(User::default());
            machine.wake.notify_one();
        }
    }

    /// Waits until a machine on demand is up. Does nothing for any other.
    pub async fn bring_up(&self, name: &MachineName) -> Result<()> {
        if self.on_demand(name).is_none() {
            return Ok(());
        }
        match self.request_link(name, LinkRequest { fresh: false, env: None, user: User::default() })? {
            Some(outcome) => outcome.await.unwrap_or_else(|_| Err(Self::was_removed(name))),
            None => Ok(()),
        }
    }

    /// Ends the link and destroys the machine, whatever runs there. What is sent from now on goes to the next one.
    pub async fn release(&self, name: &MachineName) -> Result<()> {
        let (sender, outcome) = oneshot::channel();
        if let Some(machine) = self.table.borrow_mut().get_mut(name) {
            machine.demand.releases.push(sender);
            machine.wake.notify_one();
        }
        outcome.await.unwrap_or_else(|_| Err(Self::was_removed(name)))
    }

    pub async fn check_recipe(&self, name: &MachineName, route: &Route, env: Option<Env>, user: User) -> Result<()> {
        let route = if self.of_host.is_some() { route_from_box(route) } else { route.clone() };
        let env = env.filter(|_| self.of_host.is_none()).unwrap_or_else(identity::env);
        let home = self.home_dir.clone();
        let attempt = Attempt { name: name.to_string(), route, env, home, user, known_id: None, other_ids: Vec::new() };
        let Route::OnDemand(machine) = &attempt.route else { return Ok(()) };
        on_demand::check(machine, &attempt).await
    }

    /// Keeps a machine that has not been created yet.
    pub fn add_on_demand(self: &Rc<Self>, name: MachineName, route: Route, env: Option<Env>) -> Result<()> {
        let known = KnownMachine { name: name.clone(), route, sidecar: None };
        self.store.save_machine(&known)?;
        self.add(known)?;
        if let Some(machine) = self.table.borrow_mut().get_mut(&name) {
            machine.env = env.filter(|_| self.of_host.is_none());
        }
        Ok(())
    }

    /// The machine, and the further ones that a workflow may use beside it. Those need not have been added yet.
    pub fn pool_of(&self, name: &MachineName) -> Vec<MachineName> {
        let most = self.on_demand(name).map_or(1, |it| it.most);
        let is_its = |other: &MachineName| {
            self.route_to(other).is_none()
                || self.on_demand(other).is_some_and(|it| it.pool.as_deref() == Some(name.as_str()))
        };
        let further = (2..=most).map(|number| MachineName::new(format!("{name}-{number}"))).filter(is_its);
        [name.clone()].into_iter().chain(further).collect()
    }

    /// Does nothing unless this is a machine of a pool that has not been added yet.
    pub fn add_to_pool(self: &Rc<Self>, name: &MachineName) -> Result<()> {
        let Some((pool, number)) = name.rsplit_once('-').filter(|_| self.route_to(name).is_none()) else {
            return Ok(());
        };
        let pool = MachineName::new(pool);
        let Some(first) = self.on_demand(&pool).filter(|_| self.pool_of(&pool).contains(name)) else { return Ok(()) };
        let instance = format!("{}-{number}", first.instance);
        let env = self.table.borrow().get(&pool).and_then(|it| it.env.clone());
        let member = OnDemand { instance, most: 1, pool: Some(pool.into()), ..first };
        self.add_on_demand(name.clone(), Route::OnDemand(member.into()), env)
    }
}
