//! `move`.

use std::path::PathBuf;

use drover_protocol::host::Move;

use super::{Context, Exit, caller, place};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// The machine to go on there
    #[arg(long, value_name = "MACHINE")]
    to: String,
    /// The clone there that gets the lane; or the folder, for a session outside git [default: drover's own copy]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Give up an unfinished move, though its destination can't say whether it has the session
    #[arg(long)]
    force: bool,
}

pub async fn run(context: &mut Context, Args { session, to, dir, force }: Args) -> Exit {
    place::connect(context, &to).await?;
    let dir = dir.map(|dir| place::path_on(&to, &dir)).transpose()?;
    let (session, _) = context.client.call_until_control_c(&Move { session, to, dir, force, caller: caller() }).await?;
    context.done(&session, &format!("{} is on {}, in {}", session.name, session.machine, session.dir))
}
