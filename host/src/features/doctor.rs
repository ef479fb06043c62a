//! Checks each step from the link to the agents' sign-in, and names the fix.

use std::rc::Rc;

use drover_capabilities::Manifest;
use drover_protocol::host::{AgentView, Agents, ConnectMachine, Doctor, HostStatus, MachineView};
use drover_protocol::ids::{LOCAL, MachineName};
use drover_protocol::sidecar::{Check, CheckStatus, Inspect, NOT_INSTALLED};
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};

use super::access::TargetAccess;
use super::agents::AgentSetup;
use super::command_context::CommandContext;
use super::host_status::HostDescriber;
use super::layers::Layers;
use super::machine_setup::MachineSetup;
use super::warnings::Warnings;
use crate::machines::Machines;
use crate::store::Store;

pub struct Diagnosis {
    store: Rc<Store>,
    machines: Rc<Machines>,
    agents: Rc<AgentSetup>,
    access: Rc<TargetAccess>,
    machine_setup: Rc<MachineSetup>,
    describer: Rc<HostDescriber>,
    warnings: Rc<Warnings>,
}

impl Diagnosis {
    pub fn new(
        layers: &Layers,
        agents: &Rc<AgentSetup>,
        access: &Rc<TargetAccess>,
        machine_setup: &Rc<MachineSetup>,
        describer: &Rc<HostDescriber>,
    ) -> Self {
        Self {
            store: Rc::clone(&layers.store),
            machines: Rc::clone(&layers.machines),
            agents: Rc::clone(agents),
            access: Rc::clone(access),
            machine_setup: Rc::clone(machine_setup),
            describer: Rc::clone(describer),
            warnings: Rc::clone(&layers.warnings),
        }
    }

    pub async fn check(&self, context: &CommandContext, Doctor { machine, caller }: Doctor) -> Result<Vec<Check>> {
        let name = MachineName::or_local(machine);
        self.machines.require(&name)?;
        let caller_env = caller.caller_env.clone();
        let connect = ConnectMachine { name: name.to_string(), fresh: false, caller };
        let mut checks = match self.machine_setup.connect(context, connect).await {
            Ok(machine) => checks_of_link(&machine),
            Err(error) => return Ok(checks_of_failed_link(error)),
        };
        checks.extend(self.machines.query(&name, &Inspect {}).await?);
        let mut agents = self.agents.list(Agents { machine: Some(name.to_string()), only: None, caller_env }).await?;
        if let Some(error) = self.machines.mirror_trouble(&name) {
            checks.push(failed("host", error));
        }
        checks.extend(self.warnings.all().into_iter().map(check_of_warning));
        checks.extend(check_of_restart(self.describer.status(context).await?));
        agents.sort_by_key(|agent| !agent.info.installed);
        for agent in &agents {
            let agent_name = &agent.info.agent;
            let is_missed = !agent.info.installed && self.is_wanted(agent_name, &name)?;
            checks.extend(check_agent(agent, &self.store.manifest(agent_name)?, is_missed));
        }
        Ok(checks)
    }

    /// Whether the user has added the agent, has a profile for it, or has a session of it on this machine.
    fn is_wanted(&self, agent: &str, machine: &MachineName) -> Result<bool> {
        let is_used_there = |id| {
            self.machines.with_summary(id, |on, session| on == machine && session.agent == agent && !session.archived)
        };
        Ok(self.machines.session_ids().iter().any(|id| is_used_there(id) == Some(true))
            || self.store.agents()?.iter().any(|manifest| manifest.name == agent)
            || self.agents.profiles()?.iter().any(|profile| profile.agent == agent))
    }

    pub async fn accept_loss(&self) -> Result<Done> {
        self.store.accept_loss()?;
        self.warnings.publish();
        self.access.update_all_shims().await;
        Ok(Done {})
    }
}

fn checks_of_link(machine: &MachineView) -> Vec<Check> {
    let mut checks = vec![Check::ok("link", "up")];
    if let Some(sidecar) = &machine.sidecar {
        let there = &sidecar.machine;
        let detail = format!("version {} on {} ({} {})", sidecar.version, there.hostname, there.os, there.arch);
        checks.push(Check::ok("sidecar", detail));
    }
    checks
}

fn check_of_warning(warning: Error) -> Check {
    match warning.code {
        Code::KeepsFailing => Check::warning("unattended work", warning.message, warning.hint.unwrap_or_default()),
        Code::HostDown => failed("host", warning),
        _ => failed("database", warning),
    }
}

/// None for a host that has not been moved.
fn check_of_restart(HostStatus { machine, restart, .. }: HostStatus) -> Option<Check> {
    Some(match restart?.fix {
        Some(fix) => Check::warning("host", format!("on {machine}; nothing starts it after a reboot"), fix),
        None => Check::ok("host", format!("on {machine}")),
    })
}

fn checks_of_failed_link(error: Error) -> Vec<Check> {
    match error.code {
        Code::NoSidecar | Code::InstallFailed | Code::DiskFull => {
            vec![Check::ok("link", "a shell answers"), failed("sidecar", error)]
        }
        Code::NeedsSignIn => vec![failed("ssh sign-in", error)],
        Code::HostKeyChanged => vec![failed("host key", error)],
        _ => vec![failed("link", error)],
    }
}

fn failed(check: &str, error: Error) -> Check {
    let fix = error.hint.filter(|hint| !hint.starts_with("drover doctor"));
    Check::failed(check, error.message, fix.unwrap_or_else(|| "check that you can reach it by hand".to_owned()))
}

fn check_agent(AgentView { info, machine }: &AgentView, manifest: &Manifest, is_missed: bool) -> Option<Check> {
    let there =
        |fix: String| if machine != LOCAL && fix.contains("drover ") { format!("{fix} --on {machine}") } else { fix };
    let found = format!("{} at {}", info.version.as_deref().unwrap_or("found"), info.path.as_deref().unwrap_or("?"));
    let is_another_version =
        manifest.verified_against.as_ref().zip(info.version.as_ref()).is_some_and(|(tested, found)| tested != found);
    let is_unchecked = is_another_version && !manifest.is_terminal() && info.passed_check.is_none();
    Some(match info.signed_in {
        _ if manifest.is_bundled() => return None,
        _ if !info.installed => Check {
            status: if is_missed { CheckStatus::Warning } else { CheckStatus::Ok },
            ..Check::warning(&info.agent, NOT_INSTALLED, there(manifest.install_hint()))
        },
        Some(false) => Check::warning(
            &info.agent,
            format!("{found}; no login found"),
            there(format!("drover agent login {}", info.agent)),
        ),
        _ if info.passed_check == Some(false) => Check::warning(
            &info.agent,
            format!("{found}; this version has failed its check"),
            there(format!("drover agent upgrade {}", info.agent)),
        ),
        _ if is_unchecked => Check::warning(
            &info.agent,
            format!("{found}; this version has not been checked"),
            there(format!("drover agent check {}", info.agent)),
        ),
        Some(true) => Check::ok(&info.agent, format!("{found}; signed in")),
        None => Check::ok(&info.agent, found),
    })
}
