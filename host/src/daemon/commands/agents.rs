//! The user's own agents, and what each machine has of all agents.

use drover_capabilities::{Manifest, builtin};
use drover_protocol::agent::AgentInfo;
use drover_protocol::command::{Command, Done};
use drover_protocol::host::{AddAgent, AgentView, Agents, ChangeProgram, LOCAL, OpenTerminal, Skills, Terminal};
use drover_protocol::setup::{DEFAULT_PROFILE, Skill, TerminalOutput};
use drover_protocol::{Code, Error, Result, json, sidecar};
use futures_util::future::join_all;
use serde::Deserialize;

use super::conversations::ask;
use super::sessions::naming;
use super::{Host, env_for, profiles};
use crate::daemon::lookup::check_name;
use crate::store::Store;

pub fn manifest(store: &Store, agent: &str) -> Result<Manifest> {
    let mut known = [store.agents()?, builtin().to_vec()].concat();
    if let Some(found) = known.iter().position(|manifest| manifest.name == agent) {
        return Ok(known.swap_remove(found));
    }
    let names: Vec<&str> = known.iter().map(|manifest| manifest.name.as_str()).collect();
    Err(Error::new(Code::UnknownAgent, format!("no agent is called \"{agent}\""))
        .hint(format!("use one of {}; or add it with drover agent add", names.join(", "))))
}

/// Puts a question about agents to one machine, or to every machine that is up. Each item comes with its machine.
pub async fn survey<T, C: Command<Output = Vec<T>>>(
    host: &Host,
    agents: Agents,
    question: impl Fn(sidecar::Agents) -> C,
) -> Result<Vec<(String, T)>> {
    let Agents { machine, only, caller_env } = agents;
    let manifests: Vec<_> = host.lock().store.agents()?.iter().map(json::to_value).collect();
    if let Some(only) = &only {
        manifest(&host.lock().store, only)?;
    }
    let on = async |machine: String| {
        let (manifests, only) = (manifests.clone(), only.clone());
        let question = question(sidecar::Agents { manifests, only, caller_env: env_for(&machine, caller_env.clone()) });
        let found = host.query(&machine, &question).await.map_err(|error| naming(&machine, error))?;
        Ok(found.into_iter().map(|item| (machine.clone(), item)).collect::<Vec<_>>())
    };
    if let Some(machine) = machine {
        return on(machine).await;
    }
    host.settle(None).await;
    let is_up =
        |(name, machine): (&String, &crate::daemon::state::Machine)| machine.station.link.is_up().then(|| name.clone());
    let machines: Vec<String> = host.lock().machines.iter().filter_map(is_up).collect();
    let lists = join_all(machines.into_iter().map(&on)).await;
    Ok(lists.into_iter().flatten().flatten().collect())
}

pub async fn list(host: &Host, agents: Agents) -> Result<Vec<AgentView>> {
    let found = survey(host, agents, |agents| agents).await?;
    Ok(found.into_iter().map(|(machine, info)| AgentView { machine, info }).collect())
}

pub async fn skills(host: &Host, Skills { edit, agents }: Skills) -> Result<Vec<Skill>> {
    let agents = Agents { machine: agents.machine.or_else(|| Some(LOCAL.to_owned())), ..agents };
    let found = survey(host, agents, |agents| sidecar::Skills { edit: edit.clone(), agents }).await?;
    Ok(found.into_iter().map(|(_, skill)| skill).collect())
}

pub async fn change_program(host: &Host, ChangeProgram { change, subject }: ChangeProgram) -> Result<AgentInfo> {
    ask(host, subject, |subject| sidecar::ChangeProgram { change, subject }).await
}

pub async fn open_terminal(
    host: &Host,
    OpenTerminal { terminal_id, chore, size, subject }: OpenTerminal,
) -> Result<Done> {
    ask(host, subject, |subject| sidecar::OpenTerminal { terminal_id, chore, size, subject }).await
}

pub async fn terminal(host: &Host, Terminal { machine, terminal_id, step }: Terminal) -> Result<TerminalOutput> {
    host.query(machine.as_deref().unwrap_or(LOCAL), &sidecar::Terminal { terminal_id, step }).await
}

pub fn add(host: &Host, AddAgent { name, acp, manifest }: AddAgent) -> Result<Done> {
    check_name("an agent", &name)?;
    refuse_builtin(&name, Code::AlreadyExists, "pick another name")?;
    let store = &mut host.lock().store;
    if name == DEFAULT_PROFILE || store.profiles()?.iter().any(|profile| profile.name == name) {
        return Err(Error::new(Code::AlreadyExists, format!("{name} is a profile")).hint("pick another name"));
    }
    let manifest = match (manifest, acp.split_first()) {
        (Some(manifest), _) => Manifest::deserialize(manifest)
            .map_err(|cause| Error::new(Code::BadRequest, format!("can't read the manifest: {cause}")))?,
        (None, Some((program, args))) => Manifest::acp(&name, program, args),
        (None, None) => {
            return Err(Error::new(Code::Usage, "--acp needs a command").hint("such as: --acp 'my-agent --acp'"));
        }
    };
    store.save_agent(&Manifest { name, ..manifest }).map(|()| Done {})
}

/// Sessions keep the manifest that they were started with.
pub fn remove(host: &Host, name: &str) -> Result<Done> {
    refuse_builtin(name, Code::Usage, "only an agent that you added can be removed")?;
    let mut state = host.lock();
    manifest(&state.store, name)?;
    profiles::refuse_if_named(&state.store, name)?;
    state.store.forget_agent(name).map(|()| Done {})
}

fn refuse_builtin(name: &str, code: Code, hint: &str) -> Result<()> {
    let is_builtin = builtin().iter().any(|manifest| manifest.name == name);
    if is_builtin { Err(Error::new(code, format!("{name} is built in")).hint(hint)) } else { Ok(()) }
}
