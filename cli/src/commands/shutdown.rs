use drover_client::{connect, connect_if_running};
use drover_protocol::host::{HostNote, Shutdown};
use drover_protocol::wire::command::{Command, Done};
use drover_protocol::wire::frame::Frame;
use drover_protocol::{Code, Error, Result};
use drover_system::home::Home;

use super::{Context, Exit};

/// If this many hosts in a row die while they stop the sessions, that is the cause.
const ATTEMPTS: usize = 8;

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
    for deaths in 0..ATTEMPTS {
        // Sessions outlive their host, so stopping them may need a new one.
        let host = if all { Some(connect(home, deaths > 0).await?) } else { connect_if_running(home).await };
        let Some(mut link) = host.map(|host| host.link) else { return Ok(false) };
        link.mux.send("", Shutdown { all, upgrade: false }.line("shutdown"));
        let mut is_done = !all;
        while let Some(frame) = link.next::<HostNote>().await {
            if let Frame::Reply(reply) = frame {
                reply.into_result::<Done>()?;
                is_done = true;
            }
        }
        if is_done {
            return Ok(true);
        }
    }
    Err(Error::new(Code::HostDown, "the host keeps dying, so sessions may still run").hint("drover logs shows why"))
}
