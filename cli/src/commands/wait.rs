use std::time::Duration;

use drover_protocol::config::workflow::{RunState, RunView};
use drover_protocol::domain::state::State;
use drover_protocol::domain::turn::Outcome;
use drover_protocol::host::{SessionView, Wait, Waited};
use drover_protocol::{Code, Result};

use super::{Context, Exit};
use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// Names, ids or unique prefixes, of sessions or of workflows' runs
    #[arg(required = true, value_name = "SESSION")]
    sessions: Vec<String>,
    /// Give up, with exit code 124, after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give a number of seconds, 0 or more")
}

pub async fn run(context: &mut Context, Args { sessions: names, timeout }: Args) -> Exit {
    // The time is kept here, since a new host would start it again.
    let wait = Wait { names, timeout_ms: None };
    let waited = match tokio::time::timeout(timeout.unwrap_or(Duration::MAX), context.client.call(&wait)).await {
        Ok(waited) => waited,
        Err(_) => context.client.call(&Wait { timeout_ms: Some(0), ..wait }).await,
    };
    let Waited { sessions, runs, needs_you } = waited?;
    if context.json {
        sessions.iter().for_each(console::print_json);
        runs.iter().for_each(console::print_json);
    } else {
        let remarks = sessions.iter().filter_map(remark_on).chain(runs.iter().filter_map(remark_on_run));
        remarks.for_each(|remark| console::remark(&remark));
    }
    if needs_you {
        return Ok(Code::NeedsYou.exit_code());
    }
    Ok((sessions.iter().any(has_failed) || runs.iter().any(|run| run.error.is_some())).into())
}

fn has_failed(session: &SessionView) -> bool {
    session.last_outcome == Some(Outcome::Error)
}

fn remark_on(session: &SessionView) -> Option<String> {
    let name = &session.name;
    match session.state {
        State::NeedsYou => Some(format!("{name} needs you: drover asks")),
        _ if session.needs_user() => Some(format!("{name} holds its queue: drover resume {name}")),
        _ => (session.is_at_rest() && has_failed(session))
            .then(|| format!("{name}'s last turn failed: drover log {name} --tail 5")),
    }
}

fn remark_on_run(RunView { name, state, error, .. }: &RunView) -> Option<String> {
    match error {
        _ if *state == RunState::NeedsYou => Some(format!("{name} needs you: drover asks")),
        error => error.as_ref().map(|error| format!("{name}: {error}\ndrover workflow show {name} has its steps")),
    }
}
