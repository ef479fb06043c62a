use drover_protocol::domain::conversation::Conversation;
use drover_protocol::host::{Adopt, Conversations};

use super::place::Place;
use super::{Context, Exit};
use crate::show::style::{BOLD, DIM, PLAIN};
use crate::show::table;
use crate::show::text::clip;

#[derive(clap::Args)]
pub struct Args {
    /// One that `drover agents` lists
    agent: String,
    /// The agent's id for the conversation, or a unique prefix; without one, they are listed
    native_id: Option<String>,
    /// [default: the agent's name and a number]
    #[arg(long, requires = "native_id")]
    name: Option<String>,
    #[command(flatten)]
    place: Place,
}

pub async fn run(context: &mut Context, Args { agent, native_id, name, place }: Args) -> Exit {
    let subject = place.connect(context, agent).await?;
    let Some(native_id) = native_id else {
        let if_none = format!("{} has no conversation that was begun outside drover", subject.agent);
        let found = context.client.call(&Conversations(subject)).await?;
        return context.list(&found, conversations_table, &if_none);
    };
    let session = context.client.call(&Adopt { native_id, name, subject }).await?;
    let name = &session.name;
    context.done(&session, &format!("{name} holds {} turns; to go on with it: drover attach {name}", session.turn))
}

fn conversations_table(found: &[Conversation]) -> String {
    let row = |it: &Conversation| [(BOLD, it.native_id.clone()), (PLAIN, clip(&it.title, 50)), (DIM, it.dir.clone())];
    table(["NATIVE ID", "TITLE", "DIR"], found.iter().map(row))
}
