use drover_protocol::event::State;
use drover_protocol::host::{Link, List, SessionView};

use super::{Context, Exit};
use crate::console;
use crate::show::style::{ACTIVE, ATTENTION, BAD, BOLD, DIM, PLAIN};
use crate::show::{self, table, word};

pub async fn run(context: &mut Context) -> Exit {
    let sessions = context.client.call(&List {}).await?.sessions;
    context.list(&sessions, sessions_table, "no sessions; drover run AGENT PROMPT starts one")?;
    for session in sessions.iter().filter(|_| !context.json) {
        if let Some(trouble) = session.trouble.clone() {
            console::eprint(&show::error(&drover_protocol::Error {
                message: format!("{}: {trouble}", session.name),
                ..trouble
            }));
        }
    }
    Ok(0)
}

pub fn sessions_table(sessions: &[SessionView]) -> String {
    let row = |session: &SessionView| {
        let state_style = match session.state {
            State::Working => ACTIVE,
            State::NeedsYou => ATTENTION,
            State::Idle | State::Paused => PLAIN,
            State::Done => DIM,
        };
        let queued = match session.outbox {
            0 => session.queued.to_string(),
            outbox => format!("{} (outbox {outbox})", session.queued),
        };
        [
            (BOLD, session.name.clone()),
            (PLAIN, session.agent.clone()),
            (PLAIN, session.machine.clone()),
            (state_style, word(&session.state)),
            (if session.link == Link::Up { PLAIN } else { BAD }, word(&session.link)),
            (PLAIN, queued),
            (DIM, session.id.clone()),
            (PLAIN, session.dir.clone()),
        ]
    };
    table(["NAME", "AGENT", "MACHINE", "STATE", "LINK", "QUEUED", "ID", "DIR"], sessions.iter().map(row))
}
