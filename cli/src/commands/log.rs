use drover_client::{Feed, Item};
use drover_protocol::host::{Find, Log};

use super::{Context, Exit};
use crate::console::{Role, SessionViewer};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// Only the events after this one
    #[arg(long, value_name = "SEQ", default_value_t = 0)]
    after: u64,
    /// Only the last N events, or lines of a terminal
    #[arg(long, value_name = "N")]
    tail: Option<u64>,
    /// Go on with new events
    #[arg(long, short)]
    follow: bool,
    /// Leave out no line of a tool's input or output
    #[arg(long)]
    full: bool,
}

pub async fn run(context: &mut Context, Args { session, after, tail, follow, full }: Args) -> Exit {
    let session = context.client.call(&Find { session }).await?;
    if !follow && after == 0 && super::screen::print_text(context, &session, tail).await {
        return Ok(0);
    }
    let mut feed = Feed::of_log(&context.client.home, Log { session: session.id.clone(), after, tail, follow });
    let mut viewer = SessionViewer::new(session, Role::Log, context.json);
    if full {
        viewer.show_tools_in_full();
    }
    loop {
        viewer.catch_up();
        match feed.next().await? {
            Item::Event(raw) => {
                viewer.seen = raw.seq;
                let event = if context.json { None } else { raw.parse().ok() };
                viewer.show(&raw, event.as_ref());
            }
            Item::View(view) => viewer.view = *view,
            Item::End => return Ok(0),
        }
    }
}
