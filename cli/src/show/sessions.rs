//! The list of sessions.

use std::collections::{HashMap, HashSet};

use anstyle::Style;
use drover_protocol::domain::ask::Ask;
use drover_protocol::domain::lane::name_some;
use drover_protocol::domain::state::State;
use drover_protocol::domain::turn::Outcome;
use drover_protocol::format::json::variant_name;
use drover_protocol::host::{Allocation, LaptopWait, Link, MachineView, OldCopy, SessionView};
use drover_protocol::{Error, Millis};

use super::style::{ACTIVE, ATTENTION, BAD, BOLD, DIM, PLAIN, paint};
use super::table_within;
use super::text::age;

pub const FAILED: &str = "failed";
pub const ARCHIVED: &str = "archived";

/// Its state, or `failed` if it rests after a turn that has failed.
pub fn state_word(session: &SessionView) -> String {
    match session.state {
        _ if session.archived => ARCHIVED.to_owned(),
        State::Idle if session.last_outcome == Some(Outcome::Error) => FAILED.to_owned(),
        state => variant_name(&state),
    }
}

pub fn state_style(session: &SessionView) -> Style {
    match session.state {
        _ if state_word(session) == FAILED => BAD,
        State::Working => ACTIVE,
        _ if session.needs_user() => ATTENTION,
        State::Done => DIM,
        _ => PLAIN,
    }
}

/// What has come of its work, and what waits for it.
pub fn outcome(session: &SessionView) -> String {
    let marks = [
        (session.lane.as_ref().is_some_and(|lane| !lane.conflicts.is_empty()), "conflict".to_owned()),
        (session.queued > 0, format!("{} queued", session.queued)),
        (session.outbox > 0, format!("outbox {}", session.outbox)),
        (session.waits_for.is_some(), "waits".to_owned()),
        (session.landed.is_some(), "landed".to_owned()),
        (session.pull_request.is_some(), "PR".to_owned()),
        (session.has_changes, "changed".to_owned()),
    ];
    marks.into_iter().filter_map(|(is_so, mark)| is_so.then_some(mark)).collect::<Vec<_>>().join(", ")
}

/// What a command in a hint calls this ask: its session's name, if that has no other.
pub fn name_of_ask<'a>(session: &'a SessionView, ask: &'a Ask) -> &'a str {
    if session.asks.len() == 1 { &session.name } else { &ask.ask_id }
}

/// How a list is laid out.
#[derive(Clone, Copy)]
pub struct Listing {
    /// The terminal's width.
    pub room: Option<usize>,
    pub now: Millis,
    /// With ids and folders.
    pub is_long: bool,
}

pub fn board(sessions: &[SessionView], listing: Listing) -> String {
    let mut board = sessions_table(sessions, listing);
    for session in sessions {
        for other in session.overlaps.iter().filter(|other| other.session_id > session.id) {
            let words =
                format!("overlap: {} and {} both change {}", session.name, other.name, name_some(&other.files, 5));
            board += &(paint(ATTENTION, &words) + "\n");
        }
        if let Some(request) = &session.pull_request {
            board += &(paint(DIM, &format!("{} has the pull request {}", session.name, request.url)) + "\n");
        }
        if let Some(lane) = session.lane.as_ref().filter(|lane| !lane.conflicts.is_empty()) {
            let words = format!("conflict: {} has to settle {}", session.name, name_some(&lane.conflicts, 5));
            board += &(paint(ATTENTION, &words) + "\n");
        }
        if let Some(LaptopWait { machine, to }) = &session.waits_for {
            board += &(paint(ATTENTION, &format!("{} waits for the laptop {machine}, to {to}", session.name)) + "\n");
        }
        if let Some(OldCopy { machine, dir, .. }) = &session.old_copy {
            board += &(paint(DIM, &format!("the old copy of {} stays on {machine}, in {dir}", session.name)) + "\n");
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
    let unsaved = sessions.iter().filter_map(|session| session.backup_error.as_ref()).map(super::warning);
    sessions.iter().filter_map(named).map(|trouble| super::error(&trouble)).chain(unsaved).collect()
}

/// A line for each machine that waits in a scheduler's queue.
pub fn pending_machines<'a>(machines: impl IntoIterator<Item = &'a MachineView>) -> String {
    let line = |machine: &MachineView| {
        let Some(Allocation::Pending { reason }) = &machine.allocation else { return None };
        let words = format!("{} waits in the queue: {reason}", machine.name);
        Some(paint(ATTENTION, words.trim_end_matches([':', ' '])) + "\n")
    };
    machines.into_iter().filter_map(line).collect()
}

fn sessions_table(sessions: &[SessionView], Listing { room, now, is_long }: Listing) -> String {
    let if_long = |text: &str| if is_long { text.to_owned() } else { String::new() };
    let row = |(depth, session): (usize, &SessionView)| {
        let branch = depth.checked_sub(1).map(|above| "· ".repeat(above) + "└ ").unwrap_or_default();
        let machine = match (session.link, &session.allocation) {
            (Link::Up, _) => (PLAIN, session.machine.clone()),
            (_, Some(Allocation::Released)) => (DIM, format!("{} (released)", session.machine)),
            (_, Some(Allocation::Pending { .. })) => (ATTENTION, format!("{} (pending)", session.machine)),
            (Link::Down, _) => (BAD, format!("{} (down)", session.machine)),
        };
        let task: Vec<&str> = session.status.iter().chain(&session.title).map(String::as_str).collect();
        [
            (BOLD, branch + &session.name),
            (PLAIN, session.agent.clone()),
            machine,
            (state_style(session), state_word(session)),
            (DIM, age(now.saturating_sub(session.updated_at))),
            (PLAIN, outcome(session)),
            (DIM, if_long(&session.id)),
            (PLAIN, if_long(&session.dir)),
            (PLAIN, task.join(" · ")),
        ]
    };
    let outcome_head = if sessions.iter().all(|session| outcome(session).is_empty()) { "" } else { "OUTCOME" };
    let (id_head, dir_head) = (if_long("ID"), if_long("DIR"));
    let mut heads = ["NAME", "AGENT", "MACHINE", "STATE", "AGE", outcome_head, &id_head, &dir_head, "TASK"];
    let mut rows: Vec<_> = as_tree(sessions).into_iter().map(row).collect();
    let room = room.filter(|_| !is_long);
    // A narrow terminal gets fewer columns, and not a stub of each.
    let narrowest_for = [0, 70, 45, 0, 60, 55, 0, 0, 30];
    for column in (0..heads.len()).filter(|&column| room.is_some_and(|room| room < narrowest_for[column])) {
        heads[column] = "";
        rows.iter_mut().for_each(|row| row[column].1.clear());
    }
    table_within(room, heads, rows)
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

#[cfg(test)]
pub mod tests {
    use unicode_width::UnicodeWidthStr;

    use super::*;

    /// An idle one, whose id is its name.
    pub fn session(name: &str) -> SessionView {
        let view = serde_json::json!({
            "id": name, "name": name, "agent": "collie", "machine": "box", "state": "idle", "dir": "/pen", "link": "up",
            "queued": 0, "outbox": 0, "asks": [], "mode": "ask", "turn": 0, "last_seq": 0, "created_at": 0, "updated_at": 0,
        });
        serde_json::from_value(view).unwrap()
    }

    #[test]
    fn the_list_fits_any_terminal_and_gives_its_width_to_the_task() {
        let ewe = SessionView { title: Some("Shear 羊 ".repeat(20)), has_changes: true, ..session("ewe") };
        let sessions = [ewe, SessionView { link: Link::Down, ..session("ram") }];
        let shown = |room| {
            let listing = Listing { room: Some(room), now: 7_200_000, is_long: false };
            anstream::adapter::strip_str(&board(&sessions, listing)).to_string()
        };
        let expected = "NAME  AGENT   MACHINE     STATE  AGE  OUTCOME  TASK\n\
                        ewe   collie  box         idle   2h   changed  Shear 羊 Shear 羊 Shear 羊 Shear…\n\
                        ram   collie  box (down)  idle   2h\n";
        assert_eq!(shown(80), expected);
        assert_eq!(shown(32), "NAME  STATE  TASK\newe   idle   Shear 羊 Shear 羊 …\nram   idle\n");
        assert!((0..200).all(|room| shown(room).lines().all(|line| line.width() <= room)));
    }
}
