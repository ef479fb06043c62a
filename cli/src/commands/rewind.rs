use drover_protocol::host::Rewind;
use drover_system::identity;

use super::{Context, Exit};
use crate::show;

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// The last turn to keep; 0 keeps none
    #[arg(long, value_name = "N")]
    turn: u64,
    /// Also undo the agent's edits since; what its commands changed stays
    #[arg(long)]
    files: bool,
}

pub async fn run(context: &mut Context, Args { session, turn, files }: Args) -> Exit {
    let session = context.client.call(&Rewind { session, turn, files, caller_env: Some(identity::env()) }).await?;
    context.done(&session, &format!("{} {}", session.name, show::rewound(turn, files)))
}
