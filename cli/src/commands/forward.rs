use drover_protocol::host::{Find, Forward, HostNote, Progress};
use drover_protocol::wire::command::Command;
use drover_protocol::wire::frame::Frame;
use drover_system::clock;

use super::{Context, Exit};
use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
    /// The server's port, on the session's machine
    port: u16,
    /// The port to listen on here [default: the same, if it is free]
    #[arg(long, value_name = "PORT")]
    local_port: Option<u16>,
}

pub async fn run(context: &mut Context, Args { session, port, local_port }: Args) -> Exit {
    let session = context.client.call(&Find { session }).await?;
    let mut forward = Forward { session: session.id, port, local_port };
    let mut is_again = false;
    // If the host dies, the next one listens on the same port.
    loop {
        let mut link = drover_client::connect(&context.client.home, is_again).await?.link;
        link.mux.send("", forward.line(&clock::new_id()));
        while let Some(frame) = link.next::<HostNote>().await {
            match frame {
                Frame::Note(HostNote::Progress { progress: Progress::Listening { address }, .. }) if !is_again => {
                    forward.local_port = address.rsplit(':').next().and_then(|port| port.parse().ok());
                    let listening =
                        serde_json::json!({"address": address, "local_port": forward.local_port, "port": port});
                    context.done(&listening, &format!("http://{address}"))?;
                    console::remark(&format!("that leads to port {port} on {}, until Ctrl-C", session.machine));
                }
                Frame::Note(HostNote::Progress { progress: Progress::Step { text }, .. }) => console::remark(&text),
                Frame::Note(HostNote::Bye) => return Err(drover_client::shut_down()),
                Frame::Reply(reply) => return reply.into_result::<<Forward as Command>::Output>().map(|_| 0),
                _ => {}
            }
        }
        is_again = true;
    }
}
