//! Checks a workflow against its inputs, the machines and the agents' flags, before anything runs.

use std::collections::BTreeSet;
use std::path::Path;

use drover_capabilities::require;
use drover_protocol::config::workflow::template::{self, Reference};
use drover_protocol::config::workflow::{Inputs, MAX_ITEMS, Workflow, WorkflowStep};
use drover_protocol::domain::agent::Flag;
use drover_protocol::format::mask::Masker;
use drover_protocol::format::toml_file;
use drover_protocol::host::RunWorkflow;
use drover_protocol::ids::{MachineName, RunId};
use drover_protocol::session::launch::Launch;
use drover_protocol::{Code, Error, Result};

use super::Workflows;
use super::actions::is_machine_away;
use super::run::Plan;

/// A pool, and the agent that one of its machines has to have.
type Demand = (Vec<String>, String);

impl Workflows {
    pub(super) async fn plan(&self, id: &RunId, caller: MachineName, wanted: RunWorkflow) -> Result<Plan> {
        let RunWorkflow { file, text, inputs, origin, scenario, stays_at_origin, env, caller_env } = wanted;
        let workflow = Workflow::parse(&file, text.as_bytes())?;
        let locate = |pointer: String, error| toml_file::locate(&file, text.as_bytes(), &pointer, error);
        let inputs = with_defaults(&workflow, inputs).map_err(|(pointer, error)| locate(pointer, error))?;
        self.machines.require(&MachineName::new(&origin.machine))?;
        let stem = Path::new(&file).file_stem().unwrap_or_default().to_string_lossy();
        let stem: String = stem.chars().map(|it| if it.is_alphanumeric() { it } else { '-' }).take(24).collect();
        let stem = Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("run");
        let name = workflow.name.clone().unwrap_or_else(|| stem.to_owned());
        let plan = Plan { id: id.to_string(), name, workflow, inputs, origin, stays_at_origin, scenario, env, caller };

        let mut met = BTreeSet::new();
        for (index, step) in plan.workflow.steps.iter().enumerate() {
            let at = |(key, error)| locate(format!("/step/{index}/{key}"), error);
            for (pool, agent) in self.demands(&plan, step).map_err(at)? {
                if plan.scenario.is_none() && met.insert((pool.clone(), agent.clone())) {
                    // A machine that is away may yet have it.
                    match self.candidates(pool, Some(agent), caller_env.clone()).await {
                        Err(error) if !is_machine_away(&error) => return Err(at(("agent", error))),
                        _ => {}
                    }
                }
            }
        }
        Ok(plan)
    }

    /// Checks the step for each of its items. An error comes with the key that is to blame.
    fn demands(&self, plan: &Plan, step: &WorkflowStep) -> Result<Vec<Demand>, (&'static str, Error)> {
        let fill = |text: &str, item: &str| {
            template::fill(text, |reference| match reference {
                Reference::Input(name) => plan.inputs.get(name).cloned().unwrap_or_default(),
                _ => item.to_owned(),
            })
        };
        let known_list = step.for_each.as_ref().filter(|_| step.list_makers().next().is_none());
        let items = known_list.map_or_else(|| vec![String::new()], |list| list.entries(|text| fill(text, "")));
        if items.len() > MAX_ITEMS {
            let error =
                Error::new(Code::TooLarge, format!("the list has {} items, and may have {MAX_ITEMS}", items.len()));
            return Err(("for_each", error.hint("split it over several runs")));
        }
        let mut demands = Vec::new();
        for item in &items {
            let pool = plan.pool(step.on.as_ref(), |text| fill(text, item));
            if pool.is_empty() {
                return Err(("on", Error::new(Code::UnknownMachine, "the pool is empty").hint("name a machine")));
            }
            for machine in &pool {
                self.machines.require(&MachineName::new(machine)).map_err(|error| ("on", error))?;
            }
            let Some(agent) = &step.agent else { continue };
            let launch = Launch { mode: step.mode.as_ref().map(|mode| fill(mode, item)), ..Launch::default() };
            let (agent, launch) = self.store.resolve_profile(fill(agent, item), launch).map_err(|it| ("agent", it))?;
            let manifest = self.store.manifest(&agent).map_err(|error| ("agent", error))?;
            let needs = |key, flag, action| require(&manifest, flag, action).map_err(|error| (key, error));
            needs("agent", Flag::Structured, "take a step")?;
            if step.effort.is_some() {
                needs("effort", Flag::TakesEffort, "take an effort")?;
            }
            if step.most_tries() > 1 && step.timeout_seconds.is_some() {
                needs("tries", Flag::CanResume, "go on after a timeout")?;
            }
            if let Some(mode) = &launch.mode {
                manifest.mode(mode).map_err(|error| ("mode", error))?;
            }
            // A step that works in another's folder can be on any machine of that one's pool.
            let mut owner = step;
            while let Some(other) = owner.within.as_ref().and_then(|name| plan.workflow.position(name)) {
                owner = &plan.workflow.steps[other];
            }
            if owner == step || owner.on.is_none() {
                demands.push((pool, agent));
            } else if let Some(on) = owner.on.as_ref().filter(|_| owner.for_each == step.for_each) {
                demands.push((plan.pool(Some(on), |text| fill(text, item)), agent));
            }
        }
        Ok(demands)
    }
}

/// An error comes with the place in the file that it is about.
fn with_defaults(workflow: &Workflow, mut given: Inputs) -> Result<Inputs, (String, Error)> {
    if let Some(unknown) = given.keys().find(|name| !workflow.inputs.contains_key(*name)) {
        let known = workflow.inputs.keys().cloned().collect::<Vec<_>>().join(", ");
        let hint = if known.is_empty() { "it takes none".to_owned() } else { format!("use one of {known}") };
        return Err((
            "/inputs".to_owned(),
            Error::new(Code::Usage, format!("no input is called {unknown:?}")).hint(hint),
        ));
    }
    for (name, input) in &workflow.inputs {
        let refusal = |message, hint| (format!("/inputs/{name}"), Error::new(Code::Usage, message).hint(hint));
        let Some(value) = given.remove(name).or_else(|| Some(input.default.as_ref()?.all().join("\n"))) else {
            return Err(refusal(format!("the input {name} has no value"), format!("add --input {name}=VALUE")));
        };
        if Masker::default().mask(&value) != value {
            let hint = "inputs are stored and shown; pass a secret in the environment".to_owned();
            return Err(refusal(format!("the input {name} holds something shaped like a secret"), hint));
        }
        given.insert(name.clone(), value);
    }
    Ok(given)
}
