use drover_protocol::host::List;
use drover_web::Server;

use super::{Context, Exit};
use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// On the loopback address [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
}

pub async fn run(context: &mut Context, Args { port }: Args) -> Exit {
    context.client.call(&List {}).await?;
    let server = Server::bind(context.client.home.clone(), port.unwrap_or(0)).await?;
    context.done(&server.address(), &server.address().url)?;
    console::remark("whoever has that address can do all that you can; it works until Ctrl-C");
    if let Some(why) = drover_web::why_no_page() {
        console::remark(why);
    }
    server.serve().await.map(|()| 0)
}
