//! The commands that only name a session.

use drover_protocol::domain::state::State;
use drover_protocol::format::json::variant_name;
use drover_protocol::host::SessionView;
use drover_protocol::wire::command::Command;

use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    pub session: String,
}

/// For a command that only names a session. Prints the state that it leaves the session in.
pub async fn run(context: &mut Context, command: impl Command<Output = SessionView>) -> Exit {
    let session = context.client.call(&command).await?;
    let queued = if session.queued > 0 { format!(", with {} queued", session.queued) } else { String::new() };
    let state = if session.state == State::NeedsYou {
        "needs you".to_owned()
    } else {
        format!("is {}", variant_name(&session.state))
    };
    context.done(&session, &format!("{} {state}{queued}", session.name))
}
