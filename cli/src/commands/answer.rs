//! `allow`, `deny` and `answer`.

use drover_protocol::domain::access::{Scope, Terms};
use drover_protocol::domain::ask::{Ask, Decision};
use drover_protocol::host::SessionView;
use drover_protocol::text::tool_call;
use drover_protocol::{Millis, host};

use super::{Context, Exit, always, grant, parse_duration, send};
use crate::console::{self, Keyboard};

#[derive(clap::Args)]
pub struct Allow {
    /// An ask's id, a unique prefix of one, or a session with one open ask
    ask: String,
    /// Also allow from now on what the ask says that "always" covers
    #[arg(long)]
    always: bool,
    /// For access: end the grant after so long, such as 90s or 15m
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_term)]
    for_ms: Option<Millis>,
    /// For access: grant only these of read, write, deploy and delete
    #[arg(long, value_parser = grant::parse_scope, value_delimiter = ',')]
    scope: Vec<Scope>,
}

#[derive(clap::Args)]
pub struct Deny {
    /// An ask's id, a unique prefix of one, or a session with one open ask
    ask: String,
    /// For the agent to read
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Answer {
    /// An ask's id, a unique prefix of one, or a session with one open ask
    ask: String,
    /// An option, or your own words; a line for each question
    text: String,
}

fn parse_term(text: &str) -> Result<Millis, &'static str> {
    parse_duration(text).and_then(|millis| if millis > 0 { Ok(millis) } else { Err("a grant has to last some time") })
}

impl From<Allow> for host::Answer {
    fn from(Allow { ask, always, for_ms, scope }: Allow) -> Self {
        let terms = Terms { for_ms, scopes: scope.into_iter().collect(), interactive: Keyboard::is_available() };
        Self { ask, decision: Decision::Allow { always }, terms }
    }
}

impl From<Deny> for host::Answer {
    fn from(Deny { ask, reason }: Deny) -> Self {
        Self { ask, decision: Decision::Deny { reason }, terms: Terms::default() }
    }
}

impl From<Answer> for host::Answer {
    fn from(Answer { ask, text }: Answer) -> Self {
        Self { ask, decision: Decision::Answer { text }, terms: Terms::default() }
    }
}

pub async fn run(context: &mut Context, answer: host::Answer) -> Exit {
    let tells_what = matches!(answer.decision, Decision::Allow { .. }) && !context.json;
    let before = if tells_what { context.client.call(&host::List {}).await?.sessions } else { Vec::new() };
    let receipt = context.client.call(&answer).await?;
    if let Some(session) = before.iter().find(|session| session.id == receipt.session_id) {
        tell_what_was_allowed(session, &answer);
    }
    send::report(context, &receipt)
}

/// `session` is as it was before the answer.
fn tell_what_was_allowed(session: &SessionView, answer: &host::Answer) {
    let named = session.asks.iter().find(|ask| ask.ask_id.starts_with(&answer.ask.to_uppercase()));
    let Some(ask @ Ask { request, .. }) = named.or(session.asks.first()) else { return };
    if answer.decision == (Decision::Allow { always: true }) {
        always::tell_what_it_covers(&session.name, ask);
    } else if named.is_none() {
        // Whoever names a session, and not its ask, may not have seen that ask.
        console::remark(&format!("allowed: {}", tool_call::headline(&request.tool_name, &request.input, &session.dir)));
    }
}
