//! The commands that change a session.

use std::time::Duration;

use drover_capabilities::{Access, Manifest, builtin};
use drover_protocol::agent::Flag;
use drover_protocol::command::{Command, Done};
use drover_protocol::event::State;
use drover_protocol::host::{Agents, LOCAL, Link, Progress, Receipt, Remove, Resume, Run, Send, SessionView, Subject};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result, json, sidecar};
use drover_system::clock;
use futures_util::future::join_all;
use serde::Deserialize;

use super::lanes::removed;
use super::{Call, Host, agents, env_for, profiles};
use crate::authority::Record;
use crate::authority::family::descendants;
use crate::daemon::access::{grants, targets};
use crate::daemon::client::Starter;
use crate::daemon::records::scenario_hash;
use crate::station::Parcel;
use crate::workflow::Surroundings;

pub async fn run(host: &Host, call: &Call, run: Run) -> Result<Receipt> {
    let id = call.lasting_id();
    if let Some(words) = &run.prompt {
        words.check()?;
    }
    let subject = Subject { agent: run.agent, machine: run.machine, launch: run.launch, caller_env: run.caller_env };
    let (machine, mut subject) = for_sidecar(host, subject).await?;
    let guarded = targets::guarded_in(host, &machine, subject.launch.dir.clone()).await;
    subject.launch.guarded = guarded.map_err(|error| naming(&machine, error))?;
    let (agent, caller_env, has_prompt) = (subject.agent.clone(), subject.caller_env.clone(), run.prompt.is_some());
    let record = record_for(host, call, &machine, &subject);
    let start = |name| sidecar::Start { prompt: run.prompt, ..sidecar::Start::new(&id, name, subject) };
    create(host, Creation { id: &id, machine: &machine, agent: &agent, name: run.name, record: Some(record) }, start)
        .await?;
    if !has_prompt {
        super::screens::open(host, &id, caller_env).await?;
    }
    Ok(Receipt { session_id: id.clone(), command_id: id, in_outbox: false })
}

/// The machine, and the agent as that machine needs to hear of it.
pub async fn for_sidecar(host: &Host, subject: Subject) -> Result<(String, sidecar::Subject)> {
    let Subject { agent, machine, launch, caller_env } = subject;
    let machine = machine.unwrap_or_else(|| LOCAL.to_owned());
    host.settle(Some(&machine)).await;
    host.lock().machine(&machine)?;
    let (agent, launch) = profiles::resolve(&host.lock().store, agent, launch)?;
    let mut manifest = agents::manifest(&host.lock().store, &agent)?;
    if let Some(scenario) = &launch.scenario
        && manifest.is_bundled()
    {
        if let Some(other) = &scenario.like {
            manifest = manifest.like(&agents::manifest(&host.lock().store, other)?);
        }
        for flag in Flag::ALL.into_iter().filter(|flag| scenario.without.iter().any(|name| name == flag.name())) {
            manifest.capabilities.set(flag, false);
        }
    }
    if manifest.needs_probe() {
        let caller_env = caller_env.clone();
        agents::list(host, Agents { machine: Some(machine.clone()), only: Some(agent.clone()), caller_env }).await?;
    }
    let manifest = (!builtin().contains(&manifest)).then(|| json::to_value(&manifest));
    let caller_env = env_for(&machine, caller_env);
    let launch = sidecar::Launch { owner: Some(host.id.id.clone()), ..launch };
    Ok((machine, sidecar::Subject { agent, manifest, launch, caller_env }))
}

/// The rights that `subject` starts with, in a session that has no lane.
pub fn record_for(host: &Host, call: &Call, machine: &str, subject: &sidecar::Subject) -> Record {
    let (launch, starter) = (&subject.launch, call.starter.as_ref());
    let mode = launch.mode.as_deref().unwrap_or(Access::Ask.name());
    // The fake agent may have the modes of another.
    let own_manifest = subject.manifest.as_ref().and_then(|manifest| Manifest::deserialize(manifest).ok());
    let access = own_manifest.and_then(|manifest| Some(manifest.mode(mode).ok()?.access));
    let is_seen = starter.is_none_or(|starter| starter.is_approved || starter.has_seen_scenario);
    let record = Record {
        machine: machine.to_owned(),
        moving_to: None,
        parent: launch.parent.clone(),
        agent: subject.agent.clone(),
        access: access.or_else(|| host.lock().access_of(&subject.agent, mode)).unwrap_or(Access::Plan),
        sandboxed: launch.sandbox.is_some(),
        lane: None,
        scenario: launch.scenario.as_ref().filter(|_| is_seen).map(scenario_hash),
        approved_from: None,
        is_migrated: false,
    };
    with_starter(call, record)
}

/// Makes it a child of the session whose command this is, if it is one's.
pub fn with_starter(call: &Call, record: Record) -> Record {
    let Some(Starter { member, is_approved, .. }) = &call.starter else { return record };
    let approved_from = (*is_approved && member.machine != record.machine).then(|| member.machine.clone());
    Record { parent: Some(member.id.clone()), approved_from, ..record }
}

pub struct Creation<'a> {
    pub id: &'a str,
    pub machine: &'a str,
    pub agent: &'a str,
    pub name: Option<String>,
    /// None for a copy of a session that has none.
    pub record: Option<Record>,
}

/// Records a session and has its machine make it, under a name that no other can take meanwhile.
pub async fn create<C: Command>(host: &Host, new: Creation<'_>, command: impl FnOnce(String) -> C) -> Result<()> {
    let Creation { id, machine, agent, name: wanted_name, record } = new;
    let name = {
        let mut state = host.lock();
        let existing = state.view(id);
        if let Some(other) = existing.as_ref().filter(|session| session.machine != machine) {
            return Err(Error::new(
                Code::AlreadyExists,
                format!("{} on {} has the id {id}", other.name, other.machine),
            )
            .hint("send the command under a new id"));
        }
        let earlier = existing.as_ref().map(|it| it.name.clone()).or_else(|| state.starting.get(id).cloned());
        let name = earlier.map_or_else(|| state.name_for(agent, wanted_name.as_deref()), Ok)?;
        if let Some(record) = record.filter(|_| existing.is_none()) {
            state.save_record(id, record)?;
        }
        state.starting.insert(id.to_owned(), name.clone());
        name
    };
    let made = host.command(machine, id, id, &command(name)).await.map(drop);
    let mut state = host.lock();
    state.starting.remove(id);
    // A machine that is out of reach may have made it all the same.
    if made.is_err() && state.is_up(machine) && state.summary(id).is_none() {
        let _ = state.forget_record(id);
    }
    made.map_err(|error| naming(machine, error))
}

/// A sidecar doesn't know what the user calls its machine.
pub fn naming(machine: &str, error: Error) -> Error {
    if machine == LOCAL || !matches!(error.code, Code::NotInstalled | Code::NoSuchDir | Code::UnknownAccount) {
        return error;
    }
    let (cause, detail) = error.message.split_at(error.message.find('\n').unwrap_or(error.message.len()));
    let hint = error.hint.map(|hint| if hint.contains("drover ") { format!("{hint} --on {machine}") } else { hint });
    Error { code: error.code, message: format!("{cause} on {machine}{detail}"), hint }
}

pub async fn send(host: &Host, call: &Call, send: Send) -> Result<Receipt> {
    send.words.check()?;
    let (id, mut session) = (call.lasting_id(), known(host, &send.session).await?);
    // A prompt follows a session that is on its way to another machine.
    if let turnstile = host.turnstiles.of(&session.id)
        && turnstile.try_lock().is_err()
    {
        drop(turnstile.lock().await);
        session = host.lock().find(&session.id)?;
    }
    // Its targets may have changed while it was stopped or out of reach.
    if session.link == Link::Up && matches!(session.state, State::Done | State::Idle) && session.queued == 0 {
        let _ = targets::guard(host, &session.id).await;
    }
    let caller_env = env_for(&session.machine, send.caller_env);
    let prompt = sidecar::Prompt { session_id: session.id.clone(), words: send.words, now: send.now, caller_env };
    let delivered = host.deliver(&session.machine, Parcel::prompt(&id, prompt), !send.until_delivered).await?;
    Ok(Receipt { session_id: session.id, command_id: id, in_outbox: delivered.is_none() })
}

/// Waits for links only if it has to, so that prompts keep the order that they came in.
pub async fn known(host: &Host, typed: &str) -> Result<SessionView> {
    let found = host.lock().find(typed);
    if found.is_ok() { found } else { host.session(typed).await }
}

pub async fn control<C: Command>(
    host: &Host,
    id: &str,
    typed: &str,
    command: impl FnOnce(&SessionView) -> C,
) -> Result<SessionView> {
    let session = known(host, typed).await?;
    host.command(&session.machine, id, &session.id, &command(&session)).await?;
    Ok(host.lock().view(&session.id).unwrap_or(session))
}

pub async fn interrupt(host: &Host, call: &Call, typed: &str) -> Result<SessionView> {
    let interrupt = |session: &SessionView| sidecar::Interrupt { session_id: session.id.clone() };
    let interrupted = control(host, &call.lasting_id(), typed, interrupt).await?;
    after_turn(host, &interrupted).await
}

/// Waits for the end of the turn that `earlier` shows, for as long as the session can be followed.
async fn after_turn(host: &Host, earlier: &SessionView) -> Result<SessionView> {
    let mut tip = host.lock().follow(&earlier.id);
    loop {
        let session = host.lock().find(&earlier.id)?;
        let is_running = matches!(session.state, State::Working | State::NeedsYou) && session.turn == earlier.turn;
        if !is_running || session.link == Link::Down || session.trouble.is_some() || tip.changed().await.is_err() {
            return Ok(session);
        }
    }
}

pub async fn pause(host: &Host, call: &Call, typed: &str) -> Result<SessionView> {
    let pause = |session: &SessionView| sidecar::Pause { session_id: session.id.clone() };
    let paused = control(host, &call.lasting_id(), typed, pause).await?;
    super::lanes::leave_paused(host, &paused.id).map(|()| paused)
}

pub async fn resume(host: &Host, call: &Call, resume: Resume) -> Result<SessionView> {
    let command = |session: &SessionView| sidecar::Resume {
        session_id: session.id.clone(),
        caller_env: env_for(&session.machine, resume.caller_env),
    };
    control(host, &call.lasting_id(), &resume.session, command).await
}

pub async fn stop(host: &Host, id: &str, typed: &str) -> Result<SessionView> {
    let session = known(host, typed).await?;
    let _alone = super::lanes::end_move(host, &session).await;
    let stopped = control(host, id, &session.id, |session| sidecar::Stop { session_id: session.id.clone() }).await?;
    // The turn's last events may still be on their way.
    let ended = tokio::time::timeout(Duration::from_secs(2), after_turn(host, &stopped)).await;
    let stopped = ended.ok().and_then(Result::ok).unwrap_or(stopped);
    grants::revoke_those_of(host, &stopped.id).map(|()| stopped)
}

/// Stops all that it can reach, and fails if that was not all.
pub async fn stop_with_children(host: &Host, id: &str, typed: &str) -> Result<SessionView> {
    let session = known(host, typed).await?;
    let stopped = stop(host, id, &session.id).await;
    let children = stop_children(host, &session.id).await;
    let failure = children.into_iter().find_map(|(name, outcome)| {
        let error = outcome.err()?;
        Some(Error { message: format!("can't stop its child {name}: {error}"), ..error })
    });
    stopped.and_then(|stopped| failure.map_or(Ok(stopped), Err))
}

/// Returns the name of each session below this one that was not stopped yet, with what came of it.
async fn stop_children(host: &Host, parent_id: &str) -> Vec<(String, Result<SessionView>)> {
    let (mut tried, mut outcomes) = (Vec::new(), Vec::new());
    // A child may start another until it is stopped itself.
    loop {
        let is_left = |child: &&Summary| child.state() != State::Done && !tried.contains(&child.id);
        let left: Vec<Summary> =
            descendants(host.lock().summaries(), parent_id).into_iter().filter(is_left).cloned().collect();
        if left.is_empty() {
            return outcomes;
        }
        let stops = left.iter().map(async |child| (child.name.clone(), stop(host, &clock::new_id(), &child.id).await));
        outcomes.extend(join_all(stops).await);
        tried.extend(left.into_iter().map(|child| child.id));
    }
}

/// Its children are stopped afterwards, so that a refusal leaves them at work. They stay until they are removed too.
pub async fn remove(host: &Host, call: &Call, Remove { session, force }: Remove) -> Result<Done> {
    let found = known(host, &session).await;
    // A host may have died between the removal and the children. The command then comes again, with the id.
    if found.as_ref().is_err_and(|error| error.code == Code::UnknownSession) && call.starter.is_none() {
        stop_children_of_removed(host, call, &session).await;
    }
    let session = found?;
    let _alone = super::lanes::end_move(host, &session).await;
    let session = host.lock().find(&session.id)?;
    let takes_lane = removed::is_last_in_lane(host, &session);
    if takes_lane && !force {
        removed::require_landing_kept(host, &session).await?;
    }
    let remove = sidecar::Remove { session_id: session.id.clone(), force };
    host.command(&session.machine, &call.lasting_id(), &session.id, &remove).await?;
    // Removing a session is how a full disk is mended, so this must not fail it.
    let _ = if takes_lane { host.lock().retire_record(&session.id) } else { host.lock().forget_record(&session.id) };
    stop_children_of_removed(host, call, &session.id).await;
    if takes_lane && session.trouble.as_ref().is_none_or(|trouble| trouble.code != Code::UnknownSession) {
        removed::tell_what_is_kept(host, call, &session).await;
    }
    Ok(Done {})
}

async fn stop_children_of_removed(host: &Host, call: &Call, parent_id: &str) {
    for (name, outcome) in stop_children(host, parent_id).await {
        let text = match outcome {
            Ok(_) => format!("stopped its child {name}"),
            Err(error) => format!("warning: its child {name} may work on: {error}\n  hint: drover stop {name}"),
        };
        call.progress(Progress::Notice { text }).await;
    }
}

/// Stops all that it can reach, and fails if that was not all.
pub async fn stop_all(host: &Host) -> Result<Done> {
    host.settle(None).await;
    let mut sessions = host.lock().snapshot().sessions;
    // A session whose journal can't be read shows as done, whatever it does.
    let is_unreadable = |session: &SessionView| {
        session.trouble.as_ref().is_some_and(|it| matches!(it.code, Code::Io | Code::KeeperDied))
    };
    sessions.retain(|it| it.state != State::Done || (it.queued > 0 || is_unreadable(it)) && it.link == Link::Up);
    let stops = sessions.iter().map(|session| async {
        let error = stop(host, &clock::new_id(), &session.id).await.err()?;
        Some(Error { message: format!("can't stop {}, so the host stays: {error}", session.name), ..error })
    });
    let failure = join_all(stops).await.into_iter().flatten().next();
    // A set-up has no session yet, and a stopped session may be in its checks.
    let mut machines = host.lock().snapshot().machines;
    machines.retain(|machine| machine.link == Link::Up);
    join_all(machines.iter().map(|machine| host.query(&machine.name, &sidecar::EndScripts { session_id: None }))).await;
    failure.map_or(Ok(Done {}), |error| Err(error.hint("try again when it can be reached, or leave --all out")))
}
