use drover_protocol::Result;
use drover_protocol::command::{Command, Done};
use drover_protocol::frame::Frame;
use drover_protocol::host::{HostNote, Shutdown};

use super::{Context, Exit};
use crate::client::{connect, connect_if_running};
use crate::home::Home;

#[derive(clap::Args)]
pub struct Args {
    /// Stop every session first, on every machine
    #[arg(long)]
    all: bool,
}

pub async fn run(context: &mut Context, Args { all }: Args) -> Exit {
    let words = match shut_down(&context.client.home, all).await? {
        false => "no host is running",
        true if all => "stopped every session, and the host",
        true => "stopped the host; agents go on",
    };
    context.done(&Done {}, words)
}

/// Returns, once its process has ended, whether there was a host.
pub async fn shut_down(home: &Home, all: bool) -> Result<bool> {
    // Sessions outlive their host, so stopping them may need a new one.
    let host = if all { Some(connect(home, false).await?) } else { connect_if_running(home).await };
    let Some(mut link) = host.map(|host| host.link) else { return Ok(false) };
    link.mux.send("", Shutdown { all, upgrade: false }.line("shutdown"));
    while let Some(frame) = link.next::<HostNote>().await {
        if let Frame::Reply(reply) = frame {
            reply.into_result::<Done>()?;
        }
    }
    Ok(true)
}
