//! `list_agents` and `delegate`.

use drover_capabilities::{Access, Manifest, bundled, require};
use drover_protocol::broker::Delegate;
use drover_protocol::config::scenario::Scenario;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::lane::Home;
use drover_protocol::domain::state::State;
use drover_protocol::format::json;
use drover_protocol::host::{Agents, NewLane, Run};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::launch::Launch;
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::Survey;
use drover_protocol::{Code, Error, Result};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::Delegator;
use crate::authority::{Action, NewSession};
use crate::features::command_context::{CommandContext, Starter};
use crate::features::tool_call::ToolCall;
use crate::sessions::scenario_hash;

impl Delegator {
    pub async fn list_agents(&self, call: &ToolCall<'_>) -> Result<Value> {
        let family: Vec<Value> = self.authority.with_family(&call.caller_id, |family, _| {
            let members: Vec<&Summary> = [family.root].into_iter().chain(family.below_root.iter().copied()).collect();
            let describe = |member: &&Summary| {
                let parent = members.iter().find(|other| Some(&other.id) == member.parent.as_ref()).map(|it| &it.name);
                json!({
                    "session": member.name, "agent": member.agent, "parent": parent, "state": member.state(),
                    "status": member.status,
                })
            };
            members.iter().map(describe).collect()
        })?;
        let routes = self.authority.delegation()?.routes;
        let mut usable = self.machines.names();
        usable.retain(|name| *name == call.machine || routes.contains(&(call.machine.to_string(), name.to_string())));
        let machines = join_all(usable.iter().map(|machine| self.describe_machine(machine))).await;
        Ok(json!({"you": call.caller.name, "your_machine": call.machine, "machines": machines, "family": family}))
    }

    async fn describe_machine(&self, machine: &MachineName) -> Value {
        let found = self.agents.list(Agents { machine: Some(machine.to_string()), ..Agents::default() }).await;
        let agents = found.as_deref().unwrap_or_default().iter().map(|agent| &agent.info);
        let ready = agents.filter(|info| info.installed && info.capabilities.has(Flag::Structured));
        let names: Vec<&String> = ready.map(|info| &info.agent).collect();
        json!({"machine": machine, "reachable": found.is_ok(), "agents": names})
    }

    pub async fn delegate(&self, call: &ToolCall<'_>, delegate: Delegate) -> Result<Value> {
        let Delegate { agent, prompt, machine, name, mode, model, lane } = delegate;
        let command_id = call.derived_id("child");
        let child_id = SessionId::new(command_id.as_str());
        let parent = self.authority.requester(&call.caller_id)?;
        let machine = machine.map_or_else(|| call.machine.clone(), MachineName::new);
        self.machines.require(&machine).map_err(|error| error.hint("list_agents names those that you may use"))?;
        let manifest = self.store.manifest(&agent)?;
        let access = match mode {
            Some(mode) => manifest.mode(&mode)?.access,
            None => parent.access,
        };
        require(&manifest, Flag::Structured, "be delegated to")?;
        if access != Access::Full {
            require(&manifest, Flag::CanAsk, "be held to your mode")?;
        }
        let scenario = self.scenario_for(call, &parent.agent, &manifest)?;
        let seen = self.sessions.record(&parent.id).and_then(|record| record.scenario);
        let unseen = scenario.as_ref().filter(|scenario| Some(scenario_hash(scenario)) != seen);
        let mut words = format!("start {agent} on {machine}, in the mode {}, and direct it\n{prompt}", access.name());
        if let Some(scenario) = unseen {
            words += &format!("\nIt plays this scenario: {}", json::to_value(scenario));
        }
        let new = NewSession {
            machine: machine.clone(),
            access,
            sandboxed: parent.sandboxed,
            unchecked_settings: Vec::new(),
            has_unseen_scenario: unseen.is_some(),
            cap: None,
            source: None,
        };
        let approval =
            call.require_or_ask("Delegate", || Ok((self.action_for(call, &child_id, &new)?, words.clone()))).await?;
        let has_lane = match lane {
            Some(lane) => lane,
            None => self.is_in_repository(call).await,
        };
        let run = Run {
            agent: if scenario.is_some() { bundled().name.clone() } else { agent },
            machine: Some(machine.to_string()),
            name,
            launch: Launch {
                dir: (machine == call.machine && !has_lane).then(|| call.caller.dir.clone()),
                mode: Some(access.name().to_owned()),
                model,
                scenario,
                parent: Some(parent.id.to_string()),
                sandbox: parent.sandboxed.then(Default::default),
                ..Launch::default()
            },
            prompt: Some(PromptInput { text: prompt, attachments: Vec::new() }),
            lane: None,
            caller_env: None,
        };
        let starter =
            Starter { session: parent, is_approved: approval.is_some(), has_seen_scenario: !new.has_unseen_scenario };
        let context = CommandContext::unattended(command_id, Some(starter));
        call.run_cancellable(&context, self.start_child(call, &context, run, has_lane)).await?;
        let child = self.sessions.find(&child_id)?;
        let branch = child.lane.map(|lane| lane.branch);
        Ok(json!({"session": child.name, "machine": child.machine, "mode": child.mode, "branch": branch}))
    }

    fn action_for(&self, call: &ToolCall, child_id: &SessionId, new: &NewSession) -> Result<Action<'static>> {
        // An earlier try of this very call may have started it.
        if self.sessions.record(child_id).is_some() {
            return Ok(Action::ReadSession(self.authority.target(&call.caller_id, child_id)?));
        }
        Ok(Action::Start(NewSession { cap: self.authority.cap_on_start(&call.caller_id)?, ..new.clone() }))
    }

    async fn start_child(&self, call: &ToolCall<'_>, context: &CommandContext, run: Run, has_lane: bool) -> Result<()> {
        let child_id = SessionId::new(context.id.as_str());
        let root_id = self.authority.with_family(&call.caller_id, |family, _| SessionId::new(&family.root.id))?;
        let _lock = self.starts.lock(&root_id).await;
        if self.sessions.record(&child_id).is_none()
            && let Some(exceeded) = self.authority.cap_on_start(&call.caller_id)?
        {
            return Err(exceeded);
        }
        if has_lane {
            let home = Home { machine: call.machine.to_string(), dir: call.caller.dir.clone() };
            self.lanes.run(context, run, NewLane { base: branch_of(call), ..NewLane::default() }, Some(home)).await?;
        } else {
            self.control.run(context, run).await?;
        }
        // The parent may have been stopped while its child was starting.
        if self.sessions.view(&call.caller_id).is_none_or(|caller| caller.state == State::Done) {
            self.control.stop_one(&call.derived_id("stop"), &child_id).await?;
        }
        Ok(())
    }

    /// A scenario never starts a real agent: the fake one takes its part.
    fn scenario_for(&self, call: &ToolCall, parent_agent: &str, child: &Manifest) -> Result<Option<Scenario>> {
        let is_scripted = self.store.manifest(parent_agent)?.is_bundled();
        let scenario = call.request.scenario.clone().filter(|_| is_scripted || child.is_bundled());
        Ok(scenario.map(|it| Scenario { like: (!child.is_bundled()).then(|| child.name.clone()), ..it }))
    }

    async fn is_in_repository(&self, call: &ToolCall<'_>) -> bool {
        let survey = Survey { dir: Some(call.caller.dir.clone()), base: branch_of(call) };
        let found = self.machines.query(&call.machine, &survey).await;
        !matches!(found, Err(Error { code: Code::NoRepo | Code::NotInstalled, .. }))
    }
}

/// The branch of the caller's lane, which is the base of its child's.
fn branch_of(call: &ToolCall) -> Option<String> {
    call.caller.lane.as_ref().map(|lane| lane.branch.clone())
}
