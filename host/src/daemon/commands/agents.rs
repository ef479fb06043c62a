//! The user's own agents, and what each machine has of all agents.

use drover_capabilities::{Manifest, builtin};
use drover_protocol::command::Done;
use drover_protocol::host::{AddAgent, AgentView, Agents};
use drover_protocol::sidecar::{self, Env};
use drover_protocol::{Code, Error, Result, json};
use futures_util::future::join_all;

use super::{Host, env_for};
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

/// Those of one machine, or of every machine that is up.
pub async fn list(host: &Host, Agents { machine, caller_env }: Agents) -> Result<Vec<AgentView>> {
    if let Some(machine) = machine {
        return on(host, &machine, caller_env).await;
    }
    host.settle(None).await;
    let is_up =
        |(name, machine): (&String, &crate::daemon::state::Machine)| machine.station.link.is_up().then(|| name.clone());
    let machines: Vec<String> = host.lock().machines.iter().filter_map(is_up).collect();
    let lists = join_all(machines.iter().map(|machine| on(host, machine, caller_env.clone()))).await;
    Ok(lists.into_iter().flatten().flatten().collect())
}

pub async fn on(host: &Host, machine: &str, caller_env: Option<Env>) -> Result<Vec<AgentView>> {
    let manifests = host.lock().store.agents()?.iter().map(json::to_value).collect();
    let found = host.query(machine, &sidecar::Agents { manifests, caller_env: env_for(machine, caller_env) }).await?;
    Ok(found.into_iter().map(|info| AgentView { machine: machine.to_owned(), info }).collect())
}

pub fn add(host: &Host, AddAgent { name, acp }: AddAgent) -> Result<Done> {
    check_name("an agent", &name)?;
    refuse_builtin(&name, Code::AlreadyExists, "pick another name")?;
    let no_program = || Error::new(Code::Usage, "--acp needs a command").hint("such as: --acp 'my-agent --acp'");
    let (program, args) = acp.split_first().ok_or_else(no_program)?;
    host.lock().store.save_agent(&Manifest::acp(&name, program, args)).map(|()| Done {})
}

/// Sessions keep the manifest that they were started with.
pub fn remove(host: &Host, name: &str) -> Result<Done> {
    refuse_builtin(name, Code::Usage, "only an agent that you added can be removed")?;
    let mut state = host.lock();
    manifest(&state.store, name)?;
    state.store.forget_agent(name).map(|()| Done {})
}

fn refuse_builtin(name: &str, code: Code, hint: &str) -> Result<()> {
    let is_builtin = builtin().iter().any(|manifest| manifest.name == name);
    if is_builtin { Err(Error::new(code, format!("{name} is built in")).hint(hint)) } else { Ok(()) }
}
