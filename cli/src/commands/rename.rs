use drover_protocol::host::{Find, Rename};

use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// What to call it from now on; its branch and its folder keep their names
    name: String,
}

pub async fn run(context: &mut Context, Args { session, name }: Args) -> Exit {
    // By id, since a repeat after a dead host would not find the old name.
    let before = context.client.call(&Find { session }).await?;
    let renamed = context.client.call(&Rename { session: before.id, name }).await?;
    context.done(&renamed, &format!("{} is called {} now", before.name, renamed.name))
}
