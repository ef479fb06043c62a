//! An ssh channel as the stdio of the `sh` at its end.

use drover_protocol::{Code, Error};
use russh::client::Msg;
use russh::{Channel, ChannelMsg};
use tokio::io::AsyncWriteExt;
use tokio::sync::oneshot;

use super::{Carriers, PIPE_BYTES};
use crate::Connection;
use crate::last_words::Tail;

pub fn connection(channel: Channel<Msg>, mut carriers: Carriers, name: String) -> Connection {
    let (mut incoming, outgoing) = channel.split();
    let (reader, mut stdout) = tokio::io::duplex(PIPE_BYTES);
    let (writer, mut stdin) = tokio::io::duplex(PIPE_BYTES);
    let (report, reported) = oneshot::channel();
    carriers.pumps.spawn(async move {
        let send = async {
            let _ = tokio::io::copy(&mut stdin, &mut Box::pin(outgoing.make_writer())).await;
            let _ = outgoing.eof().await;
            std::future::pending().await
        };
        let (mut cause, mut stderr) = (format!("the link to {name} ended"), Tail::default());
        let receive = async {
            while let Some(message) = incoming.wait().await {
                match message {
                    ChannelMsg::Data { data } => drop(stdout.write_all(&data).await),
                    ChannelMsg::ExtendedData { data, .. } => stderr.push(&data),
                    ChannelMsg::Eof => drop(stdout.shutdown().await),
                    ChannelMsg::ExitStatus { exit_status } => {
                        cause = format!("the link to {name} ended (exit status: {exit_status})")
                    }
                    ChannelMsg::Failure => return cause = format!("{name} refuses to start a shell"),
                    ChannelMsg::Close => return,
                    _ => {}
                }
            }
        };
        tokio::select! {
            () = send => {}
            () = receive => {}
        }
        let _ = report.send(stderr.under(&cause));
    });
    let ended = Box::pin(async move {
        let _carriers = carriers;
        Error::new(Code::Unreachable, reported.await.unwrap_or_else(|_| "the link ended".to_owned()))
    });
    Connection { reader: Box::new(reader), writer: Box::new(writer), pid: None, ended }
}
