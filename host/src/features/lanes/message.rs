//! The message for a lane's commit or pull request, when the user gives none.

use drover_protocol::domain::lane::{Patch, name_some};
use drover_protocol::host::{OneShot, SessionView, Subject};
use drover_protocol::session::launch::Launch;
use drover_protocol::sidecar::Checkout;
use drover_protocol::wire::command::Command;
use drover_protocol::{Code, Error, Result};

use super::Lanes;
use super::operation::LaneOperation;
use crate::features::command_context::CommandContext;

const SHOWN_PATCH_BYTES: usize = 60 << 10;

impl Lanes {
    /// The patch that `query` gives, with every changed file among its `files`.
    pub(super) async fn changes_for_message(
        &self,
        operation: &LaneOperation<'_>,
        query: &impl Command<Output = Patch>,
    ) -> Result<Patch> {
        let mut patch = match self.machines.query(&operation.lane_machine, query).await {
            Err(Error { code: Code::TooLarge, .. }) => {
                Patch { files: operation.lane.files.clone(), ..Patch::default() }
            }
            patch => patch?,
        };
        patch.files.append(&mut patch.left_out.names);
        Ok(patch)
    }

    /// The agent writes it. If that can't be done, it lists the files. Fails only if the command is cancelled.
    pub(super) async fn draft_message(
        &self,
        context: &CommandContext,
        operation: &LaneOperation<'_>,
        checkout: &Checkout,
        patch: &Patch,
    ) -> Result<String> {
        let SessionView { agent, machine, dir, account, sandboxed, .. } = operation.session.clone();
        // A one-shot call has no sandbox, and the agent would load the settings and hooks that it wrote in one.
        if sandboxed {
            context
                .step("the message lists the files, since the agent would draft it outside its sandbox".to_owned())
                .await;
            return Ok(list_of(&patch.files));
        }
        context.step(format!("{agent} is drafting the message")).await;
        let launch = Launch { dir: Some(dir), account, ..Launch::default() };
        let subject = Subject { agent, machine: Some(machine), launch, caller_env: operation.caller_env.clone() };
        let call = self.agents.relay(OneShot { prompt: prompt_for(patch, &checkout.recent_titles), subject });
        let drafted = match context.unless_cancelled(call).await? {
            Ok(reply) => message_in(&reply.text),
            Err(error) => {
                context.step(format!("the message lists the files, since that failed: {error}")).await;
                None
            }
        };
        Ok(drafted.unwrap_or_else(|| list_of(&patch.files)))
    }
}

fn prompt_for(Patch { files, patch, .. }: &Patch, recent_titles: &[String]) -> String {
    format!(
        "Files: {}\n\n{}\n\nThe project's latest commits have these titles:\n{}\n\n\
         Write a commit message for this change, in that style: a title of under 70 characters, a blank line, \
         and a short body. Use no tools, and reply with the message alone.",
        name_some(files, 100),
        &patch[..patch.floor_char_boundary(SHOWN_PATCH_BYTES)],
        recent_titles.join("\n"),
    )
}

fn list_of(files: &[String]) -> String {
    let listed: String = files.iter().take(100).map(|file| format!("- {file}\n")).collect();
    format!("Change {}\n\n{listed}", name_some(files, 3))
}

/// Takes off a code fence, which models like to add. None if the reply is too long to be a commit message.
fn message_in(reply: &str) -> Option<String> {
    let lines: Vec<&str> = reply.lines().filter(|line| !line.starts_with("```")).collect();
    let message = lines.join("\n").trim().to_owned();
    (message.lines().next()?.chars().count() <= 120 && message.len() <= 8_000).then_some(message)
}
