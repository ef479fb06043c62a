//! Targets, and the shims that they give to the sessions of their project.

use std::collections::BTreeSet;

use drover_protocol::access::{AddTarget, AddedTarget, Guard, GuardedTool, Identify, Target};
use drover_protocol::command::Done;
use drover_protocol::event::State;
use drover_protocol::host::{LOCAL, Link};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;

use super::grants;
use crate::access::classify;
use crate::access::grant::Happening;
use crate::credentials::{self, vault::Slot};
use crate::daemon::Host;
use crate::daemon::lookup::check_name;
use crate::store::{Entry, Store};

pub fn slot(host: &Host, name: &str) -> Slot {
    Slot::new(&host.home.dir, &host.id, name)
}

pub fn find(store: &Store, name: &str) -> Result<Target> {
    let found = store.targets()?.into_iter().find(|target| target.name == name);
    found.ok_or_else(|| {
        Error::new(Code::UnknownTarget, format!("no target is called \"{name}\"")).hint("drover target ls lists them")
    })
}

pub async fn add(host: &Host, AddTarget { mut target, secret, dir, skip_check }: AddTarget) -> Result<AddedTarget> {
    check(&target)?;
    let (secret, _alone) = (credentials::tidy(&target, &secret)?, host.turnstiles.of("targets").lock_owned().await);
    if find(&host.lock().store, &target.name).is_ok() {
        return Err(Error::new(Code::AlreadyExists, format!("a target is called {} already", target.name))
            .hint(format!("pick another name, or first run drover target rm {}", target.name)));
    }
    if dir.is_some() {
        let found = host.query(LOCAL, &Identify { dir }).await?;
        (target.project_id, target.project) = (found.project_id, found.root);
    }
    let (mut identity, mut warnings) = (None, Vec::new());
    match if skip_check { Ok(None) } else { credentials::check(&target, &secret).await } {
        Ok(owner) => identity = owner,
        Err(refusal @ Error { code: Code::Forbidden, .. }) => {
            return Err(refusal.hint("check it; --no-check keeps it all the same"));
        }
        Err(error) => warnings.push(format!("the credential is not checked, since {error}")),
    }
    let (kept_in, warning) = slot(host, &target.name).put(secret).await?;
    target.kept_in = kept_in;
    warnings.extend(warning);
    let detail = format!("{}{}", target.tool, if target.prod { ", production" } else { "" });
    host.lock().store.set_target(
        Some(&target),
        Entry { kind: "target_added", target: &target.name, detail: &detail, ..Entry::default() },
    )?;
    guard_all(host).await;
    Ok(AddedTarget { target, identity, warnings })
}

fn check(target: &Target) -> Result<()> {
    check_name("a target", &target.name)?;
    classify::table(&target.tool)?;
    let is_safe = |url: reqwest::Url| {
        url.scheme() == "https"
            || url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    };
    let problem = if target.role_arn.is_some() && target.tool != "aws" {
        "--role-arn is only for aws"
    } else if !target.hosts.is_empty() && target.tool != "ssh" {
        "--host is only for ssh"
    } else if target.api_url.as_ref().is_some_and(|url| !url.parse().is_ok_and(is_safe)) {
        "--api-url needs an https address, or one on this machine"
    } else {
        return Ok(());
    };
    Err(Error::new(Code::Usage, problem).hint("drover target add --help lists the options"))
}

pub async fn remove(host: &Host, name: &str) -> Result<Done> {
    let _alone = host.turnstiles.of("targets").lock_owned().await;
    let target = find(&host.lock().store, name)?;
    slot(host, name).remove(target.kept_in).await?;
    let open = host.lock().store.open_grants()?;
    for grant in open.iter().filter(|grant| grant.target == name) {
        grants::advance(host, &grant.id, Happening::Revoke("its target was removed"), None)?;
    }
    host.lock().store.set_target(None, Entry { kind: "target_removed", target: name, ..Entry::default() })?;
    guard_all(host).await;
    Ok(Done {})
}

pub fn of_project(host: &Host, project_id: Option<&str>) -> Result<Vec<Target>> {
    let mut targets = host.lock().store.targets()?;
    targets.retain(|target| target.project_id.is_none() || target.project_id.as_deref() == project_id);
    Ok(targets)
}

pub fn guarded_in_project(host: &Host, project_id: Option<&str>) -> Result<Vec<GuardedTool>> {
    let mut tools: BTreeSet<String> = of_project(host, project_id)?.into_iter().map(|target| target.tool).collect();
    // Nothing says any more which of them had a target.
    if host.lock().store.loss()?.is_some_and(|loss| loss.may_have_had_targets) {
        tools.extend(classify::tools().map(str::to_owned));
    }
    tools
        .into_iter()
        .map(|tool| Ok(GuardedTool { variables: classify::table(&tool)?.variables.clone(), tool }))
        .collect()
}

/// The machine is asked only if its answer can matter.
pub async fn guarded_in(host: &Host, machine: &str, dir: Option<String>) -> Result<Vec<GuardedTool>> {
    let matters = host.lock().store.targets()?.iter().any(|target| target.project_id.is_some());
    let project_id = if matters { host.query(machine, &Identify { dir }).await?.project_id } else { None };
    guarded_in_project(host, project_id.as_deref())
}

/// Gives a session the shims that it should have by now.
pub async fn guard(host: &Host, session_id: &str) -> Result<()> {
    let Some((machine, session)) = host.lock().summary_if(session_id, |_| true) else { return Ok(()) };
    let tools = match &session.lane {
        Some(lane) => guarded_in_project(host, Some(&lane.project_id))?,
        None => guarded_in(host, &machine, Some(session.dir)).await?,
    };
    if tools != session.guarded {
        host.command(&machine, &clock::new_id(), session_id, &Guard { session_id: session.id, tools }).await?;
    }
    Ok(())
}

/// The others get theirs with their next prompt.
pub async fn guard_all(host: &Host) {
    host.settle(None).await;
    let mut sessions = host.lock().snapshot().sessions;
    sessions.retain(|session| session.link == Link::Up && session.state != State::Done);
    futures_util::future::join_all(sessions.iter().map(|session| guard(host, &session.id))).await;
}
