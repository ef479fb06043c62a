use drover_protocol::host::{DescribeHost, LOCAL, List, PublicWeb, ServePublicly, StopServingPublicly};
use drover_protocol::wire::command::{Done, Reply};
use drover_web::{PublicServer, Server};

use super::{Context, Exit};
use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// On the loopback address [default: any that is free; with --public-url, 7420]
    #[arg(long)]
    port: Option<u16>,
    /// Have the host serve the page for paired devices from now on, behind your proxy or tunnel at this address
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// End that
    #[arg(long, conflicts_with_all = ["public_url", "port"])]
    no_public_url: bool,
}

#[derive(clap::Args)]
pub struct DevicesArgs {
    url: String,
    port: u16,
}

pub async fn run(context: &mut Context, Args { port, public_url, no_public_url }: Args) -> Exit {
    if let Some(url) = public_url {
        return serve_publicly(context, ServePublicly { url, port }).await;
    }
    if no_public_url {
        let done = context.client.call(&StopServingPublicly {}).await?;
        return context.done(&done, "the page has no public address now");
    }
    context.client.call(&List {}).await?;
    let server = Server::bind(context.client.home.clone(), port.unwrap_or(0)).await?;
    context.done(&server.address(), &server.address().url)?;
    console::remark("whoever has that address can do all that you can; it works until Ctrl-C");
    if let Some(why) = drover_web::why_no_page() {
        console::remark(why);
    }
    server.serve().await.map(|()| 0)
}

async fn serve_publicly(context: &mut Context, wanted: ServePublicly) -> Exit {
    let web = context.client.call(&wanted).await?;
    context.done(&web, &web.url)?;
    let machine = context.client.call(&DescribeHost {}).await?.machine;
    let place = if machine == LOCAL { "this machine" } else { &machine };
    console::remark(&format!(
        "on {place}, point your proxy or tunnel at http://127.0.0.1:{}; then run drover device add NAME",
        web.port
    ));
    if let Some(why) = drover_web::why_no_page() {
        console::remark(why);
    }
    Ok(0)
}

/// The host runs this, and reads one reply that says whether it listens.
pub async fn serve_devices(context: &Context, DevicesArgs { url, port }: DevicesArgs) -> Exit {
    let bound = PublicServer::bind(context.client.home.clone(), PublicWeb { url, port }).await;
    console::print_json(&Reply::new("", bound.as_ref().map(|_| Done {}).map_err(Clone::clone)));
    match bound {
        Ok(server) => server.serve().await.map(|()| 0),
        Err(error) => Ok(error.code.exit_code()),
    }
}
