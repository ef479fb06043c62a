//! Hands each command to its feature, and replies.

use std::rc::Rc;

use drover_protocol::format::json;
use drover_protocol::host::{Answer, HostCommand, Log, ReadLog, Receipt, Shutdown, Subscribe};
use drover_protocol::ids::CommandId;
use drover_protocol::wire::command::{Command, Done, Reply, Request};
use drover_protocol::{Code, Result, name_session_in};
use drover_system::clock;
use drover_system::log::{Cause, OrLog};
use serde::Serialize;
use serde_json::value::RawValue;
use tracing::Instrument;

use super::host::{Ending, Host};
use super::origin::Origin;
use super::repeats::{Outcome, Turn};
use super::{admission, command_rules, command_span, waking};
use crate::features::Features;
use crate::features::command_context::CommandContext;
use crate::store::Entry;
use crate::tasks;

/// A command's output, as JSON text. A tree of values would be ten times the size.
pub type Encoded = Box<RawValue>;

/// Written as a [`Reply`] is.
#[derive(Serialize)]
#[serde(tag = "type", rename = "reply")]
struct Success<'a> {
    id: &'a str,
    ok: bool,
    value: Encoded,
}

pub async fn carry_out(host: Rc<Host>, mut context: CommandContext, origin: Origin, request: Request) {
    let (span, session_name) = command_span::of(&host, &request);
    let began = clock::now();
    // `drover logs --follow` repeats this, and must not push the other lines out of the log.
    let is_polled = request.command == ReadLog::NAME;
    // These last until their client leaves.
    let is_stream = [Log::NAME, Subscribe::NAME].contains(&request.command.as_str());
    let mut ending = None;
    let mut is_frequent = false;
    let mut repeats = None;
    let work = async {
        if may_come_again(&context, &request) {
            match host.repeats.take_turn(&context, &request.command).await {
                Turn::Repeat(outcome) => return outcome,
                Turn::First(sender) => repeats = Some(sender),
            }
        }
        let (command, _approval) = admission::admit(&host, &mut context, &origin, request).await?;
        is_frequent = comes_often(&command);
        // A laptop's `shutdown` ends only its own side.
        if let (HostCommand::Shutdown(Shutdown { upgrade, .. }), None) = (&command, &context.connection.relayed) {
            ending = Some(if *upgrade { Ending::Handover } else { Ending::Shutdown });
        }
        match &host.relay {
            Some(relay) => relay.stand_in(&host, &context, command).await,
            None => dispatch(&host, &context, command).await,
        }
    };
    let mut outcome = tasks::catch_panic(work).instrument(span.clone()).await;
    if let Some(repeats) = repeats {
        repeats.send_replace(Some(Outcome { reply: outcome.clone(), notices: context.notices() }));
    }
    if let (Err(error), Some(name)) = (&mut outcome, session_name) {
        if error.code == Code::UnknownSession
            && let Ok(session) = host.layers.sessions.find(&name)
            && let Some(trouble) =
                session.trouble.filter(|it| it.code == error.code && session.backed_up_turn.is_some())
        {
            // The machine that has lost the session doesn't know of its backup.
            *error = trouble;
        }
        name_session_in(&mut error.hint, &name);
    }
    let ms = clock::now().saturating_sub(began);
    span.in_scope(|| match &outcome {
        Ok(_) if is_polled => {}
        Ok(_) if is_frequent => tracing::debug!("done in {ms} ms"),
        Ok(_) => tracing::info!("done in {ms} ms"),
        Err(error) if is_stream && error.code == Code::Interrupted => tracing::debug!("ended after {ms} ms"),
        Err(error) if is_polled => tracing::debug!("failed after {ms} ms: {}", error.for_log()),
        Err(error) => tracing::info!("failed after {ms} ms: {}", error.for_log()),
    });
    let ending = ending.filter(|_| outcome.is_ok());
    let line = match outcome {
        Ok(value) => json::line(&Success { id: &context.id, ok: true, value }),
        Err(error) => json::line(&Reply::refusal(Some(context.id.to_string()), error)),
    };
    // The client may have left.
    let _ = context.send_lines(line).await;
    match ending {
        Some(Ending::Handover) => host.end(Ending::Handover, "a newer drover takes over"),
        Some(Ending::Shutdown) => host.end(Ending::Shutdown, "it was shut down"),
        None => {}
    }
}

fn comes_often(command: &HostCommand) -> bool {
    command_rules::only_reads(command)
        || matches!(command, HostCommand::ViewScreen(_) | HostCommand::Terminal(_) | HostCommand::Program(_))
}

/// Whether it is a laptop's, changes something, and would go on if its link were cut.
fn may_come_again(context: &CommandContext, request: &Request) -> bool {
    let goes_on =
        |command| !comes_often(&command) && !matches!(command, HostCommand::Forward(_) | HostCommand::LendPort(_));
    context.connection.relayed.is_some() && clock::is_id(&request.id) && HostCommand::parse(request).is_ok_and(goes_on)
}

/// `by` says what the answer came through, if not from the user's own client.
async fn answer(host: &Host, context: &CommandContext, answer: Answer, by: Option<String>) -> Result<Receipt> {
    let detail = by.map(|by| {
        format!("{} {} by {by}", json::to_value(&answer.decision)["decision"].as_str().unwrap_or_default(), answer.ask)
    });
    let receipt = match host.features.workflows.answer_gate(context, &answer)? {
        Some(receipt) => receipt,
        None => host.features.control.answer(context, answer).await?,
    };
    if let Some(detail) = &detail {
        let entry = Entry { kind: "answered_remotely", session_id: &receipt.session_id, detail, ..Entry::default() };
        host.layers.store.audit(entry).or_log("audit an answer");
    }
    Ok(receipt)
}

fn value(outcome: Result<impl Serialize>) -> Result<Encoded> {
    outcome.map(|output| json::to_raw_value(&output))
}

pub async fn dispatch(host: &Host, context: &CommandContext, command: HostCommand) -> Result<Encoded> {
    use HostCommand as C;
    let Features {
        agents,
        access,
        notify,
        ports,
        lanes,
        control,
        workflows,
        overview,
        machine_setup,
        on_demand,
        doctor,
        logs,
        searcher,
        waiter,
        devices,
        schedules,
        describer,
        ..
    } = &host.features;
    let id = &context.lasting_id();
    let _in_use = waking::bring_up_for(host, context, &command).await?;
    match command {
        C::List(_) => value(Ok(overview.list().await)),
        C::Subscribe(subscribe) => value(overview.subscribe(context, subscribe).await),
        C::Find(find) => value(overview.find(&find.session).await),
        C::UsageOverTime(_) => value(overview.usage().await),
        C::Search(search) => value(searcher.search(search).await),
        C::Wait(wait) => value(waiter.wait(context, wait).await),

        C::Log(log) => value(control.log(context, log).await),
        C::Run(run) => value(control.run(context, run).await),
        C::Send(send) => value(control.send(id, send).await),
        C::Answer(wanted) => value(
            answer(host, context, wanted, context.device.as_ref().map(|it| format!("the device {}", it.name))).await,
        ),
        C::PressButton(press) => {
            let (wanted, channel) = notify.redeem(&press.token.0)?;
            value(answer(host, context, wanted, Some(format!("a button of {channel}"))).await)
        }
        C::TakeBack(wanted) => value(control.take_back(id, wanted).await),
        C::ListQueue(list) => value(control.queue(&list.session).await),
        C::ChangeQueue(change) => value(control.change_queue(id, change).await),
        C::SessionCommands(list) => value(control.slash_commands(&list.session).await),
        C::Rename(rename) => value(control.rename(id, rename).await),
        C::Archive(archive) => value(control.archive(context, archive).await),
        C::Prunable(wanted) => value(Ok(control.prunable(wanted).await)),
        C::Interrupt(interrupt) => value(control.interrupt(id, interrupt).await),
        C::Pause(pause) => {
            let paused = control.relay(id, pause).await?;
            value(lanes.forget_move_pause(&paused.session_id()).map(|()| paused))
        }
        C::Resume(command) => value(control.relay(id, command).await),
        C::Stop(stop) => value(control.stop(id, &stop.session).await),
        C::Remove(remove) => value(control.remove(context, remove).await),
        C::Set(set) => value(control.set(id, set).await),
        C::Configure(command) => value(control.relay(id, command).await),
        C::AnswerCall(command) => value(control.relay(id, command).await),
        C::Rewind(command) => value(control.relay(id, command).await),
        C::Branch(branch) => value(control.branch(context, branch).await),
        C::Adopt(adopt) => value(control.adopt(context, adopt).await),
        C::Release(release) => value(control.release(id, release).await),
        C::Handoff(handoff) => value(control.handoff(context, handoff).await),
        C::ViewScreen(view) => value(control.screen(id, view.0).await),
        C::Diff(command) => value(control.in_folder(command).await),
        C::DiffPaths(command) => value(control.in_folder(command).await),
        C::ListChanges(list) => {
            let review = control.in_folder(list.clone()).await?;
            lanes.recount_if_outdated(&list, &review).await;
            value(Ok(review))
        }
        C::DiffFile(command) => value(control.in_folder(command).await),
        C::FindPaths(command) => value(control.in_folder(command).await),
        C::OpenProgram(command) => value(control.in_folder(command).await),

        C::Trust(trust) => value(lanes.trust(trust).await),
        C::Undo(undo) => value(lanes.undo(context, undo).await),
        C::SyncLane(sync) => value(lanes.sync(context, sync).await),
        C::Land(land) => value(lanes.land(context, land, context.starter.as_ref().map(|it| &it.session.id)).await),
        C::Publish(publish) => value(lanes.publish(context, publish).await),
        C::Rescue(wanted) => value(lanes.rescue(context, wanted).await),
        C::Move(wanted) => value(lanes.move_session(context, wanted).await),
        C::RemovedLanes(_) => value(Ok(lanes.removed(context).await)),
        C::Restore(wanted) => value(lanes.restore(context, &wanted.removed).await),
        C::DiscardLane(unwanted) => value(lanes.discard(context, &unwanted.removed).await),

        C::Forward(forward) => value(ports.forward(context, forward).await),
        C::LendPort(lend) => value(ports.lend(context, lend).await),

        C::Delegation(change) => value(host.layers.authority.change_delegation(change)),

        C::RunWorkflow(wanted) => value(workflows.run(context, wanted).await),
        C::CheckWorkflow(wanted) => value(workflows.check(context, wanted.0).await),
        C::Workflows(_) => value(Ok(workflows.views())),
        C::ShowWorkflow(show) => value(workflows.show(&show.run)),
        C::ResumeWorkflow(resume) => value(workflows.resume(resume)),
        C::CancelWorkflow(cancel) => value(workflows.cancel(&cancel.run).await),
        C::RemoveWorkflow(remove) => value(workflows.remove(&remove.run)),
        C::Execute(execute) => value(workflows.execute(context, execute).await),
        C::AddSchedule(add) => value(schedules.add(context, add).await),
        C::Schedules(_) => value(schedules.list()),
        C::RemoveSchedule(remove) => value(schedules.remove(&remove.name)),

        C::AddTarget(add) => value(access.add_target(context, add).await),
        C::Targets(_) => value(access.targets()),
        C::RemoveTarget(remove) => value(access.remove_target(context, &remove.name).await),
        C::Rules(change) => value(access.change_rules(change)),
        C::Grants(wanted) => value(access.grants(wanted)),
        C::Revoke(revoke) => value(access.revoke_grant(&revoke.grant)),
        C::Audit(audit) => value(access.audit_page(audit)),
        C::VerifyAudit(_) => value(access.verify_audit()),

        C::AddChannel(add) => value(notify.add_channel(context, add).await),
        C::Channels(_) => value(notify.channels()),
        C::RemoveChannel(remove) => value(notify.remove_channel(&remove.name).await),
        C::TestChannel(test) => value(notify.test_channel(&test.name).await),

        C::ServePublicly(wanted) => value(devices.serve_publicly(wanted).await),
        C::StopServingPublicly(_) => value(devices.stop_serving_publicly().await),
        C::AddDevice(add) => value(devices.add(add)),
        C::PairDevice(pair) => value(devices.pair(&pair.code)),
        C::CheckDevice(check) => value(devices.check(&check.credential)),
        C::Devices(_) => value(devices.list()),
        C::RemoveDevice(remove) => value(devices.remove(&remove.name).await),
        C::AwaitDeviceRemoval(awaited) => value(devices.await_removal(context, &awaited.device_id).await),
        C::PushKey(_) => value(notify.push_key().await),
        C::SetPush(set) => value(devices.set_push(context, set).await),

        C::DescribeHost(_) | C::ConnectHost(_) => value(describer.status(context).await),
        C::AddMachine(add) => value(machine_setup.add(context, add).await),
        C::ConnectMachine(connect) => value(machine_setup.connect(context, connect).await),
        C::ReleaseMachine(release) => value(on_demand.release(release).await),
        C::RemoveMachine(remove) => value(machine_setup.remove(context, remove).await),
        C::PurgeMachine(purge) => value(machine_setup.purge(context, purge).await),

        C::Agents(asked) => value(agents.list(asked).await),
        C::AddAgent(add) => value(agents.add(add)),
        C::RemoveAgent(remove) => value(agents.remove(&remove.name)),
        C::Accounts(asked) => value(agents.accounts(asked.0).await),
        C::Limits(asked) => value(agents.limits(asked.0).await),
        C::Skills(skills) => value(agents.skills(skills).await),
        C::Terminal(command) => value(agents.relay_to_machine(command).await),
        C::Program(command) => value(agents.relay_to_machine(command).await),
        C::ProjectMcp(command) => value(agents.relay_to_machine(command).await),
        C::Profiles(_) => value(agents.profiles()),
        C::SaveProfile(save) => value(agents.save_profile(&save.0)),
        C::RemoveProfile(remove) => value(agents.remove_profile(&remove.name)),
        C::OneShot(command) => value(agents.relay(command).await),
        C::Models(command) => value(agents.relay(command).await),
        C::SlashCommands(command) => value(agents.relay(command).await),
        C::Conversations(command) => value(agents.relay(command).await),
        C::AddAccount(command) => value(agents.relay(command).await),
        C::RemoveAccount(command) => value(agents.relay(command).await),
        C::Probe(command) => value(agents.relay(command).await),
        C::Recipe(command) => value(agents.relay(command).await),
        C::ChangeProgram(command) => value(agents.relay(command).await),
        C::ChangeHooks(command) => value(agents.relay(command).await),
        C::OpenTerminal(command) => value(agents.relay(command).await),

        C::Doctor(wanted) => value(doctor.check(context, wanted).await),
        C::ReadLog(read) => value(logs.read(read).await),
        C::SetLogLevel(set) => value(logs.set_level(set).await),
        C::AcceptLoss(_) => value(doctor.accept_loss().await),

        C::Cancel(cancel) => {
            context.connection.cancel(&CommandId::new(cancel.command_id));
            value(Ok(Done {}))
        }
        C::TellSsh(tell) => value(context.connection.answer_question(tell)),
        C::Shutdown(Shutdown { all: true, .. }) => {
            workflows.cancel_all().await?;
            control.stop_all().await?;
            value(on_demand.release_all().await.map(|()| Done {}))
        }
        C::Shutdown(_) => value(Ok(Done {})),
    }
}
