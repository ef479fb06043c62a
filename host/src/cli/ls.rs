use std::collections::{HashMap, HashSet};

use drover_protocol::event::State;
use drover_protocol::host::{Link, List, SessionView};
use drover_protocol::lane::name_some;

use super::{Context, Exit};
use crate::console;
use crate::show::style::{ACTIVE, ATTENTION, BAD, BOLD, DIM, PLAIN, paint};
use crate::show::text::clip;
use crate::show::{self, table, word};

pub async fn run(context: &mut Context) -> Exit {
    let sessions = context.client.call(&List {}).await?.sessions;
    context.list(&sessions, sessions_table, "no sessions; drover run AGENT PROMPT starts one")?;
    for session in sessions.iter().filter(|_| !context.json) {
        for other in session.overlaps.iter().filter(|other| other.session_id > session.id) {
            let words =
                format!("overlap: {} and {} both change {}", session.name, other.name, name_some(&other.files, 5));
            console::print(&(paint(ATTENTION, &words) + "\n"));
        }
        session.moving_to.iter().for_each(|to| console::remark(&format!("{} is being moved to {to}", session.name)));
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
    let row = |(depth, session): (usize, &SessionView)| {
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
            (
                BOLD,
                if depth == 0 {
                    session.name.clone()
                } else {
                    format!("{}└ {}", "· ".repeat(depth - 1), session.name)
                },
            ),
            (PLAIN, session.agent.clone()),
            (PLAIN, session.machine.clone()),
            (
                state_style,
                word(&session.state)
                    + &session.status.iter().map(|status| format!(": {}", clip(status, 40))).collect::<String>(),
            ),
            (if session.link == Link::Up { PLAIN } else { BAD }, word(&session.link)),
            (PLAIN, queued),
            (DIM, session.id.clone()),
            (PLAIN, session.dir.clone()),
        ]
    };
    table(["NAME", "AGENT", "MACHINE", "STATE", "LINK", "QUEUED", "ID", "DIR"], as_tree(sessions).into_iter().map(row))
}

/// Each child below its parent, with its depth.
fn as_tree(sessions: &[SessionView]) -> Vec<(usize, &SessionView)> {
    let mut children: HashMap<&str, Vec<&SessionView>> = HashMap::new();
    sessions
        .iter()
        .for_each(|session| children.entry(session.parent.as_deref().unwrap_or_default()).or_default().push(session));
    let (mut shown, mut rows) = (HashSet::new(), Vec::new());
    // Those whose parent is gone come last.
    for root in children.remove("").into_iter().flatten().chain(sessions) {
        let mut open = vec![(0, root)];
        while let Some((depth, session)) = open.pop().filter(|(_, session)| shown.insert(&session.id)) {
            rows.push((depth, session));
            open.extend(children.remove(&*session.id).into_iter().flatten().rev().map(|child| (depth + 1, child)));
        }
    }
    rows
}
