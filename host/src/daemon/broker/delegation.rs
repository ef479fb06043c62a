//! The tools with which an agent starts others.

use drover_capabilities::{Access, Manifest, bundled, require};
use drover_protocol::agent::Flag;
use drover_protocol::broker::Delegate;
use drover_protocol::event::State;
use drover_protocol::host::{Agents, NewLane, Run};
use drover_protocol::lane::Home;
use drover_protocol::scenario::Scenario;
use drover_protocol::sidecar::{Launch, Survey, Words};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result, json};
use serde_json::{Value, json};

use super::Errand;
use crate::authority::{Action, NewSession};
use crate::daemon::client::{Call, Starter};
use crate::daemon::commands::{agents, lanes, sessions};
use crate::daemon::records::scenario_hash;

impl Errand<'_> {
    pub(super) async fn list_agents(&self) -> Result<Value> {
        let (family, routes) = self.host.lock().with_family(&self.caller.id, |family, policy| {
            let members = [family.root].into_iter().chain(family.below_root.iter().copied());
            let brief = |it: &Summary| {
                let parent = members.clone().find(|other| Some(&other.id) == it.parent.as_ref()).map(|it| &it.name);
                let (state, status) = (it.state(), &it.status);
                json!({"session": it.name, "agent": it.agent, "parent": parent, "state": state, "status": status})
            };
            (members.clone().map(brief).collect::<Vec<_>>(), policy.routes.clone())
        })?;
        let is_in_reach =
            |name: &&String| **name == self.machine || routes.contains(&(self.machine.clone(), (*name).clone()));
        let reachable: Vec<String> = self.host.lock().machines.keys().filter(is_in_reach).cloned().collect();
        let on = async |machine: String| {
            let found = agents::list(self.host, Agents { machine: Some(machine.clone()), ..Agents::default() }).await;
            let ready = found
                .iter()
                .flatten()
                .filter(|agent| agent.info.installed && agent.info.capabilities.has(Flag::Structured));
            let names: Vec<&String> = ready.map(|agent| &agent.info.agent).collect();
            json!({"machine": machine, "reachable": found.is_ok(), "agents": names})
        };
        let machines = futures_util::future::join_all(reachable.into_iter().map(on)).await;
        Ok(json!({"you": self.caller.name, "your_machine": self.machine, "machines": machines, "family": family}))
    }

    pub(super) async fn delegate(&self, delegate: Delegate) -> Result<Value> {
        let Delegate { agent, prompt, machine, name, mode, model, lane } = delegate;
        let id = self.own_id("child");
        let own = self.host.lock().member(&self.caller.id)?;
        let machine = machine.unwrap_or_else(|| self.machine.clone());
        self.host.lock().machine(&machine).map_err(|error| error.hint("list_agents names those that you may use"))?;
        let manifest = agents::manifest(&self.host.lock().store, &agent)?;
        let access = mode.map_or(Ok(own.access), |mode| manifest.mode(&mode).map(|mode| mode.access))?;
        require(&manifest, Flag::Structured, "be delegated to")?;
        if access != Access::Full {
            require(&manifest, Flag::CanAsk, "be held to your mode")?;
        }
        let scenario = self.scenario_for(&own.agent, &manifest)?;
        let seen = self.host.lock().record(&own.id).and_then(|record| record.scenario.clone());
        let unseen = scenario.as_ref().filter(|scenario| Some(scenario_hash(scenario)) != seen);
        let mut words = format!("start {agent} on {machine}, in the mode {}, and direct it\n{prompt}", access.name());
        if let Some(scenario) = unseen {
            words += &format!("\nIt plays this scenario: {}", json::to_value(scenario));
        }
        let new = NewSession {
            machine: machine.clone(),
            access,
            sandboxed: own.sandboxed,
            unchecked_settings: Vec::new(),
            has_unseen_scenario: unseen.is_some(),
            cap: None,
            source: None,
        };
        let approval = self
            .require_or_ask("Delegate", |state| {
                // An earlier try of this very call may have started it.
                let action = match state.record(&id) {
                    Some(_) => Action::ReadSession(state.other(&own.id, &id)?),
                    None => Action::Start(NewSession { cap: state.cap_on_start(&own.id)?, ..new.clone() }),
                };
                Ok((action, words.clone()))
            })
            .await?;
        let starter =
            Starter { member: own.clone(), is_approved: approval.is_some(), has_seen_scenario: unseen.is_none() };

        let base = self.caller.lane.as_ref().map(|lane| lane.branch.clone());
        let home = Home { machine: self.machine.clone(), dir: self.caller.dir.clone() };
        let has_lane = match lane {
            Some(lane) => lane,
            None => self.is_repository(&home, &base).await,
        };
        let agent = if scenario.is_some() { bundled().name.clone() } else { agent };
        let launch = Launch {
            dir: (machine == self.machine && !has_lane).then(|| home.dir.clone()),
            mode: Some(access.name().to_owned()),
            model,
            scenario,
            parent: Some(own.id.clone()),
            sandbox: own.sandboxed.then(Default::default),
            ..Launch::default()
        };
        let prompt = Some(Words { text: prompt, attachments: Vec::new() });
        let run = Run { agent, machine: Some(machine), name, launch, prompt, lane: None, caller_env: None };
        let call = Call::unattended(&id).for_starter(Some(starter));
        // Calls that are made at once each count the others' children.
        let root = self.host.lock().with_family(&own.id, |family, _| family.root.id.clone())?;
        let _alone = self.host.turnstiles.of(&format!("children of {root}")).lock_owned().await;
        if self.host.lock().record(&id).is_none() {
            self.host.lock().cap_on_start(&own.id)?.map_or(Ok(()), Err)?;
        }
        match has_lane {
            true => lanes::run(self.host, &call, run, NewLane { base, ..NewLane::default() }, Some(home)).await?,
            false => sessions::run(self.host, &call, run).await?,
        };
        if self.host.lock().view(&own.id).is_none_or(|caller| caller.state == State::Done) {
            sessions::stop(self.host, &self.own_id("stop"), &id).await?;
        }
        let child = self.host.lock().find(&id)?;
        let branch = child.lane.map(|lane| lane.branch);
        Ok(json!({"session": child.name, "machine": child.machine, "mode": child.mode, "branch": branch}))
    }

    /// A scenario never starts a real agent: the fake one takes its part.
    fn scenario_for(&self, own_agent: &str, child: &Manifest) -> Result<Option<Scenario>> {
        let is_scripted = agents::manifest(&self.host.lock().store, own_agent)?.is_bundled();
        let scenario = self.call.scenario.clone().filter(|_| is_scripted || child.is_bundled());
        Ok(scenario.map(|it| Scenario { like: (!child.is_bundled()).then(|| child.name.clone()), ..it }))
    }

    async fn is_repository(&self, home: &Home, base: &Option<String>) -> bool {
        let survey = self.host.query(&home.machine, &Survey { dir: Some(home.dir.clone()), base: base.clone() }).await;
        !matches!(survey, Err(Error { code: Code::NoRepo | Code::NotInstalled, .. }))
    }
}
