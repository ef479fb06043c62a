//! `publish`. The push and the pull request come from the lane's home, so a box needs no access to the forge.

use drover_protocol::domain::lane::{Commit, Patch, PullRequest, Unpushed, name_some};
use drover_protocol::host::{IfUnpushed, OneShot, Publish, Published, SessionView, Subject};
use drover_protocol::session::launch::Launch;
use drover_protocol::sidecar::{Delivery, Diff, FindUnpushed, Propose};
use drover_protocol::{Code, Error, Result};

use super::Lanes;
use super::operation::LaneOperation;
use crate::features::command_context::CommandContext;

const SHOWN_COMMITS: usize = 20;
const SHOWN_PATCH_BYTES: usize = 60 << 10;

impl Lanes {
    pub async fn publish(&self, context: &CommandContext, publish: Publish) -> Result<Published> {
        let lane = self.idle_lane(&publish.session, None).await?;
        let operation = LaneOperation::new(self, context, lane, None, publish.caller_env)?;
        let LaneOperation { session, lane, lane_machine, home_machine, .. } = &operation;
        operation.survey_home().await?;
        let mut patch =
            match self.machines.query(lane_machine, &Diff { session_id: session.id.clone(), turn: None }).await {
                Err(Error { code: Code::TooLarge, .. }) => Patch { files: lane.files.clone(), ..Patch::default() },
                patch => patch?,
            };
        patch.files.append(&mut patch.left_out.names);
        if patch.files.is_empty() {
            return Err(Error::new(Code::Usage, format!("{} has nothing that {} lacks", session.name, lane.base))
                .hint(format!("drover send {} PROMPT gives it work", session.name)));
        }
        let message = match publish.message.filter(|message| !message.trim().is_empty()) {
            Some(message) => message,
            None => self.draft_message(context, &operation, &patch).await,
        };
        context.require_wanted()?;
        let head = self.machines.query(lane_machine, &operation.commit_command(Some(message.clone()))).await?;
        let commit = operation.refuse_conflicts(head).await?.commit;
        let (mut work, _bundle) = operation.bring_home(&commit).await?;
        let unpushed = self.machines.query(home_machine, &FindUnpushed { work: work.clone() }).await?;
        let unpushed = (unpushed.count > 0).then_some(unpushed);
        if let Some(unpushed) = &unpushed {
            confirm_unpushed(context, unpushed, &lane.base, publish.if_unpushed).await?;
        }
        // The home has unpacked the bundle by now.
        work.cargo = None;
        context.step(format!("pushing {}", lane.branch)).await;
        context.require_wanted()?;
        let url = self.machines.query(home_machine, &Propose { work, message, draft: publish.draft }).await?;
        operation.mark_kept(&commit, false).await;
        let request = PullRequest { url: url.clone(), branch: lane.branch.clone(), commit: commit.clone() };
        self.record_delivery(session, Delivery::Published(request)).await;
        Ok(Published { branch: lane.branch.clone(), commit, url, unpushed })
    }

    /// The agent writes it. If that fails, it lists the files.
    async fn draft_message(&self, context: &CommandContext, operation: &LaneOperation<'_>, patch: &Patch) -> String {
        let Patch { files, patch, .. } = patch;
        let SessionView { agent, machine, dir, account, .. } = operation.session.clone();
        context.step(format!("{agent} is drafting the message")).await;
        let prompt = format!(
            "Files: {}\n\n{}\n\nWrite a commit message for this change: a title of under 70 characters, a blank line, \
             and a short body. Use no tools, and reply with the message alone.",
            name_some(files, 100),
            &patch[..patch.floor_char_boundary(SHOWN_PATCH_BYTES)]
        );
        let launch = Launch { dir: Some(dir), account, ..Launch::default() };
        let subject = Subject { agent, machine: Some(machine), launch, caller_env: operation.caller_env.clone() };
        let drafted = match self.agents.relay(OneShot { prompt, subject }).await {
            Ok(reply) => message_in(&reply.text),
            Err(error) => {
                context.step(format!("the message lists the files, since that failed: {error}")).await;
                None
            }
        };
        drafted.unwrap_or_else(|| {
            let listed: String = files.iter().take(100).map(|file| format!("- {file}\n")).collect();
            format!("Change {}\n\n{listed}", name_some(files, 3))
        })
    }
}

/// Tells the user of the base's commits that the pull request would hold too. Fails if publishing must not go on.
async fn confirm_unpushed(context: &CommandContext, unpushed: &Unpushed, base: &str, wish: IfUnpushed) -> Result<()> {
    let Unpushed { remote, count, commits } = unpushed;
    let mut text = format!("{base} is ahead of {remote}'s, so the pull request would also hold these commits:");
    let shown = &commits[..commits.len().min(SHOWN_COMMITS)];
    for Commit { id, author, subject } in shown {
        text += &format!("\n  {id:.12} {subject} ({author})");
    }
    if let more @ 1.. = count.saturating_sub(shown.len() as u64) {
        text += &format!("\n  and {more} more");
    }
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

/// Takes off a code fence, which models like to add. None if the reply is too long to be a commit message.
fn message_in(reply: &str) -> Option<String> {
    let lines: Vec<&str> = reply.lines().filter(|line| !line.starts_with("```")).collect();
    let message = lines.join("\n").trim().to_owned();
    (message.lines().next()?.chars().count() <= 120 && message.len() <= 8_000).then_some(message)
}
