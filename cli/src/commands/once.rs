use drover_protocol::host::{OneShot, Subject};
use drover_protocol::session::launch::Launch;

use super::place::Place;
use super::{Context, Exit, prompt};

#[derive(clap::Args)]
pub struct Args {
    /// One that `drover agents` lists
    agent: String,
    /// `-` reads it from stdin
    prompt: String,
    #[command(flatten)]
    place: Place,
    /// The model, as the agent names it
    #[arg(long)]
    model: Option<String>,
    /// How hard the model thinks, as the agent names it
    #[arg(long)]
    effort: Option<String>,
}

pub async fn run(context: &mut Context, Args { agent, prompt, place, model, effort }: Args) -> Exit {
    let prompt = prompt::read(prompt, &[])?.text;
    let subject = place.connect(context, agent).await?;
    let subject = Subject { launch: Launch { model, effort, ..subject.launch }, ..subject };
    let answer = context.client.call(&OneShot { prompt, subject }).await?;
    context.done(&answer, &answer.text)
}
