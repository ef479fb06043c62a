use std::collections::BTreeMap;
use std::time::Duration;

use drover_client::{Feed, Item};
use drover_protocol::domain::state::State;
use drover_protocol::domain::turn::Outcome;
use drover_protocol::host::{Find, Link, SessionView};
use drover_protocol::{Code, Error, Result};

use super::{Context, Exit};
use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// Names, ids or unique prefixes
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

pub async fn run(context: &mut Context, args: Args) -> Exit {
    let deadline = args.timeout.and_then(|limit| tokio::time::Instant::now().checked_add(limit));
    let mut sessions = BTreeMap::new();
    for session in args.sessions {
        let view = context.client.call(&Find { session }).await?;
        sessions.insert(view.id.clone(), view);
    }
    let mut feed = Feed::of_views(&context.client.home, sessions.keys().cloned().collect());
    while !sessions.values().any(needs_you) && !sessions.values().all(is_finished) {
        tokio::select! {
            item = feed.next() => if let Item::View(view) = item? {
                sessions.insert(view.id.clone(), *view);
            },
            _ = drover_system::clock::maybe(deadline.map(tokio::time::sleep_until)) => return Err(timed_out(&sessions)),
        }
    }
    for session in sessions.values() {
        match remark_on(session) {
            _ if context.json => console::print_json(session),
            Some(remark) => console::remark(&remark),
            None => {}
        }
    }
    Ok(if sessions.values().any(needs_you) {
        Code::NeedsYou.exit_code()
    } else {
        sessions.values().any(has_failed).into()
    })
}

/// A held queue counts, since only the user can let it go on.
fn needs_you(session: &SessionView) -> bool {
    let is_held = matches!(session.state, State::Paused | State::Done) && session.queued > 0;
    session.state == State::NeedsYou || (is_held && session.outbox == 0 && session.link == Link::Up)
}

fn is_finished(session: &SessionView) -> bool {
    matches!(session.state, State::Idle | State::Paused | State::Done) && session.queued == 0 && session.outbox == 0
}

fn has_failed(session: &SessionView) -> bool {
    session.last_outcome == Some(Outcome::Error)
}

fn remark_on(session: &SessionView) -> Option<String> {
    let name = &session.name;
    match session.state {
        State::NeedsYou => Some(format!("{name} needs you: drover asks")),
        _ if needs_you(session) => Some(format!("{name} holds its queue: drover resume {name}")),
        _ => (is_finished(session) && has_failed(session))
            .then(|| format!("{name}'s last turn failed: drover log {name} --tail 5")),
    }
}

fn timed_out(sessions: &BTreeMap<String, SessionView>) -> Error {
    let busy: Vec<&str> =
        sessions.values().filter(|session| !is_finished(session)).map(|session| session.name.as_str()).collect();
    Error::new(Code::Timeout, format!("the time is up, and work goes on in {}", busy.join(", ")))
        .hint("drover ls shows how they stand")
}
