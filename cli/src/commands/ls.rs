use std::collections::BTreeMap;

use drover_protocol::host::{Change, HostNote, List, SessionView, Snapshot, Subscribe};
use drover_protocol::wire::command::Command;
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Code, Error};
use drover_system::clock;

use super::{Context, Exit};
use crate::console;
use crate::show::sessions::{FAILED, board, state_word, troubles};
use crate::show::style::{DIM, paint};

const NONE: &str = "no sessions; drover run AGENT PROMPT starts one";

/// So long a burst of changes is drawn once.
const FRAME_MS: u64 = 100;

#[derive(clap::Args)]
pub struct Args {
    /// Keep the list current, until Ctrl-C; with --json, print a snapshot and then each change
    #[arg(long, short)]
    watch: bool,
    /// Only those on this machine
    #[arg(long, value_name = "MACHINE", conflicts_with = "watch")]
    on: Option<String>,
    /// Only those in one of these states
    #[arg(long, value_delimiter = ',', conflicts_with = "watch")]
    #[arg(value_parser = ["idle", "working", "needs_you", "paused", "done", FAILED])]
    state: Vec<String>,
}

pub async fn run(context: &mut Context, Args { watch, on, state }: Args) -> Exit {
    if watch {
        return keep_current(context).await;
    }
    let Snapshot { mut sessions, machines, .. } = context.client.call(&List {}).await?;
    if let Some(name) = on.as_ref().filter(|name| machines.iter().all(|machine| machine.name != **name)) {
        return Err(Error::new(Code::UnknownMachine, format!("no machine is called \"{name}\""))
            .hint("drover machine ls lists them"));
    }
    let all = sessions.len();
    sessions.retain(|session| {
        on.as_ref().is_none_or(|name| *name == session.machine)
            && (state.is_empty() || state.contains(&state_word(session)))
    });
    let left_out = all - sessions.len();
    context.list(&sessions, board, if all == 0 { NONE } else { "no session fits" })?;
    if left_out > 0 && !context.json {
        console::remark(&format!("{left_out} more without the filter"));
    }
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
