use drover_protocol::host::{Hit, Search};

use super::{Context, Exit};
use crate::console;
use crate::show::style::{BOLD, DIM, PLAIN};
use crate::show::table_within;

#[derive(clap::Args)]
pub struct Args {
    /// Words that all have to be in one message, in either case; "two words" in double quotes stand together
    #[arg(required = true)]
    text: Vec<String>,
    /// Only in this session
    #[arg(long = "in", value_name = "SESSION")]
    session: Option<String>,
    /// At most so many hits, the newest first
    #[arg(long, value_name = "N", default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

pub async fn run(context: &mut Context, Args { text, session, limit }: Args) -> Exit {
    let search = Search { text: text.join(" "), session, limit: Some(limit.saturating_add(1)) };
    let mut hits = context.client.call(&search).await?;
    let has_more = hits.len() > limit as usize;
    hits.truncate(limit as usize);
    context.list(&hits, hits_table, "nothing was found")?;
    if has_more {
        console::remark(&format!("there are more than {limit} hits; add a word, or raise --limit"));
    } else if let Some(Hit { name, seq, .. }) = hits.first().filter(|_| !context.json) {
        console::remark(&format!(
            "to read on from the first: drover log {name} --after {} --full",
            seq.saturating_sub(1)
        ));
    }
    Ok(0)
}

fn hits_table(hits: &[Hit]) -> String {
    let row = |hit: &Hit| {
        let turn = hit.turn.map(|turn| turn.to_string()).unwrap_or_default();
        [(BOLD, hit.name.clone()), (DIM, turn), (DIM, hit.seq.to_string()), (PLAIN, hit.text.clone())]
    };
    table_within(console::width(), ["SESSION", "TURN", "SEQ", "TEXT"], hits.iter().map(row))
}
