//! Sends commands to machines, and waits for what comes of them.

use drover_protocol::ids::{CommandId, MachineName, SessionId};
use drover_protocol::wire::command::{Command, Reply};
use drover_protocol::{Code, Error, Result, sidecar};
use drover_system::clock;
use serde_json::Value;
use tokio::sync::mpsc;

use super::registry::Machines;
use super::state::{Delivery, PendingCommand};
use crate::store::MachineStorage;

impl Machines {
    /// Has a machine carry out a command on a session, and waits until the mirror shows its effect.
    pub async fn command<C: Command>(
        &self,
        machine: &MachineName,
        id: &CommandId,
        session_id: &SessionId,
        command: &C,
    ) -> Result<C::Output> {
        self.call::<C>(machine, PendingCommand::new(id, Some(session_id), command)).await
    }

    /// As [`Self::command`], under a new id.
    pub async fn new_command<C: Command>(
        &self,
        machine: &MachineName,
        session_id: &SessionId,
        command: &C,
    ) -> Result<C::Output> {
        self.command(machine, &clock::new_command_id(), session_id, command).await
    }

    /// Sends a command that leaves no event in a journal, and that may be carried out twice.
    pub async fn query<C: Command>(&self, machine: &MachineName, command: &C) -> Result<C::Output> {
        self.query_as(machine, &clock::new_command_id(), command).await
    }

    pub async fn query_as<C: Command>(&self, machine: &MachineName, id: &CommandId, command: &C) -> Result<C::Output> {
        self.call::<C>(machine, PendingCommand::new(id, None, command)).await
    }

    /// Sends a command whose outcome nobody waits for. A machine that was removed gets nothing.
    pub fn send_and_forget(&self, machine: &MachineName, session_id: Option<&SessionId>, command: &impl Command) {
        let _ = self.post(machine, PendingCommand::new(&clock::new_command_id(), session_id, command));
    }

    /// Waits until a prompt or an answer has arrived, or is in the outbox. Returns whether it is in the outbox.
    pub async fn deliver_or_queue(&self, machine: &MachineName, command: PendingCommand) -> Result<bool> {
        match self.post(machine, command)?.recv().await {
            Some(Delivery::InOutbox) => Ok(true),
            Some(Delivery::Done(outcome)) => outcome.map(|_| false),
            None => Err(Self::was_removed(machine)),
        }
    }

    /// Waits for the machine's reply, however long the command is in the outbox.
    pub async fn deliver(&self, machine: &MachineName, command: PendingCommand) -> Result<Value> {
        let mut deliveries = self.post(machine, command)?;
        loop {
            match deliveries.recv().await {
                Some(Delivery::InOutbox) => {}
                Some(Delivery::Done(outcome)) => return outcome,
                None => return Err(Self::was_removed(machine)),
            }
        }
    }

    /// How many of the pending commands are prompts and answers.
    pub fn outbox_length(&self, machine: &MachineName) -> usize {
        let table = self.table.borrow();
        let pending = table.get(machine).map_or(&[][..], |machine| machine.state.pending());
        pending.iter().filter(|command| command.outbox_entry.is_some()).count()
    }

    /// The id of the pending command that answers this ask.
    pub fn answer_under_way(&self, machine: &MachineName, ask_id: &str) -> Option<CommandId> {
        self.table.borrow().get(machine)?.state.answer_under_way(ask_id).cloned()
    }

    pub fn has_prompt_under_way(&self, machine: &MachineName, session_id: &SessionId) -> bool {
        let is_its = |command: &PendingCommand| command.is_prompt() && command.session_id.as_ref() == Some(session_id);
        self.table.borrow().get(machine).is_some_and(|it| it.state.pending().iter().any(is_its))
    }

    /// The commands of one kind that a session's machine has not confirmed, in order.
    pub fn pending_for<C: Command>(&self, session_id: &SessionId) -> Vec<(CommandId, C)> {
        let table = self.table.borrow();
        let pending =
            self.machine_of(session_id).and_then(|name| table.get(&name)).map_or(&[][..], |it| it.state.pending());
        let own = pending.iter().filter(|command| command.session_id.as_ref() == Some(session_id));
        own.filter_map(|command| Some((command.id.clone(), command.as_command()?))).collect()
    }

    /// Returns the command that is still to be delivered, if the machine has to make the change too.
    pub fn change_pending_prompts(
        &self,
        name: &MachineName,
        id: &CommandId,
        wanted: sidecar::ChangeQueue,
    ) -> Result<Option<PendingCommand>> {
        let mut table = self.table.borrow_mut();
        let machine = table.get_mut(name).ok_or_else(|| Self::was_removed(name))?;
        machine.wake.notify_one();
        machine.state.change_prompts(id, wanted, &mut MachineStorage { store: &self.store, wake: &machine.wake })
    }

    async fn call<C: Command>(&self, machine: &MachineName, command: PendingCommand) -> Result<C::Output> {
        let id = command.id.clone();
        // Whoever follows a log would only see their own reads.
        if C::NAME != sidecar::ReadLog::NAME {
            tracing::debug!("sending {} to {machine} as {id}", C::NAME);
        }
        Reply::new(&id, self.deliver(machine, command).await).into_result()
    }

    fn post(&self, name: &MachineName, command: PendingCommand) -> Result<mpsc::UnboundedReceiver<Delivery>> {
        self.require(name)?;
        let (sender, deliveries) = mpsc::unbounded_channel();
        self.senders.borrow_mut().entry(command.id.clone()).or_default().push(sender);
        if let Some(machine) = self.table.borrow_mut().get_mut(name) {
            machine.demand.used_at = clock::now();
            machine.state.post(clock::now(), command);
            machine.wake.notify_one();
        }
        Ok(deliveries)
    }
}

/// Puts the machine's name into an error of its sidecar, which doesn't know that name.
pub fn on_machine(machine: &MachineName, error: Error) -> Error {
    if machine.is_local() || !matches!(error.code, Code::NotInstalled | Code::NoSuchDir | Code::UnknownAccount) {
        return error;
    }
    let (cause, detail) = error.message.split_at(error.message.find('\n').unwrap_or(error.message.len()));
    let hint = error.hint.map(|hint| if hint.contains("drover ") { format!("{hint} --on {machine}") } else { hint });
    Error { code: error.code, message: format!("{cause} on {machine}{detail}"), hint }
}
