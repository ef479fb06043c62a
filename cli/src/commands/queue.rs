use drover_protocol::domain::queue::{QueueChange, WaitingPrompt};
use drover_protocol::host::{ChangeQueue, ListQueue, Receipt};

use super::{Context, Exit, prompt};
use crate::console;
use crate::show::queue::{CHANGE_WAITS, where_it_waits};
use crate::show::style::{ATTENTION, DIM, PLAIN};
use crate::show::table_within;

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// Take this prompt back; a unique prefix of its id will do
    #[arg(long, value_name = "ID", group = "change")]
    drop: Option<String>,
    /// Give this prompt another text; `-` reads that from stdin
    #[arg(long, num_args = 2, value_names = ["ID", "TEXT"], allow_hyphen_values = true, group = "change")]
    #[arg(action = clap::ArgAction::Set)]
    edit: Vec<String>,
    /// Take every prompt back
    #[arg(long, group = "change")]
    clear: bool,
}

pub async fn run(context: &mut Context, Args { session, drop, edit, clear }: Args) -> Exit {
    let (change, words) = if let Some(prompt_id) = drop {
        (QueueChange::Drop { prompt_ids: vec![prompt_id] }, "dropped it".to_owned())
    } else if let Ok([prompt_id, text]) = <[String; 2]>::try_from(edit) {
        (QueueChange::Edit { prompt_id, text: prompt::read(text, &[])?.text }, "edited it".to_owned())
    } else {
        let waiting = context.client.call(&ListQueue { session: session.clone() }).await?;
        if !clear {
            return context.list(&waiting, queue_table, "no prompt is queued");
        }
        let words = format!("dropped {}", waiting.len());
        (QueueChange::Drop { prompt_ids: waiting.into_iter().map(|prompt| prompt.prompt_id).collect() }, words)
    };
    let receipt: Receipt = context.client.call(&ChangeQueue { session, change }).await?;
    context.done(&receipt, if receipt.in_outbox { CHANGE_WAITS } else { &words })
}

fn queue_table(waiting: &[WaitingPrompt]) -> String {
    let row = |prompt: &WaitingPrompt| {
        [(DIM, prompt.prompt_id.clone()), (ATTENTION, where_it_waits(prompt).to_owned()), (PLAIN, prompt.text.clone())]
    };
    table_within(console::width(), ["ID", "", "TEXT"], waiting.iter().map(row))
}
