//! The commands that question an agent, or move a session's conversation.

use drover_protocol::command::Command;
use drover_protocol::conversation::FinalText;
use drover_protocol::host::{
    Adopt, Agents, Branch, LOCAL, OneShot, ProjectMcp, Release, Released, Rewind, SessionView, Set, Subject,
};
use drover_protocol::mcp::McpServers;
use drover_protocol::{Code, Error, Result, sidecar};

use super::sessions::{self, Creation, control, for_sidecar, known, naming};
use super::{Call, Host, accounts, agents, env_for};
use crate::authority::{Record, tighter};

pub async fn set(host: &Host, call: &Call, Set { session, choices }: Set) -> Result<SessionView> {
    let session = known(host, &session).await?;
    let access = choices.mode.as_ref().and_then(|mode| host.lock().access_of(&session.agent, mode));
    // A tighter mode holds at once, whatever the machine does with it.
    let before = host.lock().records.get(&session.id).map(|record| record.access);
    let give = |access| host.lock().change_record(&session.id, |record| record.access = access);
    if let Some((before, access)) = before.zip(access) {
        give(tighter(before, access))?;
    }
    let set = |session: &SessionView| sidecar::Set { session_id: session.id.clone(), choices };
    let changed = control(host, &call.lasting_id(), &session.id, set).await?;
    access.map_or(Ok(()), give).map(|()| changed)
}

pub async fn rewind(host: &Host, call: &Call, rewind: Rewind) -> Result<SessionView> {
    let Rewind { session, turn, files, caller_env } = rewind;
    let rewind = |session: &SessionView| {
        let caller_env = env_for(&session.machine, caller_env);
        sidecar::Rewind { session_id: session.id.clone(), turn, files, caller_env }
    };
    control(host, &call.lasting_id(), &session, rewind).await
}

pub async fn branch(host: &Host, call: &Call, Branch { session, turn, name }: Branch) -> Result<SessionView> {
    let (id, source) = (call.lasting_id(), known(host, &session).await?);
    let branch = |name| sidecar::Branch { session_id: id.clone(), name, from_session: source.id.clone(), turn };
    let copy = host.lock().record(&source.id).map(|it| Record { moving_to: None, approved_from: None, ..it.clone() });
    let record = copy.map(|record| sessions::with_starter(call, record));
    sessions::create(host, Creation { id: &id, machine: &source.machine, agent: &source.agent, name, record }, branch)
        .await?;
    // A terminal agent copies the whole conversation, so it must before that goes on.
    super::screens::open(host, &id, None).await?;
    host.lock().find(&id)
}

pub async fn adopt(host: &Host, call: &Call, Adopt { native_id, name, subject }: Adopt) -> Result<SessionView> {
    let (machine, subject) = for_sidecar(host, subject).await?;
    let (id, agent) = (call.lasting_id(), subject.agent.clone());
    let record = Some(sessions::record_for(host, call, &machine, &subject));
    let adopt = |name| sidecar::Adopt { session_id: id.clone(), name, native_id, subject };
    sessions::create(host, Creation { id: &id, machine: &machine, agent: &agent, name, record }, adopt).await?;
    host.lock().find(&id)
}

pub async fn release(host: &Host, call: &Call, Release { session }: Release) -> Result<Released> {
    let SessionView { id, name, agent, machine, dir, native_id, account, .. } = host.session(&session).await?;
    let template = agents::manifest(&host.lock().store, &agent)?.history.resume_command;
    if template.is_empty() {
        let message = format!("{agent} has no command of its own that goes on with a conversation");
        return Err(Error::new(Code::Unsupported, message).hint(format!("drover attach {name}")));
    }
    let native_id = native_id.ok_or_else(|| {
        Error::new(Code::Usage, format!("{agent} holds no conversation of {name} yet")).hint("send it a prompt first")
    })?;
    let mut command: Vec<String> = template.iter().map(|word| word.replace("{id}", &native_id)).collect();
    if let Some(account) = account {
        let listed =
            accounts::list(host, Agents { machine: Some(machine.clone()), only: Some(agent), caller_env: None });
        let env = listed.await?.into_iter().filter(|it| it.account.account == account).flat_map(|it| it.account.env);
        command.splice(..0, env.flat_map(|(name, value)| ["env".to_owned(), format!("{name}={value}")]));
    }
    sessions::stop(host, &call.lasting_id(), &id).await?;
    Ok(Released { machine, dir, command })
}

/// Has a machine put a question to an agent.
pub async fn ask<C: Command>(
    host: &Host,
    subject: Subject,
    question: impl FnOnce(sidecar::Subject) -> C,
) -> Result<C::Output> {
    let (machine, subject) = for_sidecar(host, subject).await?;
    host.query(&machine, &question(subject)).await.map_err(|error| naming(&machine, error))
}

pub async fn one_shot(host: &Host, OneShot { prompt, subject }: OneShot) -> Result<FinalText> {
    ask(host, subject, |subject| sidecar::OneShot { prompt, subject }).await
}

pub async fn project_mcp(host: &Host, ProjectMcp { machine, dir, servers }: ProjectMcp) -> Result<McpServers> {
    let machine = machine.unwrap_or_else(|| LOCAL.to_owned());
    host.query(&machine, &sidecar::ProjectMcp { dir, servers }).await.map_err(|error| naming(&machine, error))
}
