use drover_protocol::host::Publish;
use drover_system::identity;

use super::{Context, Exit};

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
}

pub async fn run(context: &mut Context, Args { session, message, draft }: Args) -> Exit {
    let (published, _) = context
        .client
        .call_until_control_c(&Publish { session, message, draft, caller_env: Some(identity::env()) })
        .await?;
    context.done(&published, &published.url)
}
