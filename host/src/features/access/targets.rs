//! Targets, and the shims that they give to the sessions of their project.

use std::collections::BTreeSet;

use drover_protocol::domain::access::{GuardedTool, Target};
use drover_protocol::domain::state::State;
use drover_protocol::host::{AddTarget, AddedTarget, Link};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::sidecar::{Guard, Identify};
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use futures_util::future::join_all;

use super::TargetAccess;
use crate::authority::access::classify;
use crate::authority::access::grant::GrantEvent;
use crate::features::command_context::CommandContext;
use crate::names::check_name;
use crate::store::Entry;

impl TargetAccess {
    pub fn targets(&self) -> Result<Vec<Target>> {
        self.store.targets()
    }

    pub(super) fn find_target(&self, name: &str) -> Result<Target> {
        let found = self.targets()?.into_iter().find(|target| target.name == name);
        found.ok_or_else(|| {
            Error::new(Code::UnknownTarget, format!("no target is called \"{name}\""))
                .hint("drover target ls lists them")
        })
    }

    pub async fn add_target(
        &self,
        context: &CommandContext,
        AddTarget { mut target, secret, dir, skip_check }: AddTarget,
    ) -> Result<AddedTarget> {
        check(&target)?;
        let _lock = self.targets_lock.lock().await;
        if self.find_target(&target.name).is_ok() {
            return Err(Error::new(Code::AlreadyExists, format!("a target is called {} already", target.name))
                .hint(format!("pick another name, or first run drover target rm {}", target.name)));
        }
        if dir.is_some() {
            let found = self.machines.query(&context.caller, &Identify { dir }).await?;
            target.project_id = found.project_id;
            target.project = found.root;
        }
        let added = self.keep_secret(context, target, &secret, skip_check).await?;
        let target = &added.target;
        let detail = format!("{}{}", target.tool, if target.prod { ", production" } else { "" });
        let entry = Entry { kind: "target_added", target: &target.name, detail: &detail, ..Entry::default() };
        self.store.set_target(Some(target), entry)?;
        self.update_all_shims().await;
        Ok(added)
    }

    pub async fn remove_target(&self, context: &CommandContext, name: &str) -> Result<Done> {
        let _lock = self.targets_lock.lock().await;
        let target = self.find_target(name)?;
        self.forget_secret(context, &target).await?;
        for grant in self.store.open_grants()?.iter().filter(|grant| grant.target == name) {
            self.advance_grant(&grant.id, GrantEvent::Revoke("its target was removed"), None)?;
        }
        self.store.set_target(None, Entry { kind: "target_removed", target: name, ..Entry::default() })?;
        self.update_all_shims().await;
        Ok(Done {})
    }

    /// With those that are for every project.
    pub(super) fn targets_of_project(&self, project_id: Option<&str>) -> Result<Vec<Target>> {
        let mut targets = self.targets()?;
        targets.retain(|target| target.project_id.is_none() || target.project_id.as_deref() == project_id);
        Ok(targets)
    }

    pub fn shims_for_project(&self, project_id: Option<&str>) -> Result<Vec<GuardedTool>> {
        let mut tools: BTreeSet<String> = self.targets_of_project(project_id)?.into_iter().map(|it| it.tool).collect();
        // After a lost database, any tool may have had a target.
        if self.store.loss()?.is_some_and(|loss| loss.may_have_had_targets) {
            tools.extend(classify::tools().map(str::to_owned));
        }
        let shim = |tool: String| Ok(GuardedTool { variables: classify::table(&tool)?.variables.clone(), tool });
        tools.into_iter().map(shim).collect()
    }

    /// The machine is asked for the folder's project only if some target is for one project.
    pub async fn shims_for_folder(&self, machine: &MachineName, dir: Option<String>) -> Result<Vec<GuardedTool>> {
        let mut project_id = None;
        if self.targets()?.iter().any(|target| target.project_id.is_some()) {
            project_id = self.machines.query(machine, &Identify { dir }).await?.project_id;
        }
        self.shims_for_project(project_id.as_deref())
    }

    /// Gives a session the shims that it should have by now. After a failure, its next prompt tries again.
    pub async fn update_shims(&self, session_id: &SessionId) {
        // It may not know of every target.
        if self.is_stand_in {
            return;
        }
        self.try_to_update_shims(session_id).await.or_log(&format!("update the shims of {session_id}"));
    }

    async fn try_to_update_shims(&self, session_id: &SessionId) -> Result<()> {
        let Some((machine, session)) = self.machines.summary(session_id) else { return Ok(()) };
        let tools = match &session.lane {
            Some(lane) => self.shims_for_project(Some(&lane.project_id))?,
            None => self.shims_for_folder(&machine, Some(session.dir)).await?,
        };
        if tools != session.guarded {
            self.machines.new_command(&machine, session_id, &Guard { session_id: session.id, tools }).await?;
        }
        Ok(())
    }

    /// A session that is stopped or out of reach gets its shims with its next prompt.
    pub async fn update_all_shims(&self) {
        self.machines.await_links().await;
        let mut sessions = self.sessions.views();
        sessions.retain(|session| session.link == Link::Up && session.state != State::Done);
        join_all(sessions.iter().map(async |session| self.update_shims(&session.session_id()).await)).await;
    }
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
