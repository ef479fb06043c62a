use drover_protocol::domain::conversation::Choices;
use drover_protocol::domain::state::State;
use drover_protocol::host::Set;

use super::{Context, Exit};
use crate::show;

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// One that `drover agent models` lists
    #[arg(long)]
    model: Option<String>,
    /// How hard the model thinks, as the agent names it
    #[arg(long)]
    effort: Option<String>,
    /// ask, edit, plan, full, or one of the agent's own
    #[arg(long)]
    mode: Option<String>,
    /// Go on under another account, where the agent can
    #[arg(long)]
    account: Option<String>,
    /// When a plan limit is hit: accounts to go on under, wait, or fail
    #[arg(long, value_name = "STEPS", value_delimiter = ',')]
    on_limit: Option<Vec<String>>,
    /// Keep every line to and from the agent, for `drover wire`
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    dump_wire: Option<bool>,
}

pub async fn run(context: &mut Context, args: Args) -> Exit {
    let Args { session, model, effort, mode, account, on_limit, dump_wire } = args;
    let choices = Choices { model, effort, mode, account, on_limit, dump_wire };
    let session = context.client.call(&Set { session, choices: choices.clone() }).await?;
    let when =
        if matches!(session.state, State::Working | State::NeedsYou) { ", once this turn has ended" } else { "" };
    context.done(&session, &format!("{}: {}{when}", session.name, show::choices(&choices)))
}
