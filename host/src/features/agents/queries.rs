//! Questions to a machine about its agents, and to an agent about itself.

use drover_capabilities::builtin;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::setup::Skill;
use drover_protocol::format::json;
use drover_protocol::host::{AgentCommand, AgentView, Agents, MachineCommand, Skills, Subject};
use drover_protocol::ids::{LOCAL, MachineName};
use drover_protocol::wire::command::Command;
use drover_protocol::{Result, sidecar};
use drover_system::log::OrLog;
use futures_util::future::join_all;

use super::AgentSetup;
use crate::machines::{env_for, on_machine};

impl AgentSetup {
    pub async fn list(&self, asked: Agents) -> Result<Vec<AgentView>> {
        let found = self.survey(asked, |agents| agents).await?;
        Ok(found.into_iter().map(|(machine, info)| AgentView { machine: machine.into(), info }).collect())
    }

    pub async fn skills(&self, Skills { edit, agents }: Skills) -> Result<Vec<Skill>> {
        let agents = Agents { machine: agents.machine.or_else(|| Some(LOCAL.to_owned())), ..agents };
        let found = self.survey(agents, |agents| sidecar::Skills { edit: edit.clone(), agents }).await?;
        Ok(found.into_iter().map(|(_, skill)| skill).collect())
    }

    pub async fn relay_to_machine<C: MachineCommand>(&self, command: C) -> Result<C::Output> {
        let (machine, command) = command.split();
        self.machines.query(&machine, &command).await.map_err(|error| on_machine(&machine, error))
    }

    /// Passes a command about one agent on to that agent's machine.
    pub async fn relay<C: AgentCommand>(&self, command: C) -> Result<C::Output> {
        let (subject, for_sidecar) = command.split();
        let (machine, subject) = self.resolve(subject).await?;
        self.machines.query(&machine, &for_sidecar(subject)).await.map_err(|error| on_machine(&machine, error))
    }

    /// The subject's machine, and the agent as that machine has to be told of it: with its profile applied, and with
    /// its manifest unless that is built in.
    pub async fn resolve(&self, subject: Subject) -> Result<(MachineName, sidecar::Subject)> {
        let Subject { agent, machine, launch, caller_env } = subject;
        let machine = MachineName::or_local(machine);
        self.machines.await_link(&machine).await;
        self.machines.require(&machine)?;
        let (agent, launch) = self.store.resolve_profile(agent, launch)?;
        let mut manifest = self.store.manifest(&agent)?;
        if let Some(scenario) = &launch.scenario
            && manifest.is_bundled()
        {
            if let Some(other) = &scenario.like {
                manifest = manifest.like(&self.store.manifest(other)?);
            }
            for flag in Flag::ALL.into_iter().filter(|flag| scenario.without.iter().any(|name| name == flag.name())) {
                manifest.capabilities.set(flag, false);
            }
        }
        if manifest.needs_probe() {
            // Listing an agent makes its machine probe it.
            let caller_env = caller_env.clone();
            self.list(Agents { machine: Some(machine.to_string()), only: Some(agent.clone()), caller_env }).await?;
        }
        let subject = sidecar::Subject {
            agent,
            manifest: (!builtin().contains(&manifest)).then(|| json::to_value(&manifest)),
            launch: drover_protocol::session::launch::Launch { owner: Some(self.host_id.id.clone()), ..launch },
            caller_env: env_for(&machine, caller_env),
        };
        Ok((machine, subject))
    }

    /// Puts a question about agents to one machine, or to every machine that is up. Each item comes with its machine.
    pub(super) async fn survey<T, C: Command<Output = Vec<T>>>(
        &self,
        Agents { machine, only, caller_env }: Agents,
        question: impl Fn(sidecar::Agents) -> C,
    ) -> Result<Vec<(MachineName, T)>> {
        let manifests: Vec<_> = self.store.agents()?.iter().map(json::to_value).collect();
        if let Some(only) = &only {
            self.store.manifest(only)?;
        }
        let ask = async |machine: MachineName| {
            let caller_env = env_for(&machine, caller_env.clone());
            let question = question(sidecar::Agents { manifests: manifests.clone(), only: only.clone(), caller_env });
            let found = self.machines.query(&machine, &question).await.map_err(|error| on_machine(&machine, error))?;
            Ok(found.into_iter().map(|item| (machine.clone(), item)).collect::<Vec<_>>())
        };
        if let Some(machine) = machine {
            return ask(MachineName::new(machine)).await;
        }
        self.machines.await_links().await;
        let answers = join_all(self.machines.names_of_those_up().into_iter().map(&ask)).await;
        Ok(answers.into_iter().filter_map(|answer| answer.or_log("ask a machine for its agents")).flatten().collect())
    }
}
