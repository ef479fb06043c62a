use drover_client::{Feed, Item};
use drover_protocol::host::{Find, Log};
use drover_protocol::session::event::{Body, Event, System};

use super::{Context, Exit};
use crate::console;
use crate::show::text::inert_json;

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// Go on with new lines
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(context: &mut Context, Args { session, follow }: Args) -> Exit {
    let session = context.client.call(&Find { session }).await?;
    let mut feed = Feed::of_log(&context.client.home, Log { session: session.id, after: 0, tail: None, follow });
    let mut is_empty = true;
    loop {
        let event = match feed.next().await? {
            Item::Event(raw) => raw.parse(),
            Item::View(_) => continue,
            Item::End => break,
        };
        let Ok(event @ Event { body: Body::System(System::Wire { to_agent, line }), .. }) = &event else { continue };
        is_empty = false;
        if context.json {
            console::print_json(event);
        } else {
            console::print(&format!("{} {}\n", if *to_agent { '>' } else { '<' }, inert_json(&line.to_string())));
        }
    }
    if is_empty {
        console::remark(&format!("no line has been kept; drover set {} --dump-wire keeps them", session.name));
    }
    Ok(0)
}
