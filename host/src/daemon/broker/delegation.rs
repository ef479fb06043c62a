//! The tools with which an agent starts others, and looks after them.

use std::time::Duration;

use drover_capabilities::{Access, bundled, require};
use drover_protocol::agent::Flag;
use drover_protocol::ask::{AskRequest, Decision};
use drover_protocol::broker::{Delegate, Delegation, DelegationPolicy};
use drover_protocol::event::{Body, Event, State};
use drover_protocol::host::{Agents, Diff, Land, Link, NewLane, Run, Send, SessionView, SyncLane};
use drover_protocol::lane::Home;
use drover_protocol::scenario::Scenario;
use drover_protocol::sidecar::{Launch, Survey, Words};
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result, json};
use serde_json::{Value, json};

use super::family::{self, Family};
use super::{Errand, Host};
use crate::daemon::client::Call;
use crate::daemon::commands::{agents, lanes, sessions};

const POLICY: &str = "delegation";

/// Of a child's answer, and of its diff. Agents refuse a tool's output that is much longer.
const SHOWN_BYTES: usize = 24 << 10;

pub fn configure(host: &Host, change: Delegation) -> Result<DelegationPolicy> {
    let mut state = host.lock();
    let old: DelegationPolicy = state.store.preference(POLICY)?;
    let mut routes = old.routes.clone();
    routes.retain(|route| ![&change.allow, &change.revoke].iter().any(|named| named.as_ref() == Some(route)));
    if let Some(route) = change.allow {
        for machine in [&route.0, &route.1] {
            state.machine(machine)?;
        }
        routes.push(route);
    }
    if change.usd.is_some_and(|usd| !usd.is_finite() || usd < 0.0) {
        return Err(Error::new(Code::Usage, "that is no amount of dollars").hint("name one such as 7.50"));
    }
    let (depth, count) = (change.depth.unwrap_or(old.depth), change.count.unwrap_or(old.count));
    let new = DelegationPolicy {
        depth,
        count,
        usd: change.usd.unwrap_or(old.usd),
        tokens: change.tokens.unwrap_or(old.tokens),
        routes,
    };
    if new != old {
        state.store.set_preference(POLICY, &new)?;
    }
    Ok(new)
}

impl Errand<'_> {
    fn with_family<T>(&self, look: impl FnOnce(&Family, &DelegationPolicy) -> Result<T>) -> Result<T> {
        let state = self.host.lock();
        look(&Family::of(&state.summaries().collect::<Vec<_>>(), &self.caller), &state.store.preference(POLICY)?)
    }

    fn may_reach(&self, machine: &str, policy: &DelegationPolicy) -> bool {
        machine == self.machine || policy.routes.iter().any(|(from, to)| *from == self.machine && to == machine)
    }

    fn access_of(&self, agent: &str, mode: &str) -> Result<Access> {
        let portable = Access::ALL.into_iter().find(|access| access.name() == mode);
        portable.map_or_else(|| Ok(agents::manifest(&self.host.lock().store, agent)?.mode(mode)?.access), Ok)
    }

    pub(super) fn own_access(&self) -> Result<Access> {
        self.access_of(&self.caller.agent, &self.caller.mode)
    }

    /// Any other session is refused in the same words, whether it exists or not.
    fn descendant(&self, name: &str) -> Result<SessionView> {
        let state = self.host.lock();
        let found = family::descendants(state.summaries(), &self.caller.id)
            .into_iter()
            .find(|it| it.name == name || it.id == name);
        found.and_then(|found| state.view(&found.id)).ok_or_else(|| {
            Error::new(Code::UnknownSession, format!("you have no child called {name:?}"))
                .hint("list_agents names them")
        })
    }

    pub(super) async fn list_agents(&self) -> Result<Value> {
        let (family, policy) = self.with_family(|family, policy| {
            let members = [family.root].into_iter().chain(family.below_root.iter().copied());
            let brief = |it: &Summary| {
                let parent = members.clone().find(|other| Some(&other.id) == it.parent.as_ref()).map(|it| &it.name);
                let (state, status) = (it.state(), &it.status);
                json!({"session": it.name, "agent": it.agent, "parent": parent, "state": state, "status": status})
            };
            Ok((members.clone().map(brief).collect::<Vec<_>>(), policy.clone()))
        })?;
        let reachable: Vec<String> =
            self.host.lock().machines.keys().filter(|name| self.may_reach(name, &policy)).cloned().collect();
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
        let (id, Delegate { agent, prompt, machine, name, mode, model, lane }) = (self.own_id("child"), delegate);
        let (machine, own) = (machine.unwrap_or_else(|| self.machine.clone()), self.own_access()?);
        let manifest = agents::manifest(&self.host.lock().store, &agent)?;
        let access = mode.map_or(Ok(own), |mode| manifest.mode(&mode).map(|mode| mode.access))?;
        family::require_no_looser(access, own)?;
        require(&manifest, Flag::Structured, "be delegated to")?;
        if access != Access::Full {
            require(&manifest, Flag::CanAsk, "be held to your mode")?;
        }
        if self.host.lock().view(&id).is_none() {
            self.with_family(|family, policy| family.may_have_another(policy))?;
            self.ask_for_route(&machine).await?;
        }
        let base = self.caller.lane.as_ref().map(|lane| lane.branch.clone());
        let home = Home { machine: self.machine.clone(), dir: self.caller.dir.clone() };
        let has_lane = match lane {
            Some(lane) => lane,
            None => {
                let survey =
                    self.host.query(&self.machine, &Survey { dir: Some(home.dir.clone()), base: base.clone() }).await;
                !matches!(survey, Err(Error { code: Code::NoRepo | Code::NotInstalled, .. }))
            }
        };
        // A scenario never starts a real agent: the fake one takes its part.
        let is_scripted = agents::manifest(&self.host.lock().store, &self.caller.agent)?.is_bundled();
        let scenario = self.call.scenario.clone().filter(|_| is_scripted || manifest.is_bundled());
        let scenario = scenario.map(|it| Scenario { like: (!manifest.is_bundled()).then(|| agent.clone()), ..it });
        let agent = if scenario.is_some() { bundled().name.clone() } else { agent };
        let launch = Launch {
            dir: (machine == self.machine && !has_lane).then(|| home.dir.clone()),
            mode: Some(access.name().to_owned()),
            model,
            scenario,
            parent: Some(self.caller.id.clone()),
            sandbox: self.caller.sandboxed.then(Default::default),
            ..Launch::default()
        };
        let prompt = Some(Words { text: prompt, attachments: Vec::new() });
        let run = Run { agent, machine: Some(machine), name, launch, prompt, lane: None, caller_env: None };
        let call = Call::unattended(&id);
        // Calls that are made at once each count the others' children.
        let root = self.with_family(|family, _| Ok(family.root.id.clone()))?;
        let _alone = self.host.turnstiles.of(&format!("children of {root}")).lock_owned().await;
        if self.host.lock().view(&id).is_none() {
            self.with_family(|family, policy| family.may_have_another(policy))?;
        }
        match has_lane {
            true => lanes::run(self.host, &call, run, NewLane { base, ..NewLane::default() }, Some(home)).await?,
            false => sessions::run(self.host, &call, run).await?,
        };
        if self.host.lock().view(&self.caller.id).is_none_or(|caller| caller.state == State::Done) {
            sessions::stop(self.host, &self.own_id("stop"), &id).await?;
        }
        let child = self.host.lock().find(&id)?;
        let branch = child.lane.map(|lane| lane.branch);
        Ok(json!({"session": child.name, "machine": child.machine, "mode": child.mode, "branch": branch}))
    }

    async fn ask_for_route(&self, machine: &str) -> Result<()> {
        self.host.lock().machine(machine).map_err(|error| error.hint("list_agents names those that you may use"))?;
        if self.with_family(|_, policy| Ok(self.may_reach(machine, policy)))? {
            return Ok(());
        }
        let [agent, prompt] = ["agent", "prompt"].map(|key| self.call.input[key].as_str().unwrap_or_default());
        let mode = self.call.input["mode"].as_str().unwrap_or(&self.caller.mode);
        let input = json!({"description": format!("start {agent} on {machine}, in the mode {mode}\n{prompt}")});
        let decision = self.ask(AskRequest::permission("Delegate", input, None, true)).await?;
        if let Decision::Allow { always: true } = decision {
            let route = (self.machine.clone(), machine.to_owned());
            configure(self.host, Delegation { allow: Some(route), ..Delegation::default() })?;
        }
        Ok(())
    }

    pub(super) async fn send(&self, name: &str, text: String) -> Result<Value> {
        let child = self.descendant(name)?;
        family::require_no_looser(self.access_of(&child.agent, &child.mode)?, self.own_access()?)?;
        self.with_family(|family, policy| {
            if child.state == State::Done { family.may_wake_one(policy) } else { family.may_spend(policy) }
        })?;
        let words = Words { text, attachments: Vec::new() };
        let send = Send { session: child.id, words, now: false, until_delivered: false, caller_env: None };
        let receipt = sessions::send(self.host, &Call::unattended(&self.own_id("prompt")), send).await?;
        Ok(if receipt.in_outbox { "It will get that when its machine is back." } else { "Sent." }.into())
    }

    pub(super) async fn wait(&self, names: &[String], timeout_seconds: Option<f64>) -> Result<Value> {
        let mut ids = names.iter().map(|name| Ok(self.descendant(name)?.id)).collect::<Result<Vec<_>>>()?;
        if names.is_empty() {
            let is_child = |session: &&Summary| session.parent.as_ref() == Some(&self.caller.id);
            ids.extend(self.host.lock().summaries().filter(is_child).map(|child| child.id.clone()));
        }
        let is_busy = |child: SessionView| child.outbox > 0 || matches!(child.state, State::Working | State::NeedsYou);
        let finished = self.while_open(|| !ids.iter().filter_map(|id| self.host.lock().view(id)).any(is_busy));
        let limit = timeout_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
        let timed_out = tokio::time::timeout(limit.unwrap_or(Duration::MAX), finished).await.is_err();
        let children = futures_util::future::join_all(ids.iter().map(|id| self.read(id))).await;
        Ok(json!({"timed_out": timed_out, "sessions": children.into_iter().flatten().collect::<Vec<_>>()}))
    }

    pub(super) async fn read(&self, name: &str) -> Result<Value> {
        let child = self.descendant(name)?;
        let mut report =
            json!({"session": child.name, "state": child.state, "link": child.link, "status": child.status});
        if let Some(Event { body: Body::Result(result), .. }) = self.host.latest_result(&child.id).await {
            report["outcome"] = json::to_value(&result.subtype);
            report["answer"] = lanes::shortened(&result.result, SHOWN_BYTES).into();
        }
        if child.link == Link::Up
            && let Ok(patch) = lanes::diff(self.host, Diff { session: child.id, turn: None }).await
        {
            report["files"] = patch.files.into_iter().take(200).collect();
            report["diff"] = lanes::shortened(&patch.patch, SHOWN_BYTES).into();
        }
        Ok(report)
    }

    pub(super) async fn cancel(&self, name: &str) -> Result<Value> {
        sessions::stop_with_children(self.host, &self.own_id("stop"), &self.descendant(name)?.id)
            .await
            .map(|_| "Stopped.".into())
    }

    pub(super) async fn land(&self, child: Option<String>, message: Option<String>) -> Result<Value> {
        let session = child.map_or_else(|| self.host.lock().find(&self.caller.id), |name| self.descendant(&name))?;
        let lane = session.lane.ok_or_else(|| Error::new(Code::NoLane, format!("{} has no lane", session.name)))?;
        // A machine's word on its own mode opens no checkout on another one.
        match self.own_access()? {
            Access::Plan => return Err(Error::new(Code::Forbidden, "the mode plan changes nothing")),
            Access::Full if lane.home.machine == self.machine && !self.caller.sandboxed => {}
            _ => {
                let Home { machine, dir } = lane.home;
                let input =
                    json!({"description": format!("land {} in {} of {machine}:{dir}", session.name, lane.base)});
                self.ask(AskRequest::permission("Land", input, None, false)).await?;
            }
        }
        let land = Land { sync: SyncLane { session: session.id, message, ..SyncLane::default() }, ..Land::default() };
        let landed = lanes::land(self.host, &Call::unattended(&self.own_id("land")), land, Some(&self.caller.id)).await;
        let for_agent = |error: Error| match error.code {
            Code::Conflict => {
                error.hint(format!("have those files in {} edited until no marker is left, and land again", lane.root))
            }
            _ => error,
        };
        landed.map(|landed| json::to_value(&landed)).map_err(for_agent)
    }
}
