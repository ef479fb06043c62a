//! `stop`, `archive` and `rm`, for one session or several.

use drover_protocol::host::{Archive, Find, Remove, SessionView, Stop};
use drover_protocol::{Code, Error, Result};

use super::{Context, Exit, control};
use crate::console::{self, Keyboard};

#[derive(clap::Args)]
pub struct StopArgs {
    /// Names, ids or unique prefixes
    #[arg(required = true, value_name = "SESSION")]
    sessions: Vec<String>,
}

#[derive(clap::Args)]
pub struct RemoveArgs {
    /// Names, ids or unique prefixes
    #[arg(required = true, value_name = "SESSION")]
    sessions: Vec<String>,
    /// Even if its lane holds work that has not landed or been pushed
    #[arg(long, short)]
    force: bool,
    /// End a running turn without asking
    #[arg(long, short)]
    yes: bool,
}

pub async fn stop(context: &mut Context, StopArgs { sessions }: StopArgs) -> Exit {
    let sessions = find_all(context, sessions).await?;
    let stop =
        async |context: &mut Context, session: SessionView| control::run(context, Stop { session: session.id }).await;
    for_each(context, sessions, stop).await
}

pub async fn remove(context: &mut Context, RemoveArgs { sessions, force, yes }: RemoveArgs) -> Exit {
    let sessions = find_all(context, sessions).await?;
    confirm_end_of_turns(context, &sessions, yes || force).await?;
    // By id, so that a repeat after a dead host can't mean another session.
    let remove = async |context: &mut Context, session: SessionView| match context
        .client
        .call(&Remove { session: session.id.clone(), force })
        .await
    {
        Ok(_) | Err(Error { code: Code::UnknownSession, .. }) => {
            context.done(&session, &format!("removed {}", session.name))
        }
        Err(error) => Err(error),
    };
    for_each(context, sessions, remove).await
}

pub async fn archive(context: &mut Context, RemoveArgs { sessions, force, yes }: RemoveArgs) -> Exit {
    let sessions = find_all(context, sessions).await?;
    confirm_end_of_turns(context, &sessions, yes || force).await?;
    let archive = async |context: &mut Context, session: SessionView| {
        let archived = context.client.call(&Archive { session: session.id, force, ..Archive::default() }).await?;
        context.done(&archived, &format!("archived {}", archived.session.name))
    };
    for_each(context, sessions, archive).await
}

async fn confirm_end_of_turns(context: &Context, sessions: &[SessionView], is_decided: bool) -> Result<()> {
    let running: Vec<&str> = sessions.iter().filter(|it| it.in_turn).map(|it| it.name.as_str()).collect();
    if is_decided || context.json || running.is_empty() || !Keyboard::is_available() {
        return Ok(());
    }
    let question = format!("this ends the running turn of {}; go ahead?", running.join(", "));
    if console::confirm(&question).await? { Ok(()) } else { Err(Error::new(Code::Interrupted, "nothing was changed")) }
}

/// Before anything is done, so that a mistyped name changes nothing, and a prefix doesn't come to mean another session.
async fn find_all(context: &mut Context, names: Vec<String>) -> Result<Vec<SessionView>> {
    let mut found: Vec<SessionView> = Vec::new();
    for session in names {
        let session = context.client.call(&Find { session }).await?;
        if found.iter().all(|known| known.id != session.id) {
            found.push(session);
        }
    }
    Ok(found)
}

/// Goes on after a refusal, and exits with the code of the first.
async fn for_each(
    context: &mut Context,
    sessions: Vec<SessionView>,
    act: impl AsyncFn(&mut Context, SessionView) -> Exit,
) -> Exit {
    let mut first_failure = None;
    for session in sessions {
        match act(context, session).await {
            Ok(_) => {}
            Err(error) if error.code == Code::Interrupted => return Err(error),
            Err(error) => {
                super::print_error(&error, context.json);
                first_failure.get_or_insert(error.code.exit_code());
            }
        }
    }
    Ok(first_failure.unwrap_or(0))
}
