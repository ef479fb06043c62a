//! `publish`. The push and the pull request come from the lane's home, so a box needs no access to the forge.

use drover_protocol::domain::lane::{Commit, PullRequest, Unpushed};
use drover_protocol::host::{IfUnpushed, Publish, Published};
use drover_protocol::sidecar::{Delivery, Diff, FindUnpushed, LaneHead, Propose};
use drover_protocol::{Code, Error, Result};

use super::Lanes;
use super::operation::{LaneOperation, list_commits};
use crate::features::command_context::CommandContext;

impl Lanes {
    pub async fn publish(&self, context: &CommandContext, publish: Publish) -> Result<Published> {
        let lane = self.idle_lane(&publish.session, None).await?;
        let operation = LaneOperation::new(self, context, lane, None, publish.caller_env)?;
        operation.reviewed.replace(publish.reviewed);
        operation.await_home("publish").await?;
        let LaneOperation { session, lane, lane_machine, home_machine, .. } = &operation;
        let checkout = operation.survey_home().await?;
        let patch = self.changes_for_message(&operation, &Diff { session_id: session.id.clone(), turn: None }).await?;
        if patch.files.is_empty() {
            return Err(Error::new(Code::Usage, format!("{} has nothing that {} lacks", session.name, lane.base))
                .hint(format!("drover send {} PROMPT gives it work", session.name)));
        }
        let message = match publish.message.filter(|message| !message.trim().is_empty()) {
            Some(message) => message,
            None => self.draft_message(context, &operation, &checkout, &patch).await?,
        };
        context.require_wanted()?;
        let head =
            self.machines.query(lane_machine, &operation.commit_command(&checkout, Some(message.clone()))).await?;
        operation.show_warnings(&head).await;
        let LaneHead { commit: head, fork_point, .. } = operation.refuse_conflicts(head).await?;
        let (work, _bundle) = operation.bring_home(&head, None, None).await?;
        let commit = work.commit.clone();
        // The next push has to follow this one, so the lane goes on from what is pushed.
        operation.replace_head(&head, &commit).await?;
        let unpushed = self.machines.query(home_machine, &FindUnpushed { work: work.clone(), fork_point }).await?;
        let unpushed = (unpushed.count > 0).then_some(unpushed);
        if let Some(unpushed) = &unpushed {
            confirm_unpushed(context, unpushed, &lane.base, publish.if_unpushed).await?;
        }
        context.step(format!("pushing {}", lane.branch)).await;
        context.require_wanted()?;
        let url = self.machines.query(home_machine, &Propose { work, message, draft: publish.draft }).await?;
        operation.mark_kept(&commit, false).await;
        let request = PullRequest { url: url.clone(), branch: lane.branch.clone(), commit: commit.clone() };
        self.record_delivery(session, Delivery::Published(request)).await;
        Ok(Published { branch: lane.branch.clone(), commit, url, unpushed })
    }
}

/// Tells the user of the base's commits that the pull request would hold too. Fails if publishing must not go on.
async fn confirm_unpushed(context: &CommandContext, unpushed: &Unpushed, base: &str, wish: IfUnpushed) -> Result<()> {
    let Unpushed { remote, count, commits } = unpushed;
    let lines = commits.iter().map(|Commit { id, author, subject }| format!("{id:.12} {subject} ({author})"));
    let text = format!(
        "{base} is ahead of {remote}'s, or has been, so the pull request would also hold these commits:{}",
        list_commits(lines, *count as usize)
    );
    let refusal = match wish {
        IfUnpushed::Warn => {
            context.notice(format!("warning: {text}")).await;
            return Ok(());
        }
        IfUnpushed::Ask if context.confirm(format!("{text}\nPublish them too? [y/N] ")).await => return Ok(()),
        IfUnpushed::Ask => "you declined to publish those commits".to_owned(),
        IfUnpushed::Refuse => text,
    };
    Err(Error::new(Code::Denied, refusal).hint(format!("nothing was pushed; push {base} first, or publish with --yes")))
}
