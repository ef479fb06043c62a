use drover_client::{Overview, Subscription};
use drover_protocol::Code;
use drover_protocol::host::{List, SessionView, Snapshot};
use drover_protocol::ids::unknown_machine;
use drover_system::clock;

use super::{Context, Exit};
use crate::show::sessions::{ARCHIVED, FAILED, Listing, board, pending_machines, state_word, troubles};
use crate::show::style::{DIM, paint};
use crate::{console, show};

const NONE: &str = "no sessions; drover run AGENT PROMPT starts one";

/// So long a burst of changes is drawn once.
const FRAME_MS: u64 = 100;
/// With no change, the ages and the terminal's width are looked at this often.
const REFRESH_MS: u64 = 1_000;

#[derive(clap::Args)]
pub struct Args {
    /// Keep the list current, until Ctrl-C; with --json, print a snapshot and then each change, with no filter
    #[arg(long, short)]
    watch: bool,
    /// Only those on this machine
    #[arg(long, value_name = "MACHINE")]
    on: Option<String>,
    /// Only those in one of these states
    #[arg(long, value_delimiter = ',')]
    #[arg(value_parser = ["idle", "working", "needs_you", "paused", "done", FAILED, ARCHIVED])]
    state: Vec<String>,
    /// Also the archived ones
    #[arg(long, short)]
    all: bool,
    /// Also show ids and folders, and cut nothing
    #[arg(long, short)]
    long: bool,
}

pub fn listing(is_long: bool) -> Listing {
    Listing { room: console::width(), now: clock::now(), is_long }
}

impl Args {
    /// Takes out the sessions that are not asked for, and returns words for how many those are.
    fn filter(&self, sessions: &mut Vec<SessionView>) -> Option<String> {
        let all = sessions.len();
        sessions.retain(|session| !session.archived || self.all || self.state.iter().any(|state| state == ARCHIVED));
        let unarchived = sessions.len();
        sessions.retain(|session| {
            self.on.as_ref().is_none_or(|name| *name == session.machine)
                && (self.state.is_empty() || self.state.contains(&state_word(session)))
        });
        let counts = [
            (unarchived - sessions.len(), "more without the filter"),
            (all - unarchived, "archived, which drover ls --all shows"),
        ];
        let words: Vec<String> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
        (!words.is_empty()).then(|| words.join("; "))
    }
}

pub async fn run(context: &mut Context, args: Args) -> Exit {
    if args.watch && context.json {
        return keep_current(context, &args).await;
    }
    let Snapshot { mut sessions, machines, warnings, .. } = context.client.call(&List {}).await?;
    if let Some(name) = args.on.as_ref().filter(|name| machines.iter().all(|machine| machine.name != **name)) {
        return Err(unknown_machine(name));
    }
    if args.watch {
        return keep_current(context, &args).await;
    }
    let left_out = args.filter(&mut sessions);
    context.list(
        &sessions,
        |sessions| board(sessions, listing(args.long)),
        if left_out.is_some() { "no session to show" } else { NONE },
    )?;
    if !context.json {
        left_out.iter().for_each(|words| console::remark(words));
        console::eprint(&(pending_machines(&machines) + &troubles(&sessions)));
        // The host has shown the other warnings by itself.
        console::eprint(
            &warnings.iter().filter(|it| it.code == Code::KeepsFailing).map(show::warning).collect::<String>(),
        );
    }
    Ok(0)
}

async fn keep_current(context: &Context, args: &Args) -> Exit {
    let mut subscription = Subscription::new(&context.client.home);
    let mut overview = Overview::default();
    let mut shown = String::new();
    let mut due = None;
    loop {
        tokio::select! {
                    note = subscription.next() => match note? {
                        Some(note) if context.json => console::print_json(&note),
                        note @ Some(_) => {
                            overview.apply(note);
                            due = Some(due.unwrap_or(u64::MAX).min(clock::now() + FRAME_MS));
                        }
                        None => {}
                    },
                    () = clock::sleep_until(due) => {
                        let mut sessions: Vec<SessionView> = overview.sessions.values().cloned().collect();
                        let note = args.filter(&mut sessions).or(sessions.is_empty().then(|| NONE.to_owned()));
                        let list = if sessions.is_empty() { String::new() } else { board(&sessions, listing(args.long)) };
                        let now = list + &note.map(|words| paint(DIM, &words) + "\n").unwrap_or_default() + &troubles(&sessions);
                        let now = now + &pending_machines(overview.machines.values());
        let now = now + &overview.warnings.iter().map(show::warning).collect::<String>();
                        if now != shown {
                            console::fill_screen(&now);
                        }
                        shown = now;
                        due = Some(clock::now() + REFRESH_MS);
                    }
                }
    }
}
