use std::collections::BTreeMap;

use drover_protocol::host::{Change, HostNote, List, SessionView, Subscribe};
use drover_protocol::wire::command::Command;
use drover_protocol::wire::frame::Frame;
use drover_system::clock;

use super::{Context, Exit};
use crate::console;
use crate::show::sessions::{board, troubles};
use crate::show::style::{DIM, paint};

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
    let mut sessions = BTreeMap::new();
    let mut shown = String::new();
    let mut due = None;
    let mut is_again = false;
    loop {
        let mut link = drover_client::connect(&context.client.home, std::mem::replace(&mut is_again, true)).await?.link;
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
                    shown = now;
                    due = None;
                    continue;
                }
            };
            match frame {
                None => break,
                Some(Frame::Note(HostNote::Bye)) => return Err(drover_client::shut_down()),
                Some(Frame::Note(note)) if context.json => console::print_json(&note),
                Some(Frame::Note(HostNote::Snapshot(all))) => {
                    sessions = all.sessions.into_iter().map(|it| (it.id.clone(), it)).collect()
                }
                Some(Frame::Note(HostNote::Delta { change: Change::Session { session }, .. })) => {
                    sessions.insert(session.id.clone(), session);
                }
                Some(Frame::Note(HostNote::Delta { change: Change::SessionRemoved { session_id }, .. })) => {
                    sessions.remove(&session_id);
                }
                Some(_) => {}
            }
            due = due.or((!context.json).then(|| clock::now() + FRAME_MS));
        }
    }
}
