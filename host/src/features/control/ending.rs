//! Interrupts a turn, and stops or removes sessions with their children.

use std::collections::HashSet;
use std::time::Duration;

use drover_protocol::domain::state::State;
use drover_protocol::host::{Interrupt, Link, Remove, SessionView, Stop};
use drover_protocol::ids::{CommandId, MachineName, SessionId};
use drover_protocol::session::summary::Summary;
use drover_protocol::wire::command::Done;
use drover_protocol::{Code, Error, Result, sidecar};
use drover_system::clock;
use drover_system::log::OrLog;
use futures_util::future::join_all;

use super::SessionControl;
use crate::authority::family::descendants;
use crate::features::command_context::CommandContext;

/// How long `stop` waits for the last events of the turn that it has ended.
const LAST_EVENTS_TIMEOUT: Duration = Duration::from_secs(2);

struct UnstoppedChild {
    name: String,
    error: Error,
}

impl SessionControl {
    pub async fn interrupt(&self, id: &CommandId, interrupt: Interrupt) -> Result<SessionView> {
        let interrupted = self.relay(id, interrupt).await?;
        self.after_turn(&interrupted).await
    }

    /// Waits for the end of the turn that `earlier` shows, for as long as the session can be followed.
    async fn after_turn(&self, earlier: &SessionView) -> Result<SessionView> {
        let mut journal = self.machines.follow(&earlier.session_id());
        loop {
            let session = self.sessions.find(&earlier.id)?;
            let is_running = session.in_turn && session.turn == earlier.turn;
            let can_be_followed = session.link == Link::Up && session.trouble.is_none();
            if !is_running || !can_be_followed || journal.changed().await.is_err() {
                return Ok(session);
            }
        }
    }

    /// A session's commands wait for its earlier prompt, and that may wait for an `.envrc` that hangs.
    async fn end_wait_for_folder(&self, session: &SessionView) {
        let machine = session.machine_name();
        if session.link == Link::Up && self.machines.has_prompt_under_way(&machine, &session.session_id()) {
            let end = sidecar::EndScripts { session_id: Some(session.id.clone()) };
            self.machines.query(&machine, &end).await.or_log("end the reading of a folder's variables");
        }
    }

    /// Stops one session, and leaves its children.
    pub async fn stop_one(&self, id: &CommandId, typed: &str) -> Result<SessionView> {
        let session = self.sessions.find_or_wait(typed).await?;
        let _no_move = self.lanes.end_move(&session).await;
        self.end_wait_for_folder(&session).await;
        let stopped = self.relay(id, Stop { session: session.id.clone() }).await?;
        let ended = tokio::time::timeout(LAST_EVENTS_TIMEOUT, self.after_turn(&stopped)).await;
        self.access.revoke_grants_of(&session.session_id())?;
        Ok(ended.ok().and_then(Result::ok).unwrap_or(stopped))
    }

    /// Stops a session and its descendants, as far as they can be reached. Fails if that was not all of them.
    pub async fn stop(&self, id: &CommandId, typed: &str) -> Result<SessionView> {
        let session = self.sessions.find_or_wait(typed).await?;
        let stopped = self.stop_one(id, &session.id).await;
        let children = self.stop_children(&session.session_id()).await;
        let stopped = stopped?;
        match children.into_iter().find_map(Result::err) {
            Some(UnstoppedChild { name, error }) => {
                Err(Error { message: format!("can't stop its child {name}: {error}"), ..error })
            }
            None => Ok(stopped),
        }
    }

    /// Returns an outcome for each descendant that was not stopped yet: its name, or why it may still work.
    async fn stop_children(&self, parent_id: &SessionId) -> Vec<Result<String, UnstoppedChild>> {
        let mut tried = HashSet::new();
        let mut outcomes = Vec::new();
        // A child may start another until it is stopped itself.
        loop {
            let left: Vec<Summary> = self.machines.with_summaries(|all| {
                let running = descendants(all, parent_id).into_iter().filter(|child| child.state() != State::Done);
                running.filter(|child| tried.insert(child.id.clone())).cloned().collect()
            });
            if left.is_empty() {
                return outcomes;
            }
            let stop = async |Summary { id, name, .. }| match self.stop_one(&clock::new_command_id(), &id).await {
                Ok(_) => Ok(name),
                Err(error) => Err(UnstoppedChild { name, error }),
            };
            outcomes.extend(join_all(left.into_iter().map(&stop)).await);
        }
    }

    /// The children are stopped afterwards, so that a refusal leaves them at work. They are not removed.
    pub async fn remove(&self, context: &CommandContext, Remove { session: typed, force }: Remove) -> Result<Done> {
        let found = self.sessions.find_or_wait(&typed).await;
        // A host may have died after the removal and before the children. The command then comes again, with the id.
        if found.as_ref().is_err_and(|error| error.code == Code::UnknownSession) && context.starter.is_none() {
            self.stop_children_of_removed(context, &SessionId::new(typed)).await;
        }
        let session = found?;
        let session_id = session.session_id();
        let _no_move = self.lanes.end_move(&session).await;
        let session = self.sessions.find(&session_id)?;
        if !force && self.machines.is_missing(&session_id) && self.lanes.has_backup_of_files(&session_id) {
            let name = &session.name;
            return Err(Error::new(Code::InUse, format!("the host's backup is all that is left of {name}")).hint(
                format!("drover rescue {name} --to MACHINE goes on from it; drover rm {name} --force deletes it"),
            ));
        }
        let takes_lane = self.lanes.is_last_in_lane(&session);
        if takes_lane && !force {
            self.lanes.require_landing_kept(&session, "rm").await?;
        }
        self.end_wait_for_folder(&session).await;
        if let Some((machine, summary)) = self.machines.summary(&session_id).filter(|(_, it)| !it.meters.is_empty()) {
            self.store.save_spend(&machine, summary).or_log("keep what a removed session has spent");
        }
        let remove = sidecar::Remove { session_id: session.id.clone(), force };
        self.machines.command(&session.machine_name(), &context.lasting_id(), &session_id, &remove).await?;
        // Users remove sessions to free a full disk, so a failed write must not fail the command.
        let forgotten = if takes_lane || session.archived {
            self.sessions.retire_record(&session_id)
        } else {
            self.sessions.forget_record(&session_id)
        };
        forgotten.or_log("forget the record of a removed session");
        self.store.backups.forget(&session_id);
        self.stop_children_of_removed(context, &session_id).await;
        if let Some(copy) = &session.old_copy {
            context.step(format!("its old copy stays on {}, in {}", copy.machine, copy.dir)).await;
        }
        if takes_lane && session.trouble.as_ref().is_none_or(|trouble| trouble.code != Code::UnknownSession) {
            self.lanes.tell_what_is_kept(context, &session).await;
        }
        Ok(Done {})
    }

    async fn stop_children_of_removed(&self, context: &CommandContext, parent_id: &SessionId) {
        for outcome in self.stop_children(parent_id).await {
            let text = match outcome {
                Ok(name) => format!("stopped its child {name}"),
                Err(UnstoppedChild { name, error }) => {
                    format!("warning: its child {name} may work on: {error}\n  hint: drover stop {name}")
                }
            };
            context.notice(text).await;
        }
    }

    /// Stops every session that can be reached. Fails if that was not all of them.
    pub async fn stop_all(&self) -> Result<Done> {
        self.machines.await_links().await;
        let end_scripts = async |machine| {
            let end = sidecar::EndScripts { session_id: None };
            self.machines.query(&machine, &end).await.or_log("end a project's scripts");
        };
        // A new sidecar first ends what a deleted home has left. That may take longer than the wait above.
        if !self.machines.is_up(&MachineName::local()) {
            end_scripts(MachineName::local()).await;
        }
        let mut sessions = self.sessions.views();
        // A laptop that has declined stops its own.
        sessions.retain(|session| {
            let machine = session.machine_name();
            may_have_processes(session)
                && !self.machines.laptops.has_declined(&machine)
                && !self.machines.is_released(&machine)
        });
        let stops = sessions.iter().map(async |session| {
            let error = self.stop_one(&clock::new_command_id(), &session.id).await.err()?;
            Some(Error { message: format!("can't stop {}, so the host stays: {error}", session.name), ..error })
        });
        let failure = join_all(stops).await.into_iter().flatten().next();
        // A set-up has no session yet, and a stopped session's checks may be running.
        join_all(self.machines.names_of_those_up().into_iter().map(&end_scripts)).await;
        match failure {
            Some(error) => Err(error.hint("try again when it can be reached, or leave --all out")),
            None => Ok(Done {}),
        }
    }
}

fn may_have_processes(session: &SessionView) -> bool {
    // A session whose journal can't be read shows as done, even while it works.
    let is_unreadable = session.trouble.as_ref().is_some_and(|it| matches!(it.code, Code::Io | Code::KeeperDied));
    session.state != State::Done || (session.queued > 0 || is_unreadable) && session.link == Link::Up
}
