use drover_client::{connect, connect_if_running};
use drover_protocol::host::{HostNote, Progress, Shutdown};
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
        Ended::Nothing => "no host is running".to_owned(),
        Ended::Host if all => "stopped every session, and the host".to_owned(),
        Ended::Host => "stopped the host; agents go on".to_owned(),
        Ended::Link(words) => words,
    };
    context.done(&Done {}, &words)
}

pub enum Ended {
    Nothing,
    Host,
    /// To a host on a box, with the words for that.
    Link(String),
}

/// Returns once the process has ended.
pub async fn shut_down(home: &Home, all: bool) -> Result<Ended> {
    for deaths in 0..ATTEMPTS {
        // Sessions outlive their host, so stopping them may need a new one.
        let host = if all { Some(connect(home, deaths > 0).await?) } else { connect_if_running(home).await };
        let Some(mut link) = host.map(|host| host.link) else { return Ok(Ended::Nothing) };
        link.mux.send("", Shutdown { all, upgrade: false }.line("shutdown"));
        let mut is_done = !all;
        let mut ended = Ended::Host;
        while let Some(frame) = link.next::<HostNote>().await {
            match frame {
                Frame::Reply(reply) => is_done = reply.into_result::<Done>().map(|_| true)?,
                Frame::Note(HostNote::Progress { progress: Progress::Step { text }, .. }) => ended = Ended::Link(text),
                _ => {}
            }
        }
        if is_done {
            return Ok(ended);
        }
    }
    Err(Error::new(Code::HostDown, "the host keeps dying, so sessions may still run").hint("drover logs shows why"))
}
