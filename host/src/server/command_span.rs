//! What the log says that a command is about.

use drover_protocol::ids::MachineName;
use drover_protocol::text::clip;
use drover_protocol::wire::command::Request;
use serde::Deserialize;
use tracing::field::{Empty, display};
use tracing::{Span, info_span};

use super::host::Host;

#[derive(Default, Deserialize)]
struct Addressed {
    session: Option<String>,
    ask: Option<String>,
    machine: Option<MachineName>,
}

/// It names only a session or a machine that exists. What the user has typed may be a prompt in the wrong place.
/// Also returns that session's name.
pub fn of(host: &Host, request: &Request) -> (Span, Option<String>) {
    let name = clip(&request.command, 40);
    let span = info_span!("command", %name, id = %clip(&request.id, 40), session = Empty, machine = Empty);
    let Addressed { mut session, ask, machine } = request.fields_for_log().unwrap_or_default();
    let sessions = &host.layers.sessions;
    if let Some(ask) = ask
        && let Ok(Some((session_id, _))) = sessions.find_ask(&ask)
    {
        session = Some(session_id.into());
    }
    let session = session.and_then(|typed| sessions.find(&typed).ok());
    if let Some(session) = &session {
        span.record("session", display(&session.name));
        span.record("machine", display(&session.machine));
    } else if let Some(machine) = machine.filter(|machine| host.layers.machines.require(machine).is_ok()) {
        span.record("machine", display(machine));
    }
    (span, session.map(|session| session.name))
}
