use drover_protocol::host::Diff;

use super::{Context, Exit};
use crate::{console, show};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// Only what this turn changed [default: a lane against its base, else all since the first turn]
    #[arg(long, value_name = "N")]
    turn: Option<u64>,
    /// List only the files
    #[arg(long)]
    name_only: bool,
}

pub async fn run(context: &mut Context, Args { session, turn, name_only }: Args) -> Exit {
    let patch = context.client.call(&Diff { session, turn }).await?;
    let left_out = show::left_out(&patch.left_out).filter(|_| !context.json);
    if let Some(words) = &left_out {
        console::remark(&format!("not shown, since {words}"));
    }
    if context.json {
        console::print_json(&patch);
    } else if patch.files.is_empty() {
        console::remark(if left_out.is_some() { "no other file has changed" } else { "no file has changed" });
    } else if name_only {
        return context.done(&patch, &patch.files.join("\n"));
    } else {
        console::print_unless_piped(&patch.patch, show::patch);
    }
    Ok(0)
}
