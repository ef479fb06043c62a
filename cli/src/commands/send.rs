use std::path::PathBuf;

use drover_protocol::host::{Find, Receipt, Send};
use drover_protocol::session::prompt::PromptInput;
use drover_system::identity;

use super::{Context, Exit, prompt, turn};
use crate::console;
use crate::show::queue::IN_OUTBOX;

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// `-` reads it from stdin
    prompt: String,
    /// Send an image or a file with the prompt
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Steer the running turn, instead of waiting for it
    #[arg(long)]
    now: bool,
    /// Return once the prompt is stored
    #[arg(long)]
    detach: bool,
}

pub fn command(session: &str, words: PromptInput) -> Send {
    Send { session: session.to_owned(), words, now: false, until_delivered: false, caller_env: Some(identity::env()) }
}

pub async fn run(context: &mut Context, args: Args) -> Exit {
    let send = Send { now: args.now, ..command(&args.session, prompt::read(args.prompt, &args.attach)?) };
    if !args.detach {
        let session = context.client.call(&Find { session: args.session }).await?;
        return turn::send_and_follow(context, session, send).await;
    }
    let receipt = context.client.call(&send).await?;
    report(context, &receipt)
}

pub fn report(context: &Context, receipt: &Receipt) -> Exit {
    if context.json {
        console::print_json(receipt);
    } else if receipt.in_outbox {
        console::remark(IN_OUTBOX);
    }
    Ok(0)
}
