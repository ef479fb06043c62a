use drover_protocol::host::Find;
use drover_protocol::{Code, Error};

use super::{Context, Exit};
use crate::console;
use crate::ui::{self, Theme};

#[derive(clap::Args, Default)]
pub struct Args {
    /// Open this session at once
    session: Option<String>,
    /// [default: $DROVER_THEME, else as the terminal reports its background]
    #[arg(long)]
    theme: Option<Theme>,
}

pub async fn run(context: &mut Context, Args { session, theme }: Args) -> Exit {
    if context.json || !console::is_interactive() || std::env::var_os("TERM").is_some_and(|name| name == "dumb") {
        return Err(Error::new(Code::Usage, "the full-screen client needs a terminal, and has no JSON")
            .hint("drover ls --watch follows the sessions anywhere"));
    }
    let session = match session {
        Some(session) => Some(context.client.call(&Find { session }).await?.id),
        None => None,
    };
    let theme = theme.map_or_else(Theme::from_env, |theme| Ok(Some(theme)))?;
    tokio::task::LocalSet::new().run_until(ui::run(&context.client.home, session, theme)).await.map(|()| 0)
}
