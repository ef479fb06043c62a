use drover_protocol::host::{Undo, Undone};

use super::{Context, Exit};
use crate::{console, show};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// The turn whose changes go [default: the latest change, which may be an undo]
    #[arg(long, value_name = "N")]
    turn: Option<u64>,
    /// Bring back the changes of a turn that was undone
    #[arg(long)]
    redo: bool,
}

pub async fn run(context: &mut Context, Args { session, turn, redo }: Args) -> Exit {
    let undone = context.client.call(&Undo { session, turn, redo }).await?;
    let Undone { of_turn, redo, files, left_out } = &undone;
    if let Some(words) = show::left_out(left_out).filter(|_| !context.json) {
        console::remark(&format!("not touched, since {words}"));
    }
    context.done(&undone, &show::undone(*of_turn, *redo, files))
}
