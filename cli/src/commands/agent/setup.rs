//! Getting an agent's program onto a machine, and signing it in.

use std::path::PathBuf;

use drover_capabilities::builtin;
use drover_protocol::domain::agent::AgentInfo;
use drover_protocol::domain::setup::{ProgramChange, SetupTask};
use drover_protocol::host::{ChangeProgram, LOCAL, Recipe, RemoveAgent, Subject};
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};

use super::setup_terminal;
use crate::commands::place::{Machine, agents_on, path_on};
use crate::commands::{Context, Exit};
use crate::console::{self, Keyboard};
use crate::show::style::{PLAIN, paint};

pub async fn look_up(context: &mut Context, agent: String, machine: &Machine) -> Result<AgentInfo> {
    let found = context.client.call(&agents_on(Some(machine.on.clone()), Some(agent.clone()))).await?;
    let unknown = || {
        Error::new(Code::UnknownAgent, format!("{} doesn't know {agent}", machine.on)).hint("drover machine upgrade")
    };
    found.into_iter().map(|view| view.info).find(|info| info.agent == agent).ok_or_else(unknown)
}

pub fn describe_program(AgentInfo { agent, version, path, .. }: &AgentInfo) -> String {
    let version = version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    path.as_ref().map_or_else(|| format!("{agent} is not installed"), |path| format!("{agent}{version} is at {path}"))
}

/// Shows what it will do, and asks first.
pub async fn run_install(context: &mut Context, subject: Subject, machine: &Machine, yes: bool) -> Result<()> {
    let steps = context.client.call(&Recipe(subject.clone())).await?;
    console::eprint(&paint(PLAIN, &format!("on {}, this will:\n  {}\n", machine.on, steps.join("\n  "))));
    if !yes {
        confirm().await?;
    }
    let code = setup_terminal::run(context, SetupTask::Install, subject).await?;
    if code != 0 {
        let error =
            Error::new(Code::InstallFailed, format!("the install ended with status {code}, and changed no program"));
        return Err(error.hint("fix the problem that its output shows, and run it again"));
    }
    Ok(())
}

pub async fn install(context: &mut Context, agent: String, machine: Machine, yes: bool) -> Exit {
    let subject = machine.connect(context, agent.clone(), None).await?;
    run_install(context, subject, &machine, yes).await?;
    let info = look_up(context, agent.clone(), &machine).await?;
    let next = if info.signed_in == Some(true) { "test" } else { "login" };
    context.done(&info, &format!("{}\nnext: drover agent {next} {agent}{}", describe_program(&info), machine.flag()))
}

async fn confirm() -> Result<()> {
    if !Keyboard::is_available() {
        return Err(Error::new(Code::Usage, "there is no terminal to ask at").hint("add --yes to go ahead"));
    }
    let is_yes = console::confirm("go ahead?").await?;
    is_yes.then_some(()).ok_or_else(|| Error::new(Code::Interrupted, "nothing was installed"))
}

pub async fn login(context: &mut Context, agent: String, account: Option<String>, machine: Machine) -> Exit {
    let flags = account.as_ref().map(|account| format!(" --account {account}")).unwrap_or_default() + &machine.flag();
    let subject = machine.connect(context, agent.clone(), account).await?;
    match setup_terminal::run(
        context,
        if machine.on == LOCAL { SetupTask::Login } else { SetupTask::RemoteLogin },
        subject,
    )
    .await?
    {
        0 => context.done(&Done {}, &format!("drover agent test {agent}{flags} checks the login")),
        code => Err(Error::new(Code::SignedOut, format!("the login of {agent} ended with status {code}"))
            .hint("fix the problem that its output shows, and run it again")),
    }
}

pub async fn locate(context: &mut Context, agent: String, path: Option<PathBuf>, machine: Machine) -> Exit {
    let subject = machine.connect(context, agent.clone(), None).await?;
    let Some(path) = path else {
        let info = look_up(context, agent, &machine).await?;
        return context.done(&info, &describe_program(&info)).map(|_| (!info.installed).into());
    };
    let path = if path.starts_with("~") { path.display().to_string() } else { path_on(&machine.on, &path)? };
    let info = context.client.call(&ChangeProgram { change: ProgramChange::Locate { path }, subject }).await?;
    context.done(&info, &describe_program(&info))
}

pub async fn remove(context: &mut Context, agent: String, on: Option<String>) -> Exit {
    if on.is_none() {
        // The user may have added an agent before a release built it in.
        match context.client.call(&RemoveAgent { name: agent.clone() }).await {
            Err(error) if error.code != Code::InUse && builtin().iter().any(|manifest| manifest.name == agent) => {}
            done => return context.done(&done?, &format!("forgot {agent}")),
        }
    }
    let subject = Machine { on: on.unwrap_or_else(|| LOCAL.to_owned()) }.connect(context, agent, None).await?;
    let info = context.client.call(&ChangeProgram { change: ProgramChange::Forget, subject }).await?;
    context.done(&info, &format!("removed; now {}", describe_program(&info)))
}
