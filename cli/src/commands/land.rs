//! `sync` and `land`.

use std::path::PathBuf;

use drover_protocol::domain::lane::name_some;
use drover_protocol::host::{Find, Land, SyncLane};
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::wire::command::Command;
use drover_protocol::{Code, Error, Result};

use super::{Context, Exit, absolute, caller, send, turn};
use crate::show;

#[derive(clap::Args)]
pub struct SyncArgs {
    /// A name, an id or a unique prefix
    session: String,
    /// For the commit of what is not committed yet [default: land has the agent draft it, and sync names the files]
    #[arg(long, short)]
    message: Option<String>,
    /// Hand a conflict to the agent, and go on when it has settled that
    #[arg(long)]
    settle: bool,
}

#[derive(clap::Args)]
pub struct LandArgs {
    #[command(flatten)]
    sync: SyncArgs,
    /// Land in this local checkout, instead of the one that the lane came from
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    /// Leave the project's checks out
    #[arg(long)]
    no_checks: bool,
    /// Land all of the lane's work as one commit, under the message
    #[arg(long, overrides_with = "no_squash")]
    squash: bool,
    /// Keep the lane's commits, though the project squashes
    #[arg(long, overrides_with = "squash")]
    no_squash: bool,
}

impl SyncArgs {
    fn command(&self) -> SyncLane {
        SyncLane { session: self.session.clone(), message: self.message.clone(), caller: caller() }
    }

    async fn call_settling_conflicts<C: Command>(&self, context: &mut Context, command: &C) -> Result<C::Output> {
        let conflict = match context.client.call_until_control_c(command).await {
            Err(conflict @ Error { code: Code::Conflict, .. }) if self.settle => conflict,
            outcome => return Ok(outcome?.0),
        };
        let text = show::prompt_to_settle(&conflict);
        let session = context.client.call(&Find { session: self.session.clone() }).await?;
        let prompt = send::command(&session.id, PromptInput { text, attachments: Vec::new() });
        if turn::send_and_follow(context, session, prompt).await? != 0 {
            return Err(conflict);
        }
        Ok(context.client.call_until_control_c(command).await?.0)
    }
}

pub async fn sync(context: &mut Context, args: SyncArgs) -> Exit {
    let synced = args.call_settling_conflicts(context, &args.command()).await?;
    let words = match &synced.files[..] {
        [] => format!("{} has all of {}", args.session, synced.base),
        files => format!("merged {} into {}: {}", synced.base, args.session, name_some(files, 10)),
    };
    context.done(&synced, &words)
}

pub async fn land(context: &mut Context, args: LandArgs) -> Exit {
    let LandArgs { sync, into, no_checks, squash, no_squash } = args;
    let into = into.as_deref().map(absolute).transpose()?;
    let squash = (squash || no_squash).then_some(squash);
    let land = Land { sync: sync.command(), into, skip_checks: no_checks, squash, reviewed: None };
    let landed = sync.call_settling_conflicts(context, &land).await?;
    context.done(&landed, &show::landed(&sync.session, &landed))
}
