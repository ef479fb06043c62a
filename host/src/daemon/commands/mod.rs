//! What the host does for each command.

mod accounts;
mod actions;
mod admission;
pub(super) mod agents;
mod answer;
mod conversations;
mod doctor;
pub(super) mod lanes;
mod log;
mod machines;
pub(super) mod profiles;
mod screens;
pub(super) mod sessions;
mod subscribe;
mod turnstiles;

use std::sync::Arc;

use drover_protocol::access::Grants;
use drover_protocol::command::{Command, Done, Reply, Request};
use drover_protocol::host::{HostCommand, Shutdown};
use drover_protocol::{Code, Error, Result, json, sidecar};
use drover_system::clock;
use serde_json::Value;

pub use self::lanes::finish_moves;
pub use self::machines::Questions;
pub use self::turnstiles::Turnstiles;
use super::client::Call;
use super::origin::Origin;
use super::{Ending, Host, access, notify, workflows};
use crate::station::{Delivery, Parcel};

pub async fn carry_out(host: &Arc<Host>, mut call: Call, origin: &Origin, request: Request) {
    let mut ending = None;
    let outcome = async {
        let (command, _approval) = admission::admit(host, &mut call, origin, &request).await?;
        if let HostCommand::Shutdown(Shutdown { upgrade, .. }) = command {
            ending = Some(if upgrade { Ending::Handover } else { Ending::Shutdown });
        }
        dispatch(host, &call, command, request).await
    }
    .await;
    let ending = ending.filter(|_| outcome.is_ok());
    let _ = call.send(&Reply::new(&call.id, outcome)).await;
    if let Some(ending) = ending {
        host.end(ending);
    }
}

async fn dispatch(host: &Arc<Host>, call: &Call, command: HostCommand, request: Request) -> Result<Value> {
    use HostCommand as C;
    fn value(outcome: Result<impl serde::Serialize>) -> Result<Value> {
        outcome.map(|output| json::to_value(&output))
    }
    let unknown = request.unknown();
    drop(request);
    match command {
        C::List(_) => value(Ok(subscribe::list(host).await)),
        C::Subscribe(subscribe) => value(subscribe::subscribe(host, call, subscribe).await),
        C::Find(find) => value(host.session(&find.session).await),
        C::Log(log) => value(log::log(host, call, log).await),
        C::Run(mut run) => match run.lane.take() {
            Some(lane) => value(lanes::run(host, call, run, lane, None).await),
            None => value(sessions::run(host, call, run).await),
        },
        C::Send(send) => value(sessions::send(host, call, send).await),
        C::Answer(answer) => match workflows::answer(host, call, &answer)? {
            Some(receipt) => value(Ok(receipt)),
            None => value(answer::answer(host, call, answer).await),
        },
        C::TakeBack(wanted) => value(answer::take_back(host, call, wanted).await),
        C::Interrupt(interrupt) => value(sessions::interrupt(host, call, &interrupt.session).await),
        C::Pause(pause) => value(sessions::pause(host, call, &pause.session).await),
        C::Resume(resume) => value(sessions::resume(host, call, resume).await),
        C::Stop(stop) => value(sessions::stop_with_children(host, &call.lasting_id(), &stop.session).await),
        C::Remove(remove) => value(sessions::remove(host, call, remove).await),
        C::Set(set) => value(conversations::set(host, call, set).await),
        C::Rewind(rewind) => value(conversations::rewind(host, call, rewind).await),
        C::Branch(branch) => value(conversations::branch(host, call, branch).await),
        C::Adopt(adopt) => value(conversations::adopt(host, call, adopt).await),
        C::Release(release) => value(conversations::release(host, call, release).await),
        C::OneShot(call) => value(conversations::one_shot(host, call).await),
        C::Models(asked) => value(conversations::ask(host, asked.0, sidecar::Models).await),
        C::SlashCommands(asked) => value(conversations::ask(host, asked.0, sidecar::SlashCommands).await),
        C::Conversations(asked) => value(conversations::ask(host, asked.0, sidecar::Conversations).await),
        C::ProjectMcp(project) => value(conversations::project_mcp(host, project).await),
        C::Trust(trust) => value(lanes::trust(host, trust).await),
        C::Diff(diff) => value(lanes::diff(host, diff).await),
        C::Undo(undo) => value(lanes::undo(host, call, undo).await),
        C::SyncLane(sync) => value(lanes::sync(host, call, sync).await),
        C::Land(land) => {
            let caller = call.starter.as_ref().map(|starter| starter.member.id.as_str());
            value(lanes::land(host, call, land, caller).await)
        }
        C::Publish(publish) => value(lanes::publish(host, call, publish).await),
        C::Move(wanted) => value(lanes::move_session(host, call, wanted).await),
        C::RemovedLanes(_) => value(Ok(lanes::removed::removed_lanes(host, call).await)),
        C::Restore(wanted) => value(lanes::removed::restore(host, call, &wanted.removed).await),
        C::DiscardLane(unwanted) => value(lanes::removed::discard(host, call, &unwanted.removed).await),
        C::Handoff(handoff) => value(lanes::handoff(host, call, handoff).await),
        C::Forward(forward) => value(lanes::forward(host, call, forward).await),
        C::LendPort(lend) => value(lanes::lend_port(host, call, lend).await),
        C::Delegation(change) => value(host.lock().change_delegation(change)),
        C::RunWorkflow(wanted) => value(workflows::start(host, call, wanted).await),
        C::CheckWorkflow(wanted) => value(workflows::check(host, wanted.0).await),
        C::Workflows(_) => value(Ok(host.lock().run_views())),
        C::ShowWorkflow(show) => value(workflows::show(host, &show.run)),
        C::ResumeWorkflow(resume) => value(workflows::resume(host, resume)),
        C::CancelWorkflow(cancel) => value(workflows::cancel(host, &cancel.run).await),
        C::RemoveWorkflow(remove) => value(workflows::remove(host, &remove.run)),
        C::Execute(execute) => value(workflows::execute(host, call, execute).await),
        C::AddTarget(add) => value(access::targets::add(host, add).await),
        C::Targets(_) => value(host.lock().store.targets()),
        C::RemoveTarget(remove) => value(access::targets::remove(host, &remove.name).await),
        C::Rules(change) => value(access::rules(host, change)),
        C::Grants(Grants { only_open: true }) => value(access::grants::end_those_due(host)),
        C::Grants(_) => value(access::grants::end_those_due(host).and_then(|_| host.lock().store.grants())),
        C::Revoke(revoke) => value(access::grants::revoke(host, &revoke.grant)),
        C::Audit(audit) => value(host.lock().store.audit_page(audit)),
        C::VerifyAudit(_) => value(host.lock().store.verify_audit()),
        C::UsageOverTime(_) => value(Ok(subscribe::usage(host).await)),
        C::AddChannel(add) => value(notify::add(host, add).await),
        C::Channels(_) => value(host.lock().store.channels()),
        C::RemoveChannel(remove) => value(notify::remove(host, &remove.name).await),
        C::TestChannel(test) => value(notify::test(host, &test.name).await),
        C::AddMachine(add) => value(machines::add(host, call, add).await),
        C::ConnectMachine(connect) => value(machines::connect(host, call, connect).await),
        C::RemoveMachine(remove) => value(machines::remove(host, call, remove).await),
        C::Cancel(cancel) => {
            call.running.cancel(Some(&cancel.command_id));
            value(Ok(Done {}))
        }
        C::TellSsh(tell) => value(call.questions.answer(tell)),
        C::Agents(agents) => value(agents::list(host, agents).await),
        C::AddAgent(add) => value(agents::add(host, add)),
        C::RemoveAgent(remove) => value(agents::remove(host, &remove.name)),
        C::Accounts(asked) => value(accounts::list(host, asked.0).await),
        C::AddAccount(asked) => value(conversations::ask(host, asked.0, sidecar::AddAccount).await),
        C::RemoveAccount(asked) => value(conversations::ask(host, asked.0, sidecar::RemoveAccount).await),
        C::Limits(asked) => value(accounts::limits(host, asked.0).await),
        C::Probe(asked) => value(conversations::ask(host, asked.0, sidecar::Probe).await),
        C::Recipe(asked) => value(conversations::ask(host, asked.0, sidecar::Recipe).await),
        C::ChangeProgram(change) => value(agents::change_program(host, change).await),
        C::OpenTerminal(open) => value(agents::open_terminal(host, open).await),
        C::Terminal(terminal) => value(agents::terminal(host, terminal).await),
        C::ViewScreen(view) => value(screens::step(host, call, view.0).await),
        C::ChangeHooks(hooks) => value(
            conversations::ask(host, hooks.subject, |subject| sidecar::ChangeHooks { change: hooks.change, subject })
                .await,
        ),
        C::Skills(skills) => value(agents::skills(host, skills).await),
        C::Profiles(_) => value(host.lock().store.profiles()),
        C::SaveProfile(save) => value(profiles::save(host, &save.0)),
        C::RemoveProfile(remove) => value(profiles::remove(host, &remove.name)),
        C::Doctor(doctor) => value(doctor::doctor(host, call, doctor).await),
        C::AcceptLoss(_) => value(doctor::accept_loss(host).await),
        C::Shutdown(Shutdown { all: true, .. }) => {
            workflows::cancel_all(host).await?;
            value(sessions::stop_all(host).await)
        }
        C::Shutdown(_) => value(Ok(Done {})),
        _ => Err(unknown),
    }
}

impl Host {
    /// Posts a parcel, and waits for its end, or for the outbox if that `may_shelve` it.
    pub(super) async fn deliver(&self, machine: &str, parcel: Parcel, may_shelve: bool) -> Result<Option<Value>> {
        let mut deliveries = self.lock().post(machine, parcel)?;
        loop {
            match deliveries.recv().await {
                Some(Delivery::Shelved) if may_shelve => return Ok(None),
                Some(Delivery::Shelved) => {}
                Some(Delivery::Done(outcome)) => return outcome.map(Some),
                None => return Err(Error::new(Code::UnknownMachine, format!("{machine} was removed"))),
            }
        }
    }

    /// Has a machine carry out a command on a session.
    pub(super) async fn command<C: Command>(
        &self,
        machine: &str,
        id: &str,
        session_id: &str,
        command: &C,
    ) -> Result<C::Output> {
        let value = self.deliver(machine, Parcel::command(id, session_id, command), false).await?;
        Reply::new(id, Ok(value)).into_result()
    }

    /// Asks a machine something that changes nothing.
    pub(super) async fn query<C: Command>(&self, machine: &str, command: &C) -> Result<C::Output> {
        self.command(machine, &clock::new_id(), "", command).await
    }
}

/// A caller's environment is for its own machine only.
pub(super) fn env_for(machine: &str, caller_env: Option<sidecar::Env>) -> Option<sidecar::Env> {
    caller_env.filter(|_| machine == drover_protocol::host::LOCAL)
}
