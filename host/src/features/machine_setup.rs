//! Adding, connecting, forgetting and purging machines.

use std::rc::Rc;

use drover_protocol::config::workflow::{RunState, RunView};
use drover_protocol::domain::device::DeviceRights;
use drover_protocol::domain::state::State;
use drover_protocol::host::{
    AddMachine, Caller, ConnectMachine, MachineView, PurgeMachine, ReleaseMachine, Remove, RemoveMachine, Route,
    SessionView,
};
use drover_protocol::ids::MachineName;
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result, sidecar};
use drover_system::clock;
use drover_transport::User;

use super::access::TargetAccess;
use super::command_context::CommandContext;
use super::control::SessionControl;
use super::layers::Layers;
use super::on_demand::OnDemandMachines;
use super::workflows::Workflows;
use crate::authority::Authority;
use crate::machines::{LinkRequest, Machines};
use crate::names::check_name;
use crate::sessions::Sessions;
use crate::store::Store;

pub struct MachineSetup {
    store: Rc<Store>,
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
    authority: Rc<Authority>,
    access: Rc<TargetAccess>,
    control: Rc<SessionControl>,
    workflows: Rc<Workflows>,
    on_demand: Rc<OnDemandMachines>,
}

impl MachineSetup {
    pub fn new(
        layers: &Layers,
        access: &Rc<TargetAccess>,
        control: &Rc<SessionControl>,
        workflows: &Rc<Workflows>,
        on_demand: &Rc<OnDemandMachines>,
    ) -> Self {
        Self {
            store: Rc::clone(&layers.store),
            machines: Rc::clone(&layers.machines),
            sessions: Rc::clone(&layers.sessions),
            authority: Rc::clone(&layers.authority),
            access: Rc::clone(access),
            control: Rc::clone(control),
            workflows: Rc::clone(workflows),
            on_demand: Rc::clone(on_demand),
        }
    }

    pub async fn add(
        &self,
        context: &CommandContext,
        AddMachine { name, route, caller }: AddMachine,
    ) -> Result<MachineView> {
        check_name("a machine", &name)?;
        match &route {
            Route::Local => return Err(Error::new(Code::Usage, "the local machine is there already")),
            Route::Laptop => {
                return Err(Error::new(Code::Usage, "a laptop adds itself").hint("there: drover host use DEST"));
            }
            Route::Via { via } if via.is_empty() => {
                return Err(Error::new(Code::Usage, "--via needs a command").hint("such as: docker exec -i box"));
            }
            _ => {}
        }
        let name = MachineName::new(name);
        match self.machines.route_to(&name) {
            None if matches!(route, Route::OnDemand(_)) => {
                return self.add_on_demand(context, name, route, caller).await;
            }
            None => self.machines.add_on_trial(name.clone(), route)?,
            Some(known @ Route::OnDemand(_)) if known == route => return self.machines.view(&name),
            Some(known) if known == route => {}
            Some(_) => {
                return Err(Error::new(Code::AlreadyExists, format!("a machine is called {name} already"))
                    .hint(format!("pick another name, or first run drover machine rm {name}")));
            }
        }
        self.bring_link_up(context, &name, false, caller).await
    }

    /// Its commands are tried, and nothing is created.
    async fn add_on_demand(
        &self,
        context: &CommandContext,
        name: MachineName,
        route: Route,
        caller: Caller,
    ) -> Result<MachineView> {
        let (user, messages) = User::new(caller.interactive);
        let checked = context
            .attend_to(messages, self.machines.check_recipe(&name, &route, caller.caller_env.clone(), user))
            .await;
        checked.map_err(|error| {
            if error.code == Code::Unreachable { error.hint("mend that, and add it again") } else { error }
        })?;
        if self.machines.route_to(&name).is_none() {
            self.machines.add_on_demand(name.clone(), route, caller.caller_env)?;
        }
        self.machines.await_link(&name).await;
        self.machines.view(&name)
    }

    pub async fn connect(&self, context: &CommandContext, connect: ConnectMachine) -> Result<MachineView> {
        let name = MachineName::new(connect.name);
        self.machines.require(&name)?;
        self.bring_link_up(context, &name, connect.fresh, connect.caller).await
    }

    /// Has the link's task try now, and passes its progress and its questions on to the client.
    async fn bring_link_up(
        &self,
        context: &CommandContext,
        name: &MachineName,
        fresh: bool,
        caller: Caller,
    ) -> Result<MachineView> {
        if let Some(device) =
            context.device.as_ref().filter(|it| it.may < DeviceRights::Act && self.machines.is_released(name))
        {
            return Err(device.may.refusal());
        }
        let (user, messages) = User::new(caller.interactive);
        let request = LinkRequest { fresh, env: caller.caller_env, user };
        let Some(outcome) = self.machines.request_link(name, request)? else { return self.machines.view(name) };
        context
            .attend_to(messages, async { outcome.await.unwrap_or_else(|_| Err(Machines::was_removed(name))) })
            .await?;
        self.machines.view(name)
    }

    /// The machine's sessions go on, so the user is told of those that are at work.
    pub async fn remove(&self, context: &CommandContext, RemoveMachine { name, force }: RemoveMachine) -> Result<Done> {
        let name = self.removable(name, force).await?;
        let is_on_demand = self.machines.on_demand(&name).is_some();
        let at_work = if is_on_demand { Vec::new() } else { self.names_at_work_on(&name) };
        let pool = self.machines.pool_of(&name);
        let is_there = |machine: &String| pool.iter().any(|member| member == machine);
        let uses_it = |run: &RunView| {
            !run.state.has_ended() && run.steps.iter().any(|it| it.machine.as_ref().is_some_and(is_there))
        };
        if let Some(run) = self.workflows.views().iter().find(|run| is_on_demand && !force && uses_it(run)) {
            return Err(Error::new(Code::InUse, format!("{} still uses {name}", run.name))
                .hint(format!("first run drover workflow cancel {}", run.name)));
        }
        // Each is forgotten at once, or its unfinished work would have it created again.
        while let Some(member) = pool.iter().rfind(|member| self.machines.route_to(member).is_some()) {
            self.let_go_of(context, member, force).await?;
            self.forget(member)?;
        }
        if !at_work.is_empty() {
            let hint = "to end a turn, add the machine again and run drover stop";
            context.notice(format!("warning: still at work on {name}: {}\n  hint: {hint}", at_work.join(", "))).await;
        }
        Ok(Done {})
    }

    /// A machine on demand is released, or nobody would end it. Backups go with their machine's sessions.
    async fn let_go_of(&self, context: &CommandContext, name: &MachineName, force: bool) -> Result<()> {
        let is_only_copy = |session: &SessionView| {
            let is_at_hand = self.machines.is_up(name) && !self.machines.is_missing(&session.session_id());
            let is_on_lasting_disk = self.machines.on_demand(name).is_some() && !self.machines.loses_its_disk(name);
            *name == session.machine
                && session.backed_up_turn.is_some()
                && (self.machines.loses_its_disk(name) || !is_at_hand && !is_on_lasting_disk)
        };
        let by_force = format!("drover machine rm {name} --force");
        if let Some(session) = self.sessions.views().iter().find(|it| !force && is_only_copy(it)) {
            return Err(Error::new(
                Code::InUse,
                format!("that deletes the backup of {}, which may be its last copy", session.name),
            )
            .hint(format!("rescue or remove it first; or lose it: {by_force}")));
        }
        if self.machines.on_demand(name).is_some() {
            let released = self.on_demand.release(ReleaseMachine { name: name.to_string(), force }).await;
            match released {
                Err(error) if force => {
                    context.warn(error.hint(format!("{name} may still be running; end it by hand"))).await
                }
                released => {
                    drop(released.map_err(|error| error.hint(format!("to forget it all the same: {by_force}")))?)
                }
            }
        }
        Ok(())
    }

    /// Every lane is checked before the first session goes.
    pub async fn purge(&self, context: &CommandContext, PurgeMachine { name, force }: PurgeMachine) -> Result<Done> {
        let name = self.removable(name, force).await?;
        let mut sessions = self.sessions.views();
        sessions.retain(|session| name == session.machine);
        let hint = format!("land or publish that first; or lose it for good: drover machine rm {name} --purge --force");
        let with_hint = |error: Error| if error.code == Code::InUse { error.hint(&hint) } else { error };
        for (at, session) in sessions.iter().enumerate().filter(|(_, session)| !force && session.lane.is_some()) {
            self.control.prove_lane_can_go(session, &sessions[..at]).await.map_err(with_hint)?;
        }
        if !force
            && let Err(error) = self.machines.query(&name, &sidecar::CheckOldCopies {}).await
            && error.code != Code::UnknownCommand
        {
            let hint = format!("copy what you need from there; then: drover machine rm {name} --purge --force");
            return Err(if error.code == Code::InUse { error.hint(hint) } else { error });
        }
        for session in sessions {
            context.require_wanted()?;
            context.step(format!("removing {}", session.name)).await;
            let unattended = CommandContext::unattended(clock::new_command_id(), None);
            self.control.remove(&unattended, Remove { session: session.id, force }).await.map_err(with_hint)?;
        }
        self.machines.query(&name, &sidecar::Purge {}).await?;
        self.machines.forget_old_copies_on(&name);
        self.let_go_of(context, &name, true).await?;
        self.forget(&name).map(|()| Done {})
    }

    async fn removable(&self, name: String, force: bool) -> Result<MachineName> {
        let name = MachineName::new(name);
        self.machines.await_link(&name).await;
        if name.is_local() {
            return Err(
                Error::new(Code::Usage, "the local machine can't be removed").hint("drover rm removes a session")
            );
        }
        if self.machines.of_host() == Some(&name) {
            return Err(
                Error::new(Code::InUse, format!("the host lives on {name}")).hint("first run drover host move local")
            );
        }
        if self.machines.laptops.get(&name).is_ok() {
            return Err(Error::new(Code::InUse, format!("the laptop {name} has dialled in"))
                .hint("there, first run drover host use local"));
        }
        self.machines.require(&name)?;
        let waiting = self.machines.outbox_length(&name);
        if waiting > 0 && !force {
            return Err(Error::new(Code::InUse, format!("the outbox still holds {waiting} for {name}"))
                .hint("wait for its link; or add --force, and they go out if you add the machine again"));
        }
        Ok(name)
    }

    fn forget(&self, name: &MachineName) -> Result<()> {
        self.access.remove_rules_that_allow(name)?;
        self.authority.close_routes_of(name)?;
        self.store.forget_machine(name)?;
        for session in self.sessions.views().iter().filter(|session| *name == session.machine) {
            self.store.backups.forget(&session.session_id());
        }
        self.machines.remove(name);
        Ok(())
    }

    /// The sessions that are in a turn there, and the commands that workflows run there.
    fn names_at_work_on(&self, machine: &MachineName) -> Vec<String> {
        let mut sessions = self.sessions.views();
        sessions
            .retain(|session| *machine == session.machine && matches!(session.state, State::Working | State::NeedsYou));
        let mut names: Vec<String> = sessions.into_iter().map(|session| session.name).collect();
        for run in self.workflows.views() {
            let there = run.steps.iter().filter(|step| step.machine.as_deref() == Some(machine.as_str()));
            let commands = there.filter(|step| step.session_id.is_none() && step.state == RunState::Running);
            names.extend(commands.map(|step| format!("{} of {}", step.label(), run.name)));
        }
        names
    }
}
