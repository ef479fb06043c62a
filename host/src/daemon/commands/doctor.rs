//! Checks each step from the link to the agents' sign-in, and names the fix.

use drover_protocol::command::Done;
use drover_protocol::host::{AgentView, Agents, ConnectMachine, Doctor, LOCAL, MachineView};
use drover_protocol::sidecar::{Check, Inspect};
use drover_protocol::{Code, Error, Result};

use super::{Call, Host, agents, machines};
use crate::daemon::access::targets;

pub async fn doctor(host: &Host, call: &Call, Doctor { machine, caller }: Doctor) -> Result<Vec<Check>> {
    let name = machine.unwrap_or_else(|| LOCAL.to_owned());
    host.lock().machine(&name)?;
    let caller_env = caller.caller_env.clone();
    let mut checks =
        match machines::connect(host, call, ConnectMachine { name: name.clone(), fresh: false, caller }).await {
            Ok(machine) => reached(&machine),
            Err(error) => return Ok(not_reached(error)),
        };
    checks.extend(host.query(&name, &Inspect {}).await?);
    let found = agents::list(host, Agents { machine: Some(name.clone()), only: None, caller_env }).await?;
    let state = host.lock();
    checks.extend(
        state
            .machines
            .get(&name)
            .and_then(|machine| machine.station.mirror.trouble.clone())
            .map(|error| failed("host", error)),
    );
    checks.extend(state.warnings().into_iter().map(|warning| failed("database", warning)));
    for agent in &found {
        checks.extend(check_agent(agent, &agents::manifest(&state.store, &agent.info.agent)?));
    }
    Ok(checks)
}

pub async fn accept_loss(host: &Host) -> Result<Done> {
    host.lock().store.accept_loss()?;
    targets::guard_all(host).await;
    Ok(Done {})
}

fn reached(machine: &MachineView) -> Vec<Check> {
    let sidecar = machine.sidecar.iter().map(|sidecar| {
        let there = &sidecar.machine;
        Check::ok("sidecar", format!("version {} on {} ({} {})", sidecar.version, there.hostname, there.os, there.arch))
    });
    [Check::ok("link", "up")].into_iter().chain(sidecar).collect()
}

fn not_reached(error: Error) -> Vec<Check> {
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

fn check_agent(AgentView { info, machine }: &AgentView, manifest: &drover_capabilities::Manifest) -> Option<Check> {
    let there =
        |fix: String| if machine != LOCAL && fix.contains("drover ") { format!("{fix} --on {machine}") } else { fix };
    let found = format!("{} at {}", info.version.as_deref().unwrap_or("found"), info.path.as_deref().unwrap_or("?"));
    Some(match info.signed_in {
        _ if manifest.is_bundled() => return None,
        _ if !info.installed => Check::warning(&info.agent, "not installed", there(manifest.install_hint())),
        Some(false) => Check::warning(
            &info.agent,
            format!("{found}; no login found"),
            there(format!("drover agent login {}", info.agent)),
        ),
        Some(true) => Check::ok(&info.agent, format!("{found}; signed in")),
        None => Check::ok(&info.agent, found),
    })
}
