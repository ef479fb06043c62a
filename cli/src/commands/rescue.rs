use std::path::PathBuf;

use drover_protocol::domain::lane::name_some;
use drover_protocol::domain::state::State;
use drover_protocol::host::{LostTurn, Rescue, Rescued};
use drover_system::clock;

use super::{Context, Exit, caller, place};
use crate::show::text::duration;

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// The machine to go on there
    #[arg(long, value_name = "MACHINE")]
    to: String,
    /// There: a clone to put the lane in, or the folder for a session outside git [default: drover's own copy]
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub async fn run(context: &mut Context, Args { session, to, dir }: Args) -> Exit {
    place::connect(context, &to).await?;
    let dir = dir.map(|dir| place::path_on(&to, &dir)).transpose()?;
    let (rescued, _) = context.client.call_until_control_c(&Rescue { session, to, dir, caller: caller() }).await?;
    context.done(&rescued, &describe(&rescued))
}

fn describe(Rescued { session, backed_up_turn, with_handoff, lost, last_heard_at }: &Rescued) -> String {
    let name = &session.name;
    let mut lines =
        vec![format!("{name} goes on from turn {backed_up_turn} on {}, in {}", session.machine, session.dir)];
    if *with_handoff {
        lines.push(format!(
            "this is a handoff: {} has its files and a digest of the turns, not its conversation",
            session.agent
        ));
    }
    for LostTurn { turn, prompt, files } in lost {
        let prompt = prompt.replace('\n', "\n    ");
        lines.push(match turn {
            Some(turn) if prompt.is_empty() => format!("lost: the rest of turn {turn}"),
            Some(turn) => format!("lost: turn {turn}: {prompt}"),
            None => format!("lost: a queued prompt: {prompt}"),
        });
        lines.extend((!files.is_empty()).then(|| format!("  it had changed {}", name_some(files, 20))));
    }
    let heard = duration(clock::now().saturating_sub(*last_heard_at));
    let known = if lost.is_empty() { "nothing that the host knows of is lost; " } else { "" };
    lines.push(format!("{known}the old machine's last event came {heard} ago, and whatever it did later is not here"));
    if session.state == State::Paused && session.queued > 0 {
        lines.push(format!("its queue is paused, since the old machine may have run it: see drover queue {name}"));
    }
    lines.join("\n")
}
