//! `sync` and `land`. A conflict is met in the lane, so the base only ever moves forward to a commit that has passed
//! the checks.

use drover_protocol::config::project::Script;
use drover_protocol::domain::lane::Lane;
use drover_protocol::host::{Land, Landed, SyncLane, Synced};
use drover_protocol::ids::SessionId;
use drover_protocol::sidecar::{CheckLane, Checkout, CommitRange, Diff, Uncommitted};
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;

use super::Lanes;
use super::operation::LaneOperation;
use crate::features::command_context::CommandContext;

/// A landing is given up if the base moves this often while the checks run.
const TRIES: usize = 5;

impl Lanes {
    pub async fn sync(&self, context: &CommandContext, sync: SyncLane) -> Result<Synced> {
        let lane = self.idle_lane(&sync.session, None).await?;
        let operation = LaneOperation::new(self, context, lane, None, sync.caller.caller_env)?;
        operation.await_home("merge the base").await?;
        let checkout = operation.survey_home().await?;
        context.require_wanted()?;
        let head = operation.merge_base(&checkout, sync.message).await?;
        Ok(Synced { base: operation.lane.base, commit: head.commit, files: head.merged })
    }

    /// `caller` is the session that gives the command, if one does. It may land its own lane during its turn.
    pub async fn land(&self, context: &CommandContext, land: Land, caller: Option<&SessionId>) -> Result<Landed> {
        let Land { sync, into, skip_checks, squash, reviewed } = land;
        let lane = self.idle_lane(&sync.session, caller).await?;
        let has_other_home = into.is_some();
        let mut operation = LaneOperation::new(self, context, lane, into, sync.caller.caller_env)?;
        operation.reviewed.replace(reviewed);
        operation.is_interactive = sync.caller.interactive;
        operation.await_home("land").await?;
        if has_other_home {
            operation.resolve_typed_home().await?;
        }
        let session = &operation.session;
        let Lane { home, base, .. } = &operation.lane;
        let landed =
            |commit| Landed { machine: home.machine.clone(), dir: home.dir.clone(), base: base.clone(), commit };
        let place = format!("{}:{} {base}", home.machine, home.dir);
        if self.landings.is_locked(&place) {
            context.step(format!("waiting for another landing in {base}")).await;
        }
        let _lock = context.unless_cancelled(self.landings.lock(&place)).await?;
        self.idle_lane(&session.id, caller).await?;
        let mut message = sync.message.filter(|message| !message.trim().is_empty());
        let has_own_message = message.is_some();
        for attempt in 0..TRIES {
            // The checks are the home's, so that no agent can loosen them in its lane.
            let checkout = operation.survey_home().await?;
            let checks = checkout.project.script(if skip_checks { &[] } else { &checkout.project.checks });
            if !checks.commands.is_empty() {
                self.require_trust(context, &operation.home_machine, &checkout, sync.caller.interactive).await?;
            }
            let is_squash = squash.unwrap_or(checkout.project.squash);
            if message.is_none() {
                message = self.draft_for_landing(context, &operation, &checkout, is_squash).await?;
            }
            context.require_wanted()?;
            let head = operation.merge_base(&checkout, message.clone()).await?;
            if !head.is_ahead {
                return Ok(landed(None));
            }
            // An earlier `land` that was refused or interrupted has committed the work under its own message.
            if has_own_message && attempt == 0 && head.is_message_unused && !is_squash {
                let warning = "warning: the lane's work is in an earlier commit or a merge, so your message is not used\n  \
                               hint: with --squash, it all lands under that message";
                context.notice(warning.to_owned()).await;
            }
            if !checks.commands.is_empty() {
                self.run_checks(context, &operation, checks, &head.commit).await?;
            }
            let squash =
                is_squash.then(|| message.clone().unwrap_or_else(|| format!("Merge {}", operation.lane.branch)));
            let (advance, _bundle) = operation.bring_home(&head.commit, Some(checkout.tip.clone()), squash).await?;
            context.require_wanted()?;
            let Some(commit) = operation.advance_base(&advance, &checkout.tip).await? else { continue };
            // It has landed even if the rest fails, which the next sync then makes up for.
            let replaced = operation.replace_head(&head.commit, &advance.commit).await;
            let last = replaced.or_log("go on from the landed commit").map_or(head.commit, |()| advance.commit);
            operation.record_landing(&commit, CommitRange { after: checkout.tip, last: last.clone() }).await;
            operation.mark_kept(&last, true).await;
            let note = format!("Your work so far was committed, and has landed in {base} as {commit}.");
            self.tell_agent(session, "land", note).await;
            return Ok(landed(Some(commit)));
        }
        Err(Error::new(Code::InUse, format!("{base} moved {TRIES} times while {} was being checked", session.name))
            .hint("land it again"))
    }

    /// None if the landing has no commit to make.
    async fn draft_for_landing(
        &self,
        context: &CommandContext,
        operation: &LaneOperation<'_>,
        checkout: &Checkout,
        is_squash: bool,
    ) -> Result<Option<String>> {
        let session_id = operation.session.id.clone();
        let patch = if is_squash {
            self.changes_for_message(operation, &Diff { session_id, turn: None }).await
        } else {
            self.changes_for_message(operation, &Uncommitted { session_id }).await
        };
        // The commit itself reports what is wrong with the lane.
        match patch.or_log("read a lane's changes for its message").filter(|patch| !patch.files.is_empty()) {
            Some(patch) => self.draft_message(context, operation, checkout, &patch).await.map(Some),
            None => Ok(None),
        }
    }

    async fn run_checks(
        &self,
        context: &CommandContext,
        operation: &LaneOperation<'_>,
        checks: Script,
        commit: &str,
    ) -> Result<()> {
        let session = &operation.session;
        let machine = &operation.lane_machine;
        context.step(format!("checking {}: {}", session.name, checks.commands.join("; "))).await;
        let check = CheckLane {
            session_id: session.id.clone(),
            checks,
            caller_env: operation.env_on(machine),
            commit: Some(commit.to_owned()),
        };
        self.with_scripts(context, machine, &session.session_id(), self.machines.query(machine, &check)).await.map(drop)
    }
}
