use std::collections::{BTreeMap, HashMap, HashSet};

use drover_protocol::Error;
use drover_protocol::command::Command;
use drover_protocol::event::State;
use drover_protocol::frame::Frame;
use drover_protocol::host::{Change, HostNote, Link, List, SessionView, Subscribe};
use drover_protocol::lane::name_some;
use drover_system::clock;

use super::{Context, Exit};
use crate::show::style::{ACTIVE, ATTENTION, BAD, BOLD, DIM, PLAIN, paint};
use crate::show::text::clip;
use crate::show::{self, table, word};
use crate::{client, console};

const NONE: &str = "no sessions; drover run AGENT PROMPT starts one";

/// So long a burst of changes is drawn once.
const FRAME_MS: u64 = 100;

#[derive(clap::Args)]
pub struct Args {
    /// Keep the list current, until Ctrl-C; with --json, print a snapshot and then each change
    #[arg(long, short)]
    watch: bool,
}

pub async fn run(context: &mut Context, Args { watch }: Args) -> Exit {
    if watch {
        return keep_current(context).await;
    }
    let sessions = context.client.call(&List {}).await?.sessions;
    context.list(&sessions, board, NONE)?;
    if !context.json {
        console::eprint(&troubles(&sessions));
    }
    Ok(0)
}

async fn keep_current(context: &Context) -> Exit {
    let (mut sessions, mut shown, mut due, mut is_again) = (BTreeMap::new(), String::new(), None, false);
    loop {
        let mut link = client::connect(&context.client.home, std::mem::replace(&mut is_again, true)).await?.link;
        link.mux.send("", Subscribe::default().line("subscribe"));
        loop {
            let frame = tokio::select! {
                frame = link.next::<HostNote>() => frame,
                () = clock::sleep_until(due) => {
                    let sessions: Vec<SessionView> = sessions.values().cloned().collect();
                    let now = if sessions.is_empty() { paint(DIM, NONE) + "\n" } else { board(&sessions) + &troubles(&sessions) };
                    if now != shown {
                        console::fill_screen(&now);
                    }
                    (shown, due) = (now, None);
                    continue;
                }
            };
            match frame {
                None => break,
                Some(Frame::Note(HostNote::Bye)) => return Err(client::shut_down()),
                Some(Frame::Note(note)) if context.json => console::print_json(&note),
                Some(Frame::Note(HostNote::Snapshot(all))) => {
                    sessions = all.sessions.into_iter().map(|it| (it.id.clone(), it)).collect()
                }
                Some(Frame::Note(HostNote::Delta { change: Change::Session { session }, .. })) => {
                    drop(sessions.insert(session.id.clone(), session))
                }
                Some(Frame::Note(HostNote::Delta { change: Change::SessionRemoved { session_id }, .. })) => {
                    drop(sessions.remove(&session_id))
                }
                Some(_) => {}
            }
            due = due.or((!context.json).then(|| clock::now() + FRAME_MS));
        }
    }
}

fn board(sessions: &[SessionView]) -> String {
    let mut board = sessions_table(sessions);
    for session in sessions {
        for other in session.overlaps.iter().filter(|other| other.session_id > session.id) {
            let words =
                format!("overlap: {} and {} both change {}", session.name, other.name, name_some(&other.files, 5));
            board += &(paint(ATTENTION, &words) + "\n");
        }
        board.extend(
            session.moving_to.iter().map(|to| paint(DIM, &format!("{} is being moved to {to}", session.name)) + "\n"),
        );
    }
    board
}

fn troubles(sessions: &[SessionView]) -> String {
    let named = |session: &SessionView| {
        session.trouble.clone().map(|trouble| Error { message: format!("{}: {trouble}", session.name), ..trouble })
    };
    sessions.iter().filter_map(named).map(|trouble| show::error(&trouble)).collect()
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
