//! `interrupt`, `pause`, `resume`, `stop` and `rm`.

use drover_protocol::format::json::variant_name;
use drover_protocol::host::{Find, Remove, SessionView};
use drover_protocol::wire::command::Command;
use drover_protocol::{Code, Error};

use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    pub session: String,
}

#[derive(clap::Args)]
pub struct RemoveArgs {
    /// A name, an id or a unique prefix
    session: String,
    /// Even if its lane holds work that has not landed or been pushed
    #[arg(long, short)]
    force: bool,
}

/// For a command that only names a session. Prints the state that it leaves the session in.
pub async fn run(context: &mut Context, command: impl Command<Output = SessionView>) -> Exit {
    let session = context.client.call(&command).await?;
    let queued = if session.queued > 0 { format!(", with {} queued", session.queued) } else { String::new() };
    context.done(&session, &format!("{} is {}{queued}", session.name, variant_name(&session.state)))
}

pub async fn remove(context: &mut Context, RemoveArgs { session, force }: RemoveArgs) -> Exit {
    // By id, so that a repeat after a dead host can't mean another session.
    let session = context.client.call(&Find { session }).await?;
    match context.client.call(&Remove { session: session.id.clone(), force }).await {
        Ok(_) | Err(Error { code: Code::UnknownSession, .. }) => {
            context.done(&session, &format!("removed {}", session.name))
        }
        Err(error) => Err(error),
    }
}
