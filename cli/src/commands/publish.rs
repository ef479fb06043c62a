use std::io::IsTerminal;

use drover_protocol::host::{Caller, IfUnpushed, Publish};

use super::{Context, Exit, caller};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// For the commit and the pull request; the first line is the title [default: the agent drafts it]
    #[arg(long, short)]
    message: Option<String>,
    /// Open the pull request as a draft
    #[arg(long)]
    draft: bool,
    /// Don't ask when the pull request would also hold commits of the base that are not pushed
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(context: &mut Context, Args { session, message, draft, yes }: Args) -> Exit {
    let Caller { interactive, caller_env } = caller();
    // A script that happens to run on a terminal reads the address from a pipe.
    let is_asked = interactive && !yes && !context.json && std::io::stdout().is_terminal();
    let if_unpushed = if is_asked { IfUnpushed::Ask } else { IfUnpushed::Warn };
    let publish = Publish { session, message, draft, if_unpushed, reviewed: None, caller_env };
    let (published, _) = context.client.call_until_control_c(&publish).await?;
    context.done(&published, &published.url)
}
