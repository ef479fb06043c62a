//! The list of sessions.

use std::collections::{HashMap, HashSet};

use drover_protocol::Error;
use drover_protocol::domain::lane::name_some;
use drover_protocol::domain::state::State;
use drover_protocol::domain::turn::Outcome;
use drover_protocol::format::json::variant_name;
use drover_protocol::host::{Link, SessionView};

use super::style::{ACTIVE, ATTENTION, BAD, BOLD, DIM, PLAIN, paint};
use super::table;
use super::text::clip;

pub const FAILED: &str = "failed";

/// Its state, or `failed` if it rests after a turn that has failed.
pub fn state_word(session: &SessionView) -> String {
    let has_failed = session.state == State::Idle && session.last_outcome == Some(Outcome::Error);
    if has_failed { FAILED.to_owned() } else { variant_name(&session.state) }
}

pub fn board(sessions: &[SessionView]) -> String {
    let mut board = sessions_table(sessions);
    for session in sessions {
        for other in session.overlaps.iter().filter(|other| other.session_id > session.id) {
            let words =
                format!("overlap: {} and {} both change {}", session.name, other.name, name_some(&other.files, 5));
            board += &(paint(ATTENTION, &words) + "\n");
        }
        if let Some(landing) = &session.landed {
            let has_more = session.lane.as_ref().is_some_and(|lane| !lane.files.is_empty());
            let since = if has_more { ", and has changed since" } else { "" };
            board += &(paint(DIM, &format!("{} has landed in {}{since}", session.name, landing.base)) + "\n");
        }
        if let Some(request) = &session.pull_request {
            board += &(paint(DIM, &format!("{} has the pull request {}", session.name, request.url)) + "\n");
        }
        if let Some(lane) = session.lane.as_ref().filter(|lane| !lane.conflicts.is_empty()) {
            let words = format!("conflict: {} has to settle {}", session.name, name_some(&lane.conflicts, 5));
            board += &(paint(ATTENTION, &words) + "\n");
        }
        if let Some(to) = &session.moving_to {
            board += &(paint(DIM, &format!("{} is being moved to {to}", session.name)) + "\n");
        }
    }
    board
}

pub fn troubles(sessions: &[SessionView]) -> String {
    let named = |session: &SessionView| {
        session.trouble.clone().map(|trouble| Error { message: format!("{}: {trouble}", session.name), ..trouble })
    };
    sessions.iter().filter_map(named).map(|trouble| super::error(&trouble)).collect()
}

fn sessions_table(sessions: &[SessionView]) -> String {
    let row = |(depth, session): (usize, &SessionView)| {
        let state = state_word(session);
        let state_style = match session.state {
            _ if state == FAILED => BAD,
            State::Working => ACTIVE,
            State::NeedsYou => ATTENTION,
            State::Idle | State::Paused => PLAIN,
            State::Done => DIM,
        };
        let queued = match session.outbox {
            0 => session.queued.to_string(),
            outbox => format!("{} (outbox {outbox})", session.queued),
        };
        let branch = depth.checked_sub(1).map(|above| "· ".repeat(above) + "└ ").unwrap_or_default();
        let status = session.status.as_ref().map(|status| format!(": {}", clip(status, 40)));
        [
            (BOLD, branch + &session.name),
            (PLAIN, session.agent.clone()),
            (PLAIN, session.machine.clone()),
            (state_style, state + &status.unwrap_or_default()),
            (if session.link == Link::Up { PLAIN } else { BAD }, variant_name(&session.link)),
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
    let mut shown = HashSet::new();
    let mut rows = Vec::new();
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
