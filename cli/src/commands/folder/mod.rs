//! `exec`, `shell` and `open`: the user's own programs in a session's folder.

mod open;
mod program;

use drover_protocol::host::{Find, SessionView};
use drover_protocol::{Code, Error, Result};
use drover_system::identity;

pub use self::open::{OpenArgs, open};
use super::{Context, Exit, control};
use crate::console;

#[derive(clap::Args)]
pub struct ExecArgs {
    /// A name, an id or a unique prefix
    session: String,
    /// A program and its arguments; for pipes and patterns, use sh -c
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

pub async fn exec(context: &mut Context, ExecArgs { session, command }: ExecArgs) -> Exit {
    const NOT_FOUND: u8 = 127;
    let session = find(context, session).await?;
    let exit_code = program::run(context, &session, command.clone()).await?;
    if let [line] = &command[..]
        && exit_code == NOT_FOUND
        && line.contains(' ')
        && let Ok(quoted) = shlex::try_quote(line)
    {
        console::remark(&format!(
            "no shell reads the command; for one: drover exec {} -- sh -c {quoted}",
            session.name
        ));
    }
    Ok(exit_code)
}

pub async fn shell(context: &mut Context, args: control::Args) -> Exit {
    let session = find(context, args.session).await?;
    if console::is_interactive() {
        console::remark(&format!("a shell in {}:{}; exit leaves it", session.machine, session.dir));
    }
    if session.machine_name().is_local() && !context.json {
        let shell = std::env::var_os("SHELL").unwrap_or_else(|| identity::shell().into());
        return console::hand_over(
            std::process::Command::new(shell).current_dir(&session.dir).env("PWD", &session.dir),
        )
        .await;
    }
    program::run(context, &session, Vec::new()).await
}

async fn find(context: &mut Context, session: String) -> Result<SessionView> {
    let session = context.client.call(&Find { session }).await?;
    session.require_unarchived()?;
    if session.machine_name().is_local() && !std::path::Path::new(&session.dir).is_dir() {
        let hint = format!("drover log {} still has its transcript", session.name);
        return Err(Error::new(Code::NoSuchDir, format!("its folder {} is gone", session.dir)).hint(hint));
    }
    Ok(session)
}
