//! `restore`.

use drover_protocol::domain::lane::{RemovedLane, name_some};
use drover_protocol::host::{DiscardLane, RemovedLanes, Restore, Restored};
use drover_system::clock;
use indicatif::HumanBytes;

use super::{Context, Exit};
use crate::console;
use crate::show::style::{BOLD, DIM, PLAIN};
use crate::show::table;

#[derive(clap::Args)]
pub struct Args {
    /// The name that it had, which means the newest of that name; or its id
    session: Option<String>,
    /// Delete it for good instead
    #[arg(long, requires = "session")]
    discard: bool,
}

pub async fn run(context: &mut Context, Args { session, discard }: Args) -> Exit {
    match session {
        None => {
            let lanes = context.client.call(&RemovedLanes {}).await?;
            context.list(&lanes, lanes_table, "no removed lane is kept")
        }
        Some(removed) if discard => {
            let lane = context.client.call(&DiscardLane { removed }).await?;
            context.done(&lane, &format!("deleted the lane of {} on {} for good", lane.name, lane.machine))
        }
        Some(removed) => {
            let restored = context.client.call(&Restore { removed }).await?;
            if !restored.left_out.is_empty() {
                console::remark(&format!("there was no room to keep {}", name_some(&restored.left_out, 10)));
            }
            context.done(&restored, &words_for(&restored))
        }
    }
}

fn words_for(Restored { machine, dir, branch, session, .. }: &Restored) -> String {
    match session {
        Some(session) if branch.is_empty() => format!("restored {} on {machine}, in {dir}", session.name),
        Some(session) => format!("restored {} on {machine}, in {dir}, on {branch}", session.name),
        None => format!(
            "restored its files on {machine}, in {dir}, on {branch}\n\
             its session has moved, so this is a plain worktree; git worktree remove takes it away"
        ),
    }
}

fn lanes_table(lanes: &[RemovedLane]) -> String {
    let row = |lane: &RemovedLane| {
        let age = in_whole_units(clock::now().saturating_sub(lane.removed_at));
        let how = lane.moved_to.as_ref().map_or("removed".to_owned(), |to| format!("moved to {to}"));
        [
            (BOLD, lane.name.clone()),
            (PLAIN, lane.machine.clone()),
            (PLAIN, format!("{how} {age} ago")),
            (PLAIN, HumanBytes(lane.bytes).to_string()),
            (DIM, lane.id.clone()),
            (PLAIN, lane.dir.clone()),
        ]
    };
    table(["NAME", "MACHINE", "GONE", "SIZE", "ID", "FILES"], lanes.iter().map(row))
}

fn in_whole_units(millis: u64) -> String {
    indicatif::HumanDuration(std::time::Duration::from_millis(millis)).to_string()
}
