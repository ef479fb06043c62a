//! An ssh channel as the stdio of the `sh` at its end.

use drover_protocol::{Code, Error};
use russh::client::Msg;
use russh::{Channel, ChannelMsg};
use tokio::io::AsyncWriteExt;
use tokio::sync::oneshot;

use super::{LinkResources, PIPE_BYTES};
use crate::Connection;
use crate::output_tail::Tail;

pub fn connection(channel: Channel<Msg>, mut resources: LinkResources, name: String) -> Connection {
    let (mut incoming, outgoing) = channel.split();
    let (reader, mut stdout) = tokio::io::duplex(PIPE_BYTES);
    let (writer, mut stdin) = tokio::io::duplex(PIPE_BYTES);
    let (report, reported) = oneshot::channel();
    resources.pumps.spawn(async move {
        let send = async {
            // If the channel breaks, `receive` sees that too, and reports why.
            let _ = tokio::io::copy(&mut stdin, &mut Box::pin(outgoing.make_writer())).await;
            let _ = outgoing.eof().await;
            std::future::pending().await
        };
        let mut cause = format!("the link to {name} ended");
        let mut stderr = Tail::default();
        let receive = async {
            while let Some(message) = incoming.wait().await {
                match message {
                    // These two fail only if the host has dropped the link already.
                    ChannelMsg::Data { data } => {
                        let _ = stdout.write_all(&data).await;
                    }
                    ChannelMsg::Eof => {
                        let _ = stdout.shutdown().await;
                    }
                    ChannelMsg::ExtendedData { data, .. } => stderr.push(&data),

                    ChannelMsg::ExitStatus { exit_status } => {
                        cause = format!("the link to {name} ended (exit status: {exit_status})")
                    }
                    ChannelMsg::Failure => {
                        cause = format!("{name} refuses to start a shell");
                        return;
                    }
                    ChannelMsg::Close => return,
                    _ => {}
                }
            }
        };
        tokio::select! {
            () = send => {}
            () = receive => {}
        }
        let _ = report.send(stderr.append_to(&cause));
    });
    let ended = Box::pin(async move {
        let _carriers = resources;
        Error::new(Code::Unreachable, reported.await.unwrap_or_else(|_| "the link ended".to_owned()))
    });
    Connection { reader: Box::new(reader), writer: Box::new(writer), pid: None, ended }
}
