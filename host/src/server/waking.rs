//! Creates a machine on demand for the commands that can't do without it.

use std::rc::Rc;

use drover_protocol::Result;
use drover_protocol::domain::state::State;
use drover_protocol::host::{Caller, ConnectMachine, HostCommand};

use super::host::Host;
use crate::features::command_context::CommandContext;

/// The session whose files or keeper the command needs.
fn session_of(command: &HostCommand) -> Option<&str> {
    use HostCommand as C;
    Some(match command {
        C::Send(it) => &it.session,
        C::Resume(it) => &it.session,
        C::Stop(it) => &it.session,
        C::Set(it) => &it.session,
        C::Rename(it) => &it.session,
        C::Diff(it) => &it.session,
        C::DiffPaths(it) => &it.session,
        C::ListChanges(it) => &it.session,
        C::OpenProgram(it) => &it.session,
        C::SyncLane(it) => &it.session,
        C::Land(it) => &it.sync.session,
        C::Publish(it) => &it.session,
        C::Undo(it) => &it.session,
        C::Rewind(it) => &it.session,
        C::Branch(it) => &it.session,
        C::Handoff(it) => &it.session,
        C::Move(it) => &it.session,
        C::Archive(it) => &it.session,
        C::Remove(it) => &it.session,
        _ => return None,
    })
}

/// The machine stays for as long as the returned value does.
pub async fn bring_up_for(host: &Host, context: &CommandContext, command: &HostCommand) -> Result<Option<Rc<()>>> {
    let machines = &host.layers.machines;
    let Some(session) = session_of(command).and_then(|typed| host.layers.sessions.find(typed).ok()) else {
        return Ok(None);
    };
    let machine = session.machine_name();
    let loses_its_disk = machines.loses_its_disk(&machine);
    // A prompt can wait in the outbox, unless its session has to be put back first.
    let can_wait = matches!(command, HostCommand::Send(_)) && !loses_its_disk;
    if machines.on_demand(&machine).is_none() || can_wait {
        return Ok(None);
    }
    let in_use = machines.keep_in_use(&machine);
    let connect = ConnectMachine { name: session.machine.clone(), fresh: false, caller: Caller::default() };
    context.unless_cancelled(host.features.machine_setup.connect(context, connect)).await??;
    let is_given_up = match command {
        HostCommand::Remove(remove) => remove.force,
        HostCommand::Stop(_) => session.state == State::Done,
        _ => false,
    };
    if loses_its_disk && !is_given_up {
        host.features.lanes.restore_if_missing(context, &session.session_id()).await?;
    }
    Ok(in_use)
}
