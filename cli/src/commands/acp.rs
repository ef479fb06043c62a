use drover_protocol::host::Subject;

use super::place::Place;
use super::{Context, Exit};
use crate::acp;

#[derive(clap::Args)]
pub struct Args {
    /// One that `drover agents` lists, or a profile
    #[arg(long)]
    agent: String,
    #[command(flatten)]
    place: Place,
    /// The mode that sessions start in [default: ask]
    #[arg(long)]
    mode: Option<String>,
    /// The model, as the agent names it
    #[arg(long)]
    model: Option<String>,
}

pub async fn run(context: &mut Context, Args { agent, place, mode, model }: Args) -> Exit {
    // This doesn't connect. If the machine is down a request fails, and the editor shows that error.
    let mut subject: Subject = place.into_subject_named(agent)?;
    subject.launch.mode = mode;
    subject.launch.model = model;
    acp::serve(context.client.home.clone(), subject).await?;
    Ok(0)
}
