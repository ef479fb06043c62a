use drover_protocol::host::Branch;

use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// The last turn that the new session holds [default: the last that has ended]
    #[arg(long, value_name = "N")]
    turn: Option<u64>,
    /// [default: the agent's name and a number]
    #[arg(long)]
    name: Option<String>,
}

pub async fn run(context: &mut Context, Args { session, turn, name }: Args) -> Exit {
    let branch = context.client.call(&Branch { session, turn, name }).await?;
    let name = &branch.name;
    context.done(
        &branch,
        &format!("{name} holds the turns up to {}; to go on with it: drover send {name} PROMPT", branch.turn),
    )
}
