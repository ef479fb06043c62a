//! `interrupt`, `pause`, `resume`, `stop` and `rm`.

use drover_protocol::host::{Find, Interrupt, Pause, Remove, Resume, SessionView, Stop};
use drover_protocol::wire::command::Command;
use drover_protocol::{Code, Error};
use drover_system::identity;

use super::{Context, Exit};
use drover_protocol::format::json::variant_name;

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
}

#[derive(clap::Args)]
pub struct RemoveArgs {
    /// A name, an id or a unique prefix
    session: String,
    /// Even if its lane holds work that has not landed or been pushed
    #[arg(long, short)]
    force: bool,
}

async fn control(context: &mut Context, command: impl Command<Output = SessionView>) -> Exit {
    let session = context.client.call(&command).await?;
    let queued = if session.queued > 0 { format!(", with {} queued", session.queued) } else { String::new() };
    context.done(&session, &format!("{} is {}{queued}", session.name, variant_name(&session.state)))
}

pub async fn interrupt(context: &mut Context, Args { session }: Args) -> Exit {
    control(context, Interrupt { session }).await
}

pub async fn pause(context: &mut Context, Args { session }: Args) -> Exit {
    control(context, Pause { session }).await
}

pub async fn resume(context: &mut Context, Args { session }: Args) -> Exit {
    control(context, Resume { session, caller_env: Some(identity::env()) }).await
}

pub async fn stop(context: &mut Context, Args { session }: Args) -> Exit {
    control(context, Stop { session }).await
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
