use drover_protocol::host::Handoff;
use drover_system::identity;

use super::{Context, Exit, prompt, run};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// What the new agent should do; `-` reads it from stdin
    #[arg(default_value = "Go on with the task from where it stands.")]
    prompt: String,
    /// The agent that takes over
    #[arg(long, value_name = "AGENT")]
    to: String,
    /// Of the new session [default: the agent's name and a number]
    #[arg(long)]
    name: Option<String>,
    /// ask, edit, plan, full, or one of the agent's own [default: that of the old session]
    #[arg(long)]
    mode: Option<String>,
    /// The model, as the new agent names it
    #[arg(long)]
    model: Option<String>,
    /// Print the new session's id and return, once the prompt is stored
    #[arg(long)]
    detach: bool,
}

pub async fn run(context: &mut Context, args: Args) -> Exit {
    let Args { session, to: agent, name, mode, model, .. } = args;
    let prompt = prompt::read(args.prompt, &[])?;
    let caller_env = Some(identity::env());
    let receipt = context.client.call(&Handoff { session, agent, name, mode, model, prompt, caller_env }).await?;
    run::show_new_session(context, receipt, true, args.detach).await
}
